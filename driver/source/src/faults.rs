//! Makes errors of the faults that an importer finds.

use floe_import::{Fault, Origin, SourceLine};
use floe_mlir::{Error, Place, Position};

pub fn to_error(faults: impl IntoIterator<Item = Fault>) -> Error {
    let errors = faults.into_iter().map(|Fault { origin: Origin { name, line }, message, help }| {
        let position = line.map(|SourceLine { file, line, column }| Position { file, line, column });
        Error::at_place(Place { position, name }, message).help(help)
    });
    Error::all(errors).expect("a failed import has a fault")
}
