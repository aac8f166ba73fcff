//! The element types, and the casts through fp32 that the engines apply to them.

use half::f16;

use crate::{DType, Immediate};

/// A binary float narrower than fp32, laid out as IEEE 754 would: the top exponent holds the infinities and NaNs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct FloatFormat {
    exponent_bits: u32,
    mantissa_bits: u32,
}

impl FloatFormat {
    /// The chip's e4m3, which ends at 240. It is not OCP's `e4m3fn`, which ends at 448.
    const E4M3: Self = Self { exponent_bits: 4, mantissa_bits: 3 };
    const E5M2: Self = Self { exponent_bits: 5, mantissa_bits: 2 };

    /// How much lower its exponent bias is than that of fp32.
    const fn rebias(self) -> u32 {
        127 - ((1 << (self.exponent_bits - 1)) - 1)
    }

    const fn infinity(self) -> u32 {
        ((1 << self.exponent_bits) - 1) << self.mantissa_bits
    }

    /// The smallest positive value.
    const fn quantum(self) -> f32 {
        f32::from_bits((self.rebias() + 1 - self.mantissa_bits) << 23)
    }

    #[inline]
    fn decode(self, bits: u32) -> f32 {
        let sign_position = self.exponent_bits + self.mantissa_bits;
        let magnitude = bits & ((1 << sign_position) - 1);
        let aligned = magnitude << (23 - self.mantissa_bits);
        let wide = if magnitude >= self.infinity() {
            aligned | f32::INFINITY.to_bits()
        } else if magnitude >> self.mantissa_bits == 0 {
            (magnitude as f32 * self.quantum()).to_bits()
        } else {
            aligned + (self.rebias() << 23)
        };
        f32::from_bits(wide | (bits >> sign_position) << 31)
    }

    #[inline]
    fn encode(self, value: f32) -> u32 {
        let magnitude = value.abs().to_bits();
        let narrow = if value.is_nan() {
            self.infinity() | 1 << (self.mantissa_bits - 1)
        } else if magnitude >> 23 <= self.rebias() {
            (value.abs() / self.quantum()).round_ties_even() as u32
        } else {
            round_off(magnitude - (self.rebias() << 23), 23 - self.mantissa_bits).min(self.infinity())
        };
        narrow | (value.to_bits() >> 31) << (self.exponent_bits + self.mantissa_bits)
    }
}

/// Shifts `places` bits out, rounding to nearest even.
#[inline]
fn round_off(bits: u32, places: u32) -> u32 {
    (bits + (1 << (places - 1)) - 1 + (bits >> places & 1)) >> places
}

/// The top bits of `value` once its mantissa has lost `places` bits. A NaN stays one.
#[inline]
fn shorten(value: f32, places: u32) -> u32 {
    if value.is_nan() { (value.to_bits() | 1 << 22) >> places } else { round_off(value.to_bits(), places) }
}

impl DType {
    #[inline]
    pub const fn bytes(self) -> u64 {
        match self {
            Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::TF32 | Self::F32 => 4,
        }
    }

    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32)
    }

    pub const fn is_integer(self) -> bool {
        self.is_unsigned() || matches!(self, Self::I8 | Self::I16 | Self::I32)
    }

    pub const fn is_float(self) -> bool {
        !self.is_integer()
    }

    /// Whether it is an integer type that fp32 cannot hold exactly.
    pub const fn is_wide_integer(self) -> bool {
        matches!(self, Self::I32 | Self::U32)
    }

    /// The unsigned type that is `bytes` wide, through which any data of that width can be moved.
    pub const fn unsigned(bytes: u64) -> Option<Self> {
        match bytes {
            1 => Some(Self::U8),
            2 => Some(Self::U16),
            4 => Some(Self::U32),
            _ => None,
        }
    }

    /// Widens the element whose bits are the low bits of `bits`; the rest must be zero.
    #[inline(always)]
    pub fn decode(self, bits: u32) -> f32 {
        match self {
            Self::I8 => f32::from(bits as i8),
            Self::U8 => f32::from(bits as u8),
            Self::I16 => f32::from(bits as i16),
            Self::U16 => f32::from(bits as u16),
            Self::I32 => bits as i32 as f32,
            Self::U32 => bits as f32,
            Self::F8E4M3 => FloatFormat::E4M3.decode(bits),
            Self::F8E5M2 => FloatFormat::E5M2.decode(bits),
            Self::F16 => f16::from_bits(bits as u16).to_f32(),
            Self::BF16 => f32::from_bits(bits << 16),
            Self::TF32 => f32::from_bits(shorten(f32::from_bits(bits), 13) << 13),
            Self::F32 => f32::from_bits(bits),
        }
    }

    /// Narrows to nearest even. Floats overflow to infinity. Integers saturate, and a NaN becomes 0.
    #[inline(always)]
    pub fn encode(self, value: f32) -> u32 {
        match self {
            Self::I8 => (value.round_ties_even() as i8 as u8).into(),
            Self::U8 => (value.round_ties_even() as u8).into(),
            Self::I16 => (value.round_ties_even() as i16 as u16).into(),
            Self::U16 => (value.round_ties_even() as u16).into(),
            Self::I32 => value.round_ties_even() as i32 as u32,
            Self::U32 => value.round_ties_even() as u32,
            Self::F8E4M3 => FloatFormat::E4M3.encode(value),
            Self::F8E5M2 => FloatFormat::E5M2.encode(value),
            Self::F16 => f16::from_f32(value).to_bits().into(),
            Self::BF16 => shorten(value, 16),
            Self::TF32 => shorten(value, 13) << 13,
            Self::F32 => value.to_bits(),
        }
    }

    /// The bits of a constant. An integer in an integer type keeps its low bits, and all else is cast from fp32.
    pub fn encode_immediate(self, constant: Immediate) -> u32 {
        match constant {
            Immediate::Integer(value) if self.is_integer() => value as u32 & u32::MAX >> (32 - 8 * self.bytes()),
            _ => self.encode(constant.to_f32()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cast(dtype: DType, value: f32) -> f32 {
        dtype.decode(dtype.encode(value))
    }

    #[test]
    fn every_narrow_value_survives_fp32() {
        for dtype in DType::ALL.into_iter().filter(|dtype| dtype.bytes() < 4) {
            for bits in 0..1 << (8 * dtype.bytes()) {
                let value = dtype.decode(bits);
                assert!(dtype.encode(value) == bits || value.is_nan() && cast(dtype, value).is_nan(), "{dtype} {bits}");
            }
        }
    }

    #[test]
    fn the_generic_float_agrees_with_half_precision() {
        let format = FloatFormat { exponent_bits: 5, mantissa_bits: 10 };
        for value in (0..=u32::MAX).step_by(4096).map(f32::from_bits).filter(|value| !value.is_nan()) {
            assert_eq!(format.encode(value), DType::F16.encode(value), "{value}");
            assert_eq!(DType::BF16.encode(value), u32::from(half::bf16::from_f32(value).to_bits()), "{value}");
        }
    }

    #[test]
    fn e4m3_ends_at_240() {
        assert_eq!([247.0, 248.0, -448.0].map(|x| cast(DType::F8E4M3, x)), [240.0, f32::INFINITY, f32::NEG_INFINITY]);
    }

    #[test]
    fn integers_round_to_even_and_saturate() {
        assert_eq!([0.5, 1.5, -2.5, 300.0, f32::NAN].map(|x| cast(DType::I8, x)), [0.0, 2.0, -2.0, 127.0, 0.0]);
        assert_eq!(cast(DType::U16, -3.0), 0.0);
    }
}
