//! The slopes that are known: their values, and their shortest forms.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use floe_mlir::{Op, Value};
use itertools::izip;

use crate::{
    formula::{Arithmetic, Formula, constant, logistic},
    known::mantissa_bits,
    tensor::Tensor,
};

/// Every slope is 0 or 1 from here on, as nearly as `f32` can tell from 1.
const END: f32 = 20.0;
const SAMPLES: u16 = 499;
/// What `f64` loses where a formula takes 1 from nearly 1.
const CANCELLATION: f64 = 1e-12;

const NORMAL_PEAK: f64 = 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
/// GELU by `tanh` has the gate tanh(LINEAR x + CUBIC x³), and GELU by a sigmoid the gate sigmoid(STEEPNESS x).
const LINEAR: f64 = 2.0 * NORMAL_PEAK;
const CUBIC: f64 = 0.044715 * LINEAR;
const STEEPNESS: f64 = 1.702;

#[derive(Clone, Copy)]
pub enum Slope {
    Silu,
    Gelu,
    GeluByTanh,
    GeluBySigmoid,
}

impl Slope {
    pub const ALL: [Self; 4] = [Self::Silu, Self::Gelu, Self::GeluByTanh, Self::GeluBySigmoid];

    fn at(self, x: f64) -> f64 {
        match self {
            Self::Silu => logistic(x) * (1.0 + x * logistic(-x)),
            Self::Gelu => 0.5 * libm::erfc(-x * FRAC_1_SQRT_2) + x * NORMAL_PEAK * libm::exp(-0.5 * x * x),
            Self::GeluByTanh => {
                let z = 2.0 * x * (LINEAR + CUBIC * x * x);
                logistic(z) * (1.0 + logistic(-z) * 2.0 * x * (LINEAR + 3.0 * CUBIC * x * x))
            }
            Self::GeluBySigmoid => Self::Silu.at(STEEPNESS * x),
        }
    }

    /// Selection knows these forms as activations, but for that by `tanh`, which no table has.
    pub fn build<'c>(self, x: Tensor<'c>) -> Tensor<'c> {
        let of_silu = |x: Tensor<'c>| x.unary("logistic") * (x * (-x).unary("logistic") + 1.0);
        let wide = x.widen();
        let slope = match self {
            Self::Silu => of_silu(wide),
            Self::GeluBySigmoid => of_silu(wide * STEEPNESS),
            Self::Gelu => {
                let density = (wide * wide * -0.5).unary("exponential");
                (wide * -FRAC_1_SQRT_2).unary("chlo.erfc") * 0.5 + wide * density * NORMAL_PEAK
            }
            Self::GeluByTanh => {
                // The forward pass has x² too, and would be no single activation if it shared that.
                let quarter = (x * 0.5).unary("chlo.square");
                let gate = ((quarter * (4.0 * CUBIC) + LINEAR) * x).unary("tanh");
                // This is 0 from `END` on, and must not meet a square that has overflowed.
                let bell = (gate * gate * (-6.0 * CUBIC) + 6.0 * CUBIC) * x;
                bell * (quarter.min(f64::from(END * END)) + LINEAR / (12.0 * CUBIC)) + (gate * 0.5 + 0.5)
            }
        };
        slope.convert(x.element())
    }

    pub fn is<'c>(self, formula: &Formula<'c>, g: Option<Value<'c>>) -> bool {
        let agrees = |samples: &[f64]| {
            let Some((found, slack)) = with_slack(formula, g, samples) else { return false };
            izip!(samples, found, slack).all(|(&x, found, slack)| (found - self.at(x)).abs() <= slack)
        };
        // Nearly every formula fails the first, quick test.
        agrees(&[1.0]) && [1.0, -1.0].iter().all(|&sign| agrees(&formula.samples(sign, END, SAMPLES)))
    }
}

/// The values of `formula` for g = 1, and how far the rounding of its constants may have moved each.
fn with_slack<'c>(formula: &Formula<'c>, g: Option<Value<'c>>, samples: &[f64]) -> Option<(Vec<f64>, Vec<f64>)> {
    let last_place = 0.5f64.powi(mantissa_bits(formula.x.ty().element()) as i32);
    let evaluate = |nudged: Option<(Op<'c>, usize)>| {
        let constant = |op: Op<'c>, index| match constant(op.operand(index)) {
            Some(number) if nudged == Some((op, index)) => Some(number * (1.0 + last_place)),
            number => number.or((Some(op.operand(index)) == g).then_some(1.0)),
        };
        formula.evaluate(samples, &Arithmetic { round: |exact| exact, constant: &constant })
    };
    let found = evaluate(None)?;
    let mut slack = vec![CANCELLATION; samples.len()];
    let operands = formula.ops.iter().flat_map(|&op| (0..op.operand_count()).map(move |index| (op, index)));
    // A whole number or a half is meant as it is.
    let is_rounded = |&(op, index): &(Op, usize)| constant(op.operand(index)).is_some_and(|it| it % 0.5 != 0.0);
    for rounded in operands.filter(is_rounded) {
        for (slack, found, moved) in izip!(&mut slack, &found, evaluate(Some(rounded))?) {
            *slack += (moved - found).abs();
        }
    }
    Some((found, slack))
}
