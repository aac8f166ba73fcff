//! A model as a user hands it over, and what is checked before MLIR's parser sees it.

mod aliases;
mod booleans;
mod bytecode;
mod faults;
mod foreign;
mod spellings;
mod text;

use std::{borrow::Cow, collections::HashSet};

use floe_isa::Target;
use floe_mlir::{Error, Module, OwnedContext, Place, Position, Registry, Result};
use floe_walrus::Embedded;

use self::{faults::to_error, spellings::Growth};

/// The contents of a file, and the name by which messages call it.
pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// What another tool must know of a model to open it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    HloProto,
    HloText,
    JaxExport,
    /// Text, bytecode or a portable artifact.
    Mlir,
}

impl Form {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            _ if floe_proto::is_proto(bytes) => Self::HloProto,
            _ if floe_vhlo::is_export(bytes) => Self::JaxExport,
            _ if floe_proto::is_text(bytes) => Self::HloText,
            _ => Self::Mlir,
        }
    }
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
        let bytes = &self.bytes[..];
        // Under the file's own name, a position in an importer's text would be looked up among the file's bytes.
        let name = format!("{} (as StableHLO)", self.name);
        let imported = |text: String| Text { name, bytes: text.into_bytes().into(), growth: Growth::default() };
        // The binary forms come first, because their strings and constants may hold what marks another kind of file.
        if floe_proto::is_proto(bytes) {
            return floe_proto::import(bytes).map(imported).map_err(to_error);
        } else if floe_vhlo::is_artifact(bytes) {
            return imported(floe_vhlo::import_artifact(bytes).map_err(|fault| to_error([fault]))?).checked();
        } else if floe_vhlo::is_export(bytes) {
            return imported(floe_vhlo::import_export(bytes).map_err(|fault| to_error([fault]))?).checked();
        } else if bytes.starts_with(floe_vhlo::MAGIC) {
            return Text::respelt(
                format!("{} (as text)", self.name),
                bytecode::to_text(self, registry)?.into(),
                registry,
            );
        } else if let Some(refusal) = foreign::recognise(self) {
            return Err(refusal);
        }
        // MLIR's lexer would take a null for a space, and quote the rest of a binary file back at the user.
        if bytes.contains(&0) {
            return Err(Error::unlocated("the file is neither MLIR nor HLO").help(foreign::FROM_JAX));
        } else if floe_proto::is_text(bytes) {
            return floe_proto::import_text(bytes, &self.name).map(imported).map_err(to_error);
        }
        Text::respelt(self.name.clone(), bytes.into(), registry)
    }
}

/// MLIR text that is within the limits on text, and the name by which messages call it.
pub struct Text<'a> {
    pub name: String,
    bytes: Cow<'a, [u8]>,
    growth: Growth,
}

impl<'a> Text<'a> {
    fn checked(self) -> Result<Self> {
        text::check(&self).map(|()| self)
    }

    /// From text that other tools may have written.
    fn respelt(name: String, bytes: Cow<'a, [u8]>, registry: &Registry) -> Result<Self> {
        let mut text = Self { name, bytes, growth: Growth::default() }.checked()?;
        if let Cow::Owned(packed) = booleans::packed(&text.bytes) {
            text.bytes = packed.into();
        }
        let respelt = spellings::respell(&text.bytes, registry);
        if let (Cow::Owned(bytes), growth) = respelt.map_err(|(at, message)| text::error_at(&text, at, message))? {
            (text.bytes, text.growth) = (bytes.into(), growth);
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
            Text { name: self.name.clone(), bytes, growth: self.growth.clone() }
        })
    }

    /// As [`Source::parse`].
    pub fn parse<'c>(&self, context: &'c OwnedContext, target: Option<&'static Target>) -> Result<Module<'c>> {
        let module = Module::parse_unverified(context, &self.bytes, &self.name)
            .map_err(|error| self.in_the_original(text::with_unknown_ops(self, context, error)))?;
        if let Some(target) = target {
            floe_target_passes::assume_target(module.op(), target);
        }
        module.verify()?;
        check_kernels(&module, context)?;
        Ok(module)
    }

    fn in_the_original(&self, mut error: Error) -> Error {
        let positions = error.diagnostics_mut().iter_mut().filter_map(|each| each.place.position.as_mut());
        positions.filter(|position| position.file == self.name).for_each(|position| self.growth.undo(position));
        error
    }
}

/// Passes parse the text of a model's hand-written kernels, so it must be as safe as the model's own.
fn check_kernels(module: &Module, context: &OwnedContext) -> Result<()> {
    let (target, mut seen) = (floe_target_passes::inherited(module.op())?.target, HashSet::new());
    for (user, kernel) in module.op().walk().filter_map(|op| Some((op, Embedded::of(op)?))) {
        if seen.insert(kernel) {
            let text =
                Text { name: kernel.file.into(), bytes: kernel.text.as_bytes().into(), growth: Growth::default() };
            let parsed = text.checked().and_then(|text| text.parse(context, target));
            parsed.map_err(|error| error.note_at(user.location(), "the kernel is called here"))?;
        }
    }
    Ok(())
}

fn error_in(file: &str, line: u32, column: u32, message: String) -> Error {
    let place = Place { position: Some(Position { file: file.to_owned(), line, column }), name: None };
    Error::at_place(place, message)
}
