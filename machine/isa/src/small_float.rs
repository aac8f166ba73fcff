//! The floats of up to eight bits that only a caller knows. Each lies in the low bits of a byte.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SmallFloat {
    F8E3M4,
    F8E4M3FNUZ,
    F8E4M3B11FNUZ,
    F8E5M2FNUZ,
    F8E8M0FNU,
    F6E2M3FN,
    F6E3M2FN,
    F4E2M1FN,
}

/// What a format has beside its finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specials {
    /// The top exponent holds the infinities and the NaNs.
    Ieee,
    /// The one NaN takes the place of a negative zero.
    NanForNegativeZero,
    /// There is no sign, no zero and no subnormal number, and the top exponent is the NaN.
    PowersOfTwo,
    /// Nothing, so what overflows saturates.
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct FloatLayout {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

impl SmallFloat {
    pub const ALL: [Self; 8] = {
        use SmallFloat::*;
        [F8E3M4, F8E4M3FNUZ, F8E4M3B11FNUZ, F8E5M2FNUZ, F8E8M0FNU, F6E2M3FN, F6E3M2FN, F4E2M1FN]
    };

    /// MLIR's, in lower case.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn name_in_numpy(self) -> &'static str {
        self.facts().1
    }

    pub fn layout(self) -> FloatLayout {
        let (_, _, exponent_bits, mantissa_bits, bias, specials) = self.facts();
        FloatLayout { exponent_bits, mantissa_bits, bias, specials }
    }

    fn facts(self) -> (&'static str, &'static str, u32, u32, i32, Specials) {
        use Specials::*;
        match self {
            Self::F8E3M4 => ("f8e3m4", "float8_e3m4", 3, 4, 3, Ieee),
            Self::F8E4M3FNUZ => ("f8e4m3fnuz", "float8_e4m3fnuz", 4, 3, 8, NanForNegativeZero),
            Self::F8E4M3B11FNUZ => ("f8e4m3b11fnuz", "float8_e4m3b11fnuz", 4, 3, 11, NanForNegativeZero),
            Self::F8E5M2FNUZ => ("f8e5m2fnuz", "float8_e5m2fnuz", 5, 2, 16, NanForNegativeZero),
            Self::F8E8M0FNU => ("f8e8m0fnu", "float8_e8m0fnu", 8, 0, 127, PowersOfTwo),
            Self::F6E2M3FN => ("f6e2m3fn", "float6_e2m3fn", 2, 3, 1, None),
            Self::F6E3M2FN => ("f6e3m2fn", "float6_e3m2fn", 3, 2, 3, None),
            Self::F4E2M1FN => ("f4e2m1fn", "float4_e2m1fn", 2, 1, 1, None),
        }
    }
}

impl FloatLayout {
    /// The bit above the magnitude. It is beyond the byte if there is no sign.
    pub fn sign_bit(self) -> u32 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// The bits of the greatest finite number.
    pub fn greatest(self) -> u32 {
        match self.specials {
            Specials::Ieee | Specials::PowersOfTwo => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::NanForNegativeZero | Specials::None => self.sign_bit() - 1,
        }
    }

    pub fn value(self, byte: u8) -> f64 {
        let (magnitude, is_negative) = (u32::from(byte) % self.sign_bit(), u32::from(byte) & self.sign_bit() != 0);
        let (exponent, fraction) = (magnitude >> self.mantissa_bits, magnitude % (1 << self.mantissa_bits));
        let scaled = |significand: u32, exponent: u32| {
            f64::from(significand) * 2f64.powi(exponent as i32 - self.bias - self.mantissa_bits as i32)
        };
        let value = match self.specials {
            Specials::NanForNegativeZero if is_negative && magnitude == 0 => f64::NAN,
            Specials::Ieee if magnitude == self.greatest() + 1 => f64::INFINITY,
            _ if magnitude > self.greatest() => f64::NAN,
            Specials::PowersOfTwo => scaled(1, exponent),
            _ if exponent == 0 => scaled(fraction, 1),
            _ => scaled(fraction + (1 << self.mantissa_bits), exponent),
        };
        if is_negative { -value } else { value }
    }

    /// The bits of a finite number that no other is nearer to `value` than.
    pub fn nearest(self, value: f64) -> u8 {
        let (mut below, mut above) = (0, self.greatest());
        while above - below > 1 {
            let middle = below.midpoint(above);
            if self.value(middle as u8) <= value.abs() { below = middle } else { above = middle }
        }
        let halfway = self.value(below as u8).midpoint(self.value(above as u8));
        let magnitude = if value.abs() <= halfway { below } else { above };
        let sign = if value < 0.0 && magnitude > 0 { self.sign_bit() } else { 0 };
        (sign | magnitude) as u8
    }
}
