//! Floats narrower than `f32`, to and from the host's.

#[derive(Clone, Copy)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    /// Without infinities, the top exponent holds numbers, and only the pattern of all ones is NaN.
    has_infinity: bool,
}

impl Format {
    pub const F8E4M3: Self = Self { exponent_bits: 4, fraction_bits: 3, has_infinity: true };
    pub const F8E4M3FN: Self = Self { exponent_bits: 4, fraction_bits: 3, has_infinity: false };
    pub const F8E5M2: Self = Self { exponent_bits: 5, fraction_bits: 2, has_infinity: true };
    pub const F16: Self = Self { exponent_bits: 5, fraction_bits: 10, has_infinity: true };
    pub const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7, has_infinity: true };

    fn sign_bit(self) -> u32 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The exponent of the smallest normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }

    /// The pattern after the largest number: infinity, or else NaN.
    fn overflow(self) -> u32 {
        self.sign_bit() - if self.has_infinity { 1 << self.fraction_bits } else { 1 }
    }

    pub fn value(self, bits: u32) -> f32 {
        let magnitude = bits & (self.sign_bit() - 1);
        let value = if magnitude < self.overflow() {
            // Subnormal numbers and the first binade of normal ones are spaced alike.
            let doublings = (magnitude >> self.fraction_bits).saturating_sub(1);
            let significand = magnitude - (doublings << self.fraction_bits);
            (f64::from(significand) * exp2(self.least_exponent() + doublings as i32 - self.fraction_bits as i32)) as f32
        } else if magnitude == self.overflow() && self.has_infinity {
            f32::INFINITY
        } else {
            f32::NAN
        };
        if bits & self.sign_bit() == 0 { value } else { -value }
    }

    /// Rounds once, to nearest even.
    pub fn nearest(self, x: f64) -> u32 {
        let sign = if x.is_sign_negative() { self.sign_bit() } else { 0 };
        if x.is_nan() {
            return sign | self.overflow() | 1 << (self.fraction_bits - 1);
        }
        let magnitude = x.abs().min(exp2(1 << self.exponent_bits));
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(self.least_exponent());
        let significand = (magnitude * exp2(self.fraction_bits as i32 - exponent)).round_ties_even() as u32;
        // The significand's leading bit, and any carry from rounding, add to the exponent field.
        let bits = (((exponent - self.least_exponent()) as u32) << self.fraction_bits) + significand;
        sign | bits.min(self.overflow())
    }
}

fn exp2(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_number_survives_a_round_trip() {
        for format in [Format::F8E4M3, Format::F8E4M3FN, Format::F8E5M2, Format::F16, Format::BF16] {
            for bits in 0..2 * format.sign_bit() {
                let value = format.value(bits);
                let back = format.nearest(value.into());
                assert!(back == bits || value.is_nan() && format.value(back).is_nan(), "{bits:#x} became {back:#x}");
            }
        }
    }

    #[test]
    fn the_two_e4m3_formats_end_differently() {
        let round = |format: Format, x| format.value(format.nearest(x));
        assert_eq!(round(Format::F8E4M3, 247.0), 240.0);
        assert_eq!(round(Format::F8E4M3, 248.0), f32::INFINITY);
        assert_eq!(round(Format::F8E4M3FN, 464.0), 448.0);
        assert!(round(Format::F8E4M3FN, 465.0).is_nan());
    }

    proptest! {
        /// Clearing low bits makes ties common.
        #[test]
        fn rounding_agrees_with_the_half_crate(bits: u32, cleared in 0..16u32) {
            let x = f32::from_bits(bits >> cleared << cleared);
            prop_assume!(!x.is_nan());
            prop_assert_eq!(Format::F16.nearest(x.into()), u32::from(f16::from_f32(x).to_bits()));
            prop_assert_eq!(Format::BF16.nearest(x.into()), u32::from(bf16::from_f32(x).to_bits()));
        }
    }
}
