//! Which semaphore each instruction of a segment counts on, and the count at which it is known to be complete.
//!
//! An engine completes its instructions in order, so they share one semaphore. Transfers do not: the DMA engines drift
//! apart, and two in flight could add up to 16 with neither done. They take the other semaphores in turn, and each
//! follows the last one that had the same. By then that one has nearly always been waited for.

use std::iter;
use std::ops::{Index, Range};

use floe_executable::{Change, Update};
use floe_isa::{Engine, Instruction};

use super::{Edge, Position, Scope};
use crate::listing::{Node, Place, Refusal, Term, Wait};

/// The semaphores below this are the engines', and those above it the transfers'.
pub const BARRIER: u16 = Engine::COUNT as u16;

pub struct Counters {
    instructions: Vec<Counted>,
    loops: Vec<Loop>,
    /// That of the outermost loops.
    depth: usize,
    /// For each semaphore, what it has reached.
    counts: Vec<u64>,
    /// What each engine's semaphore starts from.
    head_starts: [i64; Engine::COUNT],
    transfers: usize,
    /// For each queue, its latest transfer.
    queues: Vec<Option<Position>>,
    /// What a transfer adds.
    dma_engines: u32,
}

pub struct Counted {
    pub engine: Engine,
    pub semaphore: u16,
    /// The transfer before it in its queue.
    pub predecessor: Option<Position>,
    /// The semaphore's count once it has completed for the first time.
    count: u32,
    innermost: Option<u32>,
}

impl Counted {
    pub fn is_transfer(&self) -> bool {
        self.semaphore > BARRIER
    }
}

pub struct Loop {
    pub positions: Range<Position>,
    parent: Option<u32>,
    depth: usize,
    trips: u32,
    /// For each semaphore, what one trip adds.
    per_trip: Vec<u32>,
}

impl Counters {
    pub fn of(segment: &[Node], Scope { target, depth }: Scope) -> Result<Self, Refusal> {
        let mut counters = Self {
            instructions: Vec::with_capacity(segment.len()),
            loops: Vec::new(),
            depth,
            counts: vec![0; target.semaphores as usize],
            head_starts: [0; Engine::COUNT],
            transfers: 0,
            queues: Vec::new(),
            dma_engines: target.dma.engines,
        };
        counters.count(segment, None).map(|()| counters)
    }

    fn count(&mut self, nodes: &[Node], innermost: Option<u32>) -> Result<(), Refusal> {
        for node in nodes {
            match node {
                Node::Run(run) => self.count_instruction(&run.instruction, innermost),
                Node::For { trips, body, location } => {
                    self.count_loop(*trips, body, innermost)?;
                    // Half of the range is kept for a head start.
                    if let Some(count) = self.counts.iter().find(|&&count| i32::try_from(count).is_err()) {
                        let message = format!("by the end of this loop a semaphore counts to {count}, past 31 bits");
                        return Err(Refusal::new(*location, message));
                    }
                }
                _ => unreachable!("a segment holds only instructions and loops"),
            }
        }
        Ok(())
    }

    fn count_instruction(&mut self, instruction: &Instruction<Place>, innermost: Option<u32>) {
        let (engine, is_transfer, position) = (instruction.engine(), instruction.is_dma(), self.len());
        let predecessor = instruction.queue().and_then(|queue| queue.entry(&mut self.queues).replace(position));
        let first = usize::from(BARRIER) + 1;
        let semaphore =
            if is_transfer { first + self.transfers % (self.counts.len() - first) } else { engine as usize };
        self.transfers += usize::from(is_transfer);
        self.counts[semaphore] += if is_transfer { self.dma_engines.into() } else { 1 };
        let (semaphore, count) = (semaphore as u16, self.counts[semaphore] as u32);
        self.instructions.push(Counted { engine, semaphore, predecessor, count, innermost });
    }

