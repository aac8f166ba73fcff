//! Colouring that knows about kept loops.
//!
//! The deepest loop is coloured first, so that what finds no room is what runs least often. And time in a loop is a
//! circle: a request of the second half of a trip casts a *shadow* on the start of the next, which those of the first
//! half avoid if they can. A trip's loads can then start while the trip before it still computes.

use std::cmp::Reverse;

use super::coloring::best_of_rounds;
use super::occupancy::Occupancy;
use super::palette::Palette;
use super::{Allocator, Request};

pub struct LoopColoring;

impl Allocator for LoopColoring {
    fn place(&self, requests: &[Request], capacity: u32) -> Vec<Option<u32>> {
        let mut all = requests.to_vec();
        let mut cast = |request| {
            all.push(shadow(request)?);
            Some(all.len() - 1)
        };
        let shadows: Vec<Option<usize>> = requests.iter().map(&mut cast).collect();
        best_of_rounds(requests, |failures| {
            let priority = |at: usize| {
                let Request { size, live, enclosing, .. } = &requests[at];
                (Reverse(failures[at]), Reverse(enclosing.depth), Reverse(*size), live.start)
            };
            let mut occupancy = Occupancy::new(&all);
            let mut palette = Palette::new(capacity);
            for at in super::order(requests, priority) {
                let size = requests[at].size;
                let nodes = [at].into_iter().chain(shadows[at]);
                palette.reset();
                for node in nodes.clone() {
                    palette.avoid(&all[node], occupancy.near(node));
                }
                if let Some(address) =
                    requests[at].fixed().or_else(|| palette.least_recently_used(size, Palette::lowest))
                {
                    nodes.for_each(|node| occupancy.place(node, address..address + size));
                }
            }
            occupancy.addresses()[..requests.len()].to_vec()
        })
    }
}

/// A request that is never live. Its reuse distance reaches as far into the trip as `request` ends past its middle.
fn shadow(request: &Request) -> Option<Request> {
    let body = &request.enclosing.body;
    if body.is_empty() {
        return None;
    }
    let past_middle = request.live.end.checked_sub(body.start.midpoint(body.end))?;
    Some(Request { live: body.start..body.start, reusable_at: body.start + past_middle, ..request.clone() })
}
