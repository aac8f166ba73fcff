//! The types of registers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type of a register. Integers have no sign: operators do.
///
/// Floats narrower than `F32` are computed in `F32`, and rounded after every operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    I1,
    I8,
    I16,
    I32,
    I64,
    /// The chip's own e4m3, which has infinities and ends at 240.
    F8E4M3,
    /// The OCP e4m3, which has no infinities and ends at 448.
    F8E4M3FN,
    F8E5M2,
    F16,
    BF16,
    F32,
    F64,
}

impl Type {
    pub const ALL: [Self; 12] = {
        use Type::*;
        [I1, I8, I16, I32, I64, F8E4M3, F8E4M3FN, F8E5M2, F16, BF16, F32, F64]
    };

    pub fn bits(self) -> u32 {
        match self {
            Self::I1 => 1,
            Self::I8 | Self::F8E4M3 | Self::F8E4M3FN | Self::F8E5M2 => 8,
            Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// The size in memory. An `I1` takes a byte, and any byte but zero reads as true.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// The value with every bit set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::I1 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The name, which is also MLIR's.
    pub fn name(self) -> &'static str {
        match self {
            Self::I1 => "i1",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F8E4M3 => "f8E4M3",
            Self::F8E4M3FN => "f8E4M3FN",
            Self::F8E5M2 => "f8E5M2",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
