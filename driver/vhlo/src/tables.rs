//! Decodes each attribute and type of a file when it is first used, and keeps the text within its limits.

use std::rc::Rc;

use anyhow::{Result, bail};

use crate::{Refusal, attributes::Attribute, container::Container, cursor::Cursor, types::Type};

/// The deepest of a real model are the call stacks in its locations. An entry that holds itself ends here too.
const MOST_NESTING: usize = 1000;
/// Each use of an entry writes it out, and each entry can double the last. Real files grow 5 to 30 times.
const MOST_GROWTH: usize = 200;
const SPARE_BYTES: usize = 1 << 24;

pub struct Tables<'f> {
    pub container: &'f Container<'f>,
    attributes: Vec<Option<Rc<Attribute<'f>>>>,
    types: Vec<Option<Rc<Type>>>,
    depth: usize,
    /// How much more text may be written.
    allowance: usize,
    /// The definitions of the aliases, each after those that it uses.
    pub aliases: String,
}

impl<'f> Tables<'f> {
    pub fn new(container: &'f Container<'f>) -> Self {
        Self {
            container,
            attributes: vec![None; container.attributes.len()],
            types: vec![None; container.types.len()],
            depth: 0,
            allowance: SPARE_BYTES + MOST_GROWTH * container.file_bytes,
            aliases: String::new(),
        }
    }

    /// Accounts for text that is about to be written.
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        let Some(left) = self.allowance.checked_sub(bytes) else {
            bail!(Refusal::PastLimit(format!(
                "as text the model is over {MOST_GROWTH} times its size, which is the limit"
            )))
        };
        self.allowance = left;
        Ok(())
    }

    /// Gives a short name for an attribute, from the pieces of its text.
    pub fn alias(&mut self, pieces: &[&str]) -> String {
        let name = format!("#a{}", self.aliases.len());
        self.aliases.extend([&[&name, " = "], pieces, &["\n"]].concat());
        name
    }

    pub fn string(&mut self, from: &mut Cursor<'f>) -> Result<&'f [u8]> {
        let string = *from.pick(&self.container.strings)?;
        self.spend(string.len())?;
        Ok(string)
    }

    pub fn attribute(&mut self, from: &mut Cursor<'f>) -> Result<Rc<Attribute<'f>>> {
        let index = from.index()?;
        self.attribute_at(from, index)
    }

    pub fn optional_attribute(&mut self, from: &mut Cursor<'f>) -> Result<Option<Rc<Attribute<'f>>>> {
        let (index, is_present) = from.flagged()?;
        is_present.then(|| self.attribute_at(from, index)).transpose()
    }

    pub fn attributes(&mut self, from: &mut Cursor<'f>) -> Result<Vec<Rc<Attribute<'f>>>> {
        from.list(|from| self.attribute(from))
    }

    fn attribute_at(&mut self, from: &Cursor<'f>, index: usize) -> Result<Rc<Attribute<'f>>> {
        let entry = *from.entry(&self.container.attributes, index)?;
        let attribute = match self.attributes[index].clone() {
            Some(known) => known,
            None => self.nested(|tables| tables.decode_attribute(entry))?,
        };
        self.spend(attribute.text.len())?;
        Ok(self.attributes[index].insert(attribute).clone())
    }

    pub fn ty(&mut self, from: &mut Cursor<'f>) -> Result<Rc<Type>> {
        let index = from.index()?;
        self.type_at(from, index)
    }

    pub fn types(&mut self, from: &mut Cursor<'f>) -> Result<Vec<Rc<Type>>> {
        from.list(|from| self.ty(from))
    }

    pub fn type_at(&mut self, from: &Cursor<'f>, index: usize) -> Result<Rc<Type>> {
        let entry = *from.entry(&self.container.types, index)?;
        let ty = match self.types[index].clone() {
            Some(known) => known,
            None => self.nested(|tables| tables.decode_type(entry))?,
        };
        self.spend(ty.text.len())?;
        Ok(self.types[index].insert(ty).clone())
    }

    fn nested<T>(&mut self, decode: impl FnOnce(&mut Self) -> Result<T>) -> Result<Rc<T>> {
        if self.depth == MOST_NESTING {
            bail!(Refusal::PastLimit(format!(
                "attributes or types nest more than {MOST_NESTING} deep, which is the limit"
            )));
        }
        self.depth += 1;
        let decoded = decode(self)?;
        self.depth -= 1;
        Ok(Rc::new(decoded))
    }
}
