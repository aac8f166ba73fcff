//! Scalar programs: the fallback for what no fixed-function instruction computes.
//!
//! A scalar program runs on GpSimd's processors and reads and writes HBM. An executable stores it as a small typed
//! bytecode, so that a stranger's file is checked and never trusted. [`Code`] is bytecode that anyone may write;
//! a [`Program`] is code that has passed the validator, and only a program has a cost or can be [`Compiled`].

mod code;
mod cost;
mod display;
mod jit;
mod operators;
mod program;
mod types;
mod validate;

pub use code::{Buffer, BufferId, Code, Instruction, Register};
pub use cost::{Cost, PROCESSORS};
pub use jit::{Compiled, NoHost, OutOfTrips, TRIPS_PER_INSTRUCTION};
pub use operators::{Binary, Conversion, Predicate, Unary};
pub use program::Program;
pub use types::Type;
