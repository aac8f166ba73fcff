//! Colouring with an order that suits each memory.
//!
//! PSUM has a few equal banks, so its graph is an interval graph, and colouring in order of time is optimal. SBUF is
//! coloured as Welsh and Powell do: the request whose neighbours take most space chooses first, as it has least choice.

use std::cmp::Reverse;

use super::coloring::{best_of_rounds, color};
use super::{Allocator, Request};

pub struct ByTime;

impl Allocator for ByTime {
    fn place(&self, requests: &[Request], capacity: u32) -> Vec<Option<u32>> {
        color(requests, capacity, &super::order(requests, |at| requests[at].live.start))
    }
}

pub struct ByDegree;

impl Allocator for ByDegree {
    fn place(&self, requests: &[Request], capacity: u32) -> Vec<Option<u32>> {
        let started = Totals::new(requests, |request| request.live.start);
        let ended = Totals::new(requests, |request| request.live.end);
        let degree = |request: &Request| started.before(request.live.end) - ended.before(request.live.start + 1);
        // Degrees within a factor of two count as equal, so that the tiles of a loop are still coloured in their order.
        let classes: Vec<u32> = requests.iter().map(|request| degree(request).max(1).ilog2()).collect();
        best_of_rounds(requests, |failures| {
            let priority = |at: usize| (Reverse(failures[at]), Reverse(classes[at]), requests[at].live.start);
            color(requests, capacity, &super::order(requests, priority))
        })
    }
}

/// Positions in order, each with the total size of the requests up to it.
struct Totals(Vec<(u32, u64)>);

impl Totals {
    fn new(requests: &[Request], position: fn(&Request) -> u32) -> Self {
        let mut totals: Vec<(u32, u64)> =
            requests.iter().map(|request| (position(request), request.size.into())).collect();
        totals.sort_unstable();
        for at in 1..totals.len() {
            totals[at].1 += totals[at - 1].1;
        }
        Self(totals)
    }

    fn before(&self, position: u32) -> u64 {
        self.0[..self.0.partition_point(|&(at, _)| at < position)].last().map_or(0, |&(_, total)| total)
    }
}
