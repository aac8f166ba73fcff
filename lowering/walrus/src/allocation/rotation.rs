//! Improves a placement that is already sound, and so cannot fail.
//!
//! Each request, as it starts, moves to the least recently used space among those that are free for its whole live
//! range. Its own is always one of them.

use super::Request;
use super::occupancy::Occupancy;
use super::palette::Palette;

/// New addresses for `requests`, which have `addresses` now.
pub fn rotate(requests: &[Request], addresses: &[u32], capacity: u32) -> Vec<u32> {
    let mut occupancy = Occupancy::new(requests);
    let mut palette = Palette::new(capacity);
    for (at, (request, &address)) in requests.iter().zip(addresses).enumerate() {
        occupancy.place(at, address..address + request.size);
    }
    for at in super::order(requests, |at| requests[at].live.start) {
        let request = &requests[at];
        if request.fixed().is_some() {
            continue;
        }
        // Those that start later will keep their distance when their turn comes.
        let near = occupancy.near(at).filter(|node| node.request != at && node.live.start < request.live.end);
        if let Some(address) = palette.reset().avoid(request, near).least_recently_used(request.size, Palette::lowest) {
            occupancy.relocate(at, address..address + request.size);
        }
    }
    occupancy.addresses().into_iter().flatten().collect()
}
