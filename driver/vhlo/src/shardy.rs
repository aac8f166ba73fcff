//! Shardy's attributes, in the syntax that JAX prints, so that a sharded model reads the same in either form.

use anyhow::{Result, bail};
use floe_import::{list, quote};

use crate::{
    attributes::{Attribute, Value},
    cursor::Cursor,
    tables::Tables,
};

impl<'f> Tables<'f> {
    pub fn shardy_attribute(&mut self, code: u64, from: &mut Cursor<'f>) -> Result<Option<Attribute<'f>>> {
        let (kind, bare) = match code {
            0 => ("manual_axes", format!("{{{}}}", list(self.attributes(from)?))),
            1 => ("mesh_axis", format!("{}={}", quote(self.string(from)?), from.signed()?)),
            2 => {
                let (axes, devices) = (self.bare_list(from)?, list(from.list(Cursor::signed)?));
                ("mesh", format!("<[{axes}]{}>", labelled("device_ids=", '[', &devices, ']')))
            }
            3 => ("sub_axis_info", format!("({}){}", from.signed()?, from.signed()?)),
            4 => {
                let (name, part) = (quote(self.string(from)?), self.optional_attribute(from)?);
                ("axis_ref", if let Some(part) = part { format!("{name}:{}", bare(&part)?) } else { name })
            }
            5 => ("dimension_sharding", self.dimension_sharding(from)?),
            6 | 15 | 17 => ("sharding", self.sharding(code, from)?),
            7 | 16 => ("sharding_per_value", format!("<[{}]>", self.bare_list(from)?)),
            // The rule by which a custom call may be sharded.
            10 => {
                from.take(from.rest.len())?;
                return Ok(Some(Attribute::ignored()));
            }
            _ => return Ok(None),
        };
        let text = if bare.starts_with('<') { format!("#sdy.{kind}{bare}") } else { format!("#sdy<{kind}{bare}>") };
        Ok(Some(Attribute { text, value: Value::Bare(bare) }))
    }

    fn bare_list(&mut self, from: &mut Cursor<'f>) -> Result<String> {
        Ok(list(self.attributes(from)?.iter().map(|item| bare(item)).collect::<Result<Vec<_>>>()?))
    }

    /// `{"x", ?}p1`.
    fn dimension_sharding(&mut self, from: &mut Cursor<'f>) -> Result<String> {
        let (axes, is_closed) = (self.bare_list(from)?, from.byte()? != 0);
        let opening = match (is_closed, axes.is_empty()) {
            (true, _) => "",
            (false, true) => "?",
            (false, false) => ", ?",
        };
        let (priority, has_priority) = from.flagged()?;
        Ok(format!("{{{axes}{opening}}}{}", if has_priority { format!("p{priority}") } else { String::new() }))
    }

    /// `<@mesh, [{"x"}, {}], replicated={"y"}>`. The later codes add unreduced axes, and then how they reduce.
    fn sharding(&mut self, code: u64, from: &mut Cursor<'f>) -> Result<String> {
        let mesh = self.attribute(from)?;
        let mesh = bare(&mesh).map_or_else(|_| mesh.text.clone(), |inline| format!("mesh{inline}"));
        let (dimensions, replicated) = (self.bare_list(from)?, self.bare_list(from)?);
        let unreduced = if code > 6 { self.bare_list(from)? } else { String::new() };
        let reduction = if code == 17 { from.signed()? as usize } else { 0 };
        let label = format!("unreduced={}", from.entry(&["", "max", "min"], reduction)?);
        let (replicated, unreduced) =
            (labelled("replicated=", '{', &replicated, '}'), labelled(&label, '{', &unreduced, '}'));
        Ok(format!("<{mesh}, [{dimensions}]{replicated}{unreduced}>"))
    }
}

fn bare<'a>(attribute: &'a Attribute) -> Result<&'a str> {
    let Value::Bare(text) = &attribute.value else { bail!("{attribute:.100} is no part of a sharding") };
    Ok(text)
}

/// A list that is left out if it is empty.
fn labelled(label: &str, open: char, items: &str, close: char) -> String {
    if items.is_empty() { String::new() } else { format!(", {label}{open}{items}{close}") }
}
