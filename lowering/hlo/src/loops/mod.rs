//! The passes that run many trips of a counted loop at once.

mod over_trips;
mod rows;
pub mod scan_recurrences;
pub mod unroll;
