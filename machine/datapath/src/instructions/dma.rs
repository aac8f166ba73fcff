//! Transfers that do more than copy.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use floe_executable::Operand;
use floe_isa::{AluOp, DmaCompute, DmaCopy, DmaFma, DmaTranspose, Instruction, OobMode, Pattern, Space};

use crate::kernels::{alu::Stage, walk::Walk};
use crate::memory::Core;

impl Core<'_, '_> {
    pub(super) fn dma_transpose(&mut self, DmaTranspose { dst, src, .. }: &DmaTranspose<Operand>) -> Result<()> {
        let shape: Vec<_> = src.pattern.dims.iter().map(|dim| dim.count).collect();
        let transposed = Walk::transposing(&shape, src.pattern.dtype.bytes()).gather_bytes(&self.read(src)?)?;
        self.write(dst, &transposed)
    }

    pub(super) fn dma_compute(&mut self, i: &DmaCompute<Operand>) -> Result<()> {
        let mut sum = self.values(&i.srcs[0])?.elements;
        for term in &i.srcs[1..] {
            Stage::from(AluOp::Add).with_each(&mut sum, &self.values(term)?.elements);
        }
        self.store(&i.dst, &sum)
    }

    pub(super) fn dma_fma(&mut self, i: &DmaFma<Operand>) -> Result<()> {
        let mut sum = vec![-0.0; i.dst.pattern.elements() as usize];
        for (term, &scale) in i.srcs.iter().zip(&i.scales) {
            let scale = f32::from_bits(scale as u32);
            sum.iter_mut().zip(self.values(term)?.elements).for_each(|(sum, value)| *sum += scale * value);
        }
        self.store(&i.dst, &sum)
    }

    pub fn follow_offsets(&mut self, instruction: &Instruction<Operand>) -> Result<Vec<Instruction<Operand>>> {
        let indirection = instruction.indirection().expect("the transfer is indirect");
        let mut template: Instruction<Operand> = match instruction {
            Instruction::DmaCopy(i) => DmaCopy { scalar_offset: None, vector_offset: None, ..i.clone() }.into(),
            Instruction::DmaCompute(i) => DmaCompute { vector_offset: None, ..i.clone() }.into(),
            _ => unreachable!("only copies and sums are indirect"),
        };
        if indirection.per_row {
            template.for_each_operand_mut(|_, operand| operand.pattern = first_row(&operand.pattern));
        }

        let mut transfers = Vec::new();
        for (row, offset) in self.integers(indirection.offsets)?.into_iter().enumerate() {
            match indirection.limit.filter(|&limit| !(0..limit).contains(&offset)) {
                Some(_) if indirection.oob_mode == OobMode::Skip => continue,
                Some(limit) => bail!("out of bounds: the offset of row {row} is {offset}, outside 0..{limit}"),
                None => {}
            }
            let distance = i128::from(offset) * i128::from(indirection.stride);
            let moved = template.try_map(|operand| moved(operand, row, distance));
            transfers.push(moved.with_context(|| format!("out of bounds: the offset of row {row} is {offset}"))?);
        }
        sums_into_distinct_rows(&transfers)?;
        Ok(transfers)
    }
}

fn first_row(pattern: &Pattern) -> Arc<Pattern> {
    let mut row = pattern.clone();
    row.dims[0].count = 1;
    Arc::new(row)
}

/// `operand` at index `row` of its first dimension, and in HBM `distance` elements further on.
fn moved(operand: &Operand, row: usize, distance: i128) -> Result<Operand> {
    if operand.space != Space::Hbm {
        return Ok(Operand { partition: operand.partition + row as u8, ..operand.clone() });
    }
    let elements = row as i128 * i128::from(operand.pattern.dims[0].stride) + distance;
    let address = i128::from(operand.address) + elements * i128::from(operand.pattern.dtype.bytes());
    Ok(Operand { address: address.try_into().ok().context("that leaves HBM")?, ..operand.clone() })
}

/// The DMA engines would add into one row at once, and lose terms.
fn sums_into_distinct_rows(transfers: &[Instruction<Operand>]) -> Result<()> {
    let scattered = transfers.iter().filter_map(|transfer| match transfer {
        Instruction::DmaCompute(sum) if sum.dst.space == Space::Hbm => Some(sum.dst.address),
        _ => None,
    });
    let mut addresses: Vec<_> = scattered.collect();
    addresses.sort_unstable();
    ensure!(addresses.windows(2).all(|pair| pair[0] != pair[1]), "two rows of a scatter-add have the same offset");
    Ok(())
}
