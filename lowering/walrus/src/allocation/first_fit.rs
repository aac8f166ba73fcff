//! First fit: each request, as it starts, takes the lowest address that is free.
//!
//! It ignores reuse distances, so a loop reuses the same few addresses and its trips wait for one another.

use super::occupancy::Occupancy;
use super::palette::Palette;
use super::{Allocator, Request};

pub struct FirstFit;

impl Allocator for FirstFit {
    fn place(&self, requests: &[Request], capacity: u32) -> Vec<Option<u32>> {
        let mut occupancy = Occupancy::new(requests);
        let mut palette = Palette::new(capacity);
        for at in super::order(requests, |at| requests[at].live.start) {
            let request = &requests[at];
            let lowest = || palette.reset().avoid(request, occupancy.near(at)).lowest(request.size);
            if let Some(address) = request.fixed().or_else(lowest) {
                occupancy.place(at, address..address + request.size);
            }
        }
        occupancy.addresses()
    }
}
