//! The builders of plane 4: the passes of each level, in order, and the options that they are given.

use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::{Allocator, BackendLevel, Configured, unknown_name};

/// A pass that a builder may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(const_into_str, prefix = "walrus-", serialize_all = "kebab-case")]
pub enum BackEndPass {
    ShareKernels,
    Unroll,
    CheckInPlace,
    MergeTransfers,
    Interleave,
    SplitBuffers,
    ForwardLoads,
    RemoveDeadCode,
    AssignDge,
    Preschedule,
    AllocatePsum,
    AllocateSbuf,
    Rotate,
    Schedule,
    AllocateHbm,
}

use BackEndPass::*;

/// Only what legality needs, in program order.
const IN_ORDER: &[BackEndPass] = &[
    Unroll,
    // Only whole buffers spill, and a block of tiles may be too large to be present with another.
    SplitBuffers,
    AllocatePsum,
    AllocateSbuf,
    AssignDge,
    AllocateHbm,
];

const PRIMARY: &[BackEndPass] = &[
    Unroll,
    MergeTransfers,
    Interleave,
    SplitBuffers,
    ForwardLoads,
    RemoveDeadCode,
    // The schedule depends on who issues each transfer.
    AssignDge,
    Preschedule,
    AllocatePsum,
    AllocateSbuf,
    // Again, for the spills.
    AssignDge,
    Rotate,
    Schedule,
    AllocateHbm,
];

const LOOPS: &[BackEndPass] = &[
    ShareKernels,
    Unroll,
    MergeTransfers,
    SplitBuffers,
    ForwardLoads,
    RemoveDeadCode,
    AssignDge,
    Preschedule,
    // Before allocation, this only works out the reuse distances that the allocators then keep.
    Rotate,
    AllocatePsum,
    AllocateSbuf,
    AssignDge,
    Schedule,
    AllocateHbm,
];

/// For programs that come partly placed. Nothing is reordered until every buffer has its address.
const PER_SPACE: &[BackEndPass] = &[
    Unroll,
    CheckInPlace,
    MergeTransfers,
    SplitBuffers,
    ForwardLoads,
    RemoveDeadCode,
    Rotate,
    AllocatePsum,
    AllocateSbuf,
    AssignDge,
    Schedule,
    AllocateHbm,
];

const PLAIN_LOOPS: &[BackEndPass] =
    &[ShareKernels, Unroll, SplitBuffers, Rotate, AllocatePsum, AllocateSbuf, AssignDge, Schedule, AllocateHbm];

/// What unrolling does with static loops. If it keeps any, it also keeps the kernels that have several callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum Loops {
    #[strum(to_string = "unroll")]
    Unrolled,
    #[strum(to_string = "keep")]
    Kept,
    /// An innermost kept loop holds two copies of its body or more, since a buffer in it has only one address.
    #[strum(to_string = "double")]
    KeptAndDoubled,
}

/// An algorithm that places buffers on the chip. A level and its [`Allocator`] choose one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum Strategy {
    #[strum(to_string = "first_fit")]
    FirstFit,
    #[strum(to_string = "coloring")]
    Coloring,
    #[strum(to_string = "lsa", serialize = "linear_scan")]
    LinearScan,
    #[strum(to_string = "loop_coloring")]
    LoopColoring,
    #[strum(to_string = "per_space")]
    PerSpace,
}

/// All that decides the back end's passes and their options.
#[derive(Clone, Copy, Debug)]
pub struct Builder {
    pub level: BackendLevel,
    /// It counts only at the levels that offer a choice.
    pub allocator: Allocator,
    /// Whether each layer is compiled once, and called.
    pub is_modular: bool,
    pub keeps_transfers: bool,
    /// Whether the checker runs.
    pub verifies: bool,
    pub instruction_limit: Option<u64>,
}

impl Builder {
    pub fn passes(&self) -> Vec<BackEndPass> {
        let mut passes = Vec::from(match self.level {
            BackendLevel::InOrder => IN_ORDER,
            BackendLevel::Primary1 | BackendLevel::Primary2 | BackendLevel::Primary3 => PRIMARY,
            BackendLevel::Loops => LOOPS,
            BackendLevel::PerSpace => PER_SPACE,
            BackendLevel::PlainLoops => PLAIN_LOOPS,
        });
        if self.keeps_transfers {
            passes.retain(|pass| !matches!(pass, MergeTransfers | ForwardLoads));
        }
        passes
    }

    pub fn loops(&self) -> Loops {
        match self.level {
            BackendLevel::Loops => Loops::KeptAndDoubled,
            BackendLevel::PlainLoops => Loops::Kept,
            _ => Loops::Unrolled,
        }
    }

    /// Whether what a program repeats is compiled only once, though it is stored each time.
    pub fn shares_repeats(&self) -> bool {
        use BackendLevel::*;
        matches!(self.level, Primary1 | Primary2 | Primary3) && !self.is_modular
    }

    pub fn strategy(&self) -> Strategy {
        match (self.level, self.allocator) {
            (BackendLevel::InOrder, _) => Strategy::FirstFit,
            (BackendLevel::PerSpace, _) => Strategy::PerSpace,
            (BackendLevel::PlainLoops, _) | (_, Allocator::LinearScan) => Strategy::LinearScan,
            (BackendLevel::Loops, _) => Strategy::LoopColoring,
            _ => Strategy::Coloring,
        }
    }

    /// Its passes with their options, and commas between them.
    pub fn pipeline(&self) -> String {
        let passes: Vec<String> = self.passes().into_iter().map(|pass| self.configure(pass).to_string()).collect();
        passes.join(",")
    }

    /// One pass that does what [`Self::pipeline`] and then `walrus-to-neuron` do, without the ops in between.
    pub fn fused_to_neuron(&self) -> String {
        let mut pass = Configured::new("walrus-build");
        pass.option("optlevel", self.level, BackendLevel::DEFAULT);
        if self.allocator == Allocator::LinearScan {
            pass.set("allocator", self.allocator);
        }
        pass.switch("modular", self.is_modular);
        pass.switch("keep-transfers", self.keeps_transfers);
        pass.switch("verify", self.verifies);
        if let Some(limit) = self.instruction_limit {
            pass.set("max-instructions", limit);
        }
        pass.switch("to-neuron", true);
        pass.to_string()
    }

    fn configure(&self, pass: BackEndPass) -> Configured {
        let mut configured = Configured::new(pass.into_str());
        match pass {
            ShareKernels | CheckInPlace => {}
            Unroll => {
                configured.option("loops", self.loops(), Loops::Unrolled);
                configured.switch("modular", self.is_modular);
                if let Some(limit) = self.instruction_limit {
                    configured.set("max-instructions", limit);
                }
            }
            Preschedule | AllocatePsum | AllocateSbuf => {
                configured.option("allocator", self.strategy(), Strategy::Coloring);
                configured.switch("verify", self.verifies);
            }
            MergeTransfers | Interleave | SplitBuffers | ForwardLoads | RemoveDeadCode | AssignDge | Rotate
            | Schedule | AllocateHbm => configured.switch("verify", self.verifies),
        }
        configured
    }
}
