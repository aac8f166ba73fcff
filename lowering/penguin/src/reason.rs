//! Why a plan, a fusion or the engines were refused. Each reason displays as a clause that can follow a colon.

use std::fmt::{self, Display, Formatter};

use floe_isa::{DgeLevel, Space};

use crate::heuristics::{MOST_CONSUMERS, MOST_MATMULS, MOST_REDUCTIONS};
use crate::kernel::sort_keys::LONGEST_ROW;

/// Why the hardware cannot follow a plan. The least is the nearest to working, and so says most when every plan fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Infeasible {
    DgeLevelOff(DgeLevel),
    BreaksRule { mnemonic: &'static str },
    Overflows { percent: u32, space: Space },
    LocalAlongLanes,
    BlockWithinStrip,
    RecomputedSumInParts,
    TrimmedSumOffTensor,
    IntegerSumOffTensor,
    RecurrenceInParts,
    SummingStoreByScalarOffset,
    NoSumForDma,
    NotInPairs,
    StoresCollide,
    SerialStoresReordered,
    UnsafeShard,
    // The rest hold whatever the plan.
    StoresOverlap,
    ManyShortSerialStores,
    MaskWithinWindow,
}

impl Display for Infeasible {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::DgeLevelOff(level) => {
                return write!(f, "an address depends on data, and the DGE level `{level}` is off");
            }
            Self::BreaksRule { mnemonic } => return write!(f, "a `{mnemonic}` would break the hardware's limits"),
            Self::Overflows { percent, space } => {
                return write!(f, "its tiles need {percent}% of {}", space.name().to_uppercase());
            }
            Self::BlockWithinStrip => "a block would begin part of the way down the partitions of a tile",
            Self::LocalAlongLanes => "a row that stays on the chip would be read across the partitions",
            Self::RecomputedSumInParts => "a sum that is computed twice must be one matmul, so that its copies agree",
            Self::TrimmedSumOffTensor => "a sum of products that stops at a mask must be a matmul",
            Self::IntegerSumOffTensor => "a sum of products of bytes must be a matmul",
            Self::RecurrenceInParts => "a recurrence must be one row, which one instruction takes whole",
            Self::SummingStoreByScalarOffset => "a transfer that adds needs an offset for each partition",
            Self::NoSumForDma => "the result is not a sum of two rows, which is all that a transfer can add",
            Self::NotInPairs => "Vector transposes whole words, so the terms of the sum must lie in pairs",
            Self::StoresCollide => "several points of one block would store to the same element",
            Self::SerialStoresReordered => "stores that may overlap must go one at a time, in the outermost loops",
            Self::UnsafeShard => "the two cores could store into the same word",
            Self::StoresOverlap => "its stores may overlap within one transfer",
            Self::ManyShortSerialStores => "its stores may overlap, and are too many and too short to send one by one",
            Self::MaskWithinWindow => "its mask varies within a window, and a transfer skips only whole windows",
        })
    }
}

/// Why an op becomes a scalar program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fallback {
    Requested,
    /// A scalar type, as MLIR prints it.
    Type(String),
    /// The name of a scalar op.
    Operator(String),
    OperatorOnBooleans(String),
    RoundingMode,
    Sort,
    Comparator,
    LongSort,
    Scan,
    EmptyAxis,
    TooManyAxes,
    ScalarArgument,
    CombinerReadsData,
    GatherFromLocal,
    LocalWithSeveralResults,
    SummaryVaries,
    NoPlan(Infeasible),
}

impl Fallback {
    /// A way out for the user, if there is a general one.
    pub fn help(&self) -> Option<&'static str> {
        match self {
            Self::Type(_) => Some("use a type of 8, 16 or 32 bits"),
            Self::Comparator => Some("compute keys first, and compare them with `<` or `>`"),
            Self::NoPlan(Infeasible::DgeLevelOff(_)) => {
                Some("leave out -O0 and --disable-dge, which turn every DGE level off")
            }
            Self::Sort => Some("leave the middle end on for this function"),
            Self::NoPlan(Infeasible::ManyShortSerialStores) => Some("if the indices are unique, say so on the scatter"),
            _ => None,
        }
    }
}

