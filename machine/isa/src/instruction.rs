//! What can be asked of any instruction: its operands, and the state that it touches without naming it.

use std::convert::Infallible;

use smallvec::SmallVec;

use crate::{DgeMode, Effect, Engine, Instruction, InstructionInfo, OobMode, ReduceCmd, Role, Unit, View};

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

/// Each DMA engine does its parts of a queue's transfers in order. So when one is complete, all earlier ones are.
/// It may well begin before they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Queue(u16);

impl Queue {
    /// A core's collectives run one after another. Its number follows those of the engines' own queues.
    const COLLECTIVES: Self = Self((Engine::COUNT * DgeMode::ALL.len()) as u16);
    const IMPLIED: u16 = Self::COLLECTIVES.0 + 1;

    /// One that a program declares for itself.
    pub fn declared(number: u8) -> Self {
        Self(Self::IMPLIED + u16::from(number))
    }

    /// Its entry in a table of all queues, which grows as far as it must.
    pub fn entry<T: Clone + Default>(self, table: &mut Vec<T>) -> &mut T {
        let index = usize::from(self.0);
        table.resize(table.len().max(index + 1), T::default());
        &mut table[index]
    }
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

    /// Whether it takes one of the places that [`Target::pipeline_depth`](crate::Target) counts.
    pub fn is_in_short_pipeline(&self) -> bool {
        self.info().unit == Unit::Compute && matches!(self.engine(), Engine::Vector | Engine::Scalar)
    }

    /// Whether it starts together with one like it, in the same engine's stream on the other core.
    pub fn meets_other_core(&self) -> bool {
        self.info().effects.contains(&Effect::OtherCore) || self.collective().is_some_and(|it| it.all_cores)
    }

    pub fn is_collective(&self) -> bool {
        self.info().effects.contains(&Effect::OtherDevices)
    }

    /// Whether it pairs up with others by its place in its stream, and so must neither be dropped nor pass its like.
    pub fn is_meeting(&self) -> bool {
        self.meets_other_core() || self.is_collective()
    }

    /// Whether it must run even if nothing reads its operands or its accumulators afterwards.
    pub fn has_side_effects(&self) -> bool {
        self.info().effects.iter().any(|effect| match effect {
            Effect::Accumulators | Effect::ReadsAccumulators | Effect::ReadsTable => false,
            Effect::Weights | Effect::LoadsTable | Effect::Sequencer | Effect::OtherCore | Effect::OtherDevices => true,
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
            Self::MatmulLoaded(matmul) => !matmul.opens,
            Self::StreamTranspose(transpose) => transpose.kept_lanes != 0,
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
            Self::DmaFma(dma) => Some(dma.dge_mode),
            _ => None,
        }
    }

    /// The queue that it joins, if it is a transfer but no swap. Each engine has one for each kind of descriptors.
    pub fn queue(&self) -> Option<Queue> {
        if self.is_collective() {
            return Some(Queue::COLLECTIVES);
        }
        Some(Queue(self.engine() as u16 * DgeMode::ALL.len() as u16 + self.dge_mode()? as u16))
    }

    pub fn dge_mode_mut(&mut self) -> Option<&mut DgeMode> {
        match self {
            Self::DmaCopy(dma) => Some(&mut dma.dge_mode),
            Self::DmaTranspose(dma) => Some(&mut dma.dge_mode),
            Self::DmaCompute(dma) => Some(&mut dma.dge_mode),
            Self::DmaFma(dma) => Some(&mut dma.dge_mode),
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
        if self.info().effects.contains(&Effect::ReadsAccumulators) {
            return Some(Role::Read);
        }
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
