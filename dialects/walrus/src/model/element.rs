//! The element types of buffers: those of the engines, and those that only HBM and scalar programs know.

use floe_isa::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementType {
    Native(DType),
    /// One byte, 0 or 1.
    Bool,
    I64,
    U64,
    F64,
    /// OCP's e4m3, which is not the chip's.
    F8E4M3FN,
}

impl ElementType {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Native(dtype) => dtype.bytes(),
            Self::Bool | Self::F8E4M3FN => 1,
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
}

impl From<DType> for ElementType {
    fn from(dtype: DType) -> Self {
        Self::Native(dtype)
    }
}
