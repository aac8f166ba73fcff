//! Finds what each instruction of a segment must wait for: in memory, on a shared port, and on its own semaphore.
//!
//! An operand that moves with a loop counts as touching, on every trip, all that it touches on any. Then every trip is
//! like the second, so two suffice to see what one trip owes the last. The second is walked with one trip of its inner
//! loops, whose own edges are known by then, so the work is linear in the depth and not exponential.

use floe_dependence::{Kind, Site, Tracker};
use floe_isa::{Space, Target, contention::Ports};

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
pub fn find(
    segment: &[Node],
    counters: &Counters,
    target: &Target,
    mut visit: impl FnMut(Trip, Position, &[Position]),
) {
    let mut trace = Vec::with_capacity(counters.len() as usize);
    walk(segment, &mut 0, &mut trace);
    // No hazard spans two memories, and SBUF's are about half the work.
    let (in_sbuf, elsewhere) = rayon::join(
        || InMemory::of(&trace, target, |space| space == Space::Sbuf),
        || InMemory::of(&trace, target, |space| space != Space::Sbuf),
    );

    let mut port_holders = [None; 2];
    let mut semaphore_holders = vec![None; target.semaphores as usize];
    let mut found = Vec::new();
    for (number, &Seen { trip, position, run }) in trace.iter().enumerate() {
        let counted = &counters[position];
        found.clear();
        found.extend(in_sbuf.before(number).iter().chain(elsewhere.before(number)));

        let ports = Ports::of(&run.instruction, target);
        for (holder, _) in port_holders.iter_mut().zip([ports.sbuf, ports.psum]).filter(|&(_, holds)| holds) {
            found.extend(holder.replace(position).filter(|&last| counters[last].engine != counted.engine));
        }
        if counted.is_transfer() {
            found.extend(semaphore_holders[usize::from(counted.semaphore)].replace(position));
        }
        found.sort_unstable_by(|a, b| b.cmp(a));
        found.dedup();
        visit(trip, position, &found);
    }
}

struct Seen<'a> {
    trip: Trip,
    position: Position,
    run: &'a Run,
}

fn walk<'a>(nodes: &'a [Node], next: &mut Position, trace: &mut Vec<Seen<'a>>) {
    for node in nodes {
        if let Node::Run(run) = node {
            trace.push(Seen { trip: Trip::First, position: *next, run });
            *next += 1;
        }
        for body in node.bodies() {
            let mut again = *next;
            walk(body, next, trace);
            for_each_run(body, &mut |run| {
                trace.push(Seen { trip: Trip::Later, position: again, run });
                again += 1;
            });
        }
    }
}

/// What each instruction of a trace must wait for in some of the memories.
struct InMemory {
    /// Where the list of each instruction starts in `positions`, and where the last ends.
    starts: Vec<usize>,
    positions: Vec<Position>,
}

impl InMemory {
    fn of(trace: &[Seen], target: &Target, includes: fn(Space) -> bool) -> Self {
        let mut tracker = Tracker::new(target);
        let (mut starts, mut positions) = (vec![0], Vec::new());
        for seen in trace {
            let found = tracker.add(&seen.run.instruction, |place| site(place).filter(|site| includes(site.space)));
            positions
                .extend(found.iter().filter(|it| it.kind != Kind::InOrder).map(|it| trace[it.on as usize].position));
            starts.push(positions.len());
        }
        Self { starts, positions }
    }

    fn before(&self, number: usize) -> &[Position] {
        &self.positions[self.starts[number]..self.starts[number + 1]]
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
