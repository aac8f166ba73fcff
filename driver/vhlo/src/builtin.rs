//! The builtin attributes that an artifact keeps: locations, and those of the module and of Shardy's ops.

use std::rc::Rc;

use anyhow::{Result, bail};
use floe_import::{array, list, quote};

use crate::{
    attributes::{Attribute, Value},
    cursor::Cursor,
    tables::Tables,
    types::Kind,
};

impl<'f> Tables<'f> {
    pub fn builtin_attribute(&mut self, code: u64, from: &mut Cursor<'f>) -> Result<Option<Attribute<'f>>> {
        Ok(Some(match code {
            0 => Attribute::array(self.attributes(from)?),
            1 => self.dictionary(from)?,
            2 => Attribute::string(self.string(from)?),
            3 => Attribute::other(format!("{} : {}", quote(self.string(from)?), self.ty(from)?)),
            4 => Attribute::other(format!("@{}", self.attribute(from)?)),
            5 => {
                let root = self.attribute(from)?;
                let nested: String = self.attributes(from)?.iter().map(|name| format!("::{name}")).collect();
                Attribute::other(format!("@{root}{nested}"))
            }
            6 => Attribute::of_type(self.ty(from)?),
            7 => Attribute::other("unit"),
            8 | 9 => self.number(from)?,
            10..=15 | 22 => self.decode_location(code, from)?,
            17 => {
                let (element, _count, data) = (self.ty(from)?, from.number()?, from.blob()?.rest);
                let (Kind::Integer { width, .. } | Kind::Float { width }) = element.kind else { return Ok(None) };
                let item = |bytes: &[u8]| match bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) {
                    bits if element.is_bool() => (bits != 0).to_string(),
                    bits => format!("{bits:#X}"),
                };
                Attribute::other(array(&element.text, data.chunks(width.div_ceil(8) as usize).map(item)))
            }
            18 => self.dense(from)?,
            _ => return Ok(None),
        }))
    }

    /// Its text is an alias, since call stacks share their frames.
    pub fn location(&mut self, from: &mut Cursor<'f>) -> Result<Rc<Attribute<'f>>> {
        let location = self.attribute(from)?;
        let Value::Location(..) = location.value else {
            bail!(from.error(format_args!("{location:.100} is no location")))
        };
        Ok(location)
    }

    fn decode_location(&mut self, code: u64, from: &mut Cursor<'f>) -> Result<Attribute<'f>> {
        let within = |location: Option<&Rc<Attribute<'f>>>| match location.map(|location| &location.value) {
            Some(&Value::Location(name, line)) => (name, line),
            _ => (None, None),
        };
        let (text, (name, line)) = match code {
            10 => {
                let (callee, caller) = (self.location(from)?, self.location(from)?);
                (format!("callsite({callee} at {caller})"), within(Some(&callee)))
            }
            11 | 22 => {
                let file = self.attribute(from)?.as_string()?;
                // A range lists as many of its lines and columns as differ, and starts with the first of each.
                let numbers =
                    if code == 11 { vec![from.number()?, from.number()?] } else { from.list(Cursor::number)? };
                let [line, column] = [0, 1].map(|place| numbers.get(place).map_or(0, |&number| number as u32));
                (format!("{}:{line}:{column}", quote(file)), (None, Some((file, [line, column]))))
            }
            12 | 13 => {
                let parts = from.list(|from| self.location(from))?;
                if code == 13 {
                    let _metadata = from.index()?;
                }
                (format!("fused[{}]", list(&parts)), within(parts.first()))
            }
            14 => {
                let (name, inner) = (self.attribute(from)?.as_string()?, self.location(from)?);
                (format!("{}({inner})", quote(name)), (Some(name), within(Some(&inner)).1))
            }
            _ => ("unknown".to_owned(), (None, None)),
        };
        Ok(Attribute { text: self.alias(&["loc(", &text, ")"]), value: Value::Location(name, line) })
    }
}
