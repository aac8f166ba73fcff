//! The scalar fallback, in two steps. `penguin-to-loops` turns a penguin op into a function of plain loops, which
//! travels through the lower levels as IR. [`translate`] turns that function into an executable's bytecode.

mod to_loops;
mod translate;
mod widen_scatters;

use floe_mlir::Pass;

pub use translate::{translate, translate_scalar_op};
pub use widen_scatters::LONGEST_F32_CHAIN;

pub static PASSES: &[&Pass] = &[&widen_scatters::PASS, &to_loops::PASS];
