//! W: the cycles for which a compute instruction streams its operands. The number of partitions does not matter.
//!
//! The formulas are AWS's for trn1, but for those marked as assumed. The fast modes are also seen in traces of trn2.

use crate::generated::{any_dma, any_sequencer};
use crate::timing::Timing;
use crate::{AluOp, Column, DType, Engine, Instruction, LocalGather, Space, Target, TensorTensor, View};

/// Copying the reduce accumulators out.
const READ_ACCUMULATORS: u64 = 64;

/// Of an instruction that does not use Tensor's array.
pub fn work(instruction: &Instruction<View>, target: &Target) -> u64 {
    let (engine, timing) = (instruction.engine(), &target.timing);
    let (mut slowdown, mut merging) = (1, 0);
    instruction.for_each_operand(|field, operand| {
        if is_scattered(operand, timing) {
            slowdown = timing.pipeline(engine).scattered_slowdown;
            if field.role.writes() && operand.dtype().bytes() < 4 {
                merging =
                    (timing.partial_word_ns * operand.free_elements() as f64 / target.cycles_to_ns(engine, 1.0)) as u64;
            }
        }
    });
    let streamed = slowdown * fast_mode(instruction, target).unwrap_or_else(|| streaming(instruction));
    setting_up(instruction, timing) + streamed.max(merging)
}

/// What comes before the first element, besides the start-up of every instruction.
fn setting_up(instruction: &Instruction<View>, timing: &Timing) -> u64 {
    let is_tile = |column: Option<&Column<View>>| column.is_some_and(|column| column.tile().is_some());
    match instruction {
        Instruction::Activation(i) if is_tile(i.scale.as_ref()) => {
            timing.activation_cycles + timing.scale_column_cycles
        }
        Instruction::Activation(_) => timing.activation_cycles,
        Instruction::TensorScalar(i) if is_tile(Some(&i.operand0)) || is_tile(i.operand1.as_ref()) => {
            timing.vector_column_cycles
        }
        Instruction::ScalarTensorTensor(i) if is_tile(Some(&i.operand0)) => timing.vector_column_cycles,
        Instruction::TensorScalarReduce(i) if is_tile(Some(&i.operand0)) => timing.vector_column_cycles,
        _ => 0,
    }
}

/// The cycles of an instruction that runs in one of Vector's fast modes, which the hardware chooses by itself.
///
/// There are two doublings: SBUF can be read through a second port, and a word can hold two elements.
pub fn fast_mode(instruction: &Instruction<View>, target: &Target) -> Option<u64> {
    if !target.features.vector_fast_modes || instruction.engine() != Engine::Vector {
        return None;
    }
    let is_half = |tile: &View| matches!(tile.dtype(), DType::BF16 | DType::F16);
    let (dst, src) = match instruction {
        Instruction::TensorCopy(i) => (i.dst, i.src),
        Instruction::TensorScalar(i) if operator_rate(i.op0).max(i.op1.map_or(1, operator_rate)) == 1 => {
            (i.dst, i.data)
        }
        Instruction::TensorTensor(i) => {
            let in_sbuf = i.data1.space == Space::Sbuf && i.data2.space == Space::Sbuf;
            return in_sbuf.then(|| i.dst.free_elements());
        }
        _ => return None,
    };
    let is_dense = |tile: &View| innermost_stride(tile).is_none_or(|stride| stride == 1);
    let per_cycle = match (dst.space, src.space, is_half(&dst) && is_half(&src)) {
        _ if is_scattered(&dst, &target.timing) || is_scattered(&src, &target.timing) => return None,
        (Space::Sbuf, Space::Sbuf, true) if is_dense(&dst) && is_dense(&src) => 4,
        (Space::Sbuf, Space::Sbuf, false) if is_dense(&dst) && is_dense(&src) => 2,
        (Space::Psum, Space::Psum, _) | (.., false) => return None,
        (.., true) => 2,
    };
    Some(dst.free_elements().div_ceil(per_cycle))
}

fn innermost_stride(operand: &View) -> Option<i64> {
    operand.pattern.free_dims().iter().rfind(|dim| dim.count > 1).map(|dim| dim.stride)
}

pub fn is_scattered(operand: &View, timing: &Timing) -> bool {
    innermost_stride(operand)
        .is_some_and(|stride| stride.unsigned_abs() * operand.dtype().bytes() > timing.fast_stride_bytes)
}

