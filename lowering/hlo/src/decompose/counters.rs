//! Positions that are counted in 64 bits and then narrowed, as `jax.random` numbers its elements.
//!
//! The engines have no 64-bit types. Where every step of the count fits 31 bits, `i32` gives the same numbers.

use floe_hlo::stablehlo::{AnyOp, ConvertOp};
use floe_mlir::{Builder, Type, Value};

use crate::{known::splat, tensor::Tensor};

/// A larger formula is left alone.
const MOST_TERMS: usize = 64;

enum Count {
    Constant(u64),
    Iota { dim: usize, last: u64 },
    Sum(Box<[Self; 2]>),
    Product(Box<[Self; 2]>),
}

pub fn narrow(op: ConvertOp<'_>) -> Option<Tensor<'_>> {
    let (from, to) = (op.operand().ty(), op.result().ty().element());
    if !from.element().is_integer() || from.element().bit_width() != Some(64) || to.bit_width()? == 64 {
        return None;
    }
    let count = Count::read(op.operand(), &mut 0)?;
    let ty = Type::tensor(&from.shape(), Type::integer(op.context(), 32));
    Some(count.build(Builder::before(*op), ty).convert(to))
}

impl Count {
    fn read(value: Value<'_>, terms: &mut usize) -> Option<Self> {
        *terms += 1;
        if *terms > MOST_TERMS {
            return None;
        }
        let op = value.defining_op()?;
        let mut sides = || Some(Box::new([Self::read(op.operand(0), terms)?, Self::read(op.operand(1), terms)?]));
        let count = match (splat(value), AnyOp::cast(op)?) {
            (Some(constant), _) => Self::Constant(constant.as_bits()?),
            (_, AnyOp::Iota(iota)) => {
                let dim = iota.iota_dimension() as usize;
                Self::Iota { dim, last: value.ty().shape()[dim] as u64 - 1 }
            }
            (_, AnyOp::Add(_)) => Self::Sum(sides()?),
            (_, AnyOp::Multiply(_)) => Self::Product(sides()?),
            (_, AnyOp::ShiftRightLogical(_)) => match *sides()? {
                [_, Self::Constant(31..)] => Self::Constant(0),
                _ => return None,
            },
            _ => return None,
        };
        if count.greatest() <= i32::MAX as u64 { Some(count) } else { None }
    }

    fn greatest(&self) -> u64 {
        match self {
            Self::Constant(last) | Self::Iota { last, .. } => *last,
            Self::Sum(sides) => sides.iter().map(Self::greatest).sum(),
            Self::Product(sides) => sides.iter().map(Self::greatest).product(),
        }
    }

    fn build<'c>(&self, b: Builder<'c>, ty: Type<'c>) -> Tensor<'c> {
        match self {
            Self::Constant(value) => Tensor::full(b, ty, *value as f64),
            Self::Iota { dim, .. } => Tensor::iota(b, ty, *dim),
            Self::Sum(sides) => sides[0].build(b, ty) + sides[1].build(b, ty),
            Self::Product(sides) => sides[0].build(b, ty) * sides[1].build(b, ty),
        }
    }
}
