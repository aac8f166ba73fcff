//! The neuron dialect: one in-order stream for each engine, with physical addresses, registers and semaphores.
//!
//! An instruction op holds exactly a [`floe_executable::Step`], so that type is its plain-data form.

mod parts;
mod repeat;
mod step;
mod verify;

use floe_mlir::Dialect;

pub use parts::{Part, program_of};
pub use repeat::{Move, Repeat};
pub use step::{StepReader, StepWriter};

pub mod ops {
    include!(concat!(env!("OUT_DIR"), "/neuron.rs"));
}

pub static DIALECT: Dialect = ops::DECLARED.verifier(verify::verify);
