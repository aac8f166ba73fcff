//! List scheduling: whenever an engine is free, it takes the earliest instruction that is ready for it.
//!
//! Engines run their streams in order, and a wait stalls the whole stream. Listing instructions by the time at which
//! they start here therefore gives streams in which nothing waits behind something that could have run later.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use floe_dependence::{Graph, Kind};

use super::clock::{Clock, Needs};
use super::feeders::leads;
use super::shadows::shadows;
use super::{PressureTracker, Task, Time, time};
use crate::heuristics::{
    BARRIER_LEAD_NS, COMPUTE_MARGIN, FEEDER_LEAD_NS, GIVING_WAY_RATIO, LOAD_MARGIN, PREFETCH_PERCENT, PREFETCH_RATIO,
    PSUM_PORT_LEAD_NS, REGION_START_NS, SHORT_REGION_NS, TABLE_PATIENCE,
};

/// The positions of `tasks` in the order in which they should start. `trackers` hold back what would overfill a memory.
pub fn order(clock: Clock, tasks: &[Task], graph: &Graph, trackers: Vec<PressureTracker>) -> Vec<u32> {
    let work_before = |total: &mut Time, task: &Task| Some(std::mem::replace(total, *total + task.timing.work));
    let shadows: HashMap<u32, Vec<u32>> = shadows(tasks, graph).into_iter().collect();
    let mut waiting_for = graph.predecessor_counts().to_vec();
    shadows.values().flatten().for_each(|&load| waiting_for[load as usize] += 1);
    let roots = (0..).zip(&waiting_for).filter(|&(_, &count)| count == 0);
    // Once buffers have addresses, a task that jumps ahead mostly waits for its space.
    let port_lead = if trackers.is_empty() { 0 } else { time(PSUM_PORT_LEAD_NS) };
    let due: Vec<Time> = tasks.iter().scan(0, work_before).collect();
    let short = due.last().copied().filter(|&total| total < time(SHORT_REGION_NS));
    let first = short.map_or(0, |_| due.partition_point(|&due| due < time(REGION_START_NS)));
    let leads = if trackers.is_empty() { vec![0; tasks.len()] } else { leads(tasks, graph, first) };
    let mut scheduler = Scheduler {
        port_lead,
        leads,
        tasks,
        graph,
        shadows,
        trackers,
        clock,
        now: 0,
        due,
        prefetch_slack: short.map(|total| total * PREFETCH_PERCENT / 100),
        pending: roots.map(|(task, _)| Reverse((0, task))).collect(),
        waiting_for,
        ready_at: vec![0; tasks.len()],
        has_started: vec![false; tasks.len()],
        oldest: 0,
        queues: Vec::new(),
        candidates: Vec::new(),
    };
    (0..tasks.len()).map(|_| scheduler.start_next()).collect()
}

/// Ready tasks that compete for the same things, so that only the first need be considered.
struct Queue {
    needs: Needs,
    /// A bit for each tracker in which they open a buffer.
    opens: u32,
    lead: Time,
    tasks: BinaryHeap<Reverse<u32>>,
}

struct Scheduler<'a> {
    tasks: &'a [Task<'a>],
    graph: &'a Graph,
    /// The loads that wait for the start of each collective, though they do not depend on it.
    shadows: HashMap<u32, Vec<u32>>,
    trackers: Vec<PressureTracker>,
    /// How far work through PSUM's port goes ahead of other work of its engine.
    port_lead: Time,
    /// How much earlier work each task may pass.
    leads: Vec<Time>,
    clock: Clock,
    now: Time,
    /// When each task would start if nothing overlapped.
    due: Vec<Time>,
    /// In a short region: how much earlier work any transfer may pass.
    prefetch_slack: Option<Time>,
    /// How many of each task's predecessors have not started.
    waiting_for: Vec<u32>,
    ready_at: Vec<Time>,
    has_started: Vec<bool>,
    /// The first task that has not started.
    oldest: usize,
    /// Tasks whose predecessors have all started, by when they will be ready.
    pending: BinaryHeap<Reverse<(Time, u32)>>,
    queues: Vec<Queue>,
    /// Scratch: the priority, first task and position of each queue that could go now.
    candidates: Vec<(Time, u32, usize)>,
}

