//! What a stretch of the critical path is spent on.

use std::collections::BTreeMap;

use floe_executable::Operand;
use floe_isa::{DType, DgeMode, Engine, Instruction, Space, Target, Unit, cost};
use floe_simulator::SpanId;

use super::provenance::{Holder, Provenance, data_of};
use crate::critical_path::{Phase, Stretch};
use crate::{MatmulRate, OpProfile};

/// Below this share of the array, the partitions or the rate of DMA, the shape is what costs.
const POOR_USE: f64 = 0.5;
/// Longer runs than this are the planner's choice, and not forced by a layout.
const SHORT_RUN_BYTES: f64 = 512.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    ScalarProgram,
    Sort,
    Fp32Matmuls,
    /// They fill little of the array.
    ThinMatmuls,
    Matmuls,
    Transposes,
    TableLoads,
    /// Arithmetic on an input whose type the engines lack.
    Emulation,
    /// Cutting the integers of a matmul into bytes, and adding up their products.
    IntegerProducts,
    ExactIntegers,
    FewPartitions,
    Elementwise,
    Spills,
    /// An input is copied whole to an output.
    CopyToOutput,
    ShortRuns,
    ShortGatheredRows,
    ReadingInputs,
    WritingOutputs,
    BetweenKernels,
    OtherTransfers,
    /// Generating descriptors that could be static.
    Descriptors,
    /// Generating one for each row that is gathered or scattered.
    RowDescriptors,
    OtherIssues,
    /// Registers, branches and barriers.
    Control,
    Collectives,
    /// DMA latency and handovers.
    Delays,
}

/// What one stretch shows of its cost.
#[derive(Default)]
pub struct Sample {
    /// The position of the input that it is about, or for [`Cost::WritingOutputs`] of the output.
    tensor: Option<usize>,
    dtype: Option<DType>,
    /// The size that explains it: the bytes of a run, the partitions, or the share of the array.
    measure: f64,
}

/// The samples of one cost of one op, each weighted by its time.
#[derive(Clone, Default)]
pub struct Evidence {
    pub us: f64,
    tensors: BTreeMap<usize, f64>,
    dtypes: BTreeMap<DType, f64>,
    weighted_measure: f64,
}

impl Evidence {
    pub fn add(&mut self, us: f64, Sample { tensor, dtype, measure }: Sample) {
        self.us += us;
        self.weighted_measure += us * measure;
        tensor.into_iter().for_each(|tensor| *self.tensors.entry(tensor).or_default() += us);
        dtype.into_iter().for_each(|dtype| *self.dtypes.entry(dtype).or_default() += us);
    }

    pub fn measure(&self) -> f64 {
        self.weighted_measure / self.us
    }

    /// The type that most of the time goes to, if there is one.
    pub fn dtype(&self) -> Option<DType> {
        self.dtypes.iter().find(|(_, us)| **us > self.us / 2.0).map(|(dtype, _)| *dtype)
    }

    /// The tensors that matter, costliest first, if most of the time goes to known ones.
    pub fn tensors(&self) -> Vec<usize> {
        let mut tensors = Vec::from_iter(self.tensors.iter().map(|(&tensor, &us)| (tensor, us)));
        tensors.sort_by(|a, b| b.1.total_cmp(&a.1));
        if tensors.iter().map(|(_, us)| us).sum::<f64>() <= self.us / 2.0 {
            return Vec::new();
        }
        tensors.iter().filter(|(_, us)| *us >= tensors[0].1 / 4.0).map(|(tensor, _)| *tensor).collect()
    }
}

pub fn classify(stretch: &Stretch, op: &OpProfile, provenance: &Provenance) -> (Cost, Sample) {
    let (id, step) = (stretch.id, provenance.step(stretch.id));
    let instruction = &step.instruction;
    let plain = |cost| (cost, Sample::default());
    match (stretch.phase, instruction) {
        (_, Instruction::ScalarProgram(_)) => plain(Cost::ScalarProgram),
        (Phase::Collective, _) => plain(Cost::Collectives),
        _ if op.primitive() == "sort" => plain(Cost::Sort),
        (Phase::DmaLatency | Phase::Handover, _) => plain(Cost::Delays),
        _ if step.spill => plain(Cost::Spills),
        (Phase::Dma, _) => transfer(id, provenance),
        (Phase::Engine, _) if instruction.is_dma() => {
            plain(match (instruction.indirection(), instruction.dge_mode()) {
                (None, Some(DgeMode::Swdge | DgeMode::Hwdge)) => Cost::Descriptors,
                (Some(offsets), _) if offsets.per_row => Cost::RowDescriptors,
                _ => Cost::OtherIssues,
            })
        }
        (Phase::Engine, Instruction::LoadActivationTable(_)) => plain(Cost::TableLoads),
        (Phase::Engine, _) if instruction.info().unit == Unit::Sequencer => plain(Cost::Control),
        (Phase::Engine, _) if provenance.serves_a_transpose(id) => transposing(id, provenance),
        (Phase::Engine, _) if instruction.engine() == Engine::Tensor => matmul(instruction, provenance.timeline.target),
        (Phase::Engine, _) => elementwise(id, op, provenance),
    }
}

