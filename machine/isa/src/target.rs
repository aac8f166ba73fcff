//! Descriptions of the hardware, which the compiler and the simulator share.
//!
//! A target is only data. Code asks it what the hardware can do, and never tests its name.

use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::anyhow;
use itertools::Itertools;

use crate::fabric::{self, Fabric};
use crate::timing::{self, Timing};
use crate::{DgeLevel, DgeLevels, Engine, Space};

/// What software DGE keeps of each partition of SBUF.
const DGE_SCRATCH_BYTES: u64 = 16 << 10;

/// One physical NeuronCore.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub name: &'static str,
    /// What else `--target` may call it.
    pub aliases: &'static [&'static str],
    /// The cores of its logical core: the most that can run one program together, and the default.
    pub max_cores: u32,
    /// The partitions of SBUF and of PSUM.
    pub partitions: u32,
    pub sbuf: Sbuf,
    pub psum: Psum,
    pub hbm_bytes: u64,
    pub semaphores: u32,
    /// In each sequencer.
    pub registers: u32,
    /// The most instructions that Vector or Scalar has in flight. AWS's compiler waits for none further back.
    pub pipeline_depth: usize,
    pub matmul: MatmulLimits,
    pub dma: Dma,
    pub default_dge_levels: DgeLevels,
    pub features: Features,
    pub timing: Timing,
    pub fabric: Fabric,
    pub stalls: Stalls,
    pub reuse_delays: ReuseDelays,
}

/// Sizes are for one partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Sbuf {
    pub bytes: u64,
    /// What is left for a program with software DGE, whose descriptors take the rest.
    pub usable_bytes: u64,
    /// What the address of a buffer is a multiple of.
    pub alignment: u64,
}

/// Sizes are for one partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Psum {
    pub banks: u32,
    pub bank_bytes: u64,
}

/// The largest matmul.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MatmulLimits {
    /// K, the rows of the array.
    pub contraction: u32,
    /// M, its columns.
    pub stationary: u32,
    /// N.
    pub moving: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dma {
    /// Each serves an equal share of consecutive partitions, and adds 1 to a transfer's semaphore.
    pub engines: u32,
    /// The HBM that one static descriptor takes.
    pub descriptor_bytes: u64,
}

/// What some targets have and others lack.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    pub hardware_dge: bool,
    /// Tensor transposes bit for bit. Otherwise it multiplies by an identity.
    pub exact_transpose: bool,
    /// Scalar runs `tensor_copy` and some forms of `tensor_scalar`.
    pub scalar_alu: bool,
    /// An activation's bias may be a constant, and `reciprocal` may have one.
    pub flexible_bias: bool,
    /// Vector copies and computes faster when it can read SBUF through a second port, or its tiles hold bf16 or f16.
    pub vector_fast_modes: bool,
    pub range_select: bool,
    /// An fp8 matmul can contract two rows on each partition, at twice the rate.
    pub double_row: bool,
    /// Vector and GpSimd must not be on SBUF at the same time.
    pub shared_sbuf_port: bool,
    /// Vector and Scalar must not read PSUM at the same time.
    pub shared_psum_port: bool,
}

/// The time that is lost where a pipeline of transfers and instructions drains and fills again. A planner that scores
/// one kernel at a time cannot see it. These are tuned against the simulator, which does not read them.
#[derive(Clone, Debug, PartialEq)]
pub struct Stalls {
    /// Between two kernels: the last store of one, and the first load of the next.
    pub kernel_boundary_ns: f64,
    /// Around a barrier between two cores, the barrier itself included.
    pub core_barrier_ns: f64,
    /// What a kernel must gain from a second core, to repay its share of the barriers.
    pub second_core_ns: f64,
}

/// For how long the back end leaves space empty after its last use is complete, if there is room. A newcomer then need
/// not wait when the hardware runs later than the scheduler's clock. The simulator does not read these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReuseDelays {
    /// In SBUF and PSUM. It is somewhat more than a transfer's latency, which leaves the scheduler some freedom.
    pub on_chip_ns: f64,
    /// The same before allocation, when the program may be in an order in which nothing overlaps yet.
    pub before_allocation_ns: f64,
    /// HBM has room to spare, so this is far more than any queue of transfers should take.
    pub hbm_ns: f64,
}

/// Trainium1 and Inferentia2: NeuronCore-v2.
pub static TRN1: Target = Target {
    name: "trn1",
    aliases: &["trn1n", "inf2"],
    max_cores: 1,
    partitions: 128,
    sbuf: Sbuf { bytes: 192 << 10, usable_bytes: 176 << 10, alignment: 32 },
    psum: Psum { banks: 8, bank_bytes: 2048 },
    hbm_bytes: 16 << 30,
    semaphores: 256,
    registers: 64,
    pipeline_depth: 8,
    matmul: MatmulLimits { contraction: 128, stationary: 128, moving: 512 },
    dma: Dma { engines: 16, descriptor_bytes: 16 },
    default_dge_levels: DgeLevels::of(&[DgeLevel::Io, DgeLevel::ScalarDynamicOffset, DgeLevel::VectorDynamicOffsets]),
    features: Features {
        hardware_dge: false,
        exact_transpose: false,
        scalar_alu: false,
        flexible_bias: false,
        vector_fast_modes: false,
        range_select: false,
        double_row: false,
        shared_sbuf_port: true,
        shared_psum_port: true,
    },
    timing: timing::TRN1,
    fabric: fabric::TRN1,
    stalls: Stalls { kernel_boundary_ns: 3000.0, core_barrier_ns: 3500.0, second_core_ns: 1000.0 },
    reuse_delays: ReuseDelays { on_chip_ns: 2000.0, before_allocation_ns: 40_000.0, hbm_ns: 50_000.0 },
};

