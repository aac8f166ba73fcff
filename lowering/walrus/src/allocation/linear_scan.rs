//! Linear scan: one walk in program order, with no second thoughts.
//!
//! Each request takes the tightest gap that keeps the reuse distances. If none is large enough, the live request that
//! ends last loses its place, be that an earlier one or the newcomer.

use super::occupancy::Occupancy;
use super::palette::Palette;
use super::{Allocator, Claim, Request};

pub struct LinearScan;

impl Allocator for LinearScan {
    fn place(&self, requests: &[Request], capacity: u32) -> Vec<Option<u32>> {
        let mut occupancy = Occupancy::new(requests);
        let mut palette = Palette::new(capacity);
        for at in super::order(requests, |at| requests[at].live.start) {
            let request = &requests[at];
            loop {
                let choose = || {
                    palette
                        .reset()
                        .avoid(request, occupancy.near(at))
                        .least_recently_used(request.size, Palette::tightest)
                };
                if let Some(address) = request.fixed().or_else(choose) {
                    occupancy.place(at, address..address + request.size);
                    break;
                }
                let outlasting = occupancy.near(at).filter(|node| node.live.end > request.live.end);
                let spillable = outlasting.filter(|node| requests[node.request].claim == Claim::Spillable);
                let Some(victim) = spillable.max_by_key(|node| node.live.end) else { break };
                occupancy.relocate(victim.request, 0..0);
            }
        }
        occupancy.addresses()
    }
}
