//! States the buffers of one on-chip memory in the terms of the allocators.

use std::ops::Range;

use floe_isa::Space;
use floe_options::Strategy;
use floe_walrus::model::{Buffer, BufferId};

use crate::allocation::{Allocator, Claim, LiveRange, Request, allocator_for};
use crate::liveness::Liveness;
use crate::program::Program;
use crate::stage::{Failure, Result};

/// SBUF or PSUM, counted in granules of its alignment.
#[derive(Clone, Copy)]
pub struct Memory {
    pub space: Space,
    granule: u64,
    pub capacity: u32,
    pub allocator: &'static dyn Allocator,
}

/// Where and when one buffer that has an address lies, or several that overlap.
struct Extent {
    frame: u32,
    space: Range<u32>,
    live: Range<u32>,
}

impl Memory {
    pub const SPACES: [Space; 2] = [Space::Psum, Space::Sbuf];

    pub fn new(program: &Program, space: Space, strategy: Strategy) -> Self {
        let granule = program.target.alignment(space);
        Self {
            space,
            granule,
            capacity: (program.target.capacity(space) / granule) as u32,
            allocator: allocator_for(strategy, space),
        }
    }

    pub fn size(&self, buffer: &Buffer) -> u32 {
        // Any size past the capacity fails alike, and sums of these cannot overflow.
        buffer.bytes().div_ceil(self.granule).clamp(1, u64::from(self.capacity) + 1) as u32
    }

    /// Gives `buffer` an address that an allocator chose.
    pub fn place(&self, program: &mut Program, buffer: BufferId, address: u32) {
        program[buffer].address = Some(u64::from(address) * self.granule);
        program.notes[buffer.index()].is_movable = true;
    }

    pub fn address(&self, buffer: &Buffer) -> Option<u32> {
        Some((buffer.address? / self.granule) as u32)
    }

    /// Refuses a buffer that has its address here and is live across a call, since the callee may be given any address.
    pub fn check_calls(&self, program: &Program, liveness: &Liveness) -> Result<()> {
        let is_at_risk = |&id: &BufferId| {
            program[id].space == self.space && program[id].address.is_some() && liveness.outlives_a_call(id)
        };
        let Some(buffer) = liveness.used().find(is_at_risk) else { return Ok(()) };
        let message =
            format!("this buffer has an address in {}, which a call during its life may overwrite", self.space);
        Err(Failure::new(program[buffer].location, message).help_to_unroll())
    }

    /// The buffers here that are used and that `chosen` accepts, with fixed requests for the space of all the others.
    ///
    /// A kernel's buffers may overlap on purpose, one reading what another wrote. So those that overlap are
    /// reserved as one, from the first use of any to the last.
    pub fn divide(
        &self,
        program: &Program,
        liveness: &Liveness,
        chosen: impl Fn(BufferId) -> bool,
    ) -> (Vec<BufferId>, Vec<Request>) {
        let here = liveness.used().filter(|&buffer| program[buffer].space == self.space);
        let (chosen, others): (Vec<_>, Vec<_>) = here.partition(|&buffer| chosen(buffer));
        let extent = |id: BufferId| {
            let address = program[id].address?;
            let end = address + program[id].bytes();
            let space = (address / self.granule) as u32..end.div_ceil(self.granule) as u32;
            Some(Extent { frame: program.notes[id.index()].frame, space, live: liveness.life(id) })
        };
        let mut extents: Vec<Extent> = others.into_iter().filter_map(extent).collect();
        extents.sort_unstable_by_key(|extent| (extent.frame, extent.space.start));
        extents.dedup_by(|next, kept| {
            let overlaps = next.frame == kept.frame && next.space.start < kept.space.end;
            if overlaps {
                kept.space.end = kept.space.end.max(next.space.end);
                kept.live = kept.live.start.min(next.live.start)..kept.live.end.max(next.live.end);
            }
            overlaps
        });
        let request = |Extent { space, live, .. }| Request::new(space.len() as u32, live, Claim::Fixed(space.start));
        let fixed = extents.into_iter().map(request);
        (chosen, fixed.collect())
    }

    /// The buffers that still need an address, with fixed requests for the others.
    pub fn unplaced(&self, program: &Program, liveness: &Liveness) -> (Vec<BufferId>, Vec<Request>) {
        self.divide(program, liveness, |buffer| program[buffer].address.is_none())
    }

    pub fn request(&self, program: &Program, liveness: &Liveness, buffer: BufferId, claim: Claim) -> Request {
        let request = Request::new(self.size(&program[buffer]), liveness.life(buffer), claim);
        let reusable_at = request.live.end + program.notes[buffer.index()].reuse_distance;
        Request { reusable_at, enclosing: liveness.enclosing_loop(buffer), ..request }
    }

    pub fn live_range<'a>(&self, program: &Program, liveness: &'a Liveness, buffer: BufferId) -> LiveRange<'a> {
        LiveRange { size: self.size(&program[buffer]), uses: liveness.uses(buffer) }
    }
}
