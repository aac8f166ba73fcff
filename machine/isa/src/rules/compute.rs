//! The rules of each instruction that an engine computes, beyond those for its operands one by one.

use super::broken::{Result, ensure};

use super::operands::{fits_word, has_one_of, has_shape};
use super::{addresses, elementwise, may_start_on, partition_alignment, tensor};
use crate::generated::{any_dma, any_sequencer};
use crate::operators::LEAVE_PARTITION;
use crate::{
    DType, Engine, Immediate, Instruction, LocalGather, Memset, ScalarProgram, Space, StreamShuffle, Target, View,
};

/// The most elements on a partition that `bn_stats` takes.
pub const MAX_BN_STATS_ELEMENTS: u64 = 512;
/// The most elements on a partition that `max8`, `find_index8` and `match_replace8` search.
pub const MAX_SEARCH_ELEMENTS: u64 = 16384;
const MAX_SHARED_INDICES: u64 = 4096;
const MAX_POSITION_INDICES: usize = 4;

pub fn check(instruction: &Instruction<View>, target: &Target) -> Result<()> {
    match instruction {
        Instruction::Matmul(i) => tensor::matmul(i, target),
        Instruction::Transpose(i) => tensor::transpose(i, target),
        Instruction::LoadWeights(i) => tensor::load_weights(i, target),
        Instruction::MatmulLoaded(i) => tensor::matmul_loaded(i, target),
        Instruction::StreamTranspose(i) => tensor::stream_transpose(i),
        Instruction::Activation(i) => elementwise::activation(i, target),
        Instruction::TensorTensor(i) => elementwise::tensor_tensor(i),
        Instruction::TensorScalar(i) => elementwise::tensor_scalar(i, target),
        Instruction::ScalarTensorTensor(i) => elementwise::scalar_tensor_tensor(i),
        Instruction::TensorCopy(i) if i.engine == Engine::Scalar => elementwise::scalar_has_alu(target),
        Instruction::TensorCopyPredicated(i) => elementwise::tensor_copy_predicated(i),
        Instruction::SelectReduce(i) => elementwise::select_reduce(i),
        Instruction::RangeSelect(i) => elementwise::range_select(i, target),
        Instruction::TensorReduce(i) => elementwise::tensor_reduce(i),
        Instruction::TensorScalarReduce(i) => elementwise::tensor_scalar_reduce(i),
        Instruction::TensorScalarCumulative(i) => elementwise::tensor_scalar_cumulative(i),
        Instruction::TensorTensorScan(i) => elementwise::tensor_tensor_scan(i),
        Instruction::Memset(i) => memset(i),
        Instruction::Iota(i) => positions(&i.dst, &i.steps, &i.counts, [i.offset, i.channel_multiplier]),
        Instruction::AffineSelect(i) => {
            ensure!(i.cmp_op.is_comparison(), "`cmp_op` is `{}`, but must be a comparison", i.cmp_op);
            positions(&i.dst, &i.steps, &i.counts, [i.offset, i.channel_multiplier])
        }
        Instruction::TensorPartitionReduce(i) => {
            has_shape("dst", &i.dst, 1, i.data.free_elements())?;
            if i.op.is_bitwise() { elementwise::hold_integers(&[("dst", &i.dst), ("data", &i.data)]) } else { Ok(()) }
        }
        Instruction::BnStats(i) => {
            has_between("data", &i.data, 1, MAX_BN_STATS_ELEMENTS).and(has_elements("dst", &i.dst, 6))
        }
        Instruction::BnAggr(i) => {
            let n = i.data.free_elements();
            ensure!(n.is_multiple_of(3), "`data` has {n} elements per partition, but must hold triples");
            has_elements("dst", &i.dst, 2)
        }
        Instruction::BnGradients(i) => {
            has_elements("dst", &i.dst, 3).and(has_elements("gradient", &i.gradient, i.data.free_elements()))
        }
        Instruction::BnBackprop(i) => has_elements("coefficients", &i.coefficients, 3),
        Instruction::Pool(i) => elementwise::pool(i),
        Instruction::ReadAccumulators(i) => has_elements("dst", &i.dst, 1),
        Instruction::AddressAlu(i) => addresses::alu(i),
        Instruction::RangeCheck(i) => addresses::range_check(i),
        Instruction::Max8(i) => search(("src", &i.src), ("dst", &i.dst), None),
        Instruction::FindIndex8(i) => search(("data", &i.data), ("vals", &i.vals), Some(("dst", &i.dst))),
        Instruction::MatchReplace8(i) => {
            search(("data", &i.data), ("vals", &i.vals), i.dst_idx.as_ref().map(|indices| ("dst_idx", indices)))
        }
        Instruction::StreamShuffle(i) => stream_shuffle(i),
        Instruction::NGather(i) => {
            has_one_of("indices", &i.indices, &[DType::U32]).and(has_one_of("dst", &i.dst, &[i.data.dtype()]))
        }
        Instruction::LocalGather(i) => local_gather(i),
        Instruction::ScalarProgram(i) => scalar_program(i),
        // The rules for their operands are all that these have.
        Instruction::TensorCopy(_)
        | Instruction::Reciprocal(_)
        | Instruction::LoadActivationTable(_)
        | Instruction::LoadParameters(_) => Ok(()),
        any_dma!() | any_sequencer!() => unreachable!("another unit has its own rules"),
    }
}

