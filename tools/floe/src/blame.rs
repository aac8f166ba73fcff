//! Tells Floe's faults from the model's.
//!
//! An error that has passed through MLIR is only text, and quotes names from the model. So a mark counts only at an end
//! of a message, where the words are Floe's.

use floe_mlir::{Diagnostic, Error};
use floe_planes::Level;
use floe_simulator::Stopped;

/// A panic's note starts with this too.
const MARK: &str = "this is a bug in Floe";

/// Says that `error` is Floe's fault. `clause` says why, or unless what.
pub fn on_floe(error: Error, clause: &str) -> Error {
    error.note(format!("{MARK}, {clause}"))
}

/// What the simulator found in a program that was compiled from the level `from`.
pub fn simulated(fault: anyhow::Error, from: Level) -> Error {
    let stopped = fault.is::<Stopped>();
    let error = Error::from(fault);
    let ran_out = error.message.starts_with("this machine has no room")
        || error.message.ends_with("runs past the limit on executed instructions");
    // A program at a lower level can hold such a fault as it was written.
    if stopped || ran_out || from != Level::Hlo {
        error
    } else {
        on_floe(error, "unless the model breaks a promise, such as a scatter's `unique_indices`")
    }
}

pub fn is_floes(error: &Error) -> bool {
    error.diagnostics().iter().any(|Diagnostic { message, notes, .. }| {
        message.starts_with("internal error: ")
            || message.ends_with(" is in use (an internal error)")
            || notes.iter().any(|note| note.message.starts_with(MARK))
    })
}
