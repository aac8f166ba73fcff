//! Scalar's functions: their accuracy, their ranges and their tables.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use floe_isa::ActivationFunction::{self, *};
use floe_isa::{Activation, ActivationTable, LoadActivationTable};

use crate::builder::*;

fn apply(function: ActivationFunction, inputs: &[f32]) -> Vec<f32> {
    let mut p = Serial::new();
    p.push(LoadActivationTable::new(function.tables().next().unwrap()));
    let data = p.floats(1, inputs);
    p.result(1, inputs.len() as u32, |dst| Activation::new(dst, function, data))
}

/// The definitions as they are usually written. A derivative is a difference quotient.
fn truth(function: ActivationFunction, x: f64) -> f64 {
    let slope = |of| (truth(of, x + 1e-5) - truth(of, x - 1e-5)) / 2e-5;
    match function {
        Copy => x,
        Square => x * x,
        Abs => x.abs(),
        Sign => x.signum(),
        Relu => x.max(0.),
        Exp => x.exp(),
        Log => x.ln(),
        Sqrt => x.sqrt(),
        Rsqrt => 1. / x.sqrt(),
        Reciprocal => 1. / x,
        Sin => x.sin(),
        Arctan => x.atan(),
        Sigmoid => 1. / (1. + (-x).exp()),
        Tanh => x.tanh(),
        Erf => libm::erf(x),
        ErfDx => slope(Erf),
        Softplus => x.exp().ln_1p(),
        Mish => x * truth(Softplus, x).tanh(),
        Silu => x * truth(Sigmoid, x),
        SiluDx => slope(Silu),
        Gelu => 0.5 * x * (1. + libm::erf(x * FRAC_1_SQRT_2)),
        GeluDx => slope(Gelu),
        GeluApprxTanh => 0.5 * x * (1. + ((2. / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()),
        GeluApprxSigmoid => x * truth(Sigmoid, 1.702 * x),
        GeluApprxSigmoidDx => slope(GeluApprxSigmoid),
    }
}

#[test]
fn every_function_is_as_accurate_as_fp32_within_its_range() {
    let magnitudes = (-400..=64).map(|step| (step as f32 / 10.).exp2());
    let inputs: Vec<_> = magnitudes.flat_map(|x| [x, -x]).collect();
    for function in ActivationFunction::ALL {
        // Where the definitions above cancel, they are the less accurate side.
        let cancels = matches!(function, ErfDx | SiluDx | Gelu | GeluDx | GeluApprxTanh | GeluApprxSigmoidDx);
        for (&x, actual) in inputs.iter().zip(apply(function, &inputs)) {
            let in_range = function.valid_magnitudes().is_none_or(|range| range.contains(&x.abs()));
            let expected = if in_range { truth(function, x.into()) } else { f64::NAN };
            let allowed = expected.abs() * f64::from(f32::EPSILON) + if cancels { 1e-8 } else { 1e-44 };
            let is_right = (f64::from(actual) - expected).abs() <= allowed || actual.is_nan() && expected.is_nan();
            assert!(is_right, "{function}({x}) is {actual}, not {expected}");
        }
    }
}

#[test]
fn zeros_infinities_and_nans_follow_ieee() {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    for (function, expected) in [
        (Exp, [1., 1., inf, 0., nan]),
        (Log, [-inf, -inf, inf, nan, nan]),
        (Sqrt, [0., -0., inf, nan, nan]),
        (Rsqrt, [inf, -inf, 0., nan, nan]),
        (Reciprocal, [inf, -inf, 0., -0., nan]),
        (Tanh, [0., -0., 1., -1., nan]),
        (Sigmoid, [0.5, 0.5, 1., 0., nan]),
        (Sign, [0., -0., 1., -1., nan]),
        (Relu, [0., 0., inf, 0., nan]),
    ] {
        assert_same(&apply(function, &[0., -0., inf, -inf, nan]), &expected);
    }
    assert_eq!(apply(Exp, &[89., -104., 1e30, -1e30]), [inf, 0., inf, 0.]);
}

#[test]
fn a_function_needs_its_table() {
    let mut p = Serial::new();
    let data = p.floats(1, &[1.]);
    let mut unloaded = p.clone();
    unloaded.push(Activation::new(data.clone(), Copy, data.clone()));
    assert_fails(unloaded.try_read_bits(&data), &["scalar instruction 0", "none has been loaded"]);
    p.push(LoadActivationTable::new(ActivationTable::Sqrt));
    p.push(Activation::new(data.clone(), Exp, data.clone()));
    assert_fails(p.try_read_bits(&data), &["`sqrt`, does not hold `exp`"]);
}