fn has_elements(name: &str, view: &View, elements: u64) -> Result<()> {
    has_shape(name, view, view.partitions(), elements)
}

fn has_between(name: &str, view: &View, least: u64, most: u64) -> Result<()> {
    let n = view.free_elements();
    ensure!((least..=most).contains(&n), "`{name}` has {n} elements per partition, but must have {least} to {most}");
    Ok(())
}

fn memset(Memset { dst, value, .. }: &Memset<View>) -> Result<()> {
    if let (&Immediate::Integer(value), true) = (value, dst.dtype().is_integer()) {
        let bits = 8 * dst.dtype().bytes();
        ensure!((-1 << (bits - 1)..1 << bits).contains(&value), "`value` is {value}, which does not fit {bits} bits");
    }
    Ok(())
}

fn positions(dst: &View, steps: &[i64], counts: &[i64], [offset, channel_multiplier]: [i64; 2]) -> Result<()> {
    let indices = steps.len();
    ensure!(indices == counts.len(), "it has {indices} steps but {} counts", counts.len());
    ensure!(indices <= MAX_POSITION_INDICES, "it has {indices} steps, but at most {MAX_POSITION_INDICES} are allowed");
    let (product, n) =
        (counts.iter().fold(1i64, |product, &count| product.saturating_mul(count.max(0))), dst.free_elements());
    ensure!(product as u64 == n, "`counts` are {counts:?}, but `dst` has {n} elements per partition");
    steps.iter().try_for_each(|&step| fits_word("steps", step))?;
    fits_word("offset", offset).and(fits_word("channel_multiplier", channel_multiplier))
}

fn search(data: (&str, &View), values: (&str, &View), indices: Option<(&str, &View)>) -> Result<()> {
    has_between(data.0, data.1, 8, MAX_SEARCH_ELEMENTS)?;
    has_elements(values.0, values.1, 8)?;
    let Some((name, indices)) = indices else { return Ok(()) };
    has_elements(name, indices, 8).and(has_one_of(name, indices, &[DType::U16, DType::U32]))
}

fn stream_shuffle(i: &StreamShuffle<View>) -> Result<()> {
    const GROUP: usize = StreamShuffle::<()>::GROUP;
    has_elements("src", &i.src, i.dst.free_elements())?;
    has_one_of("src", &i.src, &[i.dst.dtype()])?;
    ensure!(
        i.shuffle_mask.len() == GROUP,
        "`shuffle_mask` has {} entries, but must have {GROUP}",
        i.shuffle_mask.len()
    );
    for &entry in &i.shuffle_mask {
        let valid = entry == LEAVE_PARTITION || (0..GROUP as i64).contains(&entry);
        ensure!(valid, "`shuffle_mask` holds {entry}, but its entries are below {GROUP}, or {LEAVE_PARTITION}");
    }
    let (rows, source_rows) = (i.dst.partitions(), i.src.partitions());
    let highest = (0..rows as usize).filter_map(|row| i.source_of(row)).max().unwrap_or(0);
    ensure!((highest as u64) < source_rows, "`shuffle_mask` reads row {highest} of `src`, which has {source_rows}");
    let active = rows.max(source_rows);
    ensure!(
        [i.dst, i.src].iter().all(|tile| may_start_on(tile.partition.into(), active)),
        "with {active} partitions active, both tiles must start on a multiple of {}",
        partition_alignment(active)
    );
    Ok(())
}

impl LocalGather<View<'_>> {
    /// The partitions that share a list of indices.
    pub const GROUP: u64 = 16;

    /// How many indices each group gathers by.
    pub fn indices(&self) -> u64 {
        self.num_valid_indices.map_or(self.index.free_elements() * Self::GROUP, |valid| valid as u64)
    }
}

fn local_gather(i: &LocalGather<View>) -> Result<()> {
    let (partitions, group, run) = (i.dst.partitions(), LocalGather::GROUP, i.num_elem_per_idx);
    ensure!(partitions.is_multiple_of(group), "it spans {partitions} partitions, not a multiple of {group}");
    ensure!([1, 2, 4, 8, 16, 32].contains(&run), "`num_elem_per_idx` is {run}, not 1, 2, 4, 8, 16 or 32");
    has_one_of("index", &i.index, &[DType::U16])?;
    has_one_of("dst", &i.dst, &[i.src_buffer.dtype()])?;
    let (used, most) = (i.indices(), (i.index.free_elements() * group).min(MAX_SHARED_INDICES));
    ensure!(used <= most, "each group uses {} indices, but can use at most {most}", used as i64);
    has_elements("dst", &i.dst, used * run as u64)
}

fn scalar_program(i: &ScalarProgram<View>) -> Result<()> {
    ensure!(i.program >= 0, "`program` is {}, but counts from 0", i.program);
    for buffer in i.inputs.iter().chain(&i.outputs) {
        ensure!(buffer.pattern.is_contiguous(Space::Hbm), "the buffer {} is not contiguous", buffer.pattern);
    }
    Ok(())
}
