//! Finds the ops that may end the gradient of an activation, in one walk of the program.

use floe_hlo::{chlo, stablehlo::AnyOp};
use floe_mlir::{Op, Value};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{formula::constant, regions::is_elementwise};

/// A chain of products is linear in each of its links. Only this many of the latest are followed.
const MOST_COTANGENTS: usize = 4;

/// An op whose result is a transcendental formula in `x`, times the cotangent `g` if there is one.
pub struct End<'c> {
    pub op: Op<'c>,
    pub x: Value<'c>,
    pub g: Option<Value<'c>>,
}

/// `g` times a formula in `x`.
#[derive(Clone, Copy, PartialEq)]
struct Linear<'c> {
    x: Value<'c>,
    g: Value<'c>,
}

#[derive(Default)]
struct Forms<'c> {
    /// For a formula in one tensor, the earliest such tensor.
    arguments: FxHashMap<Value<'c>, Value<'c>>,
    /// A value may have several, since a product does not say which factor is the cotangent.
    linear: FxHashMap<Value<'c>, Vec<Linear<'c>>>,
}

pub fn ends(module: Op<'_>) -> Vec<End<'_>> {
    let is_computed_in_f32 = |op: &Op| {
        let element = op.result(0).ty().element();
        element.is_float() && matches!(element.bit_width(), Some(16 | 32))
    };
    let (mut forms, mut gated, mut ends) = (Forms::default(), FxHashSet::default(), Vec::new());
    for op in module.walk().filter(|&op| is_elementwise(op)).filter(is_computed_in_f32) {
        let operands = op.operands().filter(|&operand| constant(operand).is_none()).collect_vec();
        let argument = operands.iter().map(|&operand| forms.argument(operand)).all_equal_value().ok();
        let linear = forms.linear_forms(op, &operands);
        gated.extend(argument.filter(|_| is_transcendental(op)));
        if matches!(AnyOp::cast(op), Some(AnyOp::Add(_) | AnyOp::Subtract(_) | AnyOp::Multiply(_))) {
            let ways = argument.map(|x| (x, None)).into_iter().chain(linear.iter().map(|it| (it.x, Some(it.g))));
            ends.extend(ways.filter(|(x, _)| gated.contains(x)).map(|(x, g)| End { op, x, g }));
        }
        forms.arguments.extend(argument.map(|x| (op.result(0), x)));
        forms.linear.insert(op.result(0), linear);
    }
    ends
}

impl<'c> Forms<'c> {
    fn argument(&self, value: Value<'c>) -> Value<'c> {
        self.arguments.get(&value).copied().unwrap_or(value)
    }

    /// `operands` are those that are not constant.
    fn linear_forms(&self, op: Op<'c>, operands: &[Value<'c>]) -> Vec<Linear<'c>> {
        let linear = |value| self.linear.get(&value).into_iter().flatten().copied();
        match (AnyOp::cast(op), operands) {
            (Some(AnyOp::Multiply(_) | AnyOp::Negate(_)), &[scaled]) => linear(scaled).collect(),
            (Some(AnyOp::Add(_) | AnyOp::Subtract(_)), &[a, b]) => {
                linear(a).filter(|form| linear(b).contains(form)).collect()
            }
            (Some(AnyOp::Multiply(_)), &[a, b]) if self.argument(a) != self.argument(b) => {
                let with_coefficient = |(coefficient, g)| {
                    let x = self.argument(coefficient);
                    let earlier = linear(g).filter(move |form| form.x == x);
                    [Linear { x, g }].into_iter().chain(earlier).take(MOST_COTANGENTS)
                };
                [(a, b), (b, a)].into_iter().flat_map(with_coefficient).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn is_transcendental(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::Exponential(_) | AnyOp::Logistic(_) | AnyOp::Tanh(_)))
        || matches!(chlo::AnyOp::cast(op), Some(chlo::AnyOp::Erf(_) | chlo::AnyOp::Erfc(_)))
}
