//! The parameters of the timing model, each beside what it rests on.
//!
//! One changes only for a published measurement or a public device trace. "Traces" are those that `bench/clock.py`
//! measures, and C1, C2 and so on are listed in `docs/clock.md`. Cycles are those of the engine concerned.

use crate::{DgeMode, Engine};

#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    pub tensor_ghz: f64,
    pub vector_ghz: f64,
    pub scalar_ghz: f64,
    pub gpsimd_ghz: f64,

    pub array: ArrayTiming,
    pub vector: Pipeline,
    pub scalar: Pipeline,
    pub gpsimd: Pipeline,
    /// What an activation takes on top of a copy.
    pub activation_cycles: u64,
    /// Fetching a column: the operand of `tensor_scalar` on Vector, and the scale of an activation.
    pub vector_column_cycles: u64,
    pub scale_column_cycles: u64,
    /// An operand is scattered if its innermost stride has more bytes than this.
    pub fast_stride_bytes: u64,
    /// The least for each scattered element that is written, if it is less than a word and must be merged into one.
    pub partial_word_ns: f64,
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pipeline {
    /// Added to the time for which each instruction holds the engine.
    pub startup_cycles: u64,
    /// From then until its results have landed.
    pub tail_cycles: u64,
    /// How many times longer it streams if an operand is scattered.
    pub scattered_slowdown: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ArrayTiming {
    /// The least that a pass takes, for each cycle that it spends on a column.
    pub floor_cycles: u64,
    /// Between one pass and the next. Throttling hides it.
    pub gap_cycles: u64,
    pub tail_ns: f64,
    /// The cycles for each column of an fp32 transpose.
    pub fp32_transpose_cycles: u64,
    /// Weights of 16 bits or fewer.
    pub narrow_load: WeightLoad,
    /// fp32 that is taken whole, for a transpose.
    pub whole_load: WeightLoad,
    /// Each of the two parts of fp32.
    pub part_load: WeightLoad,
    /// Added to a load whose tile is scattered.
    pub scattered_load_cycles: u64,
    pub throttle: Option<Throttle>,
}

/// The cycles for each column of weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeightLoad {
    /// To shift it into the array, which throttling slows.
    pub shift: f64,
    /// To read it from SBUF, if the tile is scattered.
    pub scattered_read: f64,
}

/// The array runs slowly until it has been busy for most of a window, and again once it has mostly idled for one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Throttle {
    pub slowdown: f64,
    pub window_ns: f64,
    /// The share of a window at or above which it is lifted.
    pub lifted_at: f64,
    /// The share below which it returns.
    pub returns_below: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DmaTiming {
    pub static_descriptors: Issue,
    pub software_dge: Issue,
    pub hardware_dge: Issue,
    /// What the first transfer of a run waits for, on top of its issue.
    pub cold_start_ns: f64,
    /// What the first software DGE of a run takes on top.
    pub software_dge_setup_ns: f64,
    /// From the last byte until the semaphore's update, if the bytes go to SBUF or to HBM.
    pub load_completion_ns: f64,
    pub store_completion_ns: f64,
    /// The rate of one DMA engine.
    pub bytes_per_ns: f64,
    /// The least that a descriptor takes.
    pub descriptor_floor_ns: f64,
    /// The same, if it moves fewer than `burst_bytes` from HBM to HBM. Several engines then write into each burst.
    pub partial_burst_ns: f64,
    pub burst_bytes: f64,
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

/// The issue of a transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Issue {
    /// For how long it holds its issuer.
    pub busy_ns: f64,
    /// From its start until data can move.
    pub start_ns: f64,
}

