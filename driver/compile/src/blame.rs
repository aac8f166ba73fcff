//! Tells Floe's faults from the model's.

use floe_mlir::Error;
use floe_planes::Level;
use floe_simulator::was_cut_short;
use floe_walrus::Embedded;

use crate::Model;

/// Marks `error` as Floe's fault, and says so. `clause` says why, or unless what.
pub fn on_floe(error: Error, clause: &str) -> Error {
    error.internal().note(format!("this is a bug in Floe, {clause}"))
}

/// What the simulator found in the program that was compiled from `model`.
pub fn simulated(fault: anyhow::Error, model: &Model) -> Error {
    // A program at a lower level can hold such a fault as it was written, and so can a kernel that a model calls.
    let is_all_hlo = |read: Model| read.level() == Level::Hlo && !read.op().walk().any(Embedded::is_called_by);
    if was_cut_short(&fault) || !model.reread().is_ok_and(is_all_hlo) {
        return fault.into();
    }
    on_floe(fault.into(), "unless the model breaks a promise, such as a scatter's `unique_indices`")
}
