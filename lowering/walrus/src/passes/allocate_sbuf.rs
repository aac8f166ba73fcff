//! Gives every SBUF buffer an address, and spills to HBM what does not fit.
//!
//! Buffers that have addresses keep them. A spilled buffer becomes a new buffer for each segment of its live range, and
//! a slot in HBM that holds it between them. A buffer that lives across run-time control is pinned in SBUF throughout
//! if all such buffers can be; otherwise each lives in its slot, and is reloaded in the regions that use it.

use floe_isa::{DType, DmaCopy, Pattern, Space};
use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::{Access, Buffer, BufferId, Role};
use rayon::prelude::*;

use crate::allocation::spill::{self, Segment};
use crate::allocation::{Claim, LiveRange, Request, independent_groups, place_all};
use crate::liveness::Liveness;
use crate::memory::Memory;
use crate::program::{LOCAL, Program, Step};
use crate::stage::{ALLOCATOR, Failure, Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Place SBUF buffers, spilling to HBM";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::AllocateSbuf.into_str(), SUMMARY, |op, options| STAGE.run_with_allocator(op, options))
        .options(&[ALLOCATOR.spec, VERIFY.spec]);

/// Spills move words, which DMA copies bit for bit.
const WORD: DType = DType::U32;

fn run(program: &mut Program, settings: &Settings) -> Result<()> {
    let memory = Memory::new(program, Space::Sbuf, settings.strategy);
    let liveness = Liveness::of(program);
    memory.check_calls(program, &liveness)?;

    // Decide for each group on its own, in parallel.
    let (buffers, fixed) = memory.unplaced(program, &liveness);
    let own = buffers.iter().map(|&buffer| memory.request(program, &liveness, buffer, Claim::Spillable));
    let requests: Vec<Request> = own.chain(fixed).collect();
    let decide = |members: Vec<usize>| {
        let mut group = Group { program, liveness: &liveness, memory, buffers: Vec::new(), fixed: Vec::new() };
        for at in members {
            match buffers.get(at) {
                Some(&buffer) => group.buffers.push(buffer),
                None => group.fixed.push(requests[at].clone()),
            }
        }
        group.decide()
    };
    let decisions: Vec<_> = independent_groups(&requests).into_par_iter().map(decide).collect();
    let decisions: Result<Vec<Vec<Segment>>, u32> = decisions.into_iter().collect();
    let decisions = decisions.map_err(|position| too_large(program, position))?;

    // Give out the addresses. A buffer with more than one segment, or with a shorter one, is spilled.
    let mut spiller = Spiller { program, liveness: &liveness, memory, stores: Vec::new(), reloads: Vec::new() };
    for segments in decisions.iter().flat_map(|segments| segments.chunk_by(|a, b| a.range == b.range)) {
        let buffer = BufferId(segments[0].range as u32);
        match segments {
            [only] if only.live == liveness.life(buffer) => memory.place(spiller.program, buffer, only.address),
            _ => spiller.spill(buffer, segments),
        }
    }
    // Between two steps, room is made before it is taken.
    let Spiller { stores: mut transfers, reloads, .. } = spiller;
    transfers.extend(reloads);
    program.insert(transfers);
    Ok(())
}

/// Buffers that are never live at once with any others.
struct Group<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    memory: Memory,
    buffers: Vec<BufferId>,
    fixed: Vec<Request>,
}

impl Group<'_> {
    /// The segments of one buffer after another, each with the number of its buffer. Fails with a position at which too
    /// much must be present.
    fn decide(&self) -> Result<Vec<Segment>, u32> {
        let can_pin = |buffer| !self.liveness.outlives_a_call(buffer);
        if self.buffers.iter().all(|&buffer| can_pin(buffer))
            && let Some(segments) = self.without_spills()
        {
            return Ok(segments);
        }
        let pinned_across_control = self.with_spills(|buffer| can_pin(buffer) && !self.liveness.is_local(buffer));
        pinned_across_control.or_else(|_| self.with_spills(|_| false))
    }

    fn requests(&self, buffers: &[BufferId], claim: Claim) -> Vec<Request> {
        let own = buffers.iter().map(|&buffer| self.memory.request(self.program, self.liveness, buffer, claim));
        own.chain(self.fixed.iter().cloned()).collect()
    }

    fn whole_lives(&self, buffers: &[BufferId], addresses: Vec<u32>) -> Vec<Segment> {
        let segment = |(&buffer, address): (&BufferId, u32)| Segment {
            range: buffer.index(),
            live: self.liveness.life(buffer),
            address,
        };
        buffers.iter().zip(addresses).map(segment).collect()
    }

    fn without_spills(&self) -> Option<Vec<Segment>> {
        let addresses =
            place_all(self.memory.allocator, self.requests(&self.buffers, Claim::Spillable), self.memory.capacity)?;
        Some(self.whole_lives(&self.buffers, addresses))
    }

    fn with_spills(&self, is_pinned: impl Fn(BufferId) -> bool) -> Result<Vec<Segment>, u32> {
        let (pinned, spillable): (Vec<_>, Vec<_>) = self.buffers.iter().partition(|&&buffer| is_pinned(buffer));
        let mut owners = Vec::new();
        let mut ranges = Vec::new();
        for buffer in spillable {
            let whole = self.memory.live_range(self.program, self.liveness, buffer);
            let in_one_region = |&a: &u32, &b: &u32| self.liveness.marks_before(a) == self.liveness.marks_before(b + 1);
            for uses in whole.uses.chunk_by(in_one_region) {
                owners.push(buffer);
                ranges.push(LiveRange { uses, ..whole });
            }
        }
        // Kept apart by reuse distances, they would scatter over all the space and leave no room for a large buffer.
        let packed = |request: Request| Request::new(request.size, request.live, request.claim);
        let required: Vec<Request> = self.requests(&pinned, Claim::Required).into_iter().map(packed).collect();
        let plan = spill::plan(self.memory.allocator, self.memory.capacity, &required, &ranges)?;
        let mut segments = self.whole_lives(&pinned, plan.pinned);
        for segment in plan.segments {
            segments.push(Segment { range: owners[segment.range].index(), ..segment });
        }
        segments.sort_by_key(|segment| segment.range);
        Ok(segments)
    }
}

