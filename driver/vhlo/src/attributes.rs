//! Attributes, as text and as the values that ops regroup. Those of VHLO are decoded here.

use std::{fmt, iter, rc::Rc};

use anyhow::{Context, Result, bail, ensure};
use floe_import::{Origin, hexadecimal, list, packed_bits, quote};

use crate::{
    Refusal,
    container::Entry,
    cursor::Cursor,
    tables::Tables,
    types::{Kind, Type},
};

/// Longer constants are written once, under an alias.
const MOST_INLINE_BYTES: usize = 64;
/// A list has an item for each dimension, and a tensor that repeats one value can claim any length.
const MOST_LISTED: usize = 1024;

pub struct Attribute<'f> {
    pub text: String,
    pub value: Value<'f>,
}

pub type Named<'f> = (&'f [u8], Rc<Attribute<'f>>);

pub enum Value<'f> {
    Bool(bool),
    Integer(i64),
    /// A member of an enum.
    Case(&'static str),
    String(&'f [u8]),
    Array(Vec<Rc<Attribute<'f>>>),
    Dictionary(Vec<Named<'f>>),
    Tensor(Rc<Type>, &'f [u8]),
    Type(Rc<Type>),
    /// The outermost name of a location, and its innermost line.
    Location(Option<&'f [u8]>, Option<(&'f [u8], [u32; 2])>),
    /// How an attribute of Shardy is written inside another.
    Bare(String),
    /// It is of a dialect that Floe lacks, or only guides a partitioner. A dictionary leaves it out.
    Ignored,
    Other,
}

impl<'f> Attribute<'f> {
    pub fn other(text: impl Into<String>) -> Self {
        Self { text: text.into(), value: Value::Other }
    }

    pub fn ignored() -> Self {
        Self { text: "unit".to_owned(), value: Value::Ignored }
    }

    pub fn string(bytes: &'f [u8]) -> Self {
        Self { text: quote(bytes), value: Value::String(bytes) }
    }

    pub fn array(items: Vec<Rc<Self>>) -> Self {
        Self { text: format!("[{}]", list(&items)), value: Value::Array(items) }
    }

    pub fn of_type(ty: Rc<Type>) -> Self {
        Self { text: ty.text.clone(), value: Value::Type(ty) }
    }

    pub fn as_string(&self) -> Result<&'f [u8]> {
        let Value::String(bytes) = self.value else { bail!("{self:.100} is no string") };
        Ok(bytes)
    }

    pub fn as_integer(&self) -> Result<i64> {
        let Value::Integer(integer) = self.value else { bail!("{self:.100} is no integer") };
        Ok(integer)
    }

    /// The elements of a short tensor of `i64` or of booleans.
    pub fn as_integers(&self) -> Result<Vec<i64>> {
        let no_list = || format!("{self:.100} is no list of integers");
        let Value::Tensor(ty, data) = &self.value else { bail!(no_list()) };
        let (count, element) = count_of(ty).filter(|(count, _)| *count <= MOST_LISTED).with_context(no_list)?;
        let stored: Vec<i64> = if element.is_bool() {
            stored_bits(data, count).iter().flat_map(|byte| (0..8).map(move |bit| i64::from(byte >> bit & 1))).collect()
        } else {
            let (words, []) = data.as_chunks() else { bail!(no_list()) };
            ensure!(element.text == "i64" && [1, count].contains(&words.len()), no_list());
            words.iter().take(count).copied().map(i64::from_le_bytes).collect()
        };
        Ok(stored.into_iter().cycle().take(count).collect())
    }

    pub fn to_origin(&self) -> Origin {
        let Value::Location(name, line) = self.value else { return Origin::default() };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let line = line.map(|(file, [line, column])| floe_import::SourceLine { file: text(file), line, column });
        Origin { name: name.map(text), line }
    }
}

impl fmt::Display for Attribute<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// How many elements a static tensor has, and their type.
fn count_of(ty: &Type) -> Option<(usize, &Type)> {
    let Kind::Tensor { shape, element } = &ty.kind else { return None };
    Some((shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.try_into().ok()?))?, element))
}

