//! The accesses to one memory that a later access may still have to wait for.
//!
//! The addresses are divided into cells, and each cell lists the accesses that touch it. A contiguous write empties
//! the cells that it covers: whatever conflicts with an access that it drops conflicts with the write too, and so
//! follows both. A scattered write cannot empty a cell, so once it meets a crowd it counts as writing everything from
//! its first byte to its last. That adds a few needless edges, and bounds the work for each access.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::footprint::Footprint;
use crate::{Dependence, Kind};

/// A write of at most this many runs is recorded run by run, so that it empties cells.
const FEW_RUNS: u64 = 32;
/// A write that finds more accesses than this between its first and last byte covers them all.
const CROWD: usize = 384;
/// A cell that holds this many reads is cut up by any much smaller read, so that a later write need not scan them all.
const MANY_READS: usize = 32;

const ALL_PARTITIONS: Range<u8> = 0..u8::MAX;

/// One operand of one instruction.
#[derive(Clone)]
struct Visit {
    instruction: u32,
    partitions: Range<u8>,
    hull: Range<u64>,
    /// Absent if the operand touches all of its hull.
    scattered: Option<Rc<Footprint>>,
}

impl Visit {
    fn new(instruction: u32, partitions: Range<u8>, footprint: Footprint) -> Self {
        let hull = footprint.hull();
        Self { instruction, partitions, hull, scattered: (!footprint.is_contiguous()).then(|| Rc::new(footprint)) }
    }

    fn touches(&self, bytes: &Range<u64>) -> bool {
        let holds_an_end = bytes.start <= self.hull.start || self.hull.end <= bytes.end;
        meet(&self.hull, bytes)
            && (holds_an_end
                || self.scattered.as_ref().is_none_or(|own| own.overlaps(&Footprint::contiguous(bytes.clone()))))
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.instruction != other.instruction
            && meet(&self.partitions, &other.partitions)
            && match (&self.scattered, &other.scattered) {
                (Some(own), Some(others)) => meet(&self.hull, &other.hull) && own.overlaps(others),
                (None, _) => other.touches(&self.hull),
                (_, None) => self.touches(&other.hull),
            }
    }

    /// Forgets what `write` overwrites in a cell that lies within its hull. Returns whether anything is left.
    fn survives(&mut self, write: &Self) -> bool {
        if write.scattered.is_some() && write.scattered != self.scattered {
            return true;
        }
        let (own, written) = (&mut self.partitions, &write.partitions);
        if written.contains(&own.start) {
            own.start = written.end;
        } else if written.contains(&(own.end - 1)) {
            own.end = written.start;
        }
        own.start < own.end
    }
}

fn meet<T: Ord>(a: &Range<T>, b: &Range<T>) -> bool {
    a.start < b.end && b.start < a.end
}

#[derive(Clone, Default)]
struct Cell {
    start: u64,
    writes: SmallVec<[Visit; 1]>,
    reads: Vec<Visit>,
}

impl Cell {
    fn visits(&self) -> usize {
        self.writes.len() + self.reads.len()
    }
}

/// Lists the `earlier` visits that conflict with `visit`.
fn report(earlier: &[Visit], visit: &Visit, kind: Kind, found: &mut Vec<Dependence>) {
    let conflicts = earlier.iter().filter(|earlier| earlier.conflicts_with(visit));
    found.extend(conflicts.map(|earlier| Dependence { on: earlier.instruction, kind }));
}

pub(crate) struct History {
    /// By their ends. Together they cover every address.
    cells: BTreeMap<u64, Cell>,
}

impl Default for History {
    fn default() -> Self {
        Self { cells: BTreeMap::from([(u64::MAX, Cell::default())]) }
    }
}

impl History {
    /// Records a read, and adds the writes that it must follow to `found`.
    pub fn read(&mut self, instruction: u32, partitions: Range<u8>, footprint: Footprint, found: &mut Vec<Dependence>) {
        let read = Visit::new(instruction, partitions, footprint);
        let hull = &read.hull;
        let mut in_busy_cell = false;
        for (&end, cell) in self.cells.range_mut(hull.start + 1..) {
            if read.touches(&(cell.start..end)) {
                report(&cell.writes, &read, Kind::ReadAfterWrite, found);
                cell.reads.push(read.clone());
                in_busy_cell |= cell.reads.len() >= MANY_READS && (end - cell.start) / 4 > hull.end - hull.start;
            }
            if end >= hull.end {
                break;
            }
        }
        if in_busy_cell {
            self.cut_at(hull.start);
            self.cut_at(hull.end);
        }
    }

    /// Records a write, and adds the reads and writes that it must follow to `found`.
    pub fn write(
        &mut self,
        instruction: u32,
        partitions: Range<u8>,
        footprint: Footprint,
        found: &mut Vec<Dependence>,
    ) {
        if footprint.run_count() <= FEW_RUNS {
            for hull in footprint.runs() {
                self.record_write(Visit { instruction, partitions: partitions.clone(), hull, scattered: None }, found);
            }
        } else {
            self.record_write(Visit::new(instruction, partitions, footprint), found);
        }
    }

    fn record_write(&mut self, mut write: Visit, found: &mut Vec<Dependence>) {
        let hull = write.hull.clone();
        self.cut_at(hull.start);
        self.cut_at(hull.end);
        let within = hull.start + 1..=hull.end;
        if self.cells.range(within.clone()).map(|(_, cell)| cell.visits()).sum::<usize>() > CROWD {
            write = Visit { partitions: ALL_PARTITIONS, scattered: None, ..write };
        }

        let mut emptied_all = write.scattered.is_none();
        let mut cells = 0;
        for (&end, cell) in self.cells.range_mut(within) {
            if write.touches(&(cell.start..end)) {
                report(&cell.writes, &write, Kind::WriteAfterWrite, found);
                report(&cell.reads, &write, Kind::WriteAfterRead, found);
                cell.writes.retain(|earlier| earlier.survives(&write));
                cell.reads.retain_mut(|earlier| earlier.survives(&write));
                emptied_all &= cell.visits() == 0;
                cell.writes.push(write.clone());
            }
            cells += 1;
        }
        if emptied_all && cells > 1 {
            self.cells.extract_if(hull.start + 1..hull.end, |_, _| true).for_each(drop);
            self.cells.get_mut(&hull.end).expect("a cell ends at a cut").start = hull.start;
        }
    }

    /// Makes `address` the start of a cell.
    fn cut_at(&mut self, address: u64) {
        let (&end, upper) = self.cells.range_mut(address + 1..).next().expect("the cells cover every address");
        if upper.start == address {
            return;
        }
        let (below, above) = (upper.start..address, address..end);
        let lower = Cell {
            start: upper.start,
            writes: upper.writes.iter().filter(|visit| visit.touches(&below)).cloned().collect(),
            reads: upper.reads.iter().filter(|visit| visit.touches(&below)).cloned().collect(),
        };
        upper.start = address;
        upper.writes.retain(|visit| visit.touches(&above));
        upper.reads.retain(|visit| visit.touches(&above));
        self.cells.insert(address, lower);
    }
}
