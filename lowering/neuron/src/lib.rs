//! The last lowering: from allocated, scheduled walrus to one stream for each engine, and from those to an executable.
//!
//! The pass `walrus-to-neuron` has four phases over the plain data of [`listing`]. They are one pass because each needs
//! the order of instructions across engines, which the streams no longer have.
//!
//! 1. [`place`] turns buffers into addresses, and decides which functions are stored once.
//! 2. [`tables`] loads the activation tables.
//! 3. [`synchronize`] adds waits, updates and barriers.
//! 4. [`streams`] splits the listing by engine, and turns loops and calls into registers and branches.

mod encode;
mod listing;
mod place;
mod streams;
mod synchronize;
mod tables;
#[cfg(test)]
mod tests;
mod to_neuron;

use floe_mlir::Pass;

pub use encode::encode;
pub use to_neuron::write_as_neuron;

pub static PASSES: &[&Pass] = &[&to_neuron::PASS];
