//! Holds each access against the history of its memory.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::Range;

use floe_executable::{Executable, Operand};
use floe_isa::{Instruction, Space};

use super::access::{Access, Extent, Mode, Rows};
pub use super::history::Fault;
use super::history::History;
use super::order::{ActionId, Order};
use crate::machine::Issued;

/// An input or a constant that nothing has overwritten. Its reads cannot be at fault, and most of a model's reads
/// are such, so they are only listed until a write comes.
struct Pristine {
    end: u64,
    reads: Vec<(ActionId, Operand, Extent)>,
}

pub struct Memory {
    hbm: History,
    /// By where they start.
    pristine: BTreeMap<u64, Pristine>,
    /// SBUF and PSUM of each core.
    on_chip: Vec<[History; 2]>,
}

impl Memory {
    pub fn new(executable: &Executable) -> Self {
        let on_chip = executable.cores.iter().map(|_| Default::default()).collect();
        let mut memory = Self { hbm: History::default(), pristine: BTreeMap::new(), on_chip };
        let inputs = executable.inputs.iter().map(|input| (input.address, input.bytes()));
        let constants = executable.constants.iter().map(|constant| (constant.address, constant.data.len() as u64));
        for (start, bytes) in inputs.chain(constants).filter(|&(_, bytes)| bytes > 0) {
            memory.hbm.set_written(start..start + bytes, 1, true);
            if memory.pristine.range(..start + bytes).next_back().is_none_or(|(_, earlier)| earlier.end <= start) {
                memory.pristine.insert(start, Pristine { end: start + bytes, reads: Vec::new() });
            }
        }
        memory
    }

    pub fn unwritten_hbm(&self, bytes: Range<u64>) -> Option<Range<u64>> {
        self.hbm.gaps(bytes, 1).last().map(|(gap, _)| gap)
    }

    pub fn touch<'a>(
        &mut self,
        issued: &Issued,
        action: ActionId,
        accesses: &'a [Access<'a>],
        order: &Order,
    ) -> Result<(), (&'a Access<'a>, Fault)> {
        let core = issued.place.core();
        // A spill moves a whole tile, of which some may not have been written yet. That stays so in the copy.
        let carried = match &*issued.instruction {
            Instruction::DmaCopy(copy) if issued.step.spill && issued.instruction.indirection().is_none() => {
                Layout::of(&copy.src).zip(Layout::of(&copy.dst)).filter(|(src, dst)| src.matches(dst))
            }
            _ => None,
        };
        let gaps = carried.as_ref().map(|(src, _)| src.gaps(self.history(core, src.operand.space)));
        for access in accesses {
            let mode = if access.mode == Mode::Read && gaps.is_some() { Mode::MayRead } else { access.mode };
            self.apply(core, &Access { mode, ..access.clone() }, action, order).map_err(|fault| (access, fault))?;
        }
        if let Some(((_, dst), gaps)) = carried.zip(gaps) {
            let history = self.history(core, dst.operand.space);
            for (row, gap) in gaps {
                let (start, rows) = dst.row(row);
                history.set_written(start + gap.start..start + gap.end, rows, false);
            }
        }
        Ok(())
    }

    fn history(&mut self, core: usize, space: Space) -> &mut History {
        match space {
            Space::Hbm => &mut self.hbm,
            Space::Sbuf => &mut self.on_chip[core][0],
            Space::Psum => &mut self.on_chip[core][1],
        }
    }

    fn apply(&mut self, core: usize, access: &Access, action: ActionId, order: &Order) -> Result<(), Fault> {
        let &Access { operand, rows, mode, .. } = access;
        let Some(span) = access.span() else {
            // Only a run can tell where it goes, so after such a write no byte is known to be unwritten.
            if mode.writes() {
                self.history(core, operand.space).set_written(0..u64::MAX, rows, true);
            }
            return Ok(());
        };
        if operand.space == Space::Hbm {
            if mode.writes() {
                self.disturb(&span);
            } else if let Some((_, region)) = self.pristine.range_mut(..=span.start).next_back()
                && span.end <= region.end
            {
                region.reads.push((action, operand.clone(), access.extent.clone()));
                return Ok(());
            }
        }
        let history = self.history(core, operand.space);
        access.try_for_each_run(&mut |bytes| {
            history.check(bytes.clone(), rows, mode, action, order)?;
            if mode.writes() && order.is_transfer(action) {
                history.check_words(&bytes, rows, action, order)?;
            }
            let outlasts = |earlier| order.end_in_order(earlier, action) || order.precedes(earlier, action);
            history.record(bytes, rows, mode, action, outlasts);
            Ok(())
        })
    }

    /// Enters the reads of the pristine regions that `bytes` overlap into the history.
    fn disturb(&mut self, bytes: &Range<u64>) {
        while let Some((&start, _)) =
            self.pristine.range(..bytes.end).next_back().filter(|(_, region)| region.end > bytes.start)
        {
            for (action, operand, extent) in self.pristine.remove(&start).into_iter().flat_map(|region| region.reads) {
                let Ok(()) = Access { extent, ..Access::new(&operand, Mode::Read) }.try_for_each_run(&mut |run| {
                    self.hbm.record(run, 1, Mode::Read, action, |_| false);
                    Ok::<_, Infallible>(())
                });
            }
        }
    }
}

/// An operand whose rows are each one run of bytes.
struct Layout<'a> {
    operand: &'a Operand,
    row_bytes: u64,
}

impl<'a> Layout<'a> {
    fn of(operand: &'a Operand) -> Option<Self> {
        let row_bytes = operand.pattern.free_elements() * operand.pattern.dtype.bytes();
        (operand.is_fixed() && operand.pattern.is_contiguous(Space::Sbuf)).then_some(Self { operand, row_bytes })
    }

    fn matches(&self, other: &Self) -> bool {
        let shape = |side: &Self| (side.operand.pattern.dtype, side.operand.pattern.partitions(), side.row_bytes);
        shape(self) == shape(other)
    }

    /// Where row `index` starts.
    fn row(&self, index: u32) -> (u64, Rows) {
        let Operand { space, partition, address, ref pattern, .. } = *self.operand;
        if space != Space::Hbm {
            return (address, 1 << (u32::from(partition) + index));
        }
        (address.wrapping_add_signed(i64::from(index) * pattern.dims[0].stride * pattern.dtype.bytes() as i64), 1)
    }

    /// Each row's unwritten bytes, counted from its start.
    fn gaps(&self, history: &History) -> Vec<(u32, Range<u64>)> {
        let of_row = |index| {
            let (start, rows) = self.row(index);
            history
                .gaps(start..start + self.row_bytes, rows)
                .map(move |(gap, _)| (index, gap.start - start..gap.end - start))
        };
        (0..self.operand.pattern.partitions()).flat_map(of_row).collect()
    }
}
