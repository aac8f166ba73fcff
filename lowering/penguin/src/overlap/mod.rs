//! Orders the ops of a block by playing it on two clocks: that of the engines, and that of the links.
//!
//! The engines take the earliest op whose inputs have arrived, so the order changes only where they would wait. The
//! links take the earliest collective that is ready, with the like ones that cost little more to send with it.

mod graph;

use std::collections::BTreeSet;

use floe_penguin::CollectiveOp;
use itertools::Itertools;

pub use self::graph::Graph;
use self::graph::Message;
use crate::heuristics::{AHEAD_IN_HBM, COMBINED_SHARE, MOST_PASSED_OVER, SLACK_TO_WAIT};

/// One op, or the collectives that become one.
pub type Turn = Vec<usize>;

pub fn order(graph: &Graph) -> Vec<Turn> {
    let mut player = Player::new(graph);
    while !player.left.is_empty() {
        let next = player.next_for_engines();
        match player.next_for_links(next) {
            Some(collective) => player.send(collective),
            None => player.run(next.expect("the first op that is left is ready")),
        }
    }
    player.turns
}

struct Player<'a, 'c> {
    graph: &'a Graph<'c>,
    users: Vec<Vec<usize>>,
    /// How many of each op's needs have not had their turns.
    unmet: Vec<usize>,
    /// When the last of each op's inputs arrives, of those that have had their turns.
    arrivals: Vec<f64>,
    /// When each op would start in the order of the program, were collectives free.
    due: Vec<f64>,
    /// The first op that does something with each op's results.
    first_users: Vec<usize>,
    /// The ops that have not had their turns, and those of them that could: for the engines, and for the links.
    left: BTreeSet<usize>,
    ready: [BTreeSet<usize>; 2],
    unsent: BTreeSet<usize>,
    /// The ops that have had their turns before an earlier one.
    ahead: BTreeSet<usize>,
    now: f64,
    links_free: f64,
    turns: Vec<Turn>,
}

impl<'a, 'c> Player<'a, 'c> {
    fn new(graph: &'a Graph<'c>) -> Self {
        let (nodes, count) = (&graph.nodes, graph.nodes.len());
        let (mut users, mut ready) = (vec![Vec::new(); count], [BTreeSet::new(), BTreeSet::new()]);
        for (op, node) in nodes.iter().enumerate() {
            node.needs.iter().for_each(|&need| users[need].push(op));
            ready[usize::from(node.message.is_some())].extend(node.needs.is_empty().then_some(op));
        }
        let mut first_users = vec![count; count];
        for op in (0..count).rev() {
            let is_view = |user: usize| nodes[user].ns == 0.0 && nodes[user].message.is_none();
            let firsts = users[op].iter().map(|&user| if is_view(user) { first_users[user] } else { user });
            first_users[op] = firsts.min().unwrap_or(count);
        }
        let times = nodes.iter().map(|node| node.ns).chain([0.0]);
        Self {
            graph,
            users,
            unmet: nodes.iter().map(|node| node.needs.len()).collect(),
            arrivals: vec![0.0; count],
            due: times.scan(0.0, |total, ns| Some(std::mem::replace(total, *total + ns))).collect(),
            first_users,
            left: (0..count).collect(),
            ready,
            unsent: (0..count).filter(|&op| nodes[op].message.is_some()).collect(),
            ahead: BTreeSet::new(),
            now: 0.0,
            links_free: 0.0,
            turns: Vec::new(),
        }
    }

    fn message(&self, op: usize) -> &'a Message<'c> {
        self.graph.nodes[op].message.as_ref().expect("it is a collective")
    }

    /// The earliest op that the engines have yet to run.
    fn frontier(&self) -> usize {
        self.left.iter().copied().find(|op| !self.unsent.contains(op)).unwrap_or(self.graph.nodes.len())
    }

    /// Whether HBM has room for `ops` to have their turns now, beside all else that is early.
    fn has_room_for(&self, ops: &[usize]) -> bool {
        let frontier = self.frontier();
        let bytes = |ops: &mut dyn Iterator<Item = &usize>| -> u64 {
            ops.filter(|&&op| op > frontier).map(|&op| self.graph.nodes[op].bytes).sum()
        };
        let (held, more) = (bytes(&mut self.ahead.range(frontier..)), bytes(&mut ops.iter()));
        more == 0 || held == 0 || held + more <= self.graph.target.hbm_bytes / AHEAD_IN_HBM
    }

    fn next_for_engines(&self) -> Option<usize> {
        let ready = &self.ready[0];
        let first = *ready.first()?;
        let is_view = |op: usize| self.graph.nodes[op].ns == 0.0;
        let can_start = |&op: &usize| is_view(op) || self.arrivals[op] <= self.now && self.has_room_for(&[op]);
        Some(ready.iter().copied().find(can_start).unwrap_or(first))
    }

