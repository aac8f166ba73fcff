//! NumPy's `.npy`: a header that is a Python dictionary, then the data in either order and either endianness.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use anyhow::{Context, Result, ensure};
use floe_isa::{DType, ElementType};
use py_literal::Value;

use super::{Format, Stored};
use crate::{TensorType, element::little_endian};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// What NumPy saves for a byte of no type, such as it loads any 8-bit float as.
const RAW_BYTE: &str = "|V1";

/// NumPy saves the types of `ml_dtypes` as bytes, which it calls `V`. The one exception, `f1`, it cannot load back.
pub fn dtype(element: ElementType) -> &'static str {
    match element {
        ElementType::Bool => "b1",
        ElementType::I64 => "i8",
        ElementType::U64 => "u8",
        ElementType::F64 => "f8",
        ElementType::I4 | ElementType::U4 | ElementType::F8E4M3FN | ElementType::Native(DType::F8E4M3) => "V1",
        ElementType::Small(_) => "V1",
        ElementType::Native(DType::F8E5M2) => "f1",
        ElementType::Native(DType::I8) => "i1",
        ElementType::Native(DType::I16) => "i2",
        ElementType::Native(DType::I32) => "i4",
        ElementType::Native(DType::U8) => "u1",
        ElementType::Native(DType::U16) => "u2",
        ElementType::Native(DType::U32) => "u4",
        ElementType::Native(DType::F16) => "f2",
        ElementType::Native(DType::BF16) => "V2",
        ElementType::Native(DType::F32 | DType::TF32) => "f4",
    }
}

pub fn stored_dtype(ty: &TensorType) -> &'static str {
    match ty.element {
        ElementType::F64 if ty.complex => "c16",
        _ if ty.complex => "c8",
        element => dtype(element),
    }
}

/// The name of a one-byte type in `ml_dtypes`. Floe writes one as a record whose only field has this name, which NumPy
/// loads, views and saves again without losing it.
fn field_name(element: ElementType) -> Option<&'static str> {
    match element {
        ElementType::I4 => Some("int4"),
        ElementType::U4 => Some("uint4"),
        ElementType::F8E4M3FN => Some("float8_e4m3fn"),
        ElementType::Native(DType::F8E4M3) => Some("float8_e4m3"),
        ElementType::Native(DType::F8E5M2) => Some("float8_e5m2"),
        ElementType::Small(format) => Some(format.name_in_numpy()),
        _ => None,
    }
}

/// Whether an array that was saved as `dtype` can be of the type `ty`.
pub fn can_be(dtype: &str, ty: &TensorType) -> bool {
    dtype == stored_dtype(ty) || field_name(ty.element).is_some_and(|name| dtype == name || dtype == RAW_BYTE)
}

/// What a message calls a dtype such as `c16`.
pub fn plain_name(dtype: &str) -> String {
    match dtype {
        RAW_BYTE => return "raw8".to_owned(),
        "V1" => return "an 8-bit type of ml_dtypes other than float8_e5m2, of shape ".to_owned(),
        _ => {}
    }
    let Some((kind, bytes)) = kind_and_width(dtype) else { return dtype.escape_debug().to_string() };
    let kind = match kind {
        'c' => "complex",
        'V' => "raw",
        'f' | 'i' | 'u' => &dtype[..1],
        _ => return dtype.escape_debug().to_string(),
    };
    format!("{kind}{}", 8 * bytes)
}

fn kind_and_width(dtype: &str) -> Option<(char, usize)> {
    let mut characters = dtype.chars();
    Some((characters.next()?, characters.as_str().parse::<u8>().ok().filter(|&width| width > 0)?.into()))
}

