//! How long a program takes, and why. Serialised, a [`Profile`] is the output of `floe profile --json`.
//!
//! All of it is worked out from a timeline, the simulator's or a device's, and so are the trace and the page.

mod advice;
mod beside;
mod collectives;
mod compare;
mod count;
mod critical_path;
mod occupancy;
mod page;
mod report;
mod trace;
pub mod units;

use std::collections::BTreeSet;

use floe_executable::{Operand, Step};
use floe_isa::{DType, Engine, Instruction, Part};
use serde::Serialize;

pub use advice::{Advice, Lever, SharedAdvice};
pub use beside::{Beside, Kind};
pub use collectives::Collectives;
pub use compare::{Comparison, Contender};
pub use occupancy::occupancy;
pub use page::{write_comparison_html, write_html};
pub use trace::write_trace;

/// Counts are of what executes, padding and transposes included, over all cores of one device.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Profile {
    pub target: &'static str,
    pub cores: usize,
    pub devices: usize,
    /// `simulated`, or `measured` if they are from a device's trace.
    pub times: &'static str,
    /// Without `launch_us`.
    pub latency_us: f64,
    pub launch_us: f64,
    pub stored_instructions: u64,
    pub executed_instructions: u64,
    pub matmul_flops: u64,
    /// The part of `matmul_flops` that only transposes.
    pub transpose_flops: u64,
    /// What the other matmuls would take at the peak rate of their types.
    pub matmul_peak_us: f64,
    /// The rates that its matmuls have.
    #[serde(skip)]
    pub matmul_rates: BTreeSet<MatmulRate>,
    /// All the HBM that the program holds while it runs. A device's trace does not tell this or the next two, nor how
    /// its transfers got their descriptors.
    pub peak_hbm_bytes: Option<u64>,
    pub hbm_read_bytes: Option<u64>,
    pub hbm_write_bytes: Option<u64>,
    /// The transfers whose ends a device's trace does not tell.
    pub untimed_transfers: usize,
    /// What transfers move, on the chip too.
    pub dma_bytes: u64,
    /// Both ways.
    pub spill_bytes: u64,
    pub dge_transfers: Option<u64>,
    pub static_descriptor_bytes: Option<u64>,
    /// How many the executable holds.
    pub scalar_programs: usize,
    /// Whether it has a loop or a branch that depends on data. Such a loop counts once.
    pub data_dependent: bool,
    pub engines: ByEngine<Use>,
    pub engines_by_core: Vec<ByEngine<Use>>,
    pub collectives: Collectives,
    pub overheads: Overheads,
    pub roofline: Roofline,
    pub critical_path_us: CriticalPath,
    /// Those that take most of the critical path come first.
    pub ops: Vec<OpProfile>,
    pub shared_advice: Vec<SharedAdvice>,
    /// Beside a device's trace, the simulator's times for the same program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulated: Option<Beside>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ByEngine<T> {
    pub tensor: T,
    pub vector: T,
    pub scalar: T,
    pub gpsimd: T,
    pub sync: T,
    pub dma: T,
}

impl ByEngine<()> {
    /// The names that people know the engines by.
    const NAMES: [&'static str; 6] = ["Tensor", "Vector", "Scalar", "GpSimd", "Sync", "DMA"];
}

impl<T> ByEngine<T> {
    fn of(&mut self, engine: Engine) -> &mut T {
        match engine {
            Engine::Tensor => &mut self.tensor,
            Engine::Vector => &mut self.vector,
            Engine::Scalar => &mut self.scalar,
            Engine::GpSimd => &mut self.gpsimd,
            Engine::Sync => &mut self.sync,
        }
    }

    pub fn named(&self) -> [(&'static str, &T); 6] {
        let Self { tensor, vector, scalar, gpsimd, sync, dma } = self;
        let values = [tensor, vector, scalar, gpsimd, sync, dma];
        std::array::from_fn(|index| (ByEngine::NAMES[index], values[index]))
    }
}

/// For `dma`, the time is the mean over the DMA engines. A transfer counts there, and also for its issuer.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Use {
    pub busy_us: f64,
    pub instructions: u64,
    /// Its share of the critical path.
    pub critical_us: f64,
}

/// The work that the model did not ask for. It is a part of the engines' own.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Overheads {
    pub transposes: Use,
    pub table_loads: Use,
    pub spills: Use,
    pub scalar_programs: Use,
}

impl Overheads {
    fn of(&mut self, step: &Step) -> Option<&mut Use> {
        match &step.instruction {
            transpose if is_transpose(transpose) => Some(&mut self.transposes),
            Instruction::LoadActivationTable(_) => Some(&mut self.table_loads),
            Instruction::ScalarProgram(_) => Some(&mut self.scalar_programs),
            _ => step.spill.then_some(&mut self.spills),
        }
    }

