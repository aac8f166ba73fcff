//! Holds each access against the history of its memory.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::Range;

use floe_executable::{Executable, Operand};
use floe_isa::Space;

use super::access::{Access, Extent, HBM_ROWS, Mode, Rows};
use super::carry;
use super::history::{Fault, History, Kind};
use super::order::{ActionId, Order};
use super::tables::Tables;
use crate::machine::Issued;

/// An input or a constant that nothing has overwritten. Its reads cannot be at fault, and most of a model's reads
/// are such, so they are only listed until a write comes.
struct Pristine {
    end: u64,
    reads: Vec<(ActionId, Operand, Rows, Extent)>,
}

/// A word as one write left it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Word {
    /// The core and the partition, unless it is in HBM.
    row: Option<(usize, Rows)>,
    address: u64,
    write: Option<ActionId>,
}

pub struct Memory {
    hbm: History,
    tables: Tables,
    /// By where they start.
    pristine: BTreeMap<u64, Pristine>,
    /// SBUF and PSUM of each core.
    on_chip: Vec<[History; 2]>,
}

impl Memory {
    pub fn new(executable: &Executable) -> Self {
        let on_chip = executable.cores.iter().map(|_| Default::default()).collect();
        let mut memory =
            Self { hbm: History::default(), tables: Tables::default(), pristine: BTreeMap::new(), on_chip };
        let inputs = executable.given();
        let constants = executable.constants.iter().map(|constant| (constant.address, constant.data.len() as u64));
        for (start, bytes) in inputs.chain(constants).filter(|&(_, bytes)| bytes > 0) {
            memory.hbm.set_written(start..start + bytes, HBM_ROWS, true);
            if memory.pristine.range(..start + bytes).next_back().is_none_or(|(_, earlier)| earlier.end <= start) {
                memory.pristine.insert(start, Pristine { end: start + bytes, reads: Vec::new() });
            }
        }
        memory
    }

    /// The gaps in `bytes`, in order, and each as long as it can be.
    pub fn unwritten_hbm(&self, bytes: Range<u64>) -> Vec<Range<u64>> {
        let mut gaps: Vec<_> = self.hbm.gaps(bytes, HBM_ROWS).map(|(gap, _)| gap).collect();
        gaps.reverse();
        gaps.chunk_by(|gap, next| gap.end == next.start).map(|run| run[0].start..run[run.len() - 1].end).collect()
    }

    pub fn word(&self, core: usize, operand: &Operand) -> Word {
        let (rows, address) = (Access::new(operand, Mode::Read).rows, operand.address);
        let (row, history) = match operand.space {
            Space::Hbm => (None, &self.hbm),
            space => (Some((core, rows)), &self.on_chip[core][usize::from(space == Space::Psum)]),
        };
        Word { row, address, write: history.last_write(address, rows) }
    }

    pub fn touch<'a>(
        &mut self,
        issued: &Issued,
        action: ActionId,
        accesses: &'a [Access<'a>],
        order: &Order,
    ) -> Result<(), (&'a Access<'a>, Fault)> {
        let (core, mut carried) = (issued.place.core(), None);
        for access in accesses {
            if may_overwrite_its_source(issued, access, accesses) {
                self.check_apart(core, access, action).map_err(|fault| (access, fault))?;
            }
            let mut outcome = self.apply(core, access, action, order);
            if let Err(Fault { kind: Kind::Unwritten, .. }) = outcome
                && let Some((dst, src)) = carry::sides(&issued.instruction)
            {
                carried = Some((dst, carry::gaps(src, self.history(core, src.space))));
                outcome = self.apply(core, &Access { mode: Mode::MayRead, ..access.clone() }, action, order);
            }
            outcome.and_then(|()| self.check_not_blank(core, access)).map_err(|fault| (access, fault))?;
        }
        if let Some((dst, gaps)) = carried {
            carry::forget(dst, gaps, self.history(core, dst.space));
        }
        Ok(())
    }

    fn check_apart(&mut self, core: usize, write: &Access, action: ActionId) -> Result<(), Fault> {
        if let Some(span) = write.span().filter(|_| write.operand.space == Space::Hbm) {
            self.disturb(&span);
        }
        let history = self.history(core, write.operand.space);
        write.try_for_each_run(&mut |bytes| history.check_apart(bytes, write.rows, action))
    }

    /// Whichever bytes data picks, the read is at fault if none of them is written.
    fn check_not_blank(&mut self, core: usize, access: &Access) -> Result<(), Fault> {
        match (access.mode == Mode::MayRead).then(|| access.span()).flatten() {
            Some(bytes)
                if !bytes.is_empty()
                    && self.history(core, access.operand.space).is_blank(bytes.clone(), access.rows) =>
            {
                Err(Fault { kind: Kind::Unwritten, bytes, rows: access.rows })
            }
            _ => Ok(()),
        }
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
        if let Extent::Table(_, columns) = access.extent {
            self.tables.touch(core, (span.clone(), columns), mode.writes(), action, order)?;
            // The history will mark only this core's row.
            if mode.writes() {
                self.hbm.set_written(span.clone(), HBM_ROWS, true);
            }
        }
        if operand.space == Space::Hbm {
            if mode.writes() {
                self.disturb(&span);
            } else if let Some((_, region)) = self.pristine.range_mut(..=span.start).next_back()
                && span.end <= region.end
            {
                region.reads.try_reserve(1).map_err(|_| Fault { kind: Kind::OutOfMemory, bytes: span, rows })?;
                region.reads.push((action, operand.clone(), rows, access.extent.clone()));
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
            for (action, operand, rows, extent) in
                self.pristine.remove(&start).into_iter().flat_map(|region| region.reads)
            {
                let Ok(()) = Access { extent, ..Access::new(&operand, Mode::Read) }.try_for_each_run(&mut |run| {
                    self.hbm.record(run, rows, Mode::Read, action, |_| false);
                    Ok::<_, Infallible>(())
                });
            }
        }
    }
}

/// Whether `write` is of a direct transfer within one memory, which does not leave each element in its place.
fn may_overwrite_its_source(issued: &Issued, write: &Access, accesses: &[Access]) -> bool {
    let (instruction, dst) = (&issued.instruction, write.operand);
    let block = |operand: &Operand| {
        let pattern = &operand.pattern;
        let is_block = operand.space == Space::Hbm && pattern.contiguous_run(Space::Hbm) == pattern.elements();
        is_block.then(|| (operand.address, pattern.bytes()))
    };
    let is_elsewhere = |src: &Operand| src != dst && (block(src).is_none() || block(src) != block(dst));
    let mut sources = accesses.iter().filter(|read| !read.mode.writes() && read.operand.space == dst.space).peekable();
    write.mode.writes()
        && instruction.is_dma()
        && instruction.indirection().is_none()
        && sources.peek().is_some()
        && sources.all(|read| is_elsewhere(read.operand))
}