fn streaming(instruction: &Instruction<View>) -> u64 {
    let n = |view: &View| view.free_elements();
    match instruction {
        Instruction::Activation(i) => n(&i.data) + if i.reduce_res.is_some() { READ_ACCUMULATORS } else { 0 },
        Instruction::TensorTensor(i) => n(&i.dst) * tensor_tensor_rate(i),
        Instruction::TensorScalar(i) if i.engine == Engine::GpSimd => 4 * n(&i.dst),
        Instruction::TensorScalar(i) => n(&i.dst) * operator_rate(i.op0).max(i.op1.map_or(1, operator_rate)),
        Instruction::ScalarTensorTensor(i) => {
            let paired = all_bf16(&[i.dst, i.data, i.operand1]) && n(&i.dst).is_multiple_of(2);
            n(&i.dst) * if paired && (i.op0, i.op1) == (AluOp::Subtract, AluOp::Multiply) { 1 } else { 2 }
        }
        Instruction::TensorReduce(i) => {
            let paired = all_bf16(&[i.dst, i.data]) && matches!(i.op, AluOp::Add | AluOp::Maximum);
            n(&i.data).div_ceil(if paired { 2 } else { 1 })
        }
        Instruction::TensorScalarReduce(i) => n(&i.data) * operator_rate(i.op0) + READ_ACCUMULATORS,
        Instruction::TensorTensorScan(i) => 2 * n(&i.dst),
        Instruction::TensorCopyPredicated(i) => {
            let in_psum = i.src.tile().into_iter().chain([&i.predicate]).any(|input| input.space == Space::Psum);
            n(&i.dst) * if in_psum { 1 } else { 2 }
        }
        Instruction::Memset(i) => {
            let paired = matches!(i.dst.dtype(), DType::BF16 | DType::F16) && i.value.to_f32() == 0.0;
            n(&i.dst).div_ceil(if paired { 2 } else { 1 })
        }
        Instruction::Reciprocal(i) => n(&i.dst) * operator_rate(AluOp::Reciprocal),
        Instruction::BnAggr(i) => 13 * n(&i.data) / 3,
        Instruction::LocalGather(i) => local_gather(i),
        Instruction::Transpose(i) => n(&i.data),
        Instruction::BnStats(i) => n(&i.data),
        Instruction::FindIndex8(i) => n(&i.data),
        Instruction::Max8(i) => n(&i.src),
        Instruction::TensorCopy(i) => n(&i.dst),
        Instruction::Iota(i) => n(&i.dst),
        Instruction::AffineSelect(i) => n(&i.dst),
        Instruction::RangeSelect(i) => n(&i.dst),
        Instruction::MatchReplace8(i) => n(&i.dst),
        Instruction::StreamShuffle(i) => n(&i.dst),
        Instruction::StreamTranspose(i) => n(&i.data),
        Instruction::Pool(i) => n(&i.data),
        Instruction::ReadAccumulators(_) | Instruction::ScalarProgram(_) => 0,
        // The rest are assumed.
        Instruction::LoadParameters(_) => 0,
        Instruction::BnGradients(i) => 2 * n(&i.data),
        Instruction::BnBackprop(i) => 2 * n(&i.data),
        Instruction::AddressAlu(i) => 2 * n(&i.dst),
        Instruction::RangeCheck(i) => 2 * n(&i.data),
        Instruction::TensorScalarCumulative(i) => n(&i.dst) * operator_rate(i.op0),
        Instruction::SelectReduce(i) => 2 * n(&i.dst),
        Instruction::NGather(i) => 8 * n(&i.dst),
        Instruction::TensorPartitionReduce(i) => i.data.pattern.elements().div_ceil(8),
        Instruction::Matmul(_)
        | Instruction::LoadWeights(_)
        | Instruction::MatmulLoaded(_)
        | Instruction::LoadActivationTable(_)
        | any_dma!()
        | any_sequencer!() => {
            unreachable!("`{}` is not costed by the elements that it streams", instruction.mnemonic())
        }
    }
}

/// A reciprocal is assumed to be as slow inside another instruction as on its own.
fn operator_rate(op: AluOp) -> u64 {
    if op == AluOp::Reciprocal { 8 } else { 1 }
}

fn tensor_tensor_rate(i: &TensorTensor<View>) -> u64 {
    if i.engine == Engine::GpSimd {
        // Both are assumed.
        return if i.op == AluOp::Power { 20 } else { 2 };
    }
    let tiles = [i.dst, i.data1, i.data2];
    let paired = matches!(i.op, AluOp::Add | AluOp::Subtract | AluOp::Multiply)
        && all_bf16(&tiles)
        && tiles.iter().all(|tile| tile.pattern.is_contiguous(tile.space));
    if paired || i.data1.space == Space::Psum || i.data2.space == Space::Psum { 1 } else { 2 }
}

/// AWS's formula as published, `indices * e / C` with `C = (1 + 7 / e) / min(4 / bytes, e)`.
fn local_gather(i: &LocalGather<View>) -> u64 {
    let run = i.num_elem_per_idx as u64;
    (i.indices() * run * run * (4 / i.dst.dtype().bytes()).min(run)).div_ceil(run + 7)
}

fn all_bf16(tiles: &[View]) -> bool {
    tiles.iter().all(|tile| tile.dtype() == DType::BF16)
}
