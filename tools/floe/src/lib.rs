//! The `floe` command, the opt tools and the language server. They read files, call the driver and report.
//!
//! Only their entry points are public, for the binaries and for the commands that a wheel installs.

mod cli;
mod opt;

pub use cli::main as floe_main;
pub use opt::{language_server_main, penguin_main, walrus_main};
