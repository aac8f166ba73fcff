//! Holds the indirect transfers of one core against those of the other, where each keeps to some columns of a table.
//!
//! A history knows only intervals, and those of two such transfers overlap even if their columns do not. So each enters
//! only its own core's row of the history, where it meets every access but these.

use std::collections::BTreeMap;
use std::ops::Range;

use floe_isa::{Columns, DMA_WORD, Target};

use super::access::HBM_ROWS;
use super::history::{Fault, Kind};
use super::order::{ActionId, Order};

#[derive(Clone, Copy, PartialEq)]
struct Reach {
    /// In words.
    start: u64,
    end: u64,
    columns: Columns,
    writes: bool,
}

#[derive(Default)]
pub struct Tables {
    /// For each core, by where they start: the transfers that no later one stands for.
    transfers: [BTreeMap<u64, Vec<(Reach, ActionId)>>; Target::MOST_CORES as usize],
    /// The words of the longest.
    longest: u64,
}

impl Tables {
    pub fn touch(
        &mut self,
        core: usize,
        (bytes, columns): (Range<u64>, Columns),
        writes: bool,
        action: ActionId,
        order: &Order,
    ) -> Result<(), Fault> {
        let own = Reach { start: bytes.start / DMA_WORD, end: bytes.end.div_ceil(DMA_WORD), columns, writes };
        let near = own.start.saturating_sub(self.longest)..own.end;
        let others = self.transfers.iter().enumerate().filter(|&(other, _)| other != core);
        for &(theirs, other) in others.flat_map(|(_, all)| all.range(near.clone())).flat_map(|(_, here)| here) {
            if own.conflicts_with(&theirs) && !order.precedes(other, action) {
                return Err(Fault { kind: Kind::Race { other, writes: theirs.writes }, bytes, rows: HBM_ROWS });
            }
        }
        self.longest = self.longest.max(own.end - own.start);
        let here = self.transfers[core].entry(own.start).or_default();
        here.retain(|&(reach, earlier)| reach != own || !order.precedes(earlier, action));
        here.push((own, action));
        Ok(())
    }
}

impl Reach {
    fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes)
            && self.start < other.end
            && other.start < self.end
            && !self.columns.is_apart_from(other.columns)
    }
}
