//! Decides what leaves a memory that is too small, and when.
//!
//! A sweep over the program keeps the total size under a limit by evicting whatever is needed again latest. That cuts
//! each life into *stays*, and the allocator places the stays. Where gaps between them defeat it, the limit is lowered
//! and both run again. At a limit of zero every stay lasts one step, which any allocator can place if the step fits.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::{Allocator, Claim, Request, Tenant, crowded, pressure};

/// The eighths of the peak pressure that each round leaves around a stay that found no room. After the last, the limit
/// is zero everywhere.
const EIGHTHS_KEPT: [u64; 12] = [7, 7, 7, 7, 6, 6, 6, 4, 4, 4, 0, 0];

/// A part of a tenant's life, from one use to another, that it spends at one address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stay {
    pub tenant: usize,
    pub live: Range<u32>,
    pub address: u32,
}

pub struct Plan {
    /// The address of each request that cannot be spilled.
    pub residents: Vec<u32>,
    /// In order of their starts.
    pub stays: Vec<Stay>,
}

/// Places `residents` for their whole lives and `tenants` for their uses, or returns a position where even the tenants
/// that are used there do not fit.
pub fn plan(allocator: &dyn Allocator, capacity: u32, residents: &[Request], tenants: &[Tenant]) -> Result<Plan, u32> {
    let mut uses: Vec<(u32, usize)> = Vec::new();
    for (index, tenant) in tenants.iter().enumerate() {
        uses.extend(tenant.uses.iter().map(|&position| (position, index)));
    }
    uses.sort_unstable();
    let lives = residents.iter().map(|resident| resident.live.clone()).chain(tenants.iter().map(Tenant::live));
    let positions = lives.reduce(|all, life| all.start.min(life.start)..all.end.max(life.end)).unwrap_or_default();
    let reserved = pressure(residents, &positions);
    let mut limits: Vec<u64> = reserved.iter().map(|&size| u64::from(capacity).saturating_sub(size)).collect();

    let mut round = 0;
    loop {
        let stays = Sweep::run(tenants, &uses, positions.start, &limits);
        let request = |stay: &Stay| Request::new(tenants[stay.tenant].size, stay.live.clone(), Claim::Spillable);
        let requests: Vec<Request> = residents.iter().cloned().chain(stays.iter().map(request)).collect();
        let addresses = allocator.place(&requests, capacity);
        let crowded = crowded(&requests, &addresses);
        let Some(first) = crowded.first() else {
            let mut addresses = addresses.into_iter().flatten();
            let residents = addresses.by_ref().take(residents.len()).collect();
            let stays = stays.into_iter().zip(addresses).map(|(stay, address)| Stay { address, ..stay }).collect();
            return Ok(Plan { residents, stays });
        };
        match EIGHTHS_KEPT.get(round) {
            Some(&eighths) => {
                let pressure = pressure(&requests[residents.len()..], &positions);
                let index = |position: u32| (position - positions.start) as usize;
                for range in crowded.into_iter().map(|range| index(range.start)..index(range.end)) {
                    let lowered = pressure[range.clone()].iter().max().map_or(0, |peak| peak * eighths / 8);
                    limits[range].iter_mut().for_each(|limit| *limit = lowered.min(*limit));
                }
            }
            None if round == EIGHTHS_KEPT.len() => limits.fill(0),
            None => return Err(first.start),
        }
        round += 1;
    }
}

struct Sweep<'a> {
    tenants: &'a [Tenant<'a>],
    stays: Vec<Stay>,
    /// For each tenant that is present, its stay.
    present: Vec<Option<usize>>,
    /// For each tenant, how many of its uses have passed.
    passed: Vec<usize>,
    /// Present tenants by their next use. An entry whose use has come is stale.
    by_next_use: BinaryHeap<(u32, usize)>,
    total: u64,
}

impl<'a> Sweep<'a> {
    /// The stays, without addresses. `uses` are positions with their tenants, in order, and `limits` start at `first`.
    fn run(tenants: &'a [Tenant<'a>], uses: &[(u32, usize)], first: u32, limits: &[u64]) -> Vec<Stay> {
        let (present, passed) = (vec![None; tenants.len()], vec![0; tenants.len()]);
        let mut sweep = Self { tenants, stays: Vec::new(), present, passed, by_next_use: BinaryHeap::new(), total: 0 };
        let mut steps = uses.chunk_by(|a, b| a.0 == b.0).peekable();
        for (position, &limit) in (first..).zip(limits) {
            let used = steps.next_if(|used| used[0].0 == position).unwrap_or_default();
            if limit == 0 {
                used.iter().for_each(|&(_, tenant)| sweep.leave(tenant));
            }
            used.iter().for_each(|&(_, tenant)| sweep.enter(tenant, position));
            sweep.evict_down_to(limit, position);
            for &(_, tenant) in used {
                sweep.passed[tenant] += 1;
                match tenants[tenant].uses.get(sweep.passed[tenant]) {
                    Some(&next) if limit > 0 => sweep.by_next_use.push((next, tenant)),
                    _ => sweep.leave(tenant),
                }
            }
        }
        sweep.stays
    }

    fn size(&self, tenant: usize) -> u64 {
        self.tenants[tenant].size.into()
    }

    fn enter(&mut self, tenant: usize, position: u32) {
        if let Some(stay) = self.present[tenant] {
            self.stays[stay].live.end = position + 1;
        } else {
            self.present[tenant] = Some(self.stays.len());
            self.stays.push(Stay { tenant, live: position..position + 1, address: 0 });
            self.total += self.size(tenant);
        }
    }

    fn leave(&mut self, tenant: usize) {
        if self.present[tenant].take().is_some() {
            self.total -= self.size(tenant);
        }
    }

    fn evict_down_to(&mut self, limit: u64, position: u32) {
        let (mut victims, mut left) = (Vec::new(), self.total);
        while left > limit
            && let Some((next, tenant)) = self.by_next_use.pop()
            && next > position
        {
            left -= self.size(tenant);
            victims.push((next, tenant));
        }
        // A large victim may have made the small ones before it needless.
        for (next, tenant) in victims.into_iter().rev() {
            if left + self.size(tenant) <= limit {
                left += self.size(tenant);
                self.by_next_use.push((next, tenant));
            } else {
                self.leave(tenant);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocation::coloring::Coloring;

    fn stays(capacity: u32, tenants: &[(u32, &[u32])]) -> Result<Vec<(usize, Range<u32>)>, u32> {
        let tenants: Vec<_> = tenants.iter().map(|&(size, uses)| Tenant { size, uses }).collect();
        Ok(plan(&Coloring, capacity, &[], &tenants)?.stays.into_iter().map(|stay| (stay.tenant, stay.live)).collect())
    }

    #[test]
    fn the_tenant_needed_latest_leaves() {
        let stays = stays(8, &[(4, &[0, 4]), (4, &[1, 3]), (4, &[2])]);
        assert_eq!(stays, Ok(vec![(0, 0..1), (1, 1..4), (2, 2..3), (0, 4..5)]));
    }

    #[test]
    fn a_small_tenant_stays_if_a_large_one_must_leave_anyway() {
        let stays = stays(9, &[(1, &[0, 4]), (8, &[1, 3]), (8, &[2])]);
        assert_eq!(stays, Ok(vec![(0, 0..5), (1, 1..2), (2, 2..3), (1, 3..4)]));
    }

    #[test]
    fn a_step_that_cannot_fit_is_named() {
        assert_eq!(stays(8, &[(5, &[0, 2]), (4, &[1, 2])]), Err(2));
    }
}
