//! Reductions, scans, and the accumulators that carry a reduction from one instruction to the next.

use anyhow::Result;
use floe_executable::Operand;
use floe_isa::{
    AluOp, BnAggr, BnBackprop, BnGradients, BnStats, Column, Engine, PartitionOp, Pool, ReduceCmd,
    TensorPartitionReduce, TensorReduce, TensorScalarCumulative, TensorScalarReduce, TensorTensorScan,
};

use crate::kernels::alu::{self, Stage};
use crate::memory::Core;
use crate::tile::Tile;

impl Core<'_, '_> {
    /// Does what `command` says with the rows of `results`, which are bound for `dst`.
    pub(super) fn accumulate(
        &mut self,
        engine: Engine,
        op: AluOp,
        command: ReduceCmd,
        results: &Tile<f32>,
        dst: &Operand,
    ) {
        let accumulators = self.accumulators(engine, dst);
        reset(accumulators, op, command);
        if !matches!(command, ReduceCmd::Idle | ReduceCmd::Reset) {
            for (accumulator, row) in accumulators.iter_mut().zip(results.rows()) {
                *accumulator = alu::arithmetic(op, *accumulator, alu::reduce(op, row));
            }
        }
    }

    pub(super) fn store_accumulators(&mut self, engine: Engine, dst: Option<&Operand>, negate: bool) -> Result<()> {
        let Some(dst) = dst else { return Ok(()) };
        let values: Vec<_> = self.accumulators(engine, dst).iter().map(|&x| if negate { -x } else { x }).collect();
        self.store(dst, &values)
    }

    fn load_accumulators(&mut self, initial: Option<&Column<Operand>>, dst: &Operand) -> Result<()> {
        if let Some(initial) = initial {
            let values = self.column(initial, dst)?;
            self.accumulators(Engine::Vector, dst).copy_from_slice(&values);
        }
        Ok(())
    }

    pub(super) fn tensor_reduce(
        &mut self,
        &TensorReduce { ref dst, op, ref data, negate }: &TensorReduce<Operand>,
    ) -> Result<()> {
        let reduced = (data.pattern.free_elements() / dst.pattern.free_elements()) as usize;
        if op.is_bitwise() {
            let fold = |group: &[u32]| group[1..].iter().fold(group[0], |a, &b| alu::bitwise(op, a, b));
            let results: Vec<_> = self.bits(data)?.elements.chunks_exact(reduced).map(fold).collect();
            return self.store_bits(dst, &results);
        }
        let fold = |group| if negate { -alu::reduce(op, group) } else { alu::reduce(op, group) };
        let values = self.values(data)?.elements;
        self.store(dst, &values.chunks_exact(reduced).map(fold).collect::<Vec<_>>())
    }

    pub(super) fn pool(&mut self, Pool { dst, op, data, scale }: &Pool<Operand>) -> Result<()> {
        let reduced = (data.pattern.free_elements() / dst.pattern.free_elements()) as usize;
        let values = self.values(data)?.elements;
        let results = values.chunks_exact(reduced).map(|group| alu::reduce(*op, group) * scale.to_f32());
        self.store(dst, &results.collect::<Vec<_>>())
    }

    pub(super) fn tensor_scalar_reduce(&mut self, i: &TensorScalarReduce<Operand>) -> Result<()> {
        let mut tile = self.values(&i.data)?;
        Stage::new(i.op0, i.reverse0).with_column(&mut tile.elements, &self.column(&i.operand0, &i.dst)?);
        self.load_accumulators(i.reduce_init.as_ref(), &i.dst)?;
        self.store(&i.dst, &tile.elements)?;
        self.accumulate(Engine::Vector, i.reduce_op, i.reduce_cmd, &tile, &i.dst);
        self.store_accumulators(Engine::Vector, i.reduce_res.as_ref(), i.reduce_res_negate)
    }

    pub(super) fn tensor_scalar_cumulative(&mut self, i: &TensorScalarCumulative<Operand>) -> Result<()> {
        let mut tile = self.values(&i.src)?;
        Stage::from(i.op0).with_column(&mut tile.elements, &self.column(&i.imm0, &i.dst)?);
        self.load_accumulators(i.imm1.as_ref(), &i.dst)?;
        let accumulators = self.accumulators(Engine::Vector, &i.dst);
        reset(accumulators, i.op1, i.reduce_cmd);
        for (row, accumulator) in tile.rows_mut().zip(accumulators) {
            for value in row {
                *accumulator = alu::arithmetic(i.op1, *value, *accumulator);
                *value = *accumulator;
            }
        }
        self.store(&i.dst, &tile.elements)
    }

