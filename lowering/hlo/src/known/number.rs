//! Single elements, and the elementwise ops whose results are the same wherever they are computed.

use floe_hlo::{Direction, stablehlo::AnyOp};
use floe_mlir::{Attribute, FloatKind, Op, Type, TypeKind};

use super::Range;

/// Up to here `f32` holds every integer. The engines convert through it, and so would round a greater one twice.
const EXACT_IN_F32: i128 = 1 << 24;

/// An integer in the reading of its type, a boolean as 0 or 1, or a float that is not a NaN.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i128),
    Float(f64),
}

/// The two zeros differ.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            _ => false,
        }
    }
}

impl Number {
    pub const FALSE: Self = Self::Int(0);
    pub const TRUE: Self = Self::Int(1);

    pub fn of(attribute: Attribute<'_>) -> Option<Self> {
        let ty = attribute.ty()?;
        match attribute.as_float() {
            Some(value) => Self::rounded(value, ty),
            None => Some(Self::wrapped(attribute.as_int()?.into(), ty)),
        }
    }

    pub fn attribute(self, ty: Type<'_>) -> Attribute<'_> {
        match self {
            Self::Int(value) => Attribute::from_bits(ty, value as u64),
            Self::Float(value) => Attribute::float(ty, value),
        }
    }

    pub fn as_float(self) -> Option<f64> {
        if let Self::Float(value) = self { Some(value) } else { None }
    }

    /// Its value, if that is whole and fits 32 bits.
    pub fn as_whole(self) -> Option<i64> {
        let whole = match self {
            Self::Int(value) => value,
            Self::Float(value) if value.fract() == 0.0 => value as i128,
            Self::Float(_) => return None,
        };
        i32::try_from(whole).ok().map(i64::from)
    }

    /// The low bits of `value`, as an integer of the type `ty`.
    pub fn wrapped(value: i128, ty: Type<'_>) -> Self {
        let Range { low, high } = Range::of_type(ty);
        Self::Int(value.wrapping_sub(low).rem_euclid(high - low + 1) + low)
    }

    /// The float of the type `ty` that is nearest to `value`.
    pub fn rounded(value: f64, ty: Type<'_>) -> Option<Self> {
        let rounded = match ty.kind() {
            TypeKind::Float(FloatKind::F32) => (value as f32).into(),
            _ => Attribute::float(ty, value).as_float()?,
        };
        if rounded.is_nan() { None } else { Some(Self::Float(rounded)) }
    }

    fn converted(self, ty: Type<'_>) -> Option<Self> {
        match self {
            Self::Int(value) if ty.is_bool() => Some(Self::Int((value != 0).into())),
            Self::Float(value) if ty.is_bool() => Some(Self::Int((value != 0.0).into())),
            Self::Int(value) if ty.is_integer() => Some(Self::wrapped(value, ty)),
            Self::Float(value) if ty.is_integer() => {
                let Range { low, high } = Range::of_type(ty);
                Some(Self::Int((value as i128).clamp(low, high)))
            }
            Self::Int(value) if value.abs() > EXACT_IN_F32 => None,
            Self::Int(value) => Self::rounded(value as f64, ty),
            Self::Float(value) => Self::rounded(value, ty),
        }
    }
}

/// What the elementwise `op` gives for `operands`, of which some may be unknown.
pub fn evaluate(op: Op<'_>, operands: &[Option<Number>]) -> Option<Number> {
    use AnyOp::*;
    use Number::{Float, Int};
    let (any, ty) = (AnyOp::cast(op)?, op.result(0).ty().element());
    match (any, operands) {
        (Select(_), &[_, chosen, other]) if chosen == other => chosen,
        (Select(_), &[condition, chosen, other]) => {
            if condition? == Number::TRUE {
                chosen
            } else {
                other
            }
        }
        (And(_) | Multiply(_), _) if operands.contains(&Some(Int(0))) => Some(Int(0)),
        (Or(_), _) if ty.is_bool() && operands.contains(&Some(Number::TRUE)) => Some(Number::TRUE),
        (Convert(_), &[x]) => x?.converted(ty),
        (Compare(compare), &[Some(Int(a)), Some(Int(b))]) => Some(holds(compare.direction(), a, b)),
        (Compare(compare), &[Some(Float(a)), Some(Float(b))]) if !compare.is_total_order() => {
            Some(holds(compare.direction(), a, b))
        }
        (Clamp(_), &[Some(Int(least)), Some(Int(x)), Some(Int(greatest))]) => Some(Int(x.max(least).min(greatest))),
        (_, &[Some(Int(a))]) => Some(Number::wrapped(integer_unary(any, a)?, ty)),
        // On booleans a sum is an `or`.
        (Add(_), &[Some(Int(a)), Some(Int(b))]) if ty.is_bool() => Some(Int(a | b)),
        (_, &[Some(Int(a)), Some(Int(b))]) => Some(Number::wrapped(integer_binary(any, a, b)?, ty)),
        (_, &[Some(Float(a))]) => Number::rounded(float_unary(any, a)?, ty),
        (_, &[Some(Float(a)), Some(Float(b))]) => Number::rounded(float_binary(any, a, b)?, ty),
        _ => None,
    }
}

fn holds<T: PartialOrd>(direction: Direction, a: T, b: T) -> Number {
    let holds = match direction {
        Direction::Eq => a == b,
        Direction::Ne => a != b,
        Direction::Lt => a < b,
        Direction::Le => a <= b,
        Direction::Gt => a > b,
        Direction::Ge => a >= b,
    };
    Number::Int(holds.into())
}

fn integer_unary(op: AnyOp<'_>, a: i128) -> Option<i128> {
    Some(match op {
        AnyOp::Abs(_) => a.abs(),
        AnyOp::Negate(_) => -a,
        AnyOp::Not(_) => !a,
        AnyOp::Sign(_) => a.signum(),
        _ => return None,
    })
}

fn integer_binary(op: AnyOp<'_>, a: i128, b: i128) -> Option<i128> {
    Some(match op {
        AnyOp::Add(_) => a + b,
        AnyOp::Subtract(_) => a - b,
        AnyOp::Multiply(_) => a.wrapping_mul(b),
        AnyOp::Divide(_) => a.checked_div(b)?,
        AnyOp::Remainder(_) => a.checked_rem(b)?,
        AnyOp::Maximum(_) => a.max(b),
        AnyOp::Minimum(_) => a.min(b),
        AnyOp::And(_) => a & b,
        AnyOp::Or(_) => a | b,
        AnyOp::Xor(_) => a ^ b,
        AnyOp::ShiftLeft(_) if (0..64).contains(&b) => a << b,
        AnyOp::ShiftRightLogical(_) if a >= 0 && (0..64).contains(&b) => a >> b,
        _ => return None,
    })
}

fn float_unary(op: AnyOp<'_>, a: f64) -> Option<f64> {
    Some(match op {
        AnyOp::Abs(_) => a.abs(),
        AnyOp::Negate(_) => -a,
        AnyOp::Ceil(_) => a.ceil(),
        AnyOp::Floor(_) => a.floor(),
        AnyOp::RoundNearestAfz(_) => a.round(),
        AnyOp::RoundNearestEven(_) => a.round_ties_even(),
        AnyOp::Sqrt(_) => a.sqrt(),
        _ => return None,
    })
}

fn float_binary(op: AnyOp<'_>, a: f64, b: f64) -> Option<f64> {
    let greater_first = if a.total_cmp(&b).is_ge() { [a, b] } else { [b, a] };
    Some(match op {
        AnyOp::Add(_) => a + b,
        AnyOp::Subtract(_) => a - b,
        AnyOp::Multiply(_) => a * b,
        AnyOp::Divide(_) => a / b,
        AnyOp::Maximum(_) => greater_first[0],
        AnyOp::Minimum(_) => greater_first[1],
        _ => return None,
    })
}
