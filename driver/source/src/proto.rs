//! Hands an HLO proto to the importer, and makes errors of the faults that it finds.

use floe_mlir::{Error, Place, Position, Result};
use floe_proto::{Fault, Origin, SourceLine};

use super::Source;

pub fn import(source: &Source) -> Result<String> {
    floe_proto::import(&source.bytes)
        .map_err(|faults| Error::all(faults.into_iter().map(to_error)).expect("a failed import has a fault"))
}

fn to_error(Fault { origin, message, help }: Fault) -> Error {
    let place = origin.map_or_else(Place::default, |Origin { name, line }| Place {
        position: line.map(|SourceLine { file, line, column }| Position { file, line, column }),
        name: Some(name),
    });
    Error::at_place(place, message).help(help)
}
