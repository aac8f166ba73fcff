//! The driver behind the `floe` command and the Python package, and the registry that it shares with the opt tools and
//! the language server.
//!
//! [`Compiler`] touches no file and prints nothing. That is left to [`cli`].

mod blame;
pub mod cli;
mod compiler;
mod driver;
mod limits;
pub mod opt;
pub mod registry;
mod source;
mod stack;
mod tensors;

pub use compiler::{Compiler, Model, Precision};
pub use driver::{Driver, Emit, Progress};
pub use source::Source;
pub use stack::{STACK_MIB, on_large_stack};
pub use tensors::types_of;