impl Timing {
    /// The parameters that `bench/clock.py` fits to whole programs, since no single instruction shows them.
    pub fn fitted(&mut self) -> [(&'static str, &mut f64); 10] {
        let dma = &mut self.dma;
        [
            ("static_descriptors.start_ns", &mut dma.static_descriptors.start_ns),
            ("software_dge.start_ns", &mut dma.software_dge.start_ns),
            ("cold_start_ns", &mut dma.cold_start_ns),
            ("software_dge_setup_ns", &mut dma.software_dge_setup_ns),
            ("load_completion_ns", &mut dma.load_completion_ns),
            ("store_completion_ns", &mut dma.store_completion_ns),
            ("bytes_per_ns", &mut dma.bytes_per_ns),
            ("descriptor_floor_ns", &mut dma.descriptor_floor_ns),
            ("descriptor_overhead_ns", &mut dma.descriptor_overhead_ns),
            ("partial_burst_ns", &mut dma.partial_burst_ns),
        ]
    }

    /// Sync computes nothing.
    pub fn pipeline(&self, engine: Engine) -> Pipeline {
        match engine {
            Engine::Vector => self.vector,
            Engine::Scalar => self.scalar,
            _ => self.gpsimd,
        }
    }
}

impl DmaTiming {
    pub fn issue(&self, mode: DgeMode) -> Issue {
        match mode {
            DgeMode::None => self.static_descriptors,
            DgeMode::Swdge | DgeMode::Unknown => self.software_dge,
            DgeMode::Hwdge => self.hardware_dge,
        }
    }

