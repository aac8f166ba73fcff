//! Imports XLA's HLO, as JAX and PyTorch/XLA save it: a proto, or text, which is read into the same messages.
//!
//! The result is StableHLO text in generic form. So this crate needs no MLIR, and a proto meets the same verifiers and
//! limits as any other model: the importer checks only what it needs to write well-formed text.
//!
//! - Tuples are flattened, and tokens, which hold no data, are dropped.
//! - Layouts matter only where they give bytes a meaning: in constants, and in `bitcast`.
//! - An instruction's metadata becomes its location.
//! - A field that the importer does not know is refused wherever it could change a result.

mod attributes;
mod collectives;
mod computation;
mod devices;
mod fields;
mod file;
mod literal;
mod messages;
mod opcodes;
mod origin;
mod shape;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod writer;

pub use file::is_proto;
use floe_import::{Fault, Origin};
pub use text::{import_text, is_text};

const DAMAGED: &str = "the HLO proto is cut short or damaged";
const HELP: &str = "export the model again, and write the file in binary mode";

/// Takes an `HloModuleProto`, or an `HloProto` or a snapshot that holds one. Fails with at least one fault.
pub fn import(bytes: &[u8]) -> Result<String, Vec<Fault>> {
    let damaged =
        |error| vec![Fault { origin: Origin::default(), message: format!("{DAMAGED}: {error:#}"), help: HELP }];
    let file = file::decode(bytes).map_err(damaged)?;
    if let Some(unknown) = fields::first_unknown(&file.module_bytes).map_err(damaged)? {
        return Err(vec![unknown.to_fault(&file.module)]);
    }
    let origin = |instruction: &messages::Instruction| instruction.origin(&file.module.stack_frames);
    writer::write(&file.module, &file.device_attributes())
        .map_err(|complaints| writer::faults(complaints, origin, DAMAGED, HELP))
}
