//! The functions that compiled code calls.
//!
//! Mathematics comes from the `libm` crate and not the system's library, so every host gives the same bits.

use super::minifloat::Format;
use crate::{Binary, Type, Unary};

/// An `extern "C"` function of scalars.
#[derive(Clone, Copy)]
pub struct HostFunction(*const ());

impl HostFunction {
    pub fn address(self) -> u64 {
        self.0.expose_provenance() as u64
    }
}

/// One function, for `f32` and for `f64`.
pub struct ByWidth {
    pub single: HostFunction,
    pub double: HostFunction,
}

/// Makes a host function of what is written as a closure.
macro_rules! host {
    (|$($parameter:ident: $of:ty),*| -> $result:ty $body:block) => {{
        extern "C" fn function($($parameter: $of),*) -> $result $body
        HostFunction(function as *const ())
    }};
}

macro_rules! from_libm {
    ($function:ident($($x:ident),*)) => {
        ByWidth {
            single: host!(|$($x: f32),*| -> f32 { libm::Libm::<f32>::$function($($x),*) }),
            double: host!(|$($x: f64),*| -> f64 { libm::Libm::<f64>::$function($($x),*) }),
        }
    };
}

pub fn unary(op: Unary) -> ByWidth {
    match op {
        Unary::Ceil => from_libm!(ceil(x)),
        Unary::Floor => from_libm!(floor(x)),
        Unary::Trunc => from_libm!(trunc(x)),
        Unary::Round => from_libm!(round(x)),
        Unary::RoundEven => from_libm!(rint(x)),
        Unary::Sqrt => from_libm!(sqrt(x)),
        Unary::Rsqrt => ByWidth {
            single: host!(|x: f32| -> f32 { f64::from(x).sqrt().recip() as f32 }),
            double: host!(|x: f64| -> f64 { x.sqrt().recip() }),
        },
        Unary::Cbrt => from_libm!(cbrt(x)),
        Unary::Exp => from_libm!(exp(x)),
        Unary::Exp2 => from_libm!(exp2(x)),
        Unary::Expm1 => from_libm!(expm1(x)),
        Unary::Log => from_libm!(log(x)),
        Unary::Log2 => from_libm!(log2(x)),
        Unary::Log10 => from_libm!(log10(x)),
        Unary::Log1p => from_libm!(log1p(x)),
        Unary::Sin => from_libm!(sin(x)),
        Unary::Cos => from_libm!(cos(x)),
        Unary::Tan => from_libm!(tan(x)),
        Unary::Asin => from_libm!(asin(x)),
        Unary::Acos => from_libm!(acos(x)),
        Unary::Atan => from_libm!(atan(x)),
        Unary::Sinh => from_libm!(sinh(x)),
        Unary::Cosh => from_libm!(cosh(x)),
        Unary::Tanh => from_libm!(tanh(x)),
        Unary::Asinh => from_libm!(asinh(x)),
        // The crate's formula cancels to a finite number for some negative arguments.
        Unary::Acosh => ByWidth {
            single: host!(|x: f32| -> f32 { if x < 1.0 { f32::NAN } else { libm::acoshf(x) } }),
            double: host!(|x: f64| -> f64 { if x < 1.0 { f64::NAN } else { libm::acosh(x) } }),
        },
        Unary::Atanh => from_libm!(atanh(x)),
        Unary::Erf => from_libm!(erf(x)),
        Unary::Erfc => from_libm!(erfc(x)),
        Unary::AbsI | Unary::Ctlz | Unary::Cttz | Unary::Ctpop | Unary::NegF | Unary::AbsF => {
            unreachable!("{op:?} is emitted inline")
        }
    }
}

pub fn binary(op: Binary) -> ByWidth {
    match op {
        Binary::RemF => from_libm!(fmod(x, y)),
        Binary::MinNumF => from_libm!(fmin(x, y)),
        Binary::MaxNumF => from_libm!(fmax(x, y)),
        Binary::PowF => from_libm!(pow(x, y)),
        Binary::Atan2 => from_libm!(atan2(x, y)),
        _ => unreachable!("{op:?} is emitted inline"),
    }
}

/// `(i64, i64) -> i64`. Products wrap, so the low bits serve every narrower type.
pub fn integer_power() -> HostFunction {
    host!(|base: i64, exponent: i64| -> i64 {
        if exponent < 0 && base.unsigned_abs() != 1 {
            return 0;
        }
        let square_and_multiply = |power: i64, bit: u32| {
            power.wrapping_mul(power).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
        };
        (0..64 - exponent.leading_zeros()).rev().fold(1, square_and_multiply)
    })
}

/// Makes the host function for the format of a type that is narrower than `f32`.
macro_rules! for_format {
    ($of:expr, $method:ident($x:ident: $from:ty) -> $to:ty) => {
        match $of {
            Type::F8E4M3 => host!(|$x: $from| -> $to { Format::F8E4M3.$method($x) }),
            Type::F8E4M3FN => host!(|$x: $from| -> $to { Format::F8E4M3FN.$method($x) }),
            Type::F8E5M2 => host!(|$x: $from| -> $to { Format::F8E5M2.$method($x) }),
            Type::F16 => host!(|$x: $from| -> $to { Format::F16.$method($x) }),
            Type::BF16 => host!(|$x: $from| -> $to { Format::BF16.$method($x) }),
            other => unreachable!("{other} is not a narrow float"),
        }
    };
}

/// `u32 -> f32`: the value of a narrow float's bits.
pub fn widen(of: Type) -> HostFunction {
    for_format!(of, value(bits: u32) -> f32)
}

/// `f64 -> u32`: the bits of the nearest narrow float.
pub fn narrow(to: Type) -> HostFunction {
    for_format!(to, nearest(x: f64) -> u32)
}
