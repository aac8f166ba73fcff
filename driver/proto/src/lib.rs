//! Imports XLA's HLO protos, as JAX and PyTorch/XLA save them.
//!
//! The result is StableHLO text in generic form. So this crate needs no MLIR, and a proto meets the same verifiers and
//! limits as any other model: the importer checks only what it needs to write well-formed text.
//!
//! - Tuples are flattened, and tokens, which hold no data, are dropped.
//! - Layouts matter only where they give bytes a meaning: in constants, and in `bitcast`.
//! - An instruction's metadata becomes its location.
//! - A field that the importer does not know is refused wherever it could change a result.

mod attributes;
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
mod writer;

pub use file::is_proto;
pub use origin::{Origin, SourceLine};

/// A reason why a proto cannot be imported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The instruction at fault, if one is.
    pub origin: Option<Origin>,
    pub message: String,
    pub help: &'static str,
}

impl Fault {
    fn malformed(origin: Option<Origin>, error: &anyhow::Error) -> Self {
        let message = format!("the HLO proto is cut short or damaged: {error:#}");
        Self { origin, message, help: "export the model again, and write the file in binary mode" }
    }
}

/// Takes an `HloModuleProto`, or an `HloProto` or a snapshot that holds one. Fails with at least one fault.
pub fn import(bytes: &[u8]) -> Result<String, Vec<Fault>> {
    let malformed = |error| vec![Fault::malformed(None, &error)];
    let file = file::decode(bytes).map_err(malformed)?;
    if let Some(unknown) = fields::first_unknown(&file.module_bytes).map_err(malformed)? {
        return Err(vec![unknown.to_fault(&file.module)]);
    }
    writer::write(&file.module, file.device_count())
}