pub fn read(file: &[u8]) -> Result<Stored<'_>> {
    let (header, data) = split(file).context("the .npy file is cut or damaged")?;
    let Header { descr, field, fortran_order, shape } = Header::parse(header)
        .with_context(|| format!("the .npy header does not describe an array of numbers: {:.200}", header.trim()))?;
    let dtype = descr.trim_start_matches(['<', '>', '|', '=']);
    let (kind, width) = kind_and_width(dtype)
        .filter(|(kind, _)| "biufcV".contains(*kind))
        .with_context(|| format!("the array holds `{}`, which is not a type of number", descr.escape_debug()))?;
    let needed = shape.iter().copied().fold(width as u64, u64::saturating_mul);
    ensure!(data.len() as u64 == needed, "the array has {} bytes of data, but its shape needs {needed}", data.len());

    let mut data = Cow::from(data);
    if descr.starts_with('>') {
        let part = if kind == 'c' { width.div_ceil(2) } else { width };
        data.to_mut().chunks_mut(part).for_each(<[u8]>::reverse);
    }
    if fortran_order {
        data = to_row_major(&data, &shape, width).into();
    }
    let dtype = match field {
        Some(name) => name,
        None if descr == RAW_BYTE => RAW_BYTE,
        None => dtype,
    };
    Ok(Stored { name: None, shape, data, format: Format::Npy, dtype: dtype.to_owned() })
}

/// The header and the data. From version 2, the header's length takes four bytes and not two.
fn split(file: &[u8]) -> Option<(&str, &[u8])> {
    let (&[major, _minor], rest) = file.strip_prefix(MAGIC)?.split_first_chunk()?;
    let (length, rest) = rest.split_at_checked(if major == 1 { 2 } else { 4 })?;
    let (header, data) = rest.split_at_checked(little_endian(length) as usize)?;
    Some((str::from_utf8(header).ok()?, data))
}

struct Header {
    descr: String,
    /// Which 8-bit float it is, if the array holds records that say so.
    field: Option<&'static str>,
    fortran_order: bool,
    shape: Vec<u64>,
}

impl Header {
    /// NumPy's own limit.
    const MOST_BYTES: usize = 10_000;
    /// Those of the dictionary, the shape and a record. The parser's time is exponential in their nesting.
    const MOST_BRACKETS: usize = 4;

    fn parse(text: &str) -> Option<Self> {
        if text.len() > Self::MOST_BYTES || text.matches(['(', '[', '{']).count() > Self::MOST_BRACKETS {
            return None;
        }
        let Ok(Value::Dict(entries)) = text.trim().parse() else { return None };
        let entry = |name: &str| {
            let (_, value) = entries.iter().find(|(key, _)| key.as_string().is_some_and(|key| key == name))?;
            Some(value)
        };
        let descr = entry("descr")?;
        let spelling = descr.format_ascii().ok()?;
        let field = ElementType::all().filter_map(field_name).find(|name| spelling == record(name));
        let extents = entry("shape")?.as_tuple()?.iter();
        Some(Self {
            descr: if field.is_some() { RAW_BYTE.to_owned() } else { descr.as_string()?.clone() },
            field,
            fortran_order: entry("fortran_order")?.as_boolean()?,
            shape: extents.map(|extent| extent.as_integer()?.try_into().ok()).collect::<Option<_>>()?,
        })
    }
}

/// The `descr` of records of one byte.
fn record(field: &str) -> String {
    format!("[('{field}', '{RAW_BYTE}')]")
}

fn to_row_major(data: &[u8], shape: &[u64], width: usize) -> Vec<u8> {
    let mut rows = Vec::with_capacity(data.len());
    for position in 0..(data.len() / width) as u64 {
        // The last axis varies fastest in `position`, and slowest in `source`.
        let (mut rest, mut source) = (position, 0);
        for &extent in shape.iter().rev() {
            source = source * extent + rest % extent;
            rest /= extent;
        }
        rows.extend_from_slice(&data[source as usize * width..][..width]);
    }
    rows
}

pub fn write(ty: &TensorType, data: &[u8], out: &mut dyn Write) -> io::Result<()> {
    const PREFIX_BYTES: usize = MAGIC.len() + 4;
    const ALIGNMENT: usize = 64;
    let extents: String = ty.stored_shape().iter().map(|extent| format!("{extent},")).collect();
    let descr = field_name(ty.element).map_or_else(|| format!("'<{}'", stored_dtype(ty)), record);
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': ({extents}), }}");
    let width = (PREFIX_BYTES + header.len() + 1).next_multiple_of(ALIGNMENT) - PREFIX_BYTES - 1;
    let length = u16::try_from(width + 1).map_err(io::Error::other)?;
    out.write_all(&[MAGIC, &[1, 0], &length.to_le_bytes()].concat())?;
    writeln!(out, "{header:width$}")?;
    out.write_all(data)
}
