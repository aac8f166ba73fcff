//! What has happened to one memory, for each interval of addresses with the same story.

use std::collections::BTreeMap;
use std::ops::Range;

use floe_isa::Engine;
use smallvec::SmallVec;

use super::access::{Mode, Rows};
use super::order::{ActionId, Order};

pub struct Fault {
    pub kind: Kind,
    pub bytes: Range<u64>,
    pub rows: Rows,
}

pub enum Kind {
    Race {
        other: ActionId,
        writes: bool,
    },
    /// Two transfers write different bytes of one word.
    SharedWord {
        other: ActionId,
    },
    Unwritten,
    Unopened,
    /// A transfer writes over its own source.
    Overlap,
    /// The host has no room to record the access.
    OutOfMemory,
}

#[derive(Clone, Copy, PartialEq)]
struct Visit {
    rows: Rows,
    action: ActionId,
    writes: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Cell {
    written: Rows,
    /// Where the last write was Tensor's.
    opened: Rows,
    /// Each row's last write, and the reads since then that no later one stands for, in their order.
    visits: SmallVec<[Visit; 2]>,
}

/// Each cell reaches from its key to the next.
pub struct History(BTreeMap<u64, Cell>);

impl Default for History {
    fn default() -> Self {
        Self([(0, Cell::default())].into())
    }
}

impl History {
    /// Each cell that overlaps `bytes`, with the part of them that it covers.
    fn cells(&self, bytes: Range<u64>) -> impl Iterator<Item = (Range<u64>, &Cell)> {
        let mut end = bytes.end;
        self.0.range(..bytes.end).rev().map_while(move |(&start, cell)| {
            let part = start.max(bytes.start)..end;
            end = start;
            (!part.is_empty()).then_some((part, cell))
        })
    }

    fn edit(&mut self, bytes: Range<u64>, mut change: impl FnMut(&mut Cell)) {
        for edge in [bytes.start, bytes.end] {
            let (&start, cell) = self.0.range(..=edge).next_back().expect("the first cell starts at 0");
            if start != edge {
                self.0.insert(edge, cell.clone());
            }
        }
        // Cells that have come to tell the same story merge, or the map would only ever grow finer.
        let (mut previous, mut repeats) = (None::<&Cell>, SmallVec::<[u64; 8]>::new());
        for (&start, cell) in self.0.range_mut(bytes) {
            change(cell);
            if previous == Some(cell) {
                repeats.push(start);
            }
            previous = Some(cell);
        }
        repeats.iter().for_each(|start| _ = self.0.remove(start));
    }

    /// The parts of `bytes` that nothing has written on some of `rows`, from the highest down.
    pub fn gaps(&self, bytes: Range<u64>, rows: Rows) -> impl Iterator<Item = (Range<u64>, Rows)> {
        self.cells(bytes).map(move |(part, cell)| (part, rows & !cell.written)).filter(|(_, missing)| *missing != 0)
    }

    pub fn last_write(&self, address: u64, rows: Rows) -> Option<ActionId> {
        let (_, cell) = self.0.range(..=address).next_back()?;
        cell.visits.iter().rfind(|visit| visit.writes && visit.rows & rows != 0).map(|visit| visit.action)
    }

    pub fn is_blank(&self, bytes: Range<u64>, rows: Rows) -> bool {
        self.cells(bytes).all(|(_, cell)| cell.written & rows == 0)
    }

    /// Fails if `action` has read some of `bytes`.
    pub fn check_apart(&self, bytes: Range<u64>, rows: Rows, action: ActionId) -> Result<(), Fault> {
        self.cells(bytes).try_for_each(|(bytes, cell)| {
            let read =
                cell.visits.iter().find(|visit| visit.action == action && !visit.writes && visit.rows & rows != 0);
            read.map_or(Ok(()), |read| Err(Fault { kind: Kind::Overlap, bytes, rows: rows & read.rows }))
        })
    }

    pub fn set_written(&mut self, bytes: Range<u64>, rows: Rows, written: bool) {
        self.edit(bytes, |cell| cell.written = if written { cell.written | rows } else { cell.written & !rows });
    }

    pub fn check(
        &self,
        bytes: Range<u64>,
        rows: Rows,
        mode: Mode,
        action: ActionId,
        order: &Order,
    ) -> Result<(), Fault> {
        let on_tensor = matches!(mode, Mode::Open | Mode::Accumulate);
        for (bytes, cell) in self.cells(bytes) {
            let conflicts =
                |visit: &&Visit| visit.rows & rows != 0 && visit.action != action && (visit.writes || mode.writes());
            for &Visit { action: other, writes, rows: theirs } in cell.visits.iter().filter(conflicts) {
                // The array's results land in order.
                let is_queued = on_tensor && order.place(other).engine == Engine::Tensor;
                if !is_queued && !order.precedes(other, action) {
                    return Err(Fault { kind: Kind::Race { other, writes }, bytes, rows: rows & theirs });
                }
            }
            match mode {
                Mode::Read if rows & !cell.written != 0 => {
                    return Err(Fault { kind: Kind::Unwritten, bytes, rows: rows & !cell.written });
                }
                Mode::Accumulate if rows & !cell.opened != 0 => {
                    return Err(Fault { kind: Kind::Unopened, bytes, rows: rows & !cell.opened });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A transfer rewrites whole words, so it must not overlap one of another queue that writes the rest of a word of `bytes`.
    pub fn check_words(&self, bytes: &Range<u64>, rows: Rows, action: ActionId, order: &Order) -> Result<(), Fault> {
        let margins = [bytes.start / 4 * 4..bytes.start, bytes.end..bytes.end.saturating_add(3) / 4 * 4];
        for (bytes, cell) in
            margins.into_iter().filter(|margin| !margin.is_empty()).flat_map(|margin| self.cells(margin))
        {
            let is_rival = |visit: &&Visit| visit.writes && visit.rows & rows != 0 && visit.action != action;
            for &Visit { action: other, rows: theirs, .. } in cell.visits.iter().filter(is_rival) {
                if order.is_transfer(other) && !order.precedes(other, action) && !order.share_a_queue(other, action) {
                    return Err(Fault { kind: Kind::SharedWord { other }, bytes, rows: rows & theirs });
                }
            }
        }
        Ok(())
    }

    /// `outlasts` says whether this action is surely complete only after an earlier one is.
    pub fn record(
        &mut self,
        bytes: Range<u64>,
        rows: Rows,
        mode: Mode,
        action: ActionId,
        outlasts: impl Fn(ActionId) -> bool,
    ) {
        let writes = mode.writes();
        self.edit(bytes, |cell| {
            cell.visits.retain(|visit| {
                if writes || !visit.writes && (visit.action == action || outlasts(visit.action)) {
                    visit.rows &= !rows;
                }
                visit.rows != 0
            });
            cell.visits.push(Visit { rows, action, writes });
            if writes {
                cell.written |= rows;
                cell.opened = if mode == Mode::Write { cell.opened & !rows } else { cell.opened | rows };
            }
        });
    }
}
