//! The types of VHLO, and the builtin ones that Shardy's ops and a module's attributes keep.

use std::{fmt, rc::Rc};

use anyhow::{Result, bail};
use floe_import::list;

use crate::{Refusal, container::Entry, cursor::Cursor, tables::Tables};

pub struct Type {
    pub text: String,
    pub kind: Kind,
}

pub enum Kind {
    Integer {
        width: u32,
        is_signed: bool,
    },
    Float {
        width: u32,
    },
    /// A dynamic dimension is negative.
    Tensor {
        shape: Vec<i64>,
        element: Rc<Type>,
    },
    Function {
        inputs: Vec<Rc<Type>>,
        results: Vec<Rc<Type>>,
    },
    None,
    Other,
}

/// VHLO's code for each type of number, its name in MLIR, and its width.
#[rustfmt::skip]
const NUMBERS: &[(u64, &str, u32)] = &[
    (0, "i1", 1), (9, "index", 64),
    (31, "i2", 2), (10, "i4", 4), (11, "i8", 8), (12, "i16", 16), (13, "i32", 32), (14, "i64", 64),
    (32, "ui2", 2), (15, "ui4", 4), (16, "ui8", 8), (17, "ui16", 16), (18, "ui32", 32), (19, "ui64", 64),
    (37, "f4E2M1FN", 4), (38, "f6E2M3FN", 6), (39, "f6E3M2FN", 6),
    (36, "f8E3M4", 8), (35, "f8E4M3", 8), (6, "f8E4M3FN", 8), (27, "f8E4M3FNUZ", 8), (29, "f8E4M3B11FNUZ", 8),
    (7, "f8E5M2", 8), (28, "f8E5M2FNUZ", 8), (40, "f8E8M0FNU", 8),
    (2, "bf16", 16), (3, "f16", 16), (34, "tf32", 19), (4, "f32", 32), (5, "f64", 64),
];

