//! The driver behind the commands and the Python package. It touches no file and prints nothing.
//!
//! A [`Compiler`] reads a source into a [`Model`], which a plan's pipelines lower. A [`Driver`] adds the steps that run
//! what they made: the checks of `--verify`, and the autotuner. [`tune`] searches the flags themselves.

mod blame;
mod compiler;
mod convention;
mod driver;
pub mod kernels;
pub mod limits;
pub mod load;
pub mod registry;
mod stack;
pub mod tensors;
pub mod tune;

pub use compiler::{Compiler, Model, Precision, level_of};
pub use convention::{Convention, Slot};
pub use driver::{Driver, Emit, Progress};
pub use stack::{STACK_MIB, on_large_stack};