fn transposing(id: SpanId, provenance: &Provenance) -> (Cost, Sample) {
    (Cost::Transposes, Sample { tensor: provenance.moved_input(id), ..Sample::default() })
}

fn matmul(instruction: &Instruction<Operand>, target: &Target) -> (Cost, Sample) {
    let (dst, moving) = match instruction {
        Instruction::Matmul(i) => (&i.dst, &i.moving),
        Instruction::MatmulLoaded(i) => (&i.dst, &i.moving),
        _ => return (Cost::Matmuls, Sample::default()),
    };
    let (limits, floor) = (target.matmul, target.timing.array.floor_cycles as f64);
    let cells = f64::from(moving.pattern.partitions() * dst.pattern.partitions());
    let length = (dst.pattern.free_elements() as f64 / floor).min(1.0);
    let measure = length * cells / f64::from(limits.contraction * limits.stationary);
    let cost = match MatmulRate::of(instruction) {
        Some(MatmulRate::Fp32) => Cost::Fp32Matmuls,
        _ if measure <= POOR_USE => Cost::ThinMatmuls,
        _ => Cost::Matmuls,
    };
    (cost, Sample { dtype: Some(moving.pattern.dtype), measure, tensor: None })
}

fn elementwise(id: SpanId, op: &OpProfile, provenance: &Provenance) -> (Cost, Sample) {
    let instruction = &provenance.step(id).instruction;
    let dtype = |input: usize| provenance.executable().inputs[input].element.dtype();
    let about = |input| Sample { tensor: Some(input), ..Sample::default() };
    let input = provenance.computed_input(id);
    // These ask for no arithmetic on single elements, so any is on account of a type.
    let operand = provenance.main_input(id).filter(|_| op.is_product() || op.is_conversion());
    if let Some(input) = input.into_iter().chain(operand).find(|&input| dtype(input).is_none()) {
        return (Cost::Emulation, about(input));
    }
    if let Some(input) = operand.filter(|&input| op.is_product() && dtype(input).is_some_and(DType::is_integer)) {
        return (Cost::IntegerProducts, about(input));
    }
    let partitions = instruction.operands().iter().map(|(it, _)| it.pattern.partitions()).max().unwrap_or(0);
    let cost = match instruction {
        _ if f64::from(partitions) < POOR_USE * f64::from(provenance.timeline.target.partitions) => Cost::FewPartitions,
        Instruction::TensorTensor(i) if i.engine == Engine::GpSimd && i.dst.pattern.dtype.is_integer() => {
            Cost::ExactIntegers
        }
        _ => Cost::Elementwise,
    };
    (cost, Sample { measure: partitions.into(), tensor: input, dtype: None })
}

fn transfer(id: SpanId, provenance: &Provenance) -> (Cost, Sample) {
    let (instruction, target) = (&provenance.step(id).instruction, provenance.timeline.target);
    let (Some(src), Some(transfer)) = (data_of(instruction), cost::cost(instruction, target).transfer) else {
        return (Cost::OtherTransfers, Sample::default());
    };
    let dst = instruction.operands()[0].0;
    // From HBM, some targets transpose nearly for nothing.
    let is_slow = src.space != Space::Hbm || target.timing.dma.transpose_from_hbm * POOR_USE > 1.0;
    if matches!(instruction, Instruction::DmaTranspose(_)) && is_slow {
        return transposing(id, provenance);
    }
    let from = (src.space == Space::Hbm).then(|| provenance.read_from(src));
    let to = (dst.space == Space::Hbm).then(|| provenance.written_to(dst));
    let bytes = dst.pattern.bytes().max(src.pattern.bytes()) as f64;
    let run = bytes / transfer.descriptors.max(1) as f64;
    let is_short = run <= SHORT_RUN_BYTES && bytes / target.timing.dma.bytes_per_ns < POOR_USE * transfer.total_ns;
    let is_gathered = instruction.indirection().is_some_and(|offsets| offsets.per_row);

    let executable = provenance.executable();
    let is_whole_copy = |input: usize, output: usize| {
        let (input, output) = (&executable.inputs[input], &executable.outputs[output]);
        let keeps_places = src.address - input.address == dst.address - output.address && src.pattern == dst.pattern;
        keeps_places && input.bytes() == output.bytes() && instruction.indirection().is_none()
    };
    let input = if let Some(Holder::Input(input)) = from { Some(input) } else { None };
    let (cost, tensor, in_hbm) = match (from, to) {
        (Some(Holder::Input(from)), Some(Holder::Output(to))) if is_whole_copy(from, to) => {
            (Cost::CopyToOutput, input, src)
        }
        _ if is_short && is_gathered => (Cost::ShortGatheredRows, input, src),
        _ if is_short => (Cost::ShortRuns, input, src),
        (Some(Holder::Input(_)), _) => (Cost::ReadingInputs, input, src),
        (_, Some(Holder::Output(output))) => (Cost::WritingOutputs, Some(output), dst),
        (Some(Holder::Temporary), _) => (Cost::BetweenKernels, None, src),
        (_, Some(Holder::Temporary)) => (Cost::BetweenKernels, None, dst),
        _ => (Cost::OtherTransfers, None, src),
    };
    (cost, Sample { tensor, dtype: Some(in_hbm.pattern.dtype), measure: run })
}
