//! A model as a user hands it over, and what is checked before MLIR's parser sees it.

mod aliases;
mod booleans;
mod foreign;
mod proto;
mod text;

use floe_mlir::{Diagnostic, Error, Module, OwnedContext, Place, Position, Result};

const BYTECODE_MAGIC: &[u8] = b"ML\xefR";

/// The contents of a file, and the name by which messages call it.
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Source {
    /// Text that starts with a byte-order mark becomes plain UTF-8.
    pub fn new(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), bytes: text::without_byte_order_mark(bytes) }
    }

    /// An error about the file as a whole.
    pub(crate) fn error(&self, message: String) -> Error {
        self.error_at(0, 0, message)
    }

    fn error_at(&self, line: u32, column: u32, message: String) -> Error {
        let place = Place { position: Some(Position { file: self.name.clone(), line, column }), name: None };
        Diagnostic { place, message, notes: Vec::new(), help: None }.into()
    }

    pub(crate) fn parse<'c>(&self, context: &'c OwnedContext) -> Result<Module<'c>> {
        if self.bytes.trim_ascii().is_empty() {
            return Err(Error::unlocated("the file is empty"));
        }
        // This comes first because a proto's strings and constants may hold what marks another kind of file.
        if floe_proto::is_proto(&self.bytes) {
            return proto::parse(self, context);
        }
        if let Some(refusal) = foreign::recognise(self) {
            return Err(refusal);
        }
        if self.bytes.starts_with(BYTECODE_MAGIC) {
            return Module::parse(context, &self.bytes, &self.name);
        }
        // MLIR's lexer would take a null for a space, and quote the rest of a binary file back at the user.
        if self.bytes.contains(&0) {
            return Err(Error::unlocated("the file is neither MLIR nor an HLO proto").help(foreign::FROM_JAX));
        }
        text::check(self)?;
        Module::parse(context, &booleans::packed(&self.bytes), &self.name)
            .map_err(|error| text::with_unknown_ops(self, context, error))
    }
}
