//! Tells Floe's faults from the model's.

use floe_mlir::Error;
use floe_planes::Level;
use floe_simulator::was_cut_short;

/// Marks `error` as Floe's fault, and says so. `clause` says why, or unless what.
pub fn on_floe(error: Error, clause: &str) -> Error {
    error.internal().note(format!("this is a bug in Floe, {clause}"))
}

/// What the simulator found in a program that was compiled from the level `from`.
pub fn simulated(fault: anyhow::Error, from: Level) -> Error {
    // A program at a lower level can hold such a fault as it was written.
    if was_cut_short(&fault) || from != Level::Hlo {
        return fault.into();
    }
    on_floe(fault.into(), "unless the model breaks a promise, such as a scatter's `unique_indices`")
}
