//! Chooses the ways that branches on data go, pass after pass, until each has gone both ways.
//!
//! Branches that test the same write of the same word are one fork, so the streams of both cores decide alike. A script
//! fixes what each fork does on its first visit. The passes so far show which first visit can follow which, and the
//! next script steers every fork towards the earliest untried way that lies beyond it. So forks that are independent
//! are explored in the same pass, and the passes number about as many as the arms of the widest choice.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use floe_isa::{Instruction, Register};

use super::memory::{Memory, Word};
use super::order::STREAMS;
use crate::Place;
use crate::machine::Issued;

/// The number of a fork, and whether its condition holds.
type Way = (usize, bool);

#[derive(Default)]
struct Fork {
    branches: Vec<Place>,
    /// Whether its condition has failed, and whether it has held.
    tried: [bool; 2],
    /// The first visits that have come just before its own, in some stream.
    after: Vec<Way>,
}

#[derive(Default)]
struct Pass {
    /// What was last loaded into each register of each stream.
    loaded: HashMap<(usize, Register), Word>,
    /// The forks that it has found, by the word that they test and the constant that they compare it with.
    found: HashMap<(Word, i64), usize>,
    visited: HashSet<Place>,
    /// Each stream's latest first visit.
    latest: [Option<Way>; STREAMS],
    has_tried_more: bool,
}

#[derive(Default)]
pub struct Coverage {
    forks: Vec<Fork>,
    fork_of: HashMap<Place, usize>,
    pass: Pass,
}

impl Coverage {
    pub fn observe(&mut self, issued: &Issued, memory: &Memory) {
        let (place, stream, pass) = (issued.place, issued.place.stream(), &mut self.pass);
        if let Instruction::RegisterLoad(load) = &*issued.instruction {
            pass.loaded.insert((stream, load.dst), memory.word(place.core(), &load.src));
        }
        let (Instruction::Branch(branch), Some(holds)) = (&*issued.instruction, issued.guessed) else { return };
        let number = *self.fork_of.entry(place).or_insert_with(|| {
            let word = branch.lhs.filter(|_| branch.rhs.is_none()).and_then(|lhs| pass.loaded.get(&(stream, lhs)));
            let new = self.forks.len();
            let number = word.map_or(new, |&word| *pass.found.entry((word, branch.value)).or_insert(new));
            self.forks.resize_with(new.max(number + 1), Fork::default);
            self.forks[number].branches.push(place);
            number
        });
        let fork = &mut self.forks[number];
        pass.has_tried_more |= !std::mem::replace(&mut fork.tried[usize::from(holds)], true);
        if pass.visited.insert(place) {
            let previous = pass.latest[stream].replace((number, holds));
            fork.after.extend(previous.filter(|way| !fork.after.contains(way)));
        }
    }

    /// Ends a pass, and says whether some fork went a new way in it.
    pub fn end_pass(&mut self) -> bool {
        std::mem::take(&mut self.pass).has_tried_more
    }

    /// The branches whose conditions must fail in the next pass, unless every way has been tried.
    pub fn next_script(&self) -> Option<Vec<Place>> {
        let mut open: Vec<_> = self.forks.iter().enumerate().filter(|(_, fork)| fork.tried != [true; 2]).collect();
        open.sort_by_key(|(_, fork)| fork.branches.iter().map(|branch| (branch.stream(), branch.position())).min());
        let mut chosen = BTreeMap::new();
        for &(number, fork) in &open {
            let mut ways = VecDeque::from([(number, fork.tried[0])]);
            while let Some((number, holds)) = ways.pop_front() {
                chosen.entry(number).or_insert_with(|| {
                    ways.extend(&self.forks[number].after);
                    holds
                });
            }
        }
        let denied =
            chosen.into_iter().filter(|(_, holds)| !holds).flat_map(|(number, _)| &self.forks[number].branches);
        (!open.is_empty()).then(|| denied.copied().collect())
    }
}
