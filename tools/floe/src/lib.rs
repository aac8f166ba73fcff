//! The driver behind the `floe` command, and the registry that it shares with the opt tools and the language server.
//!
//! [`Compiler`] touches no file and prints nothing. That is left to [`cli`].

pub mod cli;
mod compiler;
mod driver;
mod limits;
pub mod opt;
pub mod registry;
mod source;
mod tensors;

pub use compiler::{Compiler, Model, Precision};
pub use driver::{Driver, Progress};
pub use source::Source;
