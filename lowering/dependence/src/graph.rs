//! All the dependences of a list, as successors in flat arrays: the form that a scheduler wants.

use floe_isa::{Engine, Instruction, Target};

use crate::tracker::Accumulators;
use crate::{Dependence, Kind, Site, Tracker};

/// Edges always run from an earlier instruction to a later one.
pub struct Graph {
    /// Where each instruction's successors start, and then where the last one's end.
    starts: Vec<usize>,
    successors: Vec<(u32, Kind)>,
    predecessor_counts: Vec<u32>,
}

impl Graph {
    /// Seeing the whole list, this leaves more freedom than a [`Tracker`] does with the reduce accumulators.
    /// `site` is also told the position of the instruction.
    pub fn new<'a, A>(target: &Target, list: &[&'a Instruction<A>], site: impl Fn(usize, &'a A) -> Site<'a>) -> Self {
        let (accumulators, mut last_uses) = look_ahead(list, &site);
        let mut tracker = Tracker::new(target);
        let mut edges: Vec<Dependence> = Vec::new();
        let mut predecessor_counts = Vec::with_capacity(list.len());
        for (position, instruction) in list.iter().enumerate() {
            let found = tracker.add_knowing(accumulators[position], instruction, |operand| site(position, operand));
            predecessor_counts.push(found.len() as u32);
            edges.extend_from_slice(found);
            while let Some((_, buffer)) = last_uses.pop_if(|&mut (last, _)| last == position) {
                tracker.forget(buffer);
            }
        }
        Self::from_predecessors(&edges, predecessor_counts)
    }

    fn from_predecessors(edges: &[Dependence], predecessor_counts: Vec<u32>) -> Self {
        let mut starts = vec![0; predecessor_counts.len() + 1];
        edges.iter().for_each(|edge| starts[edge.on as usize + 1] += 1);
        for position in 1..starts.len() {
            starts[position] += starts[position - 1];
        }
        let (mut next, mut edges_left) = (starts.clone(), edges.iter());
        let mut successors = vec![(0, Kind::InOrder); edges.len()];
        for (position, &count) in (0..).zip(&predecessor_counts) {
            for edge in edges_left.by_ref().take(count as usize) {
                successors[next[edge.on as usize]] = (position, edge.kind);
                next[edge.on as usize] += 1;
            }
        }
        Self { starts, successors, predecessor_counts }
    }

    pub fn successors(&self, instruction: usize) -> &[(u32, Kind)] {
        &self.successors[self.starts[instruction]..self.starts[instruction + 1]]
    }

    /// For each instruction.
    pub fn predecessor_counts(&self) -> &[u32] {
        &self.predecessor_counts
    }
}

/// What becomes of the accumulators after each instruction, and each buffer after its last use, latest first.
fn look_ahead<'a, A>(
    list: &[&'a Instruction<A>],
    site: impl Fn(usize, &'a A) -> Site<'a>,
) -> (Vec<Accumulators>, Vec<(usize, u32)>) {
    let mut fates = vec![Accumulators::Kept; list.len()];
    // Whatever follows the list may read them.
    let mut next_fate = [Accumulators::Kept; Engine::COUNT];
    let (mut last_uses, mut seen) = (Vec::new(), Vec::new());
    for (position, instruction) in list.iter().enumerate().rev() {
        if let Some(role) = instruction.accumulators() {
            let before = if role.reads() { Accumulators::Kept } else { Accumulators::Discarded };
            fates[position] = std::mem::replace(&mut next_fate[instruction.engine() as usize], before);
        }
        instruction.for_each_operand(|_, operand| {
            let Some(buffer) = site(position, operand).buffer else { return };
            seen.resize(seen.len().max(buffer as usize + 1), false);
            if !std::mem::replace(&mut seen[buffer as usize], true) {
                last_uses.push((position, buffer));
            }
        });
    }
    (fates, last_uses)
}
