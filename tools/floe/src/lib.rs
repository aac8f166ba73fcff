//! The driver behind the `floe` command, and the registry that it shares with the opt tools and the language server.
//!
//! [`Compiler`] touches no file and prints nothing. That is left to [`cli`].

pub mod cli;
mod compiler;
mod files;
pub mod registry;
mod report;

pub use compiler::{Compiler, Source};