impl Display for Fallback {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Requested => write!(f, "it is marked `{}`", floe_penguin::SLOW),
            Self::Type(ty) => write!(f, "the engines have no type {ty}"),
            Self::Operator(name) => write!(f, "no instruction computes `{name}`"),
            Self::OperatorOnBooleans(name) => write!(f, "no instruction computes `{name}` on booleans"),
            Self::RoundingMode => f.write_str("the engines take no rounding mode"),
            Self::Sort => f.write_str("no instruction sorts, and the middle end has not expanded it"),
            Self::Comparator => f.write_str("its comparator is not a comparison of keys"),
            Self::LongSort => write!(f, "its rows have more than {LONGEST_ROW} elements"),
            Self::Scan => f.write_str("an instruction scans only one tensor of floats, by one operator"),
            Self::EmptyAxis => f.write_str("one of its axes is empty"),
            Self::TooManyAxes => f.write_str("it has too many axes to plan"),
            Self::ScalarArgument => f.write_str("it uses a scalar that no tensor holds"),
            Self::CombinerReadsData => f.write_str("its combiner reads more than its arguments and constants"),
            Self::GatherFromLocal => f.write_str("it indexes an inner nest by data"),
            Self::LocalWithSeveralResults => f.write_str("an inner nest has several results"),
            Self::SummaryVaries => f.write_str("a result varies along an axis that it lacks"),
            Self::NoPlan(reason) => reason.fmt(f),
        }
    }
}

/// Why a producer is not computed inside its consumers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NotFused {
    IsUpdate,
    SeveralResults,
    NeededInHbm,
    AcrossControlFlow,
    ReadsDestination,
    TooManyConsumers(usize),
    SumComputedTwice,
    IndexNotLinear,
    TooManyNodes {
        nodes: usize,
        most: usize,
    },
    TooManyAxes,
    MatmulRepeated,
    TooManyMatmuls(usize),
    TooManyReductions(usize),
    /// One of the kernels falls back, and must not drag the others along.
    ApartInfeasible(Infeasible),
    FusedInfeasible {
        reason: Infeasible,
        apart_ns: f64,
    },
    Slower(Scores),
}

impl Display for NotFused {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::IsUpdate => f.write_str("it updates part of a tensor"),
            Self::SeveralResults => f.write_str("it has several results"),
            Self::NeededInHbm => f.write_str("its result is also returned, updated or used by an op that cannot fuse"),
            Self::AcrossControlFlow => f.write_str("a loop or a branch lies between them"),
            Self::ReadsDestination => f.write_str("it reads the tensor that its consumer updates in place"),
            Self::TooManyConsumers(count) => write!(f, "it has {count} consumers, and the most is {MOST_CONSUMERS}"),
            Self::SumComputedTwice => f.write_str("a sum would be computed twice, and its copies could round apart"),
            Self::IndexNotLinear => f.write_str("the consumer's index into it would not be linear"),
            Self::TooManyNodes { nodes, most } => {
                write!(f, "the kernel would have {nodes} ops, and the most is {most}")
            }
            Self::TooManyAxes => f.write_str("the kernel would have too many axes to plan"),
            Self::MatmulRepeated => f.write_str("one kernel would compute the same matmul twice"),
            Self::TooManyMatmuls(count) => {
                write!(f, "the kernel would have {count} matmuls, and the most is {MOST_MATMULS}")
            }
            Self::TooManyReductions(count) => {
                write!(f, "the kernel would have {count} reductions, and the most is {MOST_REDUCTIONS}")
            }
            Self::ApartInfeasible(reason) => write!(f, "one of them has no plan, since {reason}"),
            Self::FusedInfeasible { reason, apart_ns } => {
                write!(f, "{} apart, and no plan fused, since {reason}", Time(*apart_ns))
            }
            Self::Slower(scores) => scores.describe("fused", "apart").fmt(f),
        }
    }
}

/// The estimated times that decide whether a change is made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores {
    pub before_ns: f64,
    pub after_ns: f64,
    /// What `after_ns` is held to: `before_ns`, times a tolerance.
    pub limit_ns: f64,
}

impl Scores {
    /// Both times, each followed by its label, and the limit if that is another.
    pub fn describe(&self, after: &str, before: &str) -> String {
        let both = format!("{} {after}, {} {before}", Time(self.after_ns), Time(self.before_ns));
        if self.limit_ns == self.before_ns { both } else { format!("{both} (the limit is {})", Time(self.limit_ns)) }
    }
}

/// Displays nanoseconds as microseconds. A kernel without a plan takes infinitely long.
pub struct Time(pub f64);

impl Display for Time {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.0.is_finite() { write!(f, "{:.1} us", self.0 / 1e3) } else { f.write_str("no plan") }
    }
}
