//! Reads a file that the simulator takes: Floe's own executable, or a NEFF. They are told apart by content.

use floe_executable::Executable;
use floe_mlir::{Error, Result};
use floe_neff::{Neff, is_neff};
use floe_ntff::{Ntff, is_ntff};

/// Refuses a NEFF that unpacks to more than `most_bytes`.
pub fn executable(name: &str, file: &[u8], most_bytes: u64) -> Result<Executable> {
    if is_neff(file) {
        return Neff::read(file, most_bytes).and_then(Neff::into_executable).map_err(|error| refusal(name, &error));
    }
    if is_ntff(file) {
        let error = Error::unlocated(format!("cannot load {name}: it is a device's trace, and not a program"));
        return Err(error.help("`floe profile` shows it"));
    }
    Executable::decode(file).map_err(|error| {
        let error = refusal(name, &error);
        if file.starts_with(&floe_executable::MAGIC) { error } else { error.help("`floe compile MODEL` makes one") }
    })
}

/// What has a timeline, once it is simulated or read.
pub enum Recording {
    Program(Executable),
    Trace(Ntff),
}

/// As [`executable`], but takes a device's trace too.
pub fn recording(name: &str, file: &[u8], most_bytes: u64) -> Result<Recording> {
    if is_ntff(file) {
        return Ntff::read(file).map(Recording::Trace).map_err(|error| refusal(name, &error));
    }
    executable(name, file, most_bytes).map(Recording::Program)
}

pub fn refusal(name: &str, error: &anyhow::Error) -> Error {
    Error::unlocated(format!("cannot load {name}: {error:#}"))
}
