//! States the operands of some steps in the terms of the dependence analysis.

use std::ops::Range;

use floe_dependence::{Footprint, Graph, Site};
use floe_isa::Space;
use floe_walrus::model::BufferId;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Motion, Program, Slot, Use};

/// A buffer with no address.
struct Unplaced<'a> {
    number: u32,
    /// How kept loops move its operands, if they move them all alike. Within one trip, that is as good as not at all.
    motion: Option<&'a [Motion]>,
}

impl Program {
    /// The dependences within `range`, which holds no mark: by address where there is one, and otherwise by buffer.
    pub fn dependences(&self, range: &Range<usize>) -> Graph {
        let steps = &self.steps[range.clone()];
        let mut unplaced: FxHashMap<BufferId, Unplaced> = FxHashMap::default();
        for used in steps.iter().flat_map(|&step| self.uses(step)).filter(|used| self[used.buffer].address.is_none()) {
            let number = unplaced.len() as u32;
            let motion = &used.slot.motion[..];
            let known = unplaced.entry(used.buffer).or_insert(Unplaced { number, motion: Some(motion) });
            known.motion.take_if(|known| *known != motion);
        }
        let list: Vec<_> = steps.iter().map(|&step| self.instruction(step).expect("there is no mark")).collect();
        Graph::new(self.target, &list, |position, slot| {
            let used = self.uses(steps[position]).nth(slot.index).expect("a slot has its operand");
            self.site(used, slot, unplaced.get(&used.buffer))
        })
    }

    /// The bytes that an operand may touch, on any trip of the kept loops around it.
    pub fn footprint(&self, used: Use) -> Footprint {
        self.site(used, used.slot, None).footprint()
    }

    /// The buffers whose bytes may be reached by another name: any with an address on the chip, and those that overlap in HBM.
    pub fn aliased(&self) -> FxHashSet<BufferId> {
        let placed = self.buffer_ids().filter_map(|id| Some((self[id].address?, id)));
        let (in_hbm, on_chip): (Vec<_>, Vec<_>) = placed.sorted().partition(|&(_, id)| self[id].space == Space::Hbm);
        let mut aliased = FxHashSet::from_iter(on_chip.into_iter().map(|(_, id)| id));
        let mut furthest: Option<(u64, BufferId)> = None;
        for (address, id) in in_hbm {
            if let Some((_, earlier)) = furthest.filter(|&(end, _)| address < end) {
                aliased.extend([earlier, id]);
            }
            furthest = furthest.max(Some((address + self[id].bytes(), id)));
        }
        aliased
    }

    fn site<'a>(&self, used: Use, slot: &'a Slot, unplaced: Option<&Unplaced>) -> Site<'a> {
        let buffer = &self[used.buffer];
        let base = buffer.address.unwrap_or(0);
        let reach = match used.bytes() {
            None => Some(0..buffer.bytes()),
            Some(_) if slot.motion.is_empty() || unplaced.is_some_and(|unplaced| unplaced.motion.is_some()) => None,
            all_trips => all_trips,
        };
        Site {
            space: slot.space,
            buffer: unplaced.map(|unplaced| unplaced.number),
            partition: slot.partition,
            address: base.saturating_add_signed(used.offset),
            pattern: &slot.pattern,
            reach: reach.map(|reach| base + reach.start..base + reach.end),
        }
    }
}
