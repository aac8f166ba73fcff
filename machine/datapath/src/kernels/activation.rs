//! Scalar's functions. Each is worked out in fp64 or by `libm`, so it is within an fp32 rounding or two of the truth.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E};

use floe_isa::ActivationFunction;
use rayon::prelude::*;

use super::specialised;

const ELEMENTS_PER_TASK: usize = 1 << 15;
/// The slope of the sigmoid that stands in for the normal distribution function.
const GELU_SLOPE: f64 = 1.702;

/// What the hardware gives outside a function's range is not published, so that becomes a NaN, which shows.
pub fn apply(function: ActivationFunction, values: &mut [f32]) {
    let task = |values: &mut [f32]| {
        if let Some(valid) = function.valid_magnitudes() {
            let is_outside = |x: f32| x.is_finite() && x != 0.0 && !valid.contains(&x.abs());
            values.iter_mut().filter(|x| is_outside(**x)).for_each(|x| *x = f32::NAN);
        }
        specialised!(function in ActivationFunction::{Square, Relu, Exp, Sigmoid, Tanh, Silu, GeluApprxTanh} => {
            for value in values {
                *value = evaluate(function, *value);
            }
        });
    };
    match function {
        ActivationFunction::Copy => {}
        _ if values.len() <= ELEMENTS_PER_TASK => task(values),
        _ => values.par_chunks_mut(ELEMENTS_PER_TASK).for_each(task),
    }
}

#[inline(always)]
fn evaluate(function: ActivationFunction, value: f32) -> f32 {
    use ActivationFunction::*;
    let x = f64::from(value);
    match function {
        Copy => value,
        Square => value * value,
        Abs => value.abs(),
        Sign if value == 0.0 => value,
        Sign => value.signum(),
        Relu if value <= 0.0 => 0.0,
        Relu => value,
        Exp => exp(x) as f32,
        Log => libm::logf(value),
        Sqrt => value.sqrt(),
        Rsqrt => x.sqrt().recip() as f32,
        Reciprocal => value.recip(),
        Sin => libm::sinf(value),
        Arctan => libm::atanf(value),
        Sigmoid => sigmoid(x) as f32,
        Tanh => tanh(x) as f32,
        Erf => libm::erff(value),
        ErfDx => (FRAC_2_SQRT_PI * exp(-x * x)) as f32,
        Softplus => softplus(x) as f32,
        Mish => (x * tanh(softplus(x))) as f32,
        Silu => (x * sigmoid(x)) as f32,
        SiluDx => silu_slope(x) as f32,
        Gelu => (x * normal_distribution(x)) as f32,
        GeluDx => (normal_distribution(x) + x * exp(-0.5 * x * x) * 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2) as f32,
        // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
        GeluApprxTanh => (x * sigmoid(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x))) as f32,
        GeluApprxSigmoid => (x * sigmoid(GELU_SLOPE * x)) as f32,
        GeluApprxSigmoidDx => silu_slope(GELU_SLOPE * x) as f32,
    }
}

/// `(s, t)` such that `exp(x) = s * (1 + t)`, where `s` is a power of two. It has no branch, and needs |x| <= 700.
#[inline(always)]
fn split_exp(x: f64) -> (f64, f64) {
    // Adding this rounds to an integer, and leaves that in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let rounded = x * LOG2_E + ROUNDER;
    let r = x - (rounded - ROUNDER) * LN_2;
    // Taylor's series, which for |r| <= ln(2) / 2 is good to 1e-9.
    let mut series = 1.0 / 40320.0;
    for factorial in [5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0] {
        series = series * r + 1.0 / factorial;
    }
    (f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52), series * r)
}

#[inline(always)]
fn exp(x: f64) -> f64 {
    let (scale, excess) = split_exp(x);
    match x {
        ..-700.0 => 0.0,
        700.0.. => f64::INFINITY,
        _ => scale * (1.0 + excess),
    }
}

#[inline(always)]
fn tanh(x: f64) -> f64 {
    let (scale, excess) = split_exp(2.0 * x.abs());
    let exp_minus_one = scale * excess + (scale - 1.0);
    if x.abs() > 20.0 { 1.0 } else { exp_minus_one / (exp_minus_one + 2.0) }.copysign(x)
}

#[inline(always)]
fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + exp(-x))
}

fn silu_slope(x: f64) -> f64 {
    sigmoid(x) * (1.0 + x * sigmoid(-x))
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + libm::log1p(exp(-x.abs()))
}

fn normal_distribution(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}