    pub fn named(&self) -> [(&'static str, &Use); 4] {
        let Self { transposes, table_loads, spills, scalar_programs } = self;
        [
            ("Transposes", transposes),
            ("Table loads", table_loads),
            ("Spills", spills),
            ("Scalar programs", scalar_programs),
        ]
    }
}

fn is_transpose(instruction: &Instruction<Operand>) -> bool {
    match instruction {
        Instruction::Transpose(_) | Instruction::DmaTranspose(_) | Instruction::StreamTranspose(_) => true,
        Instruction::MatmulLoaded(matmul) => matmul.is_transpose,
        _ => false,
    }
}

/// The types of a matmul's operands, as far as they decide its peak rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MatmulRate {
    DoubleRow,
    Plain,
    /// One operand holds only 0 and 1, or only a part of the other's bits is taken.
    HalfOfFp32,
    Fp32,
}

impl MatmulRate {
    /// The rate of a matmul that is no transpose.
    fn of(instruction: &Instruction<Operand>) -> Option<Self> {
        let is_fp32 = |input: &Operand| input.pattern.dtype == DType::F32;
        Some(match instruction {
            Instruction::Matmul(i) if i.double_row => Self::DoubleRow,
            Instruction::Matmul(i) if !is_fp32(&i.stationary) && !is_fp32(&i.moving) => Self::Plain,
            Instruction::Matmul(i) if i.is_stationary_onezero || i.is_moving_onezero => Self::HalfOfFp32,
            Instruction::Matmul(_) => Self::Fp32,
            Instruction::MatmulLoaded(i) if i.is_transpose => return None,
            Instruction::MatmulLoaded(i) if !is_fp32(&i.moving) => Self::Plain,
            Instruction::MatmulLoaded(i) if i.part == Part::Whole => Self::Fp32,
            Instruction::MatmulLoaded(_) => Self::HalfOfFp32,
            _ => return None,
        })
    }

    /// How many times longer it takes than 16-bit operands do.
    fn passes(self) -> f64 {
        [0.5, 1.0, 2.0, 4.0][self as usize]
    }

    fn name(self) -> &'static str {
        ["fp8", "16 bits", "fp32 in two passes", "fp32"][self as usize]
    }
}

/// Two times that no compile of the source program could beat. What only the compiled program does is not in them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Roofline {
    /// The matmuls, without transposes, at the peak rate of their types.
    pub matmul_us: f64,
    /// Moving the inputs, the constants and the outputs once, at the peak rate. What is never read does not count.
    pub hbm_us: f64,
}

impl Roofline {
    pub fn us(&self) -> f64 {
        self.matmul_us.max(self.hbm_us)
    }
}

/// Where the chain of instructions that sets the latency spends its time. The parts add up to the latency.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CriticalPath {
    #[serde(flatten)]
    pub engines: ByEngine<f64>,
    /// The fixed delays before and after a transfer's data moves.
    pub dma_latency: f64,
    /// Results leaving an engine's pipeline, and semaphores passing that on.
    pub handover: f64,
    /// Collectives, and waiting for the other devices to come to them.
    pub collectives: f64,
}

impl CriticalPath {
    /// The part of the machine that takes most of it, and its time there.
    pub fn bound(&self) -> (&'static str, f64) {
        let engines = self.engines.named().map(|(name, &us)| (name, us));
        let parts = engines.into_iter().chain([
            ("DMA latency", self.dma_latency),
            ("handovers", self.handover),
            ("collectives", self.collectives),
        ]);
        parts.fold(("nothing", 0.0), |most, part| if part.1 > most.1 { part } else { most })
    }
}

/// What the instructions that came from one op of the user's program do. What is not known is empty, or 0.
#[derive(Clone, Debug, Default, Serialize)]
pub struct OpProfile {
    pub op: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Its share of the critical path.
    pub critical_us: f64,
    /// What takes most of that share.
    pub bound: &'static str,
    #[serde(skip)]
    pub critical_path_us: CriticalPath,
    pub busy_us: ByEngine<f64>,
    /// The part of `busy_us` that is among the [`Overheads`].
    pub overhead_us: f64,
    pub instructions: u64,
    pub matmul_flops: u64,
    pub transpose_flops: u64,
    pub matmul_peak_us: f64,
    pub hbm_bytes: u64,
    pub spill_bytes: u64,
    /// What its transfers move, on the chip too, and the contiguous runs in which they do.
    pub dma_bytes: u64,
    pub dma_descriptors: u64,
    pub transposes: u64,
    pub table_loads: u64,
    /// The runs of scalar programs.
    pub scalar_programs: u64,
    /// Why it has those, as far as the executable says.
    pub fallback_reasons: BTreeSet<String>,
    #[serde(skip)]
    pub fallback_remedies: BTreeSet<String>,
    /// The largest causes of its share of the critical path, largest first. A device's trace tells none.
    pub advice: Vec<Advice>,
    /// Its position among the executable's sources.
    #[serde(skip)]
    pub source: Option<u32>,
}
