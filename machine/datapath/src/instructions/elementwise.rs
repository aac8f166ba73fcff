//! Instructions whose results each depend on one element of each input.

use anyhow::Result;
use floe_executable::Operand;
use floe_isa::{
    Activation, AffineSelect, AluOp, Column, DType, Engine, Iota, Memset, RangeSelect, Reciprocal, ScalarTensorTensor,
    SelectReduce, TensorCopyPredicated, TensorScalar, TensorTensor,
};

use crate::kernels::activation;
use crate::kernels::alu::{self, Stage};
use crate::memory::Core;

impl Core<'_, '_> {
    pub(super) fn activation(&mut self, i: &Activation<Operand>) -> Result<()> {
        let mut tile = self.values(&i.data)?;
        for (op, column) in [(AluOp::Multiply, &i.scale), (AluOp::Add, &i.bias)] {
            if let Some(column) = column {
                Stage::from(op).with_column(&mut tile.elements, &self.column(column, &i.dst)?);
            }
        }
        activation::apply(i.op, &mut tile.elements);
        self.store(&i.dst, &tile.elements)?;
        self.accumulate(Engine::Scalar, AluOp::Add, i.reduce_cmd, &tile, &i.dst);
        self.store_accumulators(Engine::Scalar, i.reduce_res.as_ref(), false)
    }

    pub(super) fn tensor_tensor(&mut self, i: &TensorTensor<Operand>) -> Result<()> {
        if i.op.is_bitwise() {
            let (mut tile, right) = (self.bits(&i.data1)?, self.bits(&i.data2)?);
            tile.beside(&right.elements).for_each(|(a, &b)| *a = alu::bitwise(i.op, *a, b));
            self.store_bits(&i.dst, &tile.elements)
        } else if i.engine == Engine::GpSimd && i.op != AluOp::Power {
            let pairs = self.integers(&i.data1)?.into_iter().zip(self.integers(&i.data2)?);
            self.store_bits(&i.dst, &pairs.map(|(a, b)| alu::integer(i.op, a, b)).collect::<Vec<_>>())
        } else {
            let mut values = self.values(&i.data1)?.elements;
            Stage::from(i.op).with_each(&mut values, &self.values(&i.data2)?.elements);
            self.store(&i.dst, &values)
        }
    }

    pub(super) fn tensor_scalar(&mut self, i: &TensorScalar<Operand>) -> Result<()> {
        let ignored = Column::integer(0);
        let second = i.op1.map(|op1| (Stage::new(op1, i.reverse1), i.operand1.as_ref().unwrap_or(&ignored)));
        let stages = [(Stage::new(i.op0, i.reverse0), &i.operand0)].into_iter().chain(second);
        if !i.op0.is_bitwise() {
            let mut values = self.values(&i.data)?.elements;
            for (stage, column) in stages {
                stage.with_column(&mut values, &self.column(column, &i.dst)?);
            }
            return self.store(&i.dst, &values);
        }
        let mut tile = self.bits(&i.data)?;
        for (stage, column) in stages {
            let column = self.bits_or_constant(column, DType::U32, tile.rows().len())?;
            for (row, other) in tile.rows_mut().zip(column) {
                row.iter_mut().for_each(|bits| *bits = stage.bits(*bits, other));
            }
        }
        self.store_bits(&i.dst, &tile.elements)
    }

    pub(super) fn scalar_tensor_tensor(&mut self, i: &ScalarTensorTensor<Operand>) -> Result<()> {
        let mut values = self.values(&i.data)?.elements;
        Stage::new(i.op0, i.reverse0).with_column(&mut values, &self.column(&i.operand0, &i.dst)?);
        Stage::new(i.op1, i.reverse1).with_each(&mut values, &self.values(&i.operand1)?.elements);
        self.store(&i.dst, &values)
    }

    pub(super) fn reciprocal(&mut self, i: &Reciprocal<Operand>) -> Result<()> {
        let mut values = self.values(&i.data)?.elements;
        values.iter_mut().for_each(|value| *value = value.recip());
        self.store(&i.dst, &values)
    }

    pub(super) fn memset(&mut self, Memset { dst, value, .. }: &Memset<Operand>) -> Result<()> {
        self.store_bits(dst, &vec![dst.pattern.dtype.encode_immediate(*value); dst.pattern.elements() as usize])
    }

