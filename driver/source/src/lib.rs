//! A model as a user hands it over, and what is checked before MLIR's parser sees it.

mod aliases;
mod booleans;
mod bytecode;
mod foreign;
mod proto;
mod text;

use std::borrow::Cow;

use floe_isa::Target;
use floe_mlir::{Error, Module, OwnedContext, Place, Position, Registry, Result};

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
    pub fn error(&self, message: String) -> Error {
        error_in(&self.name, 0, 0, message)
    }

    /// Parses and verifies the model. `target` is for one that names none.
    pub fn parse<'c>(
        &self,
        registry: &Registry,
        context: &'c OwnedContext,
        target: Option<&'static Target>,
    ) -> Result<Module<'c>> {
        if self.bytes.trim_ascii().is_empty() {
            return Err(Error::unlocated("the file is empty"));
        }
        self.to_text(registry)?.parse(context, target)
    }

    /// Whatever form the model has, as text that is safe to give to MLIR's parser. Bytecode is read with the
    /// dialects of `registry`.
    pub fn to_text(&self, registry: &Registry) -> Result<Text<'_>> {
        // This comes first because a proto's strings and constants may hold what marks another kind of file.
        if floe_proto::is_proto(&self.bytes) {
            // Under the file's own name, a position in this text would be looked up among the proto's bytes.
            let name = format!("{} (as StableHLO)", self.name);
            return Ok(Text { name, bytes: proto::import(self)?.into_bytes().into() });
        }
        if let Some(refusal) = foreign::recognise(self) {
            return Err(refusal);
        }
        if self.bytes.starts_with(BYTECODE_MAGIC) {
            return Text::checked(format!("{} (as text)", self.name), bytecode::to_text(self, registry)?.into());
        }
        // MLIR's lexer would take a null for a space, and quote the rest of a binary file back at the user.
        if self.bytes.contains(&0) {
            return Err(Error::unlocated("the file is neither MLIR nor an HLO proto").help(foreign::FROM_JAX));
        }
        Text::checked(self.name.clone(), Cow::from(&self.bytes))
    }
}

/// MLIR text that is within the limits on text, and the name by which messages call it.
pub struct Text<'a> {
    pub name: String,
    bytes: Cow<'a, [u8]>,
}

impl<'a> Text<'a> {
    fn checked(name: String, bytes: Cow<'a, [u8]>) -> Result<Self> {
        let mut text = Self { name, bytes };
        text::check(&text)?;
        if let Cow::Owned(packed) = booleans::packed(&text.bytes) {
            text.bytes = packed.into();
        }
        Ok(text)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The pieces between the `marker`s, each on the lines that it has in the whole.
    pub fn split<'s>(&'s self, marker: &'s [u8]) -> impl Iterator<Item = Text<'s>> {
        let cuts = memchr::memmem::find_iter(&self.bytes, marker).take_while(move |_| !marker.is_empty());
        let mut start = 0;
        cuts.chain([self.bytes.len()]).map(move |end| {
            let mut bytes = Cow::from(&self.bytes[start..end]);
            if start > 0 {
                let lines_before = memchr::memchr_iter(b'\n', &self.bytes[..start]).count();
                bytes = [&vec![b'\n'; lines_before][..], &bytes].concat().into();
            }
            start = end + marker.len();
            Text { name: self.name.clone(), bytes }
        })
    }

    /// As [`Source::parse`].
    pub fn parse<'c>(&self, context: &'c OwnedContext, target: Option<&'static Target>) -> Result<Module<'c>> {
        let module = Module::parse_unverified(context, &self.bytes, &self.name)
            .map_err(|error| text::with_unknown_ops(self, context, error))?;
        if let Some(target) = target {
            floe_target_passes::assume_target(module.op(), target);
        }
        module.verify()?;
        Ok(module)
    }
}

fn error_in(file: &str, line: u32, column: u32, message: String) -> Error {
    let place = Place { position: Some(Position { file: file.to_owned(), line, column }), name: None };
    Error::at_place(place, message)
}
