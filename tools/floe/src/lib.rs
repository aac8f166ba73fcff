//! The driver behind the `floe` command, and the registry that it shares with the opt tools and the language server.
//!
//! [`Compiler`] touches no file and prints nothing. That is left to [`cli`].

pub mod cli;
mod compiler;
pub mod opt;
pub mod registry;
mod source;

pub use compiler::{Compiler, Model};
pub use source::Source;

/// A compile is mostly small allocations, from several threads. This serves MLIR's too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
