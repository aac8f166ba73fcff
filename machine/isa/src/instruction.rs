//! What can be asked of any instruction: its operands, and the state that it touches without naming it.

use std::convert::Infallible;

use smallvec::SmallVec;

use crate::{DgeMode, Effect, Instruction, InstructionInfo, OobMode, ReduceCmd, Role, Unit, View};

/// The run-time offsets of a transfer, which move its HBM side.
#[derive(Debug)]
pub struct Indirection<'a, A> {
    pub offsets: &'a A,
    /// Whether each row has an offset of its own.
    pub per_row: bool,
    pub stride: i64,
    pub limit: Option<i64>,
    pub oob_mode: OobMode,
}

impl<A> Instruction<A> {
    pub fn info(&self) -> &'static InstructionInfo {
        self.opcode().info()
    }

    pub fn mnemonic(&self) -> &'static str {
        self.info().mnemonic
    }

    pub fn is_dma(&self) -> bool {
        self.info().unit == Unit::Dma
    }

    /// Whether it starts together with one like it, in the same engine's stream on the other core.
    pub fn meets_other_core(&self) -> bool {
        self.info().effects.contains(&Effect::OtherCore)
    }

    /// Whether it must run even if nothing reads its operands or its accumulators afterwards.
    pub fn has_side_effects(&self) -> bool {
        self.info().effects.iter().any(|effect| match effect {
            Effect::Accumulators | Effect::ReadsTable => false,
            Effect::LoadsTable | Effect::Sequencer | Effect::OtherCore => true,
        })
    }

    /// The same instruction over other operands. `f` sees them in the order of their fields.
    pub fn map<'a, B>(&'a self, mut f: impl FnMut(&'a A) -> B) -> Instruction<B> {
        let Ok(mapped) = self.try_map(|operand| Ok::<_, Infallible>(f(operand)));
        mapped
    }

    /// The operands in the order of their fields. One that is only written loses all that its pattern covers.
    ///
    /// The HBM side of a transfer with an [`Indirection`] lies elsewhere than its pattern says.
    pub fn operands(&self) -> SmallVec<[(&A, Role); 6]> {
        let mut operands = SmallVec::<[_; 6]>::new();
        self.for_each_operand(|field, operand| operands.push((operand, field.role)));
        let keeps_dst = match self {
            Self::Matmul(matmul) => matmul.accumulate,
            Self::StreamShuffle(shuffle) => shuffle.shuffle_mask.contains(&crate::operators::LEAVE_PARTITION),
            Self::DmaCopy(copy) => copy.oob_mode == OobMode::Skip,
            Self::DmaCompute(sum) => sum.oob_mode == OobMode::Skip,
            _ => return operands,
        };
        operands[0].1 = if keeps_dst { Role::ReadWrite } else { Role::Write };
        operands
    }

    /// Who builds the descriptors, if this is a transfer.
    pub fn dge_mode(&self) -> Option<DgeMode> {
        match self {
            Self::DmaCopy(dma) => Some(dma.dge_mode),
            Self::DmaTranspose(dma) => Some(dma.dge_mode),
            Self::DmaCompute(dma) => Some(dma.dge_mode),
            _ => None,
        }
    }

    pub fn dge_mode_mut(&mut self) -> Option<&mut DgeMode> {
        match self {
            Self::DmaCopy(dma) => Some(&mut dma.dge_mode),
            Self::DmaTranspose(dma) => Some(&mut dma.dge_mode),
            Self::DmaCompute(dma) => Some(&mut dma.dge_mode),
            _ => None,
        }
    }

    pub fn indirection(&self) -> Option<Indirection<'_, A>> {
        let (vector, scalar, stride, limit, oob_mode) = match self {
            Self::DmaCopy(i) => {
                (&i.vector_offset, i.scalar_offset.as_ref(), i.offset_stride, i.offset_limit, i.oob_mode)
            }
            Self::DmaCompute(i) => (&i.vector_offset, None, i.offset_stride, i.offset_limit, i.oob_mode),
            _ => return None,
        };
        Some(Indirection { offsets: vector.as_ref().or(scalar)?, per_row: vector.is_some(), stride, limit, oob_mode })
    }

    /// What it does with the reduce accumulators of its own engine.
    ///
    /// An instruction that starts them afresh only writes them, even if it also stores them in `reduce_res`.
    pub fn accumulators(&self) -> Option<Role> {
        match (self, self.reduce_cmd()?) {
            (Self::Activation(i), ReduceCmd::Idle) => i.reduce_res.as_ref().map(|_| Role::Read),
            (_, ReduceCmd::Reduce) => Some(Role::ReadWrite),
            _ => Some(Role::Write),
        }
    }
}

impl Instruction<View<'_>> {
    /// Whether one of its addresses is known only when it runs.
    pub fn has_runtime_address(&self) -> bool {
        let mut found = self.indirection().is_some();
        self.for_each_operand(|_, operand| found |= operand.runtime_offset);
        found
    }
}
