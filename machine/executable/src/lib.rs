//! Compiled programs: all that the simulator sees of one.
//!
//! An [`Executable`] is plain data that anyone may build. [`Executable::check`] says whether the hardware could run it,
//! [`Executable::encode`] and [`Executable::decode`] store it, and its `Display` is the disassembly.
//! The format is Floe's own. It is not a NEFF, and no device loads it.

mod check;
mod disassembly;
mod format;
mod program;

pub use check::StreamRules;
pub use format::{MAGIC, VERSION};
pub use program::*;
