//! The elements of a constant, which text lists in row-major order whatever the layout.

use floe_isa::{DType, ElementType};

use super::scanner::{Result, Scanner};
use crate::messages::{Layout, Literal, Shape};

const PRINT_IN_FULL: &str = "print it in full: in JAX, `lowered.as_text(\"hlo\")` does, and so does XLA's dump with \
                             `--xla_dump_large_constants`; or compile the HLO proto";

/// How a number's text becomes its bits.
enum Number {
    Bool,
    Integer {
        width: u32,
        is_signed: bool,
    },
    Native(DType),
    /// A float of at most a byte, with the value of each pattern of bits.
    Small(Vec<f64>),
    F64,
}

impl Scanner<'_> {
    /// `name` is the instruction's.
    pub fn literal(&mut self, shape: &Shape, name: &str) -> Result<Literal> {
        // The oldest text repeats the shape.
        if self.peek() != Some(b'(') && self.is_at_shape() {
            self.shape()?;
        }
        let mut literal = Literal { shape: Shape { layout: Layout::default(), ..shape.clone() }, ..Literal::default() };
        if self.rest().starts_with(b"{...}") || self.rest().starts_with(b"...") {
            let message = format!("the constant `{name}` was printed without its elements");
            return Err(self.error(message).with_help(PRINT_IN_FULL));
        }
        if shape.is_tuple() {
            self.expect("(")?;
            for member in &shape.members {
                literal.members.push(self.literal(member, name)?);
                self.eat(",");
            }
            return self.expect(")").map(|()| literal);
        }
        let element = shape.element().map_err(|_| self.error("a constant cannot be a token"))?;
        let part = element.strip_prefix("complex<").and_then(|rest| rest.strip_suffix('>'));
        let number = &Number::of(part.unwrap_or(element)).ok_or_else(|| {
            self.error(format!("a constant has elements of type {element}, which Floe does not support"))
        })?;
        let mut read = |scanner: &mut Self| match part {
            None => scanner.number(number, &mut literal.listed),
            Some(_) => scanner.within("(", ")", |scanner| {
                scanner.number(number, &mut literal.listed)?;
                scanner.expect(",")?;
                scanner.number(number, &mut literal.listed)
            }),
        };
        self.elements(&shape.dimensions, &mut read)?;
        Ok(literal)
    }

    fn elements(&mut self, extents: &[i64], read: &mut impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let Some((&extent, inner)) = extents.split_first() else { return read(self) };
        let start = self.clone();
        let count = self.list("{", "}", |scanner| scanner.elements(inner, read))?.len();
        if count as i64 != extent {
            return Err(start.error(format!("this lists {count} items, but the constant's dimension has {extent}")));
        }
        Ok(())
    }

    /// Appends its little-endian bytes.
    fn number(&mut self, number: &Number, bytes: &mut Vec<u8>) -> Result<()> {
        let (mut bits, length) = self.token("a number of the constant's type", b".+-", |text| number.parse(text))?;
        if self.is_joined() && self.peek() == Some(b'(') {
            let payload = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
            let payload = self.within("(", ")", |scanner| scanner.token("the payload of a NaN", b"", payload))?;
            bits = bits & !number.mantissa_mask() | payload & number.mantissa_mask();
        }
        bytes.extend(&bits.to_le_bytes()[..length]);
        Ok(())
    }
}

impl Number {
    /// Takes MLIR's name.
    fn of(element: &str) -> Option<Self> {
        if let Ok(width) = element.trim_start_matches(['u', 'i']).parse() {
            return Some(if width == 1 {
                Self::Bool
            } else {
                Self::Integer { width, is_signed: element.starts_with('i') }
            });
        }
        Some(match ElementType::from_name(&element.to_lowercase())? {
            ElementType::Native(dtype) => Self::Native(dtype),
            ElementType::F64 => Self::F64,
            small => Self::Small((0..=u8::MAX).map(|bits| floe_tensors::value(small, &[bits])).collect()),
        })
    }

    /// The bits, and how many bytes hold them.
    fn parse(&self, text: &str) -> Option<(u64, usize)> {
        Some(match *self {
            Self::Bool => (["false", "true", "0", "1"].iter().position(|word| *word == text)? as u64 % 2, 1),
            Self::Integer { width, is_signed } => {
                let least = if is_signed { -1 << (width - 1) } else { 0 };
                let value: i128 = text.parse().ok().filter(|value| (least..least + (1 << width)).contains(value))?;
                (value as u64 & u64::MAX >> (64 - width), width.div_ceil(8) as usize)
            }
            Self::Native(dtype) => (dtype.encode(text.parse().ok()?).into(), dtype.bytes() as usize),
            Self::Small(ref values) => (nearest(values, text.parse().ok()?)? as u64, 1),
            Self::F64 => (text.parse::<f64>().ok()?.to_bits(), 8),
        })
    }

    fn mantissa_mask(&self) -> u64 {
        match self {
            Self::Bool | Self::Integer { .. } | Self::Small(_) => 0,
            Self::Native(dtype) => (1 << dtype.encode(f32::INFINITY).trailing_zeros()) - 1,
            Self::F64 => (1 << 52) - 1,
        }
    }
}

/// The position of the value that `wanted` was printed from, with a few digits.
fn nearest(values: &[f64], wanted: f64) -> Option<usize> {
    let distance = |value: f64| {
        let is_same = value == wanted || value.is_nan() && wanted.is_nan();
        let gap = if is_same { 0.0 } else { (value - wanted).abs() };
        gap.is_finite().then(|| (gap.to_bits(), value.is_sign_negative() != wanted.is_sign_negative()))
    };
    values.iter().zip(0..).filter_map(|(&value, position)| Some((distance(value)?, position))).min().map(|best| best.1)
}