    /// The time for which one descriptor of `bytes` holds its DMA engine.
    pub fn descriptor_ns(&self, bytes: f64) -> f64 {
        let streaming = bytes / self.bytes_per_ns + self.descriptor_overhead_ns;
        let short_run = bytes.min(self.short_run_bytes) / self.short_run_bytes_per_ns;
        streaming.max(short_run).max(self.descriptor_floor_ns)
    }
}

pub(crate) const TRN1: Timing = Timing {
    // The clocks are in AWS's architecture guide.
    tensor_ghz: 2.8,
    vector_ghz: 1.12,
    scalar_ghz: 1.4,
    gpsimd_ghz: 1.4,
    array: ArrayTiming {
        floor_cycles: 64,         // AWS's cost formulas
        gap_cycles: 0,            // the same
        tail_ns: 148.0,           // traces of inf2
        fp32_transpose_cycles: 4, // assumed: as an fp32 matmul
        throttle: None,           // the traces of inf2 are too short to give a rule
        ..TRN2.array              // assumed, but for AWS's quarter of a cycle for each column of weights
    },
    // AWS gives the 100 for small or dependent instructions, and charging it always fits C10. Vector's tail is its
    // figure for setting up an access, and Scalar's is fitted to C14.
    vector: Pipeline { startup_cycles: 100, tail_cycles: 60, scattered_slowdown: 2 },
    scalar: Pipeline { startup_cycles: 100, tail_cycles: 122, scattered_slowdown: 2 },
    gpsimd: Pipeline { startup_cycles: 150, tail_cycles: 0, scattered_slowdown: 2 }, // AWS's cost formulas
    activation_cycles: 0, // AWS's cost formulas have none of these three
    vector_column_cycles: 0,
    scale_column_cycles: 0,
    fast_stride_bytes: 16,      // AWS's architecture guide
    partial_word_ns: 0.0,       // nothing is published
    runtime_offset_cycles: 600, // AWS, for copies
    table_load_ns: 370.0,       // C16, and traces of inf2
    semaphore_ns: 30.0,         // C14, and traces
    sequencer_ns: 20.0,         // assumed
    taken_branch_ns: 100.0,     // assumed
    register_memory_ns: 500.0,  // assumed
    core_barrier_ns: 500.0,     // assumed: as a word through memory
    launch_ns: 17_000.0,        // C9: 13 us before the first instruction and 4 after the last
    dma: DmaTiming {
        static_descriptors: Issue { busy_ns: 80.0, start_ns: 1000.0 }, // traces
        // A third party's study of neuronx-cc has the first. AWS gives 1300 ns with the completion.
        software_dge: Issue { busy_ns: 500.0, start_ns: 1000.0 },
        hardware_dge: TRN2.dma.hardware_dge, // it has none
        cold_start_ns: 0.0,                  // no trace shows either
        software_dge_setup_ns: 0.0,
        load_completion_ns: 300.0, // traces, as is the next
        store_completion_ns: 460.0,
        bytes_per_ns: 17.0,       // AWS's DMA guide, and traces
        descriptor_floor_ns: 7.0, // C15
        descriptor_overhead_ns: 0.0,
        short_run_bytes: 1024.0, // fitted to C1, C2 and C3, with the rate below
        short_run_bytes_per_ns: 6.5,
        transpose_from_hbm: 4.0, // assumed: AWS says only that it is slow
        transpose_from_sbuf: 4.0,
        hbm_bytes_per_ns: 410.0, // AWS: a core's share, which its DMA engines cannot use up
        ..TRN2.dma               // assumed
    },
};

pub(crate) const TRN2: Timing = Timing {
    // The clocks are in AWS's architecture guide.
    tensor_ghz: 2.4,
    vector_ghz: 0.96,
    scalar_ghz: 1.2,
    gpsimd_ghz: 1.2,
    // All from traces.
    array: ArrayTiming {
        floor_cycles: 64,
        gap_cycles: 6,
        tail_ns: 155.0,
        fp32_transpose_cycles: 2,
        narrow_load: WeightLoad { shift: 0.25, scattered_read: 1.0 },
        whole_load: WeightLoad { shift: 1.0, scattered_read: 2.0 },
        part_load: WeightLoad { shift: 2.0, scattered_read: 4.0 },
        scattered_load_cycles: 24,
        throttle: Some(Throttle { slowdown: 2.0, window_ns: 4096.0 / 1.2, lifted_at: 0.75, returns_below: 0.35 }),
    },
    vector: Pipeline { startup_cycles: 68, tail_cycles: 78, scattered_slowdown: 1 }, // traces
    scalar: Pipeline { startup_cycles: 75, tail_cycles: 115, scattered_slowdown: 2 }, // traces
    gpsimd: Pipeline { startup_cycles: 150, tail_cycles: 0, scattered_slowdown: 2 }, // as on trn1
    activation_cycles: 140,                                                          // traces, as are the next four
    vector_column_cycles: 60,
    scale_column_cycles: 130,
    fast_stride_bytes: 16,
    partial_word_ns: 3.8,
    runtime_offset_cycles: 600, // as on trn1
    table_load_ns: 1283.0,      // traces, as are the next two
    semaphore_ns: 35.0,
    sequencer_ns: 75.0,
    taken_branch_ns: 100.0,    // as on trn1
    register_memory_ns: 335.0, // traces
    core_barrier_ns: 500.0,    // as on trn1
    launch_ns: 15_000.0,       // traces
    dma: DmaTiming {
        // All from traces, down to the short runs. See `Timing::fitted` for those that are fitted to whole programs.
        static_descriptors: Issue { busy_ns: 82.0, start_ns: 1010.0 },
        software_dge: Issue { busy_ns: 590.0, start_ns: 1620.0 },
        hardware_dge: Issue { busy_ns: 600.0, start_ns: 1280.0 },
        cold_start_ns: 589.0,
        software_dge_setup_ns: 739.0,
        load_completion_ns: 388.0,
        store_completion_ns: 490.0,
        bytes_per_ns: 24.1,
        descriptor_floor_ns: 10.1,
        partial_burst_ns: 104.0,
        burst_bytes: 32.0,
        descriptor_overhead_ns: 5.3,
        short_run_bytes: 0.0,
        short_run_bytes_per_ns: 6.5,
        transpose_from_hbm: 1.0 / 0.9, // AWS, as is the next
        transpose_from_sbuf: 1.0 / 0.5,
        hbm_bytes_per_ns: 660.0, // assumed from C22
    },
};