/// Trainium2: NeuronCore-v3.
pub static TRN2: Target = Target {
    name: "trn2",
    aliases: &["trn2n"],
    max_cores: 2,
    partitions: 128,
    sbuf: Sbuf { bytes: 224 << 10, usable_bytes: 212_984, alignment: 32 },
    psum: Psum { banks: 8, bank_bytes: 2048 },
    hbm_bytes: 24 << 30,
    semaphores: 256,
    registers: 64,
    pipeline_depth: 8,
    matmul: MatmulLimits { contraction: 128, stationary: 128, moving: 512 },
    dma: Dma { engines: 16, descriptor_bytes: 16 },
    default_dge_levels: DgeLevels::of(&[
        DgeLevel::Io,
        DgeLevel::ScalarDynamicOffset,
        DgeLevel::VectorDynamicOffsets,
        DgeLevel::SpillReload,
        DgeLevel::DstReduce,
        DgeLevel::Transpose,
    ]),
    features: Features {
        hardware_dge: true,
        exact_transpose: true,
        scalar_alu: true,
        flexible_bias: true,
        vector_fast_modes: true,
        range_select: true,
        double_row: true,
        shared_sbuf_port: false,
        shared_psum_port: false,
    },
    timing: timing::TRN2,
    fabric: fabric::TRN2,
    stalls: Stalls { kernel_boundary_ns: 3000.0, core_barrier_ns: 3500.0, second_core_ns: 1000.0 },
    reuse_delays: ReuseDelays { on_chip_ns: 2000.0, before_allocation_ns: 40_000.0, hbm_ns: 50_000.0 },
};

impl Target {
    pub const ALL: &[&Target] = &[&TRN1, &TRN2];
    pub const DEFAULT: &Target = &TRN1;
    /// The most cores that a logical core of any target has.
    pub const MOST_CORES: u32 = if TRN1.max_cores > TRN2.max_cores { TRN1.max_cores } else { TRN2.max_cores };

    /// The target that a module or an executable records.
    pub fn named(name: &str) -> anyhow::Result<&'static Target> {
        let found = Self::ALL.iter().copied().find(|target| target.name == name);
        found.ok_or_else(|| anyhow!("there is no description of the target `{name}`; Floe has {}", Self::known_names()))
    }

    /// It as a program with these DGE levels sees it. With none, no part of SBUF holds descriptors.
    pub fn with_dge(&'static self, levels: DgeLevels) -> &'static Target {
        static WITHOUT_DGE: LazyLock<Vec<Target>> = LazyLock::new(|| {
            let whole = |sbuf: &Sbuf| Sbuf { usable_bytes: sbuf.usable_bytes + DGE_SCRATCH_BYTES, ..*sbuf };
            Target::ALL.iter().map(|&target| Target { sbuf: whole(&target.sbuf), ..target.clone() }).collect()
        });
        let without = || WITHOUT_DGE.iter().find(|target| target.name == self.name).unwrap_or(self);
        if levels == DgeLevels::NONE { without() } else { self }
    }

    fn known_names() -> String {
        Self::ALL.iter().map(|target| target.name).join(", ")
    }

    /// The bytes of HBM, or of one partition of SBUF or PSUM.
    pub fn size(&self, space: Space) -> u64 {
        if space == Space::Sbuf { self.sbuf.bytes } else { self.capacity(space) }
    }

    /// The part of [`Self::size`] that any program may use.
    pub fn capacity(&self, space: Space) -> u64 {
        match space {
            Space::Hbm => self.hbm_bytes,
            Space::Sbuf => self.sbuf.usable_bytes,
            Space::Psum => u64::from(self.psum.banks) * self.psum.bank_bytes,
        }
    }

    /// What the address of a buffer is a multiple of.
    pub fn alignment(&self, space: Space) -> u64 {
        match space {
            Space::Hbm | Space::Sbuf => self.sbuf.alignment,
            Space::Psum => self.psum.bank_bytes,
        }
    }

    /// The time that `engine` takes for `cycles`. Sync computes nothing, and has no clock in the model.
    pub fn cycles_to_ns(&self, engine: Engine, cycles: f64) -> f64 {
        match engine {
            Engine::Tensor => cycles / self.timing.tensor_ghz,
            Engine::Vector => cycles / self.timing.vector_ghz,
            Engine::Scalar => cycles / self.timing.scalar_ghz,
            Engine::GpSimd => cycles / self.timing.gpsimd_ghz,
            Engine::Sync => 0.0,
        }
    }

    /// The peak rate of 16-bit matmuls.
    pub fn peak_flops_per_ns(&self) -> f64 {
        2.0 * f64::from(self.matmul.contraction * self.matmul.stationary) * self.timing.tensor_ghz
    }

    /// The rate of all the DMA engines together, on long runs.
    pub fn peak_dma_bytes_per_ns(&self) -> f64 {
        f64::from(self.dma.engines) * self.timing.dma.bytes_per_ns
    }
}

/// Reads a target as a user names it.
impl FromStr for &'static Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Target::ALL.iter().copied().find(|target| target.name == name || target.aliases.contains(&name));
        found.ok_or_else(|| format!("it must be one of {}", Target::known_names()))
    }
}
