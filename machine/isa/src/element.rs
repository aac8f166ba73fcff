//! The element types of a user's tensors, which are more than the engines know.

use std::fmt;

use crate::{DType, SmallFloat};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementType {
    Native(DType),
    /// One byte, 0 or 1.
    Bool,
    /// In the low four bits of a byte.
    I4,
    U4,
    I64,
    U64,
    F64,
    /// OCP's e4m3, which is not the chip's.
    F8E4M3FN,
    Small(SmallFloat),
}

impl ElementType {
    pub fn all() -> impl Iterator<Item = Self> {
        let others = [Self::Bool, Self::I4, Self::U4, Self::I64, Self::U64, Self::F64, Self::F8E4M3FN];
        DType::ALL.into_iter().map(Self::Native).chain(others).chain(SmallFloat::ALL.map(Self::Small))
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::Native(dtype) => dtype.bytes(),
            Self::Bool | Self::I4 | Self::U4 | Self::F8E4M3FN | Self::Small(_) => 1,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The type as which the engines compute with it, if they can.
    pub fn dtype(self) -> Option<DType> {
        match self {
            Self::Native(dtype) => Some(dtype),
            Self::Bool => Some(DType::U8),
            _ => None,
        }
    }

    /// Executables store this.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native(dtype) => dtype.name(),
            Self::Bool => "bool",
            Self::I4 => "i4",
            Self::U4 => "u4",
            Self::I64 => "i64",
            Self::U64 => "u64",
            Self::F64 => "f64",
            Self::F8E4M3FN => "f8e4m3fn",
            Self::Small(format) => format.name(),
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|element| element.name() == name)
    }
}

impl From<DType> for ElementType {
    fn from(dtype: DType) -> Self {
        Self::Native(dtype)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
