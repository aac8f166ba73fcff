//! Classes of operators, and the activation functions' tables and ranges.

use std::f32::consts::{FRAC_PI_2, PI};
use std::ops::RangeInclusive;

use crate::{ActivationFunction, ActivationTable, AluOp, Engine, PartitionOp, StreamShuffle, StreamTranspose};

/// The entry of a shuffle mask that leaves a partition as it is.
pub(crate) const LEAVE_PARTITION: i64 = 255;

impl<A> StreamShuffle<A> {
    /// The partitions among which rows can move.
    pub const GROUP: usize = 32;

    /// The row of `src` that `row` of `dst` receives, if any. The mask must have its 32 entries.
    pub fn source_of(&self, row: usize) -> Option<usize> {
        let entry = self.shuffle_mask[row % Self::GROUP];
        (entry != LEAVE_PARTITION).then(|| row - row % Self::GROUP + entry as usize)
    }
}

impl<A> StreamTranspose<A> {
    /// The side of a block.
    pub const SIDE: usize = 32;

    pub fn writes(&self, row: usize) -> bool {
        self.kept_lanes >> (row % Self::SIDE) & 1 == 0
    }
}

impl Engine {
    pub const COUNT: usize = Self::ALL.len();
}

impl AluOp {
    /// Whether it works on the bits of integers. The others are arithmetic, and work in fp32.
    pub fn is_bitwise(self) -> bool {
        use AluOp::*;
        matches!(self, Invert | BitwiseAnd | BitwiseOr | BitwiseXor | LeftShift | RightShift | ArithmeticRightShift)
    }

    pub fn is_unary(self) -> bool {
        matches!(self, Self::Invert | Self::Abs | Self::Rsqrt | Self::Reciprocal)
    }

    pub fn is_comparison(self) -> bool {
        use AluOp::*;
        matches!(self, Equal | NotEqual | Greater | GreaterEqual | Less | LessEqual)
    }

    /// Whether `tensor_reduce` takes it.
    pub fn reduces(self) -> bool {
        use AluOp::*;
        self.identity().is_some()
            || matches!(self, LogicalAnd | LogicalOr | LogicalXor | BitwiseAnd | BitwiseOr | BitwiseXor)
    }

    /// What the reduce accumulators are reset to, for the operators that work on them.
    pub fn identity(self) -> Option<f32> {
        match self {
            Self::Add | Self::Subtract => Some(0.0),
            Self::Multiply => Some(1.0),
            Self::Maximum => Some(f32::NEG_INFINITY),
            Self::Minimum => Some(f32::INFINITY),
            _ => None,
        }
    }
}

impl PartitionOp {
    pub fn is_bitwise(self) -> bool {
        matches!(self, Self::BitwiseAnd | Self::BitwiseOr)
    }
}

impl ActivationFunction {
    pub fn is_in_every_table(self) -> bool {
        matches!(self, Self::Copy | Self::Square | Self::Abs | Self::Sign | Self::Relu)
    }

    /// The tables that hold it, and that a compiler can choose.
    pub fn tables(self) -> impl Iterator<Item = ActivationTable> {
        ActivationTable::ALL.into_iter().filter(move |&table| table != ActivationTable::Packaged && table.holds(self))
    }

    /// The magnitudes for which it is right, if that is not all of them. Zeros, infinities and NaNs follow IEEE.
    pub fn valid_magnitudes(self) -> Option<RangeInclusive<f32>> {
        let power_of_two = |exponent: i32| f32::from_bits(((127 + exponent) as u32) << 23);
        let powers = |low, high| Some(power_of_two(low)..=power_of_two(high));
        match self {
            Self::Log => powers(-64, 64),
            Self::Sqrt => powers(-116, 118),
            Self::Rsqrt => powers(-87, 97),
            Self::Reciprocal => powers(-42, 42),
            Self::Sin => Some(0.0..=PI),
            Self::Arctan => Some(0.0..=FRAC_PI_2),
            _ => None,
        }
    }
}

impl ActivationTable {
    pub fn holds(self, function: ActivationFunction) -> bool {
        function.is_in_every_table() || self.own_functions().contains(&function)
    }

    /// What it holds besides the functions that every table has.
    pub fn own_functions(self) -> &'static [ActivationFunction] {
        use ActivationFunction::*;
        match self {
            Self::ExpTanh => &[Exp, Tanh],
            Self::ExpLog => &[Exp, Log],
            Self::Sigmoid => &[Sigmoid, Tanh, Erf, Arctan],
            Self::Trigonometric => &[Sin, Arctan],
            Self::Silu => &[Silu, Tanh, Sin],
            Self::SiluDx => &[SiluDx, Tanh, Sin],
            Self::Gelu => &[Gelu, GeluDx, Tanh],
            Self::GeluApprxTanh => &[GeluApprxTanh, Tanh],
            Self::GeluApprxSigmoid => &[GeluApprxSigmoid, Tanh],
            Self::GeluApprxSigmoidDx => &[GeluApprxSigmoidDx, Tanh],
            Self::Sqrt => &[Sqrt],
            Self::Rsqrt => &[Rsqrt],
            Self::Reciprocal => &[Reciprocal],
            Self::Softplus => &[Softplus],
            Self::Mish => &[Mish],
            Self::ErfDx => &[ErfDx],
            Self::Packaged => &ActivationFunction::ALL,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_in_some_table() {
        for function in ActivationFunction::ALL {
            assert!(function.tables().next().is_some(), "{function}");
        }
    }
}
