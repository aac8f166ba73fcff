//! Priority-based graph colouring.
//!
//! Requests interfere when they are live at once, and a colour is a range of addresses. The largest request chooses
//! first, since small ones can fill the gaps that it leaves, and takes the lowest range that no coloured neighbour has
//! or has only just given up. Requests that find none move to the front, and the graph is coloured again.

use std::cmp::Reverse;

use super::occupancy::Occupancy;
use super::palette::Palette;
use super::{Allocator, Request};
use crate::heuristics::COLORING_ROUNDS;

pub struct Coloring;

impl Allocator for Coloring {
    fn place(&self, requests: &[Request], capacity: u32) -> Vec<Option<u32>> {
        best_of_rounds(requests, |failures| {
            let priority = |at: usize| (Reverse(failures[at]), Reverse(requests[at].size), requests[at].live.start);
            color(requests, capacity, &super::order(requests, priority))
        })
    }
}

/// Gives each request in turn the lowest colour that keeps its distance from the neighbours.
pub(super) fn color(requests: &[Request], capacity: u32, order: &[usize]) -> Vec<Option<u32>> {
    let mut occupancy = Occupancy::new(requests);
    let mut palette = Palette::new(capacity);
    for &at in order {
        let request = &requests[at];
        let choose =
            || palette.reset().avoid(request, occupancy.near(at)).least_recently_used(request.size, Palette::lowest);
        if let Some(address) = request.fixed().or_else(choose) {
            occupancy.place(at, address..address + request.size);
        }
    }
    occupancy.addresses()
}

/// Calls `color` with how often each request has failed so far, until none does. Returns what left least unplaced.
pub(super) fn best_of_rounds(requests: &[Request], color: impl Fn(&[u8]) -> Vec<Option<u32>>) -> Vec<Option<u32>> {
    let mut failures = vec![0u8; requests.len()];
    let mut best = Vec::new();
    let mut least_missing = u64::MAX;
    for _ in 0..COLORING_ROUNDS {
        let addresses = color(&failures);
        let mut missing = 0;
        for at in (0..requests.len()).filter(|&at| addresses[at].is_none()) {
            failures[at] += 1;
            missing += u64::from(requests[at].size);
        }
        if missing == 0 {
            return addresses;
        }
        if missing < least_missing {
            least_missing = missing;
            best = addresses;
        }
    }
    best
}
