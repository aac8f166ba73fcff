//! What each instruction computes. `Instructions.td` says the same in words.

mod addresses;
mod array;
mod dma;
mod elementwise;
mod gather;
mod reduce;
mod search;
mod tensor;

use anyhow::Result;
use floe_executable::Operand;
use floe_isa::Instruction;

pub use self::array::Array;
use crate::memory::Core;

impl Core<'_, '_> {
    pub fn execute(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        match instruction {
            Instruction::DmaCopy(i) => self.copy(&i.dst, &i.src),
            Instruction::DmaTranspose(i) => self.dma_transpose(i),
            Instruction::DmaCompute(i) => self.dma_compute(i),
            Instruction::DmaFma(i) => self.dma_fma(i),
            Instruction::Matmul(i) => self.matmul(i),
            Instruction::Transpose(i) => self.transpose(i),
            Instruction::LoadWeights(i) => self.load_weights(i),
            Instruction::MatmulLoaded(i) => self.matmul_loaded(i),
            Instruction::StreamTranspose(i) => self.stream_transpose(i),
            Instruction::ReadAccumulators(i) => self.store_accumulators(i.engine, Some(&i.dst), false),
            Instruction::Pool(i) => self.pool(i),
            Instruction::BnGradients(i) => self.bn_gradients(i),
            Instruction::BnBackprop(i) => self.bn_backprop(i),
            Instruction::AddressAlu(i) => self.address_alu(i),
            Instruction::RangeCheck(i) => self.range_check(i),
            Instruction::LoadParameters(_) => Ok(()),
            Instruction::Opaque(_) => unreachable!("the rules refuse it"),
            Instruction::Activation(i) => self.activation(i),
            Instruction::TensorTensor(i) => self.tensor_tensor(i),
            Instruction::TensorScalar(i) => self.tensor_scalar(i),
            Instruction::ScalarTensorTensor(i) => self.scalar_tensor_tensor(i),
            Instruction::Reciprocal(i) => self.reciprocal(i),
            Instruction::TensorCopy(i) => self.copy(&i.dst, &i.src),
            Instruction::Memset(i) => self.memset(i),
            Instruction::TensorCopyPredicated(i) => self.tensor_copy_predicated(i),
            Instruction::SelectReduce(i) => self.select_reduce(i),
            Instruction::RangeSelect(i) => self.range_select(i),
            Instruction::Iota(i) => self.iota(i),
            Instruction::AffineSelect(i) => self.affine_select(i),
            Instruction::TensorReduce(i) => self.tensor_reduce(i),
            Instruction::TensorScalarReduce(i) => self.tensor_scalar_reduce(i),
            Instruction::TensorScalarCumulative(i) => self.tensor_scalar_cumulative(i),
            Instruction::TensorTensorScan(i) => self.tensor_tensor_scan(i),
            Instruction::TensorPartitionReduce(i) => self.tensor_partition_reduce(i),
            Instruction::BnStats(i) => self.bn_stats(i),
            Instruction::BnAggr(i) => self.bn_aggr(i),
            Instruction::Max8(i) => self.max8(i),
            Instruction::FindIndex8(i) => self.find_index8(i),
            Instruction::MatchReplace8(i) => self.match_replace8(i),
            Instruction::StreamShuffle(i) => self.stream_shuffle(i),
            Instruction::NGather(i) => self.n_gather(i),
            Instruction::LocalGather(i) => self.local_gather(i),
            // These need the stored programs, another core or device, or a sequencer's state, which the callers have.
            Instruction::ScalarProgram(_)
            | Instruction::Sendrecv(_)
            | Instruction::CoreBarrier(_)
            | Instruction::AllReduce(_)
            | Instruction::AllGather(_)
            | Instruction::ReduceScatter(_)
            | Instruction::AllToAll(_)
            | Instruction::CollectivePermute(_)
            | Instruction::RankId(_)
            | Instruction::LoadActivationTable(_)
            | Instruction::RegisterMove(_)
            | Instruction::RegisterLoad(_)
            | Instruction::RegisterStore(_)
            | Instruction::RegisterAlu(_)
            | Instruction::Wait(_)
            | Instruction::Branch(_) => Ok(()),
        }
    }

    fn copy(&mut self, dst: &Operand, src: &Operand) -> Result<()> {
        if dst.pattern.dtype == src.pattern.dtype {
            self.read(src).and_then(|bytes| self.write(dst, &bytes))
        } else {
            self.values(src).and_then(|tile| self.store(dst, &tile.elements))
        }
    }
}
