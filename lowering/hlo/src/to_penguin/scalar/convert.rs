//! Conversions between scalar types.

use std::cmp::Ordering;

use floe_hlo::Direction;
use floe_mlir::{Builder, FloatKind, Type, Value};

use super::Scalar;

/// `f32` for a narrower float, and any other type as it is.
pub fn at_least_f32(ty: Type<'_>) -> Type<'_> {
    if ty.is_float() && ty.bit_width() < Some(32) { Type::float(ty.context(), FloatKind::F32) } else { ty }
}

impl<'c> Scalar<'c> {
    /// The position of a loop, as an integer of type `ty`.
    pub fn from_axis(b: Builder<'c>, axis: Value<'c>, ty: Type<'c>) -> Self {
        Self::new(b, axis, axis.ty()).cast("arith.index_cast", ty)
    }

    /// An `index`, by sign extension.
    pub fn to_index(self) -> Value<'c> {
        self.cast("arith.index_cast", Type::index(self.b.context())).value
    }

    /// What `stablehlo.convert` gives.
    pub fn convert(self, to: Type<'c>) -> Self {
        if self.ty.signless() == to.signless() {
            return Self { ty: to, ..self };
        }
        if to.is_bool() {
            return self.compare(Direction::Ne, Self::from_bits(self.b, self.ty, 0));
        }
        let name = match (self.ty.is_float(), to.is_float(), to.bit_width().cmp(&self.ty.bit_width())) {
            (true, true, Ordering::Greater) => "arith.extf",
            (true, true, Ordering::Less) => "arith.truncf",
            (true, true, Ordering::Equal) => return self.convert(at_least_f32(to)).convert(to),
            (true, false, _) if to.is_unsigned() => "arith.fptoui",
            (true, false, _) => "arith.fptosi",
            (false, true, _) if self.is_unsigned() => "arith.uitofp",
            (false, true, _) => "arith.sitofp",
            (false, false, Ordering::Less) => "arith.trunci",
            (false, false, _) if self.is_unsigned() => "arith.extui",
            (false, false, _) => "arith.extsi",
        };
        self.cast(name, to)
    }

    /// The low bits of an integer, as a narrower one.
    pub fn low_bits(self, to: Type<'c>) -> Self {
        self.cast("arith.trunci", to)
    }

    /// The same bits as another type of the same width.
    pub fn bitcast(self, to: Type<'c>) -> Self {
        if self.ty.signless() == to.signless() { Self { ty: to, ..self } } else { self.cast("arith.bitcast", to) }
    }

    /// The same bits as a signed integer.
    pub(super) fn bits(self) -> Self {
        self.bitcast(Type::integer(self.b.context(), self.width()))
    }

    fn cast(self, name: &str, to: Type<'c>) -> Self {
        self.build(name, &[], to)
    }
}