/// Booleans as bits, or a byte of all ones or all zeros for a tensor of one value. Some releases wrote a byte for each.
fn stored_bits(data: &[u8], count: usize) -> Vec<u8> {
    match *data {
        [_, _, ..] if data.len() == count => packed_bits(data),
        [1..=0xFF] if count == 1 || count > 8 => vec![0xFF],
        _ => data.to_vec(),
    }
}

/// VHLO's code for each enum, how StableHLO writes a member, and the members by number.
const ENUMS: &[(u64, &str, &[&str])] = &[
    (3, "comparison_direction", &["EQ", "NE", "GE", "GT", "LE", "LT"]),
    (4, "comparison_type", &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED", "WEAKORDER"]),
    (7, "fft_type", &["FFT", "IFFT", "RFFT", "IRFFT"]),
    (11, "precision", &["DEFAULT", "HIGH", "HIGHEST"]),
    (12, "rng_algorithm", &["DEFAULT", "THREE_FRY", "PHILOX"]),
    (13, "rng_distribution", &["", "UNIFORM", "NORMAL"]),
    (16, "transpose", &["", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]),
    (19, "result_accuracy_mode", &["DEFAULT", "HIGHEST", "TOLERANCE"]),
];

impl<'f> Tables<'f> {
    pub fn decode_attribute(&mut self, Entry { dialect, is_encoded, mut bytes }: Entry<'f>) -> Result<Attribute<'f>> {
        let decode = match dialect {
            b"vhlo" if is_encoded => Self::vhlo_attribute,
            b"builtin" if is_encoded => Self::builtin_attribute,
            b"sdy" if is_encoded => Self::shardy_attribute,
            _ => return Ok(Attribute::ignored()),
        };
        let code = bytes.number()?;
        let unknown = || Refusal::Unknown(format!("the attribute number {code} of `{}`", dialect.escape_ascii()));
        let attribute = decode(self, code, &mut bytes)?.ok_or_else(unknown)?;
        bytes.finish().map(|()| attribute)
    }

    fn vhlo_attribute(&mut self, code: u64, from: &mut Cursor<'f>) -> Result<Option<Attribute<'f>>> {
        let integers = |from: &mut Cursor| from.list(Cursor::signed).map(list);
        Ok(Some(match code {
            1 => Attribute::array(self.attributes(from)?),
            2 => boolean(from.number()? != 0),
            5 => Attribute::other(format!("{} : i32", from.number()?)),
            6 => self.dictionary(from)?,
            8 | 9 => self.number(from)?,
            10 => Attribute::other(format!(
                "#stablehlo.output_operand_alias<output_tuple_indices = [{}], operand_index = {}, \
                 operand_tuple_indices = [{}]>",
                integers(from)?,
                from.signed()?,
                integers(from)?
            )),
            14 => Attribute::string(self.string(from)?),
            15 => self.dense(from)?,
            17 => Attribute::of_type(self.ty(from)?),
            // The bounds of dynamic dimensions, which are refused with or without them.
            18 => {
                Attribute::other(quote(format!("bounds: {}", list(from.list(Cursor::signed)?.into_iter().map(bound)))))
            }
            20 => self.accuracy(from)?,
            21 => Attribute::other(format!("#stablehlo<sub_axis_info({}){}>", from.signed()?, from.signed()?)),
            22 => {
                let name = self.attribute(from)?;
                let part = (from.number()? != 0).then(|| self.attribute(from)).transpose()?;
                record("axis_ref", [("name", Some(name)), ("sub_axis_info", part)])
            }
            23 => {
                let mesh = self.attribute(from)?;
                let sigil = if mesh.as_string().is_ok() { "@" } else { "" };
                let axes = self.attribute(from)?;
                Attribute::other(format!("#stablehlo.replica_group_mesh_axes<mesh = {sigil}{mesh}, axes = {axes}>"))
            }
            24 => Attribute::other(format!(
                "#stablehlo.mesh_axis<name = {}, size = {}>",
                self.attribute(from)?,
                from.signed()?
            )),
            25 => {
                record("mesh", [("axes", Some(self.attribute(from)?)), ("device_ids", self.optional_attribute(from)?)])
            }
            _ => {
                let Some(&(_, kind, members)) = ENUMS.iter().find(|row| row.0 == code) else { return Ok(None) };
                let number = from.index()?;
                let member = members.get(number).filter(|member| !member.is_empty());
                let member = member.ok_or_else(|| Refusal::Unknown(format!("the `{kind}` number {number}")))?;
                let text = match kind {
                    "result_accuracy_mode" => format!("#stablehlo.{kind}<{member}>"),
                    _ => format!("#stablehlo<{kind} {member}>"),
                };
                Attribute { text, value: Value::Case(member) }
            }
        }))
    }

    pub fn dictionary(&mut self, from: &mut Cursor<'f>) -> Result<Attribute<'f>> {
        let mut entries = from.list(|from| Ok((self.attribute(from)?.as_string()?, self.attribute(from)?)))?;
        entries.retain(|(_, value)| !matches!(value.value, Value::Ignored));
        let text = format!("{{{}}}", list(entries.iter().map(|(name, value)| format!("{} = {value}", quote(name)))));
        Ok(Attribute { text, value: Value::Dictionary(entries) })
    }

    /// A type, and then an integer or a float of it.
    pub fn number(&mut self, from: &mut Cursor<'f>) -> Result<Attribute<'f>> {
        let ty = self.ty(from)?;
        Ok(match ty.kind {
            _ if ty.is_bool() => boolean(from.bits(1)? != 0),
            Kind::Float { width } => Attribute::other(format!("{:#X} : {ty}", from.bits(width)?)),
            Kind::Integer { width, is_signed: true } => {
                let integer = (from.bits(width)? << (64 - width)) as i64 >> (64 - width);
                Attribute { text: format!("{integer} : {ty}"), value: Value::Integer(integer) }
            }
            Kind::Integer { width, .. } => Attribute::other(format!("{} : {ty}", from.bits(width)?)),
            _ => return Err(from.error(format_args!("a number has the type {:.100}", ty.text))),
        })
    }

    /// A type, and then the bytes of its elements, or of one to repeat.
    pub fn dense(&mut self, from: &mut Cursor<'f>) -> Result<Attribute<'f>> {
        let (ty, data) = (self.ty(from)?, from.blob()?.rest);
        let elements = match count_of(&ty) {
            None => return Err(from.error(format_args!("a constant has the type {:.100}", ty.text))),
            Some((0, _)) => String::new(),
            Some((count, element)) if element.is_bool() => hexadecimal(&stored_bits(data, count)),
            Some(_) => hexadecimal(data),
        };
        let pieces = ["dense<", &elements, "> : ", &ty.text];
        let text = if data.len() > MOST_INLINE_BYTES { self.alias(&pieces) } else { pieces.concat() };
        Ok(Attribute { text, value: Value::Tensor(ty, data) })
    }

    fn accuracy(&mut self, from: &mut Cursor<'f>) -> Result<Attribute<'f>> {
        let (atol, rtol, ulps, mode) = (from.bits(64)?, from.bits(64)?, from.signed()?, self.attribute(from)?);
        let is_default = (atol, rtol, ulps) == (0, 0, 0) && matches!(mode.value, Value::Case("DEFAULT"));
        let tolerances = iter::zip(["atol", "rtol"], [atol, rtol]).filter(|(_, bits)| *bits != 0);
        let tolerances = tolerances.map(|(name, bits)| format!("{name} = {:.17e}, ", f64::from_bits(bits)));
        let tolerances: String = tolerances.collect();
        let text = format!("#stablehlo.result_accuracy<{tolerances}ulps = {ulps}, mode = {mode}>");
        Ok(Attribute { text, value: if is_default { Value::Case("DEFAULT") } else { Value::Other } })
    }
}

fn boolean(flag: bool) -> Attribute<'static> {
    Attribute { text: flag.to_string(), value: Value::Bool(flag) }
}

fn bound(size: i64) -> String {
    if size < 0 { "?".to_owned() } else { size.to_string() }
}

fn record<'f>(kind: &str, fields: [(&str, Option<Rc<Attribute>>); 2]) -> Attribute<'f> {
    let given = fields.into_iter().filter_map(|(name, value)| Some(format!("{name} = {}", value?)));
    Attribute::other(format!("#stablehlo.{kind}<{}>", list(given)))
}
