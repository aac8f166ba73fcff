//! Descriptions of the hardware, which the compiler and the simulator share.
//!
//! A target is only data. Code asks it what the hardware can do, and never tests its name.
//! A timing parameter changes only for a published measurement; `docs/machine.md` says what each one rests on.

use std::str::FromStr;

use anyhow::anyhow;
use itertools::Itertools;

use crate::{DgeLevel, DgeLevels, Engine, Space};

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
    pub matmul: MatmulLimits,
    pub dma: Dma,
    pub default_dge_levels: DgeLevels,
    pub features: Features,
    pub timing: Timing,
    pub stalls: Stalls,
    pub reuse_delays: ReuseDelays,
}

/// Sizes are for one partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Sbuf {
    pub bytes: u64,
    /// A program may use the addresses below this. The rest holds software DGE's descriptors.
    pub usable_bytes: u64,
    /// What the address of a buffer is a multiple of.
    pub alignment: u64,
}

/// Sizes are for one partition. A buffer starts on a bank.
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
    /// Vector copies and computes faster when every tile holds bf16 or f16.
    pub vector_fast_modes: bool,
    pub range_select: bool,
    /// An fp8 matmul can contract two rows on each partition, at twice the rate.
    pub double_row: bool,
    /// Vector and GpSimd must not be on SBUF at the same time.
    pub shared_sbuf_port: bool,
    /// Vector and Scalar must not be on PSUM at the same time.
    pub shared_psum_port: bool,
}

/// The parameters of the timing model. Cycles are those of the engine concerned.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    pub tensor_ghz: f64,
    pub vector_ghz: f64,
    pub scalar_ghz: f64,
    pub gpsimd_ghz: f64,

    /// The least that one pass of a matmul takes.
    pub matmul_floor_cycles: u64,
    /// Added to a matmul that finds the array idle, since nothing hides the load of its weights.
    pub weight_load_cycles: u64,
    pub matmul_tail_ns: f64,
    /// The cycles for each column of an fp32 transpose.
    pub fp32_transpose_cycles: u64,

    /// Added to every instruction of Vector and Scalar.
    pub startup_cycles: u64,
    pub gpsimd_startup_cycles: u64,
    pub vector_tail_cycles: u64,
    pub scalar_tail_cycles: u64,
    /// An innermost stride of more bytes than this halves an engine's rate.
    pub fast_stride_bytes: u64,
    /// The least that an instruction takes when an operand has a run-time offset.
    pub runtime_offset_cycles: u64,
    pub table_load_ns: f64,

    /// From a semaphore's update to the start of an instruction that waits for it.
    pub semaphore_ns: f64,
    /// A separate wait, register arithmetic, or a branch that is not taken.
    pub sequencer_ns: f64,
    pub taken_branch_ns: f64,
    pub register_memory_ns: f64,
    /// From when both cores have come to a barrier until they go on.
    pub core_barrier_ns: f64,
    /// Launch and teardown, which a profile reports apart.
    pub launch_ns: f64,

    pub dma: DmaTiming,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DmaTiming {
    /// From the start of the issue until data can move.
    pub start_ns: f64,
    /// From the last byte until the semaphore's update.
    pub completion_ns: f64,
    pub static_issue_ns: f64,
    /// The issue of a transfer whose descriptors are generated on the chip.
    pub dge_issue_ns: f64,
    /// The rate of one DMA engine.
    pub bytes_per_ns: f64,
    /// The least that a descriptor takes.
    pub descriptor_floor_ns: f64,
    /// What a descriptor takes on top of its bytes.
    pub descriptor_overhead_ns: f64,
    /// A descriptor takes no less than its first `short_run_bytes` would at `short_run_bytes_per_ns`.
    pub short_run_bytes: f64,
    pub short_run_bytes_per_ns: f64,
    /// How many times longer a transposing transfer takes than a copy.
    pub transpose_from_hbm: f64,
    pub transpose_from_sbuf: f64,
    /// The most that HBM gives to all of a program's cores together.
    pub hbm_bytes_per_ns: f64,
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

/// Trainium1 and Inferentia2: NeuronCore-v2. C1, C2 and so on are the measurements listed in `docs/performance.md`.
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
    timing: Timing {
        // The clocks are in AWS's architecture guide.
        tensor_ghz: 2.8,
        vector_ghz: 1.12,
        scalar_ghz: 1.4,
        gpsimd_ghz: 1.4,
        matmul_floor_cycles: 64,    // AWS's cost formulas
        weight_load_cycles: 64,     // assumed from C12
        matmul_tail_ns: 175.0,      // fitted to C12
        fp32_transpose_cycles: 4,   // assumed: as an fp32 matmul
        startup_cycles: 100,        // AWS, for small or dependent instructions; charging it always fits C10
        gpsimd_startup_cycles: 150, // AWS's cost formulas
        vector_tail_cycles: 60,     // assumed: AWS's figure for setting up a memory access
        scalar_tail_cycles: 122,    // fitted to C14
        fast_stride_bytes: 16,      // AWS's architecture guide
        runtime_offset_cycles: 600, // AWS, for copies
        table_load_ns: 370.0,       // C16
        semaphore_ns: 30.0,         // C14, within one engine; assumed between engines
        sequencer_ns: 20.0,         // assumed
        taken_branch_ns: 100.0,     // assumed
        register_memory_ns: 500.0,  // assumed
        core_barrier_ns: 500.0,     // assumed: as a word through memory
        launch_ns: 17_000.0,        // C9: 13 us before the first instruction and 4 after the last
        dma: DmaTiming {
            start_ns: 1000.0, // AWS gives 1300 ns in all; the split is assumed
            completion_ns: 300.0,
            static_issue_ns: 100.0,   // assumed
            dge_issue_ns: 500.0,      // a third party's study of neuronx-cc
            bytes_per_ns: 17.0,       // AWS's DMA guide
            descriptor_floor_ns: 7.0, // C15
            descriptor_overhead_ns: 0.0,
            short_run_bytes: 1024.0, // fitted to C1, C2 and C3, with the rate below
            short_run_bytes_per_ns: 6.5,
            transpose_from_hbm: 4.0, // assumed: AWS says only that it is slow
            transpose_from_sbuf: 4.0,
            hbm_bytes_per_ns: 410.0, // AWS: a core's share, which its DMA engines cannot use up
        },
    },
    stalls: Stalls { kernel_boundary_ns: 3000.0, core_barrier_ns: 3500.0, second_core_ns: 1000.0 },
    reuse_delays: ReuseDelays { on_chip_ns: 2000.0, before_allocation_ns: 40_000.0, hbm_ns: 50_000.0 },
};