impl Type {
    fn other(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: Kind::Other }
    }

    fn number(name: &str) -> Option<Self> {
        let &(_, _, width) = NUMBERS.iter().find(|(_, known, _)| *known == name)?;
        let kind = match name.as_bytes()[0] {
            b'i' => Kind::Integer { width, is_signed: width > 1 },
            b'u' => Kind::Integer { width, is_signed: false },
            _ => Kind::Float { width },
        };
        Some(Self { text: name.to_owned(), kind })
    }

    pub fn function(inputs: Vec<Rc<Self>>, results: Vec<Rc<Self>>) -> Self {
        Self { text: format!("({}) -> ({})", list(&inputs), list(&results)), kind: Kind::Function { inputs, results } }
    }

    pub fn is_bool(&self) -> bool {
        matches!(self.kind, Kind::Integer { width: 1, .. })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl<'f> Tables<'f> {
    pub fn decode_type(&mut self, Entry { dialect, is_encoded, mut bytes }: Entry<'f>) -> Result<Type> {
        let unknown = |what: String| Refusal::Unknown(format!("the type {what}"));
        if !is_encoded {
            // The builtin dialect has no code for its small floats.
            let text = String::from_utf8_lossy(bytes.null_terminated()?);
            return match Type::number(&text) {
                Some(number) => Ok(number),
                None if text == "!stablehlo.token" => Ok(Type::other(text)),
                None => bail!(unknown(format!("`{:.100}`", text.escape_debug().to_string()))),
            };
        }
        let code = bytes.number()?;
        let ty = match dialect {
            b"vhlo" => self.vhlo_type(code, &mut bytes)?,
            b"builtin" => self.builtin_type(code, &mut bytes)?,
            _ => None,
        };
        let ty = ty.ok_or_else(|| unknown(format!("number {code} of `{}`", dialect.escape_ascii())))?;
        bytes.finish().map(|()| ty)
    }

    fn vhlo_type(&mut self, code: u64, from: &mut Cursor<'f>) -> Result<Option<Type>> {
        Ok(Some(match code {
            1 => self.complex(from)?,
            8 => Type::function(self.types(from)?, self.types(from)?),
            20 | 21 => self.tensor(from, code == 21)?,
            22 => Type::other("!stablehlo.token"),
            23 => self.tuple(from)?,
            24 | 30 => self.quantized(from, code == 30)?,
            25 => self.unranked(from)?,
            26 => Type::other("!shape.witness"),
            33 => Type { text: "none".into(), kind: Kind::None },
            41 => Type::other(self.tensor(from, false)?.text.replacen("tensor", "memref", 1)),
            42 => Type::other(format!("!stablehlo.future<{}>", list(self.types(from)?))),
            _ => return Ok(NUMBERS.iter().find(|row| row.0 == code).and_then(|row| Type::number(row.1))),
        }))
    }

    fn builtin_type(&mut self, code: u64, from: &mut Cursor<'f>) -> Result<Option<Type>> {
        Ok(Some(match code {
            0 => {
                let bits = from.number()?;
                let (width, signedness) = (bits >> 2, bits & 3);
                let number = Type::number(&format!("{}i{width}", if signedness == 2 { "u" } else { "" }));
                let prefix = if signedness == 1 { "s" } else { "" };
                return Ok(number.map(|number| Type { text: format!("{prefix}{number}"), ..number }));
            }
            1 => return Ok(Type::number("index")),
            2 => Type::function(self.types(from)?, self.types(from)?),
            3..=6 => return Ok(Type::number(["bf16", "f16", "f32", "f64"][code as usize - 3])),
            9 => self.complex(from)?,
            12 => Type { text: "none".into(), kind: Kind::None },
            13 | 14 => self.tensor(from, code == 14)?,
            15 => self.tuple(from)?,
            18 => self.unranked(from)?,
            _ => return Ok(None),
        }))
    }

    fn complex(&mut self, from: &mut Cursor<'f>) -> Result<Type> {
        Ok(Type::other(format!("complex<{}>", self.ty(from)?)))
    }

    fn tuple(&mut self, from: &mut Cursor<'f>) -> Result<Type> {
        Ok(Type::other(format!("tuple<{}>", list(self.types(from)?))))
    }

    fn unranked(&mut self, from: &mut Cursor<'f>) -> Result<Type> {
        Ok(Type::other(format!("tensor<*x{}>", self.ty(from)?)))
    }

    fn tensor(&mut self, from: &mut Cursor<'f>, has_encoding: bool) -> Result<Type> {
        let encoding = if has_encoding { format!(", {}", self.attribute(from)?) } else { String::new() };
        let (shape, element) = (from.list(Cursor::signed)?, self.ty(from)?);
        let extents: String =
            shape.iter().map(|&size| if size < 0 { "?x".into() } else { format!("{size}x") }).collect();
        Ok(Type { text: format!("tensor<{extents}{element}{encoding}>"), kind: Kind::Tensor { shape, element } })
    }

    /// Floe computes with none of these, but `hlo-check` names them and the way out.
    fn quantized(&mut self, from: &mut Cursor<'f>, per_axis: bool) -> Result<Type> {
        let (is_signed, storage, expressed) = (from.number()? & 1 == 1, self.ty(from)?, self.ty(from)?);
        let Kind::Integer { width, .. } = storage.kind else {
            return Err(from.error("a quantized type holds no integer"));
        };
        let scale = |from: &mut Cursor| from.bits(64).map(|bits| format!("{:.17e}", f64::from_bits(bits)));
        let range =
            |from: &mut Cursor| -> Result<_> { Ok(format!("<{}:{}>:{expressed}", from.signed()?, from.signed()?)) };
        let parameters = if per_axis {
            let (axis, range) = (from.number()?, range(from)?);
            let pairs = from.list(scale)?.into_iter().zip(from.list(Cursor::signed)?);
            format!("{range}:{axis}, {{{}}}", list(pairs.map(|(scale, zero)| format!("{scale}:{zero}"))))
        } else {
            let (scale, zero) = (scale(from)?, from.signed()?);
            format!("{}, {scale}:{zero}", range(from)?)
        };
        Ok(Type::other(format!("!quant.uniform<{}{width}{parameters}>", if is_signed { "i" } else { "u" })))
    }
}
