//! Gives each core of a logical core a program of its own.
//!
//! Selection marks the second half of a kernel for the second core. The result is still a sequential program, which
//! one core could run. `walrus-split-cores` makes an entry function for each core, and adds the barriers that keep that
//! meaning. So a poor choice of halves can cost time, but a barrier is never anyone's to forget.

mod split;
mod touches;

use floe_mlir::Pass;

pub static PASSES: &[&Pass] = &[&split::PASS];
