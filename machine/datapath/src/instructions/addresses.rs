//! GpSimd's arithmetic on 64-bit addresses. An i32 is one value, and so is a pair of u32.

use anyhow::{Result, ensure};
use floe_executable::Operand;
use floe_isa::{AddressAlu, AluOp, Column, DType, Immediate, RangeCheck};

use crate::memory::Core;

impl Core<'_, '_> {
    pub(super) fn address_alu(&mut self, i: &AddressAlu<Operand>) -> Result<()> {
        let mut values = self.wide_values(&i.data)?;
        for (op, operand) in [(i.op0, &i.operand0)].into_iter().chain(i.op1.zip(i.operand1.as_ref())) {
            let column = self.wide_column(operand, &i.dst)?;
            let per_row = values.len() / column.len();
            for (index, value) in values.iter_mut().enumerate() {
                *value = compute(op, *value, column[index / per_row]);
            }
        }
        let words_each = if i.dst.pattern.dtype == DType::I32 { 1 } else { 2 };
        let words =
            values.into_iter().flat_map(|value| [value as u32, (value >> 32) as u32].into_iter().take(words_each));
        self.store_bits(&i.dst, &words.collect::<Vec<_>>())
    }

    pub(super) fn range_check(&mut self, i: &RangeCheck<Operand>) -> Result<()> {
        let (addresses, starts) = (self.wide_values(&i.data)?, self.wide_column(&i.start, &i.dst)?);
        let per_row = addresses.len() / starts.len();
        for (index, address) in addresses.iter().enumerate() {
            let (row, bytes) = (index / per_row, i.bytes);
            let offset = address.wrapping_sub(starts[row]);
            ensure!((0..bytes).contains(&offset), "out of bounds: row {row} is at byte {offset}, outside 0..{bytes}");
        }
        self.store_bits(&i.dst, &vec![0; addresses.len()])
    }

    fn wide_values(&mut self, src: &Operand) -> Result<Vec<i64>> {
        let words = self.integers(src)?;
        if src.pattern.dtype == DType::I32 {
            return Ok(words);
        }
        Ok(words.as_chunks().0.iter().map(|[low, high]| high << 32 | low).collect())
    }

    fn wide_column(&mut self, column: &Column<Operand>, tile: &Operand) -> Result<Vec<i64>> {
        match column {
            Column::Tile(column) => self.wide_values(column),
            &Column::Constant(Immediate::Integer(value)) => Ok(vec![value; tile.pattern.partitions() as usize]),
            Column::Constant(Immediate::Float(_)) => unreachable!("the rules allow only integers"),
        }
    }
}

fn compute(op: AluOp, a: i64, b: i64) -> i64 {
    match op {
        AluOp::Add => a.wrapping_add(b),
        AluOp::Subtract => a.wrapping_sub(b),
        AluOp::Multiply => a.wrapping_mul(b),
        _ => unreachable!("the rules allow no `{op}` on addresses"),
    }
}
