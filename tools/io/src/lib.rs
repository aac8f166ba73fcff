//! What the commands and the Python package both do with files, and the driver must not: write one, and show a
//! diagnostic with the line of source that it is about.

mod output;
mod replacement;
pub mod report;

pub use output::{Draft, STANDARD_STREAM, check_apart, draft, write};
