//! The passes that carry a plan into the IR at any level: the module's attributes, and plane 3's choice of stages.

mod by_opt_level;
mod ignore_opt_level;
mod set_target;

use floe_mlir::Pass;
pub use set_target::{assume_target, inherited};

pub static PASSES: &[&Pass] = &[&set_target::PASS, &by_opt_level::PASS, &ignore_opt_level::PASS];