/// Trainium2: NeuronCore-v3. A figure is the same as on trn1 where AWS says so, or publishes nothing else.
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
    timing: Timing {
        // The clocks are in AWS's architecture guide.
        tensor_ghz: 2.4,
        vector_ghz: 0.96,
        scalar_ghz: 1.2,
        gpsimd_ghz: 1.2,
        matmul_floor_cycles: 64,    // as on trn1
        weight_load_cycles: 64,     // as on trn1
        matmul_tail_ns: 165.0,      // fitted to C13
        fp32_transpose_cycles: 2,   // AWS
        startup_cycles: 100,        // as on trn1
        gpsimd_startup_cycles: 150, // as on trn1
        vector_tail_cycles: 60,     // as on trn1
        scalar_tail_cycles: 252,    // fitted to C17 and C18
        fast_stride_bytes: 16,      // as on trn1
        runtime_offset_cycles: 600, // as on trn1
        table_load_ns: 1290.0,      // C17
        semaphore_ns: 30.0,         // as on trn1
        sequencer_ns: 20.0,         // as on trn1
        taken_branch_ns: 100.0,     // as on trn1
        register_memory_ns: 500.0,  // as on trn1
        core_barrier_ns: 500.0,     // as on trn1
        launch_ns: 17_000.0,        // as on trn1
        dma: DmaTiming {
            start_ns: 1000.0,            // as on trn1
            completion_ns: 300.0,        // as on trn1
            static_issue_ns: 100.0,      // as on trn1
            dge_issue_ns: 600.0,         // AWS for hardware DGE; fitted to C5 for software DGE
            bytes_per_ns: 23.0,          // AWS's DMA guide
            descriptor_floor_ns: 7.0,    // as on trn1
            descriptor_overhead_ns: 4.0, // fitted to C5 and C6
            short_run_bytes: 0.0,
            short_run_bytes_per_ns: 6.5,   // as on trn1
            transpose_from_hbm: 1.0 / 0.9, // AWS, as is the next
            transpose_from_sbuf: 1.0 / 0.5,
            hbm_bytes_per_ns: 660.0, // assumed from C22
        },
    },
    stalls: Stalls { kernel_boundary_ns: 3000.0, core_barrier_ns: 3500.0, second_core_ns: 1000.0 },
    reuse_delays: ReuseDelays { on_chip_ns: 2000.0, before_allocation_ns: 40_000.0, hbm_ns: 50_000.0 },
};

impl Target {
    pub const ALL: &[&Target] = &[&TRN1, &TRN2];
    pub const DEFAULT: &Target = &TRN1;

    /// The target that a module or an executable records.
    pub fn named(name: &str) -> anyhow::Result<&'static Target> {
        let found = Self::ALL.iter().copied().find(|target| target.name == name);
        found.ok_or_else(|| anyhow!("there is no description of the target `{name}`; Floe has {}", Self::known_names()))
    }

    fn known_names() -> String {
        Self::ALL.iter().map(|target| target.name).join(", ")
    }

    /// The bytes that a program may use: all of HBM, or one partition of SBUF or PSUM.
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

impl DmaTiming {
    /// The time for which one descriptor of `bytes` holds its DMA engine.
    pub fn descriptor_ns(&self, bytes: f64) -> f64 {
        let streaming = bytes / self.bytes_per_ns + self.descriptor_overhead_ns;
        let short_run = bytes.min(self.short_run_bytes) / self.short_run_bytes_per_ns;
        streaming.max(short_run).max(self.descriptor_floor_ns)
    }
}