    /// The collective to send before the engines run `next`.
    fn next_for_links(&self, next: Option<usize>) -> Option<usize> {
        let first = *self.ready[1].first()?;
        let Some(next) = next else { return Some(first) };
        let ns = self.graph.nodes[next].ns;
        if ns == 0.0 || !self.has_room_for(&[first]) {
            return None;
        }
        // While the links are busy anyway, more may become ready to go with it.
        let is_idle_by_then = self.links_free < self.now.max(self.arrivals[next]) + ns;
        let is_needed = self.first_users[first] < next;
        (is_needed || is_idle_by_then && !self.can_wait(first, ns)).then_some(first)
    }

    /// Whether `first` and its like are still small, have company to come, and would be in time after `ns` more.
    fn can_wait(&self, first: usize, ns: f64) -> bool {
        let (message, is_like) = (self.message(first), |&&op: &&usize| self.message(op).is_like(self.message(first)));
        let waiting = self.ready[1].iter().filter(is_like).collect_vec();
        let sending = self.graph.link_ns(message, waiting.iter().map(|&&op| self.message(op).bytes).sum());
        let needed = waiting.iter().map(|&&op| self.first_users[op]).fold(self.first_users[first], usize::min);
        let slack = self.due[needed] - self.due[self.frontier()] - ns;
        self.graph.link_ns(message, 0) >= (1.0 - COMBINED_SHARE) * sending
            && slack >= SLACK_TO_WAIT * sending
            && self.unsent.range(..needed).filter(is_like).count() > waiting.len()
    }

    fn run(&mut self, op: usize) {
        let ns = self.graph.nodes[op].ns;
        // A view takes no turn on the engines, and only passes its input's arrival on.
        let done = if ns == 0.0 { self.arrivals[op] } else { self.now.max(self.arrivals[op]) + ns };
        if ns > 0.0 {
            self.now = done;
        }
        self.finish(vec![op], done);
    }

    fn send(&mut self, first: usize) {
        let message = self.message(first);
        let (mut turn, mut rows, mut bytes, mut passed_over) = (vec![first], message.rows, message.bytes, 0);
        let like = self.unsent.iter().copied().filter(|&op| op != first && self.message(op).is_like(message));
        // What the engines run for a companion delays all of the turn, and must cost less than sending that apart.
        let mut patience = self.graph.link_ns(message, 0);
        for other in like.collect_vec() {
            let own = self.message(other);
            let added = self.graph.link_ns(message, bytes + own.bytes) - self.graph.link_ns(message, bytes);
            let pays = rows + own.rows <= CollectiveOp::MOST_ROWS
                && added <= COMBINED_SHARE * self.graph.link_ns(own, own.bytes);
            let producers = pays.then(|| self.producers(other, patience)).flatten();
            let Some(producers) = producers.filter(|ops| self.has_room_for(&[&ops[..], &turn, &[other]].concat()))
            else {
                passed_over += 1;
                if passed_over == MOST_PASSED_OVER {
                    break;
                }
                continue;
            };
            patience +=
                self.graph.link_ns(message, 0) - producers.iter().map(|&op| self.graph.nodes[op].ns).sum::<f64>();
            producers.into_iter().for_each(|op| self.run(op));
            turn.push(other);
            (rows, bytes) = (rows + own.rows, bytes + own.bytes);
        }
        let ready = turn.iter().map(|&op| self.arrivals[op]).fold(self.now, f64::max);
        self.links_free = self.links_free.max(ready) + self.graph.link_ns(message, bytes);
        self.finish(turn, self.links_free);
    }

    /// The ops that `collective` still waits for, in order, if the engines could run them all within `patience`.
    fn producers(&self, collective: usize, mut patience: f64) -> Option<Vec<usize>> {
        let (mut found, mut open) = (BTreeSet::new(), vec![collective]);
        while let Some(op) = open.pop() {
            if self.arrivals[op] > self.now.max(self.links_free) {
                return None;
            }
            for &need in self.graph.nodes[op].needs.iter().filter(|need| self.left.contains(need)) {
                if found.insert(need) {
                    patience -= self.graph.nodes[need].ns;
                    open.push(need);
                }
                if patience < 0.0 || self.unsent.contains(&need) {
                    return None;
                }
            }
        }
        Some(found.into_iter().collect())
    }

    fn finish(&mut self, turn: Turn, done: f64) {
        for op in &turn {
            for set in self.ready.iter_mut().chain([&mut self.left, &mut self.unsent]) {
                set.remove(op);
            }
            self.ahead.extend((self.graph.nodes[*op].bytes > 0).then_some(op));
            for &user in &self.users[*op] {
                self.arrivals[user] = self.arrivals[user].max(done);
                self.unmet[user] -= 1;
                if self.unmet[user] == 0 {
                    self.ready[usize::from(self.graph.nodes[user].message.is_some())].insert(user);
                }
            }
        }
        self.turns.push(turn);
    }
}
