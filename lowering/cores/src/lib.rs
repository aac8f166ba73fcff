//! Spreads one walrus program over the two cores of a logical core, in two steps.
//!
//! `walrus-shard` cuts each kernel in two, and marks one half for the second core. The result is still a sequential
//! program, which one core could run. `walrus-split-cores` then gives each core an entry function of its own, and adds
//! the barriers that keep that meaning. So a poor cut can cost time, but a barrier is never anyone's to forget.

mod shard;
mod split;
mod touches;

use floe_mlir::Pass;

pub static PASSES: &[&Pass] = &[&shard::PASS, &split::PASS];
