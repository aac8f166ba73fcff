//! Finds what each instruction of a segment must wait for: in memory, on a shared port, and on its own semaphore.
//!
//! An operand that moves with a loop counts as touching, on every trip, all that it touches on any. Then every trip is
//! like the second, so two suffice to see what one trip owes the last. The second is walked with one trip of its inner
//! loops, whose own edges are known by then, so the work is linear in the depth and not exponential.

use floe_dependence::{Kind, Site, Tracker};
use floe_isa::{Target, contention::Ports};

use super::Position;
use super::counters::Counters;
use crate::listing::{Node, Place, Run, for_each_run};

/// On which trip of some enclosing loop an instruction is seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trip {
    /// Each instruction is seen once on the first trip of all its loops, in order. It waits only for earlier ones.
    First,
    Later,
}

/// Calls `visit` with each instruction and those that it must wait for, latest first.
pub fn find(segment: &[Node], counters: &Counters, target: &Target, visit: impl FnMut(Trip, Position, &[Position])) {
    let mut finder = Finder {
        target,
        counters,
        visit,
        tracker: Tracker::new(target),
        trace: Vec::with_capacity(counters.len() as usize),
        port_holders: [None; 2],
        semaphore_holders: vec![None; target.semaphores as usize],
        found: Vec::new(),
    };
    finder.walk(segment, &mut 0);
}

struct Finder<'a, F> {
    target: &'a Target,
    counters: &'a Counters,
    visit: F,
    tracker: Tracker,
    /// The instructions that the tracker has seen.
    trace: Vec<Position>,
    port_holders: [Option<Position>; 2],
    semaphore_holders: Vec<Option<Position>>,
    found: Vec<Position>,
}

impl<F: FnMut(Trip, Position, &[Position])> Finder<'_, F> {
    fn walk(&mut self, nodes: &[Node], next: &mut Position) {
        for node in nodes {
            if let Node::Run(run) = node {
                self.add(Trip::First, next, run);
            }
            for body in node.bodies() {
                let mut again = *next;
                self.walk(body, next);
                for_each_run(body, &mut |run| self.add(Trip::Later, &mut again, run));
            }
        }
    }

    fn add(&mut self, trip: Trip, next: &mut Position, run: &Run) {
        let (position, counted) = (*next, &self.counters[*next]);
        *next += 1;
        self.trace.push(position);
        self.found.clear();
        let in_memory = self.tracker.add(&run.instruction, site).iter().filter(|found| found.kind != Kind::InOrder);
        self.found.extend(in_memory.map(|found| self.trace[found.on as usize]));

        let ports = Ports::of(&run.instruction, self.target);
        for (holder, _) in self.port_holders.iter_mut().zip([ports.sbuf, ports.psum]).filter(|&(_, holds)| holds) {
            self.found.extend(holder.replace(position).filter(|&last| self.counters[last].engine != counted.engine));
        }
        if counted.is_transfer() {
            self.found.extend(self.semaphore_holders[usize::from(counted.semaphore)].replace(position));
        }
        self.found.sort_unstable_by(|a, b| b.cmp(a));
        self.found.dedup();
        (self.visit)(trip, position, &self.found);
    }
}

fn site(Place { operand, read_only, motion }: &Place) -> Option<Site<'_>> {
    let motion = motion.as_deref();
    (!read_only).then(|| Site {
        space: operand.space,
        buffer: motion.and_then(|motion| motion.parameter),
        partition: operand.partition,
        address: operand.address,
        pattern: motion.map_or(&*operand.pattern, |motion| &motion.swept),
        reach: motion.and_then(|motion| motion.reach.clone()),
    })
}
