//! The operators of the ALUs: on fp32 values, on bits, and on GpSimd's exact integers.

use floe_isa::AluOp;

use super::specialised;

/// The partial results that a reduction keeps. The hardware's order is not published.
const LANES: usize = 32;

/// A unary operator ignores `b`.
#[inline(always)]
pub fn arithmetic(op: AluOp, a: f32, b: f32) -> f32 {
    // Of equal values only zeros differ, in their sign bit. Values that have no order hold a NaN.
    let tie = |bits: u32| if a == b { f32::from_bits(bits) } else { f32::NAN };
    let choose = |first: bool, second: bool, tie: f32| match (first, second) {
        (true, _) => a,
        (_, true) => b,
        _ => tie,
    };
    match op {
        AluOp::Add => a + b,
        AluOp::Subtract => a - b,
        AluOp::Multiply => a * b,
        AluOp::Maximum => choose(a > b, b > a, tie(a.to_bits() & b.to_bits())),
        AluOp::Minimum => choose(a < b, b < a, tie(a.to_bits() | b.to_bits())),
        AluOp::Power => libm::powf(a, b),
        AluOp::Abs => a.abs(),
        AluOp::Rsqrt => f64::from(a).sqrt().recip() as f32,
        AluOp::Reciprocal => a.recip(),
        _ => holds(op, a, b).into(),
    }
}

pub fn integer(op: AluOp, a: i64, b: i64) -> u32 {
    match op {
        AluOp::Add => (a + b) as u32,
        AluOp::Subtract => (a - b) as u32,
        AluOp::Multiply => a.wrapping_mul(b) as u32,
        AluOp::Maximum => a.max(b) as u32,
        AluOp::Minimum => a.min(b) as u32,
        _ => holds(op, a, b).into(),
    }
}

pub fn bitwise(op: AluOp, a: u32, b: u32) -> u32 {
    match op {
        AluOp::Invert => !a,
        AluOp::BitwiseAnd => a & b,
        AluOp::BitwiseOr => a | b,
        AluOp::BitwiseXor => a ^ b,
        AluOp::LeftShift => a.unbounded_shl(b),
        AluOp::RightShift => a.unbounded_shr(b),
        AluOp::ArithmeticRightShift => (a as i32).unbounded_shr(b) as u32,
        _ => unreachable!("`{op}` is not bitwise"),
    }
}

/// A comparison or a logical operator.
#[inline(always)]
pub fn holds<T: PartialOrd + Default>(op: AluOp, a: T, b: T) -> bool {
    let is_true = |value: &T| *value != T::default();
    match op {
        AluOp::Equal => a == b,
        AluOp::NotEqual => a != b,
        AluOp::Greater => a > b,
        AluOp::GreaterEqual => a >= b,
        AluOp::Less => a < b,
        AluOp::LessEqual => a <= b,
        AluOp::LogicalAnd => is_true(&a) & is_true(&b),
        AluOp::LogicalOr => is_true(&a) | is_true(&b),
        AluOp::LogicalXor => is_true(&a) ^ is_true(&b),
        _ => unreachable!("`{op}` gives no truth value"),
    }
}

/// An operator, and whether the value that flows through it is on its right.
#[derive(Clone, Copy)]
pub struct Stage {
    op: AluOp,
    reversed: bool,
}

impl Stage {
    pub fn new(op: AluOp, reverse: bool) -> Self {
        Self { op, reversed: reverse && !op.is_unary() }
    }

    pub fn value(self, value: f32, other: f32) -> f32 {
        if self.reversed { arithmetic(self.op, other, value) } else { arithmetic(self.op, value, other) }
    }

    pub fn bits(self, bits: u32, other: u32) -> u32 {
        if self.reversed { bitwise(self.op, other, bits) } else { bitwise(self.op, bits, other) }
    }

    /// Combines each of `values` with the element in the same place of `others`.
    pub fn with_each(self, values: &mut [f32], others: &[f32]) {
        let Self { op, reversed } = self;
        specialised!(op in AluOp::{
            Add, Subtract, Multiply, Maximum, Minimum, Reciprocal,
            Equal, NotEqual, Greater, GreaterEqual, Less, LessEqual
        } => {
            for (value, &other) in values.iter_mut().zip(others) {
                let (a, b) = if reversed { (other, *value) } else { (*value, other) };
                *value = arithmetic(op, a, b);
            }
        });
    }

    /// Combines each row of `values` with its own element of `column`.
    pub fn with_column(self, values: &mut [f32], column: &[f32]) {
        let mut repeated = vec![0.0; values.len() / column.len()];
        for (row, &other) in values.chunks_exact_mut(repeated.len()).zip(column) {
            repeated.fill(other);
            self.with_each(row, &repeated);
        }
    }
}

impl From<AluOp> for Stage {
    fn from(op: AluOp) -> Self {
        Self::new(op, false)
    }
}

/// Reduces one or more values.
pub fn reduce(op: AluOp, values: &[f32]) -> f32 {
    match op {
        AluOp::Subtract => values[1..].iter().fold(values[0], |rest, value| rest - value),
        AluOp::LogicalAnd | AluOp::LogicalOr | AluOp::LogicalXor => {
            values[1..].iter().fold((values[0] != 0.0).into(), |truth, &value| arithmetic(op, truth, value))
        }
        _ => specialised!(op in AluOp::{Add, Maximum, Minimum} => reduce_in_lanes(op, values)),
    }
}

#[inline(always)]
fn reduce_in_lanes(op: AluOp, values: &[f32]) -> f32 {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let (mut result, rest) = match blocks.split_first() {
        None => (rest[0], &rest[1..]),
        Some((&(mut lanes), blocks)) => {
            for block in blocks {
                for lane in 0..LANES {
                    lanes[lane] = arithmetic(op, lanes[lane], block[lane]);
                }
            }
            for half in [16, 8, 4, 2, 1] {
                for lane in 0..half {
                    lanes[lane] = arithmetic(op, lanes[lane], lanes[lane + half]);
                }
            }
            (lanes[0], rest)
        }
    };
    for &value in rest {
        result = arithmetic(op, result, value);
    }
    result
}