    fn count_loop(&mut self, trips: u32, body: &[Node], parent: Option<u32>) -> Result<(), Refusal> {
        let (number, start, before) = (self.loops.len(), self.len(), self.counts.clone());
        let depth = parent.map_or(self.depth, |parent| self.loops[parent as usize].depth + 1);
        self.loops.push(Loop { positions: start..start, parent, depth, trips, per_trip: Vec::new() });
        self.count(body, Some(number as u32))?;
        let per_trip: Vec<u32> = iter::zip(&self.counts, before).map(|(now, before)| (now - before) as u32).collect();
        for (count, &added) in iter::zip(&mut self.counts, &per_trip) {
            *count += u64::from(added) * u64::from(trips - 1);
        }
        (self.loops[number].positions.end, self.loops[number].per_trip) = (self.len(), per_trip);
        Ok(())
    }

    pub fn len(&self) -> Position {
        Position::try_from(self.instructions.len()).expect("fewer than 2^32 instructions")
    }

    pub fn semaphores_used(&self) -> Vec<u16> {
        (0..).zip(&self.counts).filter(|&(_, &count)| count > 0).map(|(semaphore, _)| semaphore).collect()
    }

    /// Innermost first.
    fn loops_around(&self, position: Position) -> impl Iterator<Item = &Loop> {
        let get = |number: Option<u32>| Some(&self.loops[number? as usize]);
        iter::successors(get(self[position].innermost), move |inner| get(inner.parent))
    }

    /// The loop into whose previous trip a carried edge reaches.
    pub fn carrier(&self, edge: Edge) -> &Loop {
        let mut loops = self.loops_around(edge.awaited);
        loops.find(|around| around.positions.contains(&edge.waiter)).expect("only a loop carries an edge")
    }

    pub fn update(&self, position: Position) -> Update {
        let value = if self[position].is_transfer() { self.dma_engines } else { 1 };
        Update { semaphore: self[position].semaphore, change: Change::Add, value }
    }

    /// On a loop's first trip, a carried edge waits for a trip that never ran. That asks only for work from before the
    /// loop, but the count may be below zero. Returns the updates that give the engines' semaphores a head start.
    pub fn make_room_for(&mut self, edges: &[Edge]) -> Vec<(Engine, Update)> {
        for &edge in edges.iter().filter(|edge| edge.is_carried()) {
            let Wait { semaphore, constant, .. } = self.threshold(edge);
            if let Some(head_start) = self.head_starts.get_mut(usize::from(semaphore)) {
                *head_start = (*head_start).max(-constant);
            }
        }
        let update = |engine, value| Update { semaphore: engine as u16, change: Change::Add, value: value as u32 };
        let starts = iter::zip(Engine::ALL, self.head_starts).filter(|&(_, value)| value > 0);
        starts.map(|(engine, value): (Engine, i64)| (engine, update(engine, value))).collect()
    }

    pub fn wait(&self, edge: Edge) -> Wait {
        let wait = self.threshold(edge);
        let head_start = self.head_starts.get(usize::from(wait.semaphore)).unwrap_or(&0);
        // A transfer's count is below zero only if its loop has more transfers than there are semaphores. It then
        // waits for a later one, which has been issued too.
        Wait { constant: (wait.constant + head_start).max(0), ..wait }
    }

    fn threshold(&self, edge: Edge) -> Wait {
        let Counted { semaphore, count, .. } = self[edge.awaited];
        let mut wait = Wait { semaphore, constant: count.into(), terms: Vec::new() };
        for around in self.loops_around(edge.awaited) {
            let multiple = i64::from(around.per_trip[usize::from(semaphore)]);
            if !around.positions.contains(&edge.waiter) {
                wait.constant += multiple * i64::from(around.trips - 1);
                continue;
            }
            if wait.terms.is_empty() && edge.is_carried() {
                wait.constant -= multiple;
            }
            wait.terms.insert(0, Term { depth: around.depth, multiple });
        }
        wait
    }
}

impl Index<Position> for Counters {
    type Output = Counted;

    fn index(&self, position: Position) -> &Counted {
        &self.instructions[position as usize]
    }
}
