//! Functions that keep the order of their elements.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{FloatKind, Type, TypeKind, Value};

use crate::{known::splat, tensor::Tensor};

/// A tensor as a function of another that never falls, such as a temperature's division. The best of a group is then
/// the function of its best, so the other elements need never be computed.
pub struct Rising<'c> {
    pub source: Tensor<'c>,
    /// The last comes first.
    steps: Vec<Step<'c>>,
}

enum Step<'c> {
    Convert(Type<'c>),
    Divide(f64),
    Multiply(f64),
}

impl<'c> Rising<'c> {
    pub fn identity(x: Tensor<'c>) -> Self {
        Self { source: x, steps: Vec::new() }
    }

    pub fn of(x: Tensor<'c>) -> Self {
        let mut rising = Self::identity(x);
        while let Some((step, operand)) = Step::giving(rising.source.value) {
            rising.steps.push(step);
            rising.source = Tensor::new(x.builder(), operand);
        }
        rising
    }

    /// The function of some elements of the source. A NaN keeps its sign, and so its rank.
    pub fn at(&self, elements: Tensor<'c>) -> Tensor<'c> {
        self.steps.iter().rev().fold(elements, |x, step| match *step {
            Step::Convert(element) => x.convert(element),
            Step::Divide(divisor) => x.is_nan().select(x, x / divisor),
            Step::Multiply(factor) => x.is_nan().select(x, x * factor),
        })
    }
}

impl<'c> Step<'c> {
    /// The step that gives `value` and nothing else needs, with its operand.
    fn giving(value: Value<'c>) -> Option<(Self, Value<'c>)> {
        let op = value.defining_op().filter(|_| value.users().count() <= 1)?;
        let is_f32 = |value: Value| value.ty().element().kind() == TypeKind::Float(FloatKind::F32);
        let constant = || splat(op.operand(1))?.as_float().filter(|&it| it > 0.0 && it.is_finite() && is_f32(value));
        let step = match AnyOp::cast(op)? {
            AnyOp::Convert(it)
                if is_f32(value) && it.operand().ty().element().kind() == TypeKind::Float(FloatKind::BF16) =>
            {
                Self::Convert(value.ty().element())
            }
            AnyOp::Divide(_) => Self::Divide(constant()?),
            AnyOp::Multiply(_) => Self::Multiply(constant()?),
            _ => return None,
        };
        Some((step, op.operand(0)))
    }
}