impl Scheduler<'_> {
    fn start_next(&mut self) -> u32 {
        let queue = loop {
            match self.choose() {
                Ok(queue) => break queue,
                Err(Some(later)) => self.now = later,
                // Only trackers are in the way. Program order is always a way out, with spills if need be.
                Err(None) => {
                    let earliest = (0..self.queues.len()).max_by_key(|&queue| self.queues[queue].tasks.peek());
                    break earliest.expect("dependences run forward, so some task is ready");
                }
            }
        };
        let Reverse(task) = self.queues[queue].tasks.pop().expect("a chosen queue has a task");
        self.start(task);
        task
    }

    /// The queue whose first task should start now, or else the next time at which anything changes.
    fn choose(&mut self) -> Result<usize, Option<Time>> {
        let now = self.now;
        let next_ready = self.enqueue_ready();
        let mut next =
            self.trackers.iter_mut().filter_map(|tracker| tracker.release_until(now)).chain(next_ready).min();
        self.candidates.clear();
        for (index, queue) in self.queues.iter().enumerate() {
            let Some(&Reverse(task)) = queue.tasks.peek() else { continue };
            let free = self.clock.free_for(&queue.needs);
            if free > now {
                next = Some(next.map_or(free, |next| next.min(free)));
            } else {
                let patience = TABLE_PATIENCE * self.clock.table_switch(&queue.needs);
                let late = if queue.needs.leaves_psum_port_idle() { self.port_lead } else { 0 };
                self.candidates.push((self.priority(task) + patience + late, task, index));
            }
        }
        self.add_overtaken_transfers();
        self.candidates.sort_unstable();
        for &(_, task, queue) in &self.candidates {
            let margin = if self.queues[queue].needs.is_transfer() { LOAD_MARGIN } else { COMPUTE_MARGIN };
            let waits = self.is_early_transfer(task) || self.is_early_barrier(task) || self.gives_way(task);
            if !waits && self.trackers.iter_mut().all(|tracker| tracker.admits(task, margin)) {
                return Ok(queue);
            }
        }
        Err(next)
    }

    /// The least goes first.
    fn priority(&self, task: u32) -> Time {
        self.due[task as usize] + time(FEEDER_LEAD_NS) - self.leads[task as usize]
    }

    /// On the chip nothing holds a transfer back but its place in its stream. A burst of distant prefetches would fill the
    /// queues, and a short region has too little work to do while its own transfers wait behind them.
    fn is_early_transfer(&self, task: u32) -> bool {
        let Task { timing, needs } = self.tasks[task as usize];
        let Some(slack) = self.prefetch_slack.filter(|_| needs.is_transfer()) else { return false };
        self.due[task as usize] > self.due[self.oldest] + PREFETCH_RATIO * timing.work + slack
    }

    /// The other core may not have run ahead as far, and all that follows on the barrier's engine would wait for it.
    fn is_early_barrier(&self, task: u32) -> bool {
        self.tasks[task as usize].needs.other_core
            && self.due[task as usize] > self.due[self.oldest] + time(BARRIER_LEAD_NS)
    }

    /// Whether `task` would hold up an earlier one that can start very soon. Each link of a chain of short instructions
    /// would otherwise wait for a long one, and an urgent transfer would queue behind a prefetch.
    fn gives_way(&self, task: u32) -> bool {
        let Task { timing, needs } = self.tasks[task as usize];
        let short = timing.work / GIVING_WAY_RATIO;
        let is_held_up = |other: u32| {
            let theirs = self.tasks[other as usize];
            other < task && theirs.needs.competes_with(&needs) && (needs.is_transfer() || theirs.timing.work <= short)
        };
        let is_soon = |time: Time| (self.now + 1..=self.now + short).contains(&time);
        let awaits_results = self.pending.peek().is_some_and(|&Reverse((ready, _))| is_soon(ready))
            && self.pending.iter().any(|&Reverse((ready, other))| is_soon(ready) && is_held_up(other));
        let awaits_issuer = |queue: &Queue| {
            queue.tasks.peek().is_some_and(|&Reverse(other)| is_held_up(other))
                && is_soon(self.clock.engine_free(queue.needs.engine))
        };
        awaits_results || (needs.is_transfer() && self.queues.iter().any(awaits_issuer))
    }

    /// A narrow transfer waits for its own few DMA engines, and a wide one only for the idlest. A run of wide ones would
    /// therefore pass it for ever, however urgent it is.
    fn add_overtaken_transfers(&mut self) {
        let free_now = self.candidates.len();
        for (index, queue) in self.queues.iter().enumerate().filter(|(_, queue)| queue.needs.is_transfer()) {
            let Some(&Reverse(task)) = queue.tasks.peek() else { continue };
            let candidates = &self.candidates[..free_now];
            let overtakes = |&(_, other, at): &(Time, u32, usize)| {
                other > task && self.queues[at].needs.shares_dma_engines(&queue.needs)
            };
            if self.clock.engine_free(queue.needs.engine) <= self.now
                && candidates.iter().all(|candidate| candidate.2 != index)
                && candidates.iter().any(overtakes)
            {
                self.candidates.push((self.priority(task), task, index));
            }
        }
    }

    /// Moves the tasks that are ready by now into their queues. Returns when the next will be.
    fn enqueue_ready(&mut self) -> Option<Time> {
        while let Some(&Reverse((ready, task))) = self.pending.peek() {
            if ready > self.now {
                return Some(ready);
            }
            self.pending.pop();
            let (needs, lead) = (self.tasks[task as usize].needs, self.leads[task as usize]);
            let opens = self.trackers.iter().fold(0, |bits, tracker| bits << 1 | u32::from(tracker.would_open(task)));
            match self.queues.iter_mut().find(|queue| (queue.needs, queue.opens, queue.lead) == (needs, opens, lead)) {
                Some(queue) => queue.tasks.push(Reverse(task)),
                None => self.queues.push(Queue { needs, opens, lead, tasks: [Reverse(task)].into() }),
            }
        }
        None
    }

    fn start(&mut self, task: u32) {
        let done = self.clock.run(self.tasks[task as usize], self.now);
        self.trackers.iter_mut().for_each(|tracker| tracker.run(task, done));
        self.has_started[task as usize] = true;
        self.oldest += self.has_started[self.oldest..].iter().take_while(|&&has_started| has_started).count();
        let is_collective = self.tasks[task as usize].timing.collective_time.is_some();
        let held = is_collective.then(|| self.shadows.remove(&task)).flatten().unwrap_or_default();
        let successors = self.graph.successors(task as usize).iter().copied();
        for (successor, kind) in successors.chain(held.into_iter().map(|load| (load, Kind::InOrder))) {
            let at = successor as usize;
            self.ready_at[at] = self.ready_at[at].max(if kind == Kind::InOrder { self.now } else { done });
            self.waiting_for[at] -= 1;
            if self.waiting_for[at] == 0 {
                self.pending.push(Reverse((self.ready_at[at], successor)));
            }
        }
    }
}