    pub(super) fn tensor_copy_predicated(&mut self, i: &TensorCopyPredicated<Operand>) -> Result<()> {
        let (mut tile, predicate) = (self.bits(&i.dst)?, self.bits(&i.predicate)?);
        let src = self.bits_or_constant(&i.src, i.dst.pattern.dtype, tile.elements.len())?;
        for ((kept, &new), truth) in tile.beside(&src).zip(predicate.elements) {
            *kept = if (truth != 0) != i.reverse_pred { new } else { *kept };
        }
        self.store_bits(&i.dst, &tile.elements)
    }

    pub(super) fn select_reduce(&mut self, i: &SelectReduce<Operand>) -> Result<()> {
        let (mut tile, predicate) = (self.values(&i.on_true)?, self.bits(&i.predicate)?);
        for ((row, truths), otherwise) in tile.rows_mut().zip(predicate.rows()).zip(self.column(&i.on_false, &i.dst)?) {
            for (value, &truth) in row.iter_mut().zip(truths) {
                *value = if (truth != 0) != i.reverse_pred { *value } else { otherwise };
            }
        }
        self.store(&i.dst, &tile.elements)?;
        self.accumulate(Engine::Vector, AluOp::Maximum, i.reduce_cmd, &tile, &i.dst);
        self.store_accumulators(Engine::Vector, i.reduce_res.as_ref(), false)
    }

    pub(super) fn range_select(&mut self, i: &RangeSelect<Operand>) -> Result<()> {
        let (mut tile, otherwise) = (self.values(&i.on_true_tile)?, i.on_false_value.to_f32());
        let bounds = self.values(&i.bound0)?.elements.into_iter().zip(self.values(&i.bound1)?.elements);
        for (row, (bound0, bound1)) in tile.rows_mut().zip(bounds) {
            for (index, value) in (i.range_start..).map(|index| index as f32).zip(row) {
                let is_kept = alu::holds(i.comp_op0, index, bound0) && alu::holds(i.comp_op1, index, bound1);
                *value = if is_kept { *value } else { otherwise };
            }
        }
        self.store(&i.dst, &tile.elements)?;
        self.accumulate(Engine::Vector, AluOp::Maximum, i.reduce_cmd, &tile, &i.dst);
        self.store_accumulators(Engine::Vector, i.reduce_res.as_ref(), false)
    }

    pub(super) fn iota(&mut self, i: &Iota<Operand>) -> Result<()> {
        let values = positions(&i.dst, i.offset, i.channel_multiplier, &i.steps, &i.counts);
        if i.dst.pattern.dtype.is_wide_integer() {
            self.store_bits(&i.dst, bytemuck::cast_slice(&values))
        } else {
            self.store(&i.dst, &values.into_iter().map(|value| value as f32).collect::<Vec<_>>())
        }
    }

    pub(super) fn affine_select(&mut self, i: &AffineSelect<Operand>) -> Result<()> {
        let dtype = i.dst.pattern.dtype;
        let mut bits = if i.on_true_tile.pattern.dtype == dtype {
            self.bits(&i.on_true_tile)?.elements
        } else {
            self.values(&i.on_true_tile)?.elements.into_iter().map(|value| dtype.encode(value)).collect()
        };
        let otherwise = dtype.encode(i.on_false_value.to_f32());
        let values = positions(&i.dst, i.offset, i.channel_multiplier, &i.steps, &i.counts);
        for (bits, value) in bits.iter_mut().zip(values) {
            *bits = if alu::holds(i.cmp_op, value, 0) { *bits } else { otherwise };
        }
        self.store_bits(&i.dst, &bits)
    }

    /// The bits of a tile, or `count` copies of a constant in `dtype`.
    fn bits_or_constant(&mut self, source: &Column<Operand>, dtype: DType, count: usize) -> Result<Vec<u32>> {
        match source {
            Column::Constant(constant) => Ok(vec![dtype.encode_immediate(*constant); count]),
            Column::Tile(tile) => Ok(self.bits(tile)?.elements),
        }
    }
}

/// The value of each position of `dst`, in wrapping 32-bit arithmetic.
fn positions(dst: &Operand, offset: i64, channel_multiplier: i64, steps: &[i64], counts: &[i64]) -> Vec<i32> {
    let partitions = (channel_multiplier, i64::from(dst.pattern.partitions()));
    let indices = [partitions].into_iter().chain(steps.iter().copied().zip(counts.iter().copied()));
    indices.fold(vec![offset as i32], |outer, (step, count)| {
        let mut values = Vec::with_capacity(outer.len() * count as usize);
        for start in outer {
            values.extend((0..count as i32).map(|index| start.wrapping_add(index.wrapping_mul(step as i32))));
        }
        values
    })
}
