//! Hands an HLO proto to the importer, and what that makes of it to MLIR's parser.

use floe_mlir::{Diagnostic, Error, Module, OwnedContext, Place, Position, Result};
use floe_proto::{Fault, Origin, SourceLine};

use super::Source;

pub fn parse<'c>(source: &Source, context: &'c OwnedContext) -> Result<Module<'c>> {
    let text = floe_proto::import(&source.bytes)
        .map_err(|faults| Error::all(faults.into_iter().map(to_error)).expect("a failed import has a fault"))?;
    // Under the file's own name, a position in this text would be looked up among the proto's bytes.
    Module::parse(context, &text, &format!("{} (as StableHLO)", source.name))
}

fn to_error(Fault { origin, message, help }: Fault) -> Error {
    let place = origin.map_or_else(Place::default, |Origin { name, line }| Place {
        position: line.map(|SourceLine { file, line, column }| Position { file, line, column }),
        name: Some(name),
    });
    Error::from(Diagnostic { place, message, notes: Vec::new(), help: Some(help.to_owned()) })
}
