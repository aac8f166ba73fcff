//! The passes that check HLO and lower it to penguin.

mod assign_levels;
mod calls;
mod check;
mod regions;
mod to_penguin;

use floe_mlir::Pass;

pub static PASSES: &[&Pass] = &[&check::PASS, &assign_levels::PASS, &to_penguin::PASS];