fn too_large(program: &Program, position: u32) -> Failure {
    let step = program.steps[position as usize];
    let mut buffers: Vec<BufferId> = program.uses(step).map(|used| used.buffer).collect();
    buffers.sort_unstable();
    buffers.dedup();
    let in_sbuf = buffers.iter().map(|&buffer| &program[buffer]).filter(|buffer| buffer.space == Space::Sbuf);
    let needed = in_sbuf.map(Buffer::bytes).sum::<u64>();
    let capacity = program.target.capacity(Space::Sbuf);
    let why = if needed > capacity { "which has" } else { "and what is already placed leaves no such room among its" };
    let message =
        format!("the buffers of this instruction take {needed} bytes of each SBUF partition, {why} {capacity}");
    Failure::new(step.location, message).help("use smaller tiles")
}

struct Spiller<'a> {
    program: &'a mut Program,
    liveness: &'a Liveness,
    memory: Memory,
    /// With the positions before which they go.
    stores: Vec<(u32, Step)>,
    reloads: Vec<(u32, Step)>,
}

impl Spiller<'_> {
    /// `segments` are all of `buffer`'s, in order.
    fn spill(&mut self, buffer: BufferId, segments: &[Segment]) {
        let whole = self.program[buffer].clone();
        let life = self.liveness.life(buffer);
        let shape = [whole.partitions(), whole.bytes().div_ceil(WORD.bytes())];
        let slot = Buffer::new(Space::Hbm, WORD, &shape, whole.location).with_role(Role::Spill);
        let slot = self.program.add_buffer(slot, self.program.notes[buffer.index()].depth);
        let in_slot = Access::new(slot, 0, Pattern::row_major(WORD, &shape.map(|extent| extent as u32)));

        let mut uses = self.liveness.uses(buffer);
        for segment in segments {
            let copy =
                self.program.add_buffer(Buffer { element: WORD.into(), shape: shape.into(), ..whole.clone() }, LOCAL);
            self.memory.place(self.program, copy, segment.address);
            let on_chip = Access::new(copy, 0, Pattern::tile(WORD, shape[0] as u32, shape[1] as u32));
            let during =
                uses.split_off(..uses.partition_point(|&at| at < segment.live.end)).expect("a part of the uses");
            if life.start < segment.live.start && !self.overwrites(during[0], buffer) {
                let reload =
                    self.program.new_instruction(DmaCopy::new(on_chip.clone(), in_slot.clone()), whole.location);
                self.reloads.push((segment.live.start, reload));
            }
            if self.redirect(during, buffer, copy) && segment.live.end < life.end {
                let store = self.program.new_instruction(DmaCopy::new(in_slot.clone(), on_chip), whole.location);
                self.stores.push((segment.live.end, store));
            }
        }
    }

    /// Whether the step at `position` writes all of `buffer`, and reads none of it.
    fn overwrites(&self, position: u32, buffer: BufferId) -> bool {
        let whole = &self.program[buffer];
        let step = self.program.steps[position as usize];
        self.program.uses(step).filter(|used| used.buffer == buffer).all(|used| {
            let pattern = &used.slot.pattern;
            !used.role.reads()
                && pattern.is_contiguous(Space::Sbuf)
                && pattern.bytes() == whole.partitions() * whole.bytes()
        })
    }

    /// Makes the steps at `positions` use `to` for `from`. Returns whether any writes it.
    fn redirect(&mut self, positions: &[u32], from: BufferId, to: BufferId) -> bool {
        let mut is_written = false;
        for &position in positions {
            let step = self.program.steps[position as usize];
            is_written |= self.program.uses(step).any(|used| used.buffer == from && used.role.writes());
            let operands = self.program.operands_mut(step).iter_mut();
            operands.filter(|operand| operand.buffer == from).for_each(|operand| operand.buffer = to);
        }
        is_written
    }
}