    pub(super) fn tensor_tensor_scan(&mut self, i: &TensorTensorScan<Operand>) -> Result<()> {
        let (mut tile, others) = (self.values(&i.data0)?, self.values(&i.data1)?);
        let (first, second) = (Stage::new(i.op0, i.reverse0), Stage::new(i.op1, i.reverse1));
        for ((row, others), mut running) in tile.rows_mut().zip(others.rows()).zip(self.column(&i.initial, &i.dst)?) {
            for (value, &other) in row.iter_mut().zip(others) {
                running = second.value(first.value(*value, running), other);
                *value = running;
            }
        }
        self.store(&i.dst, &tile.elements)
    }

    pub(super) fn tensor_partition_reduce(&mut self, i: &TensorPartitionReduce<Operand>) -> Result<()> {
        let op = match i.op {
            PartitionOp::Add | PartitionOp::Average => AluOp::Add,
            PartitionOp::Maximum => AluOp::Maximum,
            PartitionOp::BitwiseAnd => AluOp::BitwiseAnd,
            PartitionOp::BitwiseOr => AluOp::BitwiseOr,
        };
        if op.is_bitwise() {
            let tile = self.bits(&i.data)?;
            let fold =
                |column| tile.rows().skip(1).fold(tile.elements[column], |a, row| alu::bitwise(op, a, row[column]));
            return self.store_bits(&i.dst, &(0..tile.columns).map(fold).collect::<Vec<_>>());
        }
        let tile = self.values(&i.data)?;
        let mut results = tile.row(0).to_vec();
        tile.rows().skip(1).for_each(|row| Stage::from(op).with_each(&mut results, row));
        if i.op == PartitionOp::Average {
            results.iter_mut().for_each(|sum| *sum /= tile.rows().len() as f32);
        }
        self.store(&i.dst, &results)
    }

    pub(super) fn bn_stats(&mut self, i: &BnStats<Operand>) -> Result<()> {
        let (mut results, mut half) = (Vec::new(), Vec::new());
        for row in self.values(&i.data)?.rows() {
            let (pairs, last) = row.as_chunks::<2>();
            for (parity, last) in [(0, last), (1, &[][..])] {
                half.clear();
                half.extend(pairs.iter().map(|pair| pair[parity]));
                half.extend(last);
                results.extend(statistics(&mut half));
            }
        }
        self.store(&i.dst, &results)
    }

    pub(super) fn bn_gradients(&mut self, i: &BnGradients<Operand>) -> Result<()> {
        let (mut products, gradients) = (self.values(&i.data)?, self.values(&i.gradient)?);
        Stage::from(AluOp::Subtract).with_column(&mut products.elements, &self.values(&i.mean)?.elements);
        Stage::from(AluOp::Multiply).with_each(&mut products.elements, &gradients.elements);
        let mut results = Vec::new();
        for (row, factor) in self.values(&i.factor)?.elements.into_iter().enumerate() {
            let scaled = alu::reduce(AluOp::Add, products.row(row)) * factor;
            results.extend([alu::reduce(AluOp::Add, gradients.row(row)), scaled * factor, scaled]);
        }
        self.store(&i.dst, &results)
    }

    pub(super) fn bn_backprop(&mut self, i: &BnBackprop<Operand>) -> Result<()> {
        let (mut tile, gradients) = (self.values(&i.data)?, self.values(&i.gradient)?);
        let (coefficients, means) = (self.values(&i.coefficients)?.elements, self.column(&i.mean, &i.dst)?);
        for (row, values) in tile.rows_mut().enumerate() {
            let [a, b, c] = coefficients.as_chunks().0[row];
            for (x, g) in values.iter_mut().zip(gradients.row(row)) {
                *x = (g * i.count.to_f32() - ((*x - means[row]) * c + b)) * a;
            }
        }
        self.store(&i.dst, &tile.elements)
    }

    pub(super) fn bn_aggr(&mut self, i: &BnAggr<Operand>) -> Result<()> {
        let combine = |row: &[f32]| {
            let sum = |term: &dyn Fn(&[f32; 3]) -> f32| row.as_chunks().0.iter().map(term).sum::<f32>();
            let total = sum(&|[count, ..]| *count);
            let overall = sum(&|[count, mean, _]| count * mean) / total;
            [overall, sum(&|[count, mean, squares]| squares + count * (mean - overall) * (mean - overall)) / total]
        };
        let results: Vec<_> = self.values(&i.data)?.rows().flat_map(combine).collect();
        self.store(&i.dst, &results)
    }
}

fn reset(accumulators: &mut [f32], op: AluOp, command: ReduceCmd) {
    if matches!(command, ReduceCmd::Reset | ReduceCmd::ResetReduce) {
        accumulators.fill(op.identity().expect("the rules allow only operators that have an identity"));
    }
}

/// The count, the mean, and the sum of the squared deviations. Overwrites `values`.
fn statistics(values: &mut [f32]) -> [f32; 3] {
    if values.is_empty() {
        return [0.0; 3];
    }
    let count = values.len() as f32;
    let mean = alu::reduce(AluOp::Add, values) / count;
    values.iter_mut().for_each(|value| *value = (*value - mean) * (*value - mean));
    [count, mean, alu::reduce(AluOp::Add, values)]
}
