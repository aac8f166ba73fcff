//! Moves on-chip buffers so that each takes the space that has been free for longest.
//!
//! Allocation packs buffers tightly, and may give one the address of another whose last instruction has only just
//! started. The newcomer would then wait for it, and for a store that is microseconds. Here each life is lengthened to
//! when the hardware is done with it, and the buffers are moved apart. Successive tiles of a loop thus rotate through
//! as many addresses as it takes for DMA to overlap compute, and as fit. Hand-placed buffers stay where they are.
//!
//! A buffer that has no address yet only gets its `reuse_distance`, for the allocators to keep.

use floe_mlir::Pass;
use floe_options::BackEndPass;
use rayon::prelude::*;

use crate::allocation::{Claim, Request, independent_groups, rotation};
use crate::completion::Completion;
use crate::liveness::Liveness;
use crate::memory::Memory;
use crate::program::Program;
use crate::stage::{Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Place on-chip buffers so that reusing an address causes no wait";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass = Pass::on_module(BackEndPass::Rotate.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
    .options(&[VERIFY.spec]);

fn run(program: &mut Program, settings: &Settings) -> Result<()> {
    let (liveness, completion) = rayon::join(|| Liveness::of(program), || Completion::of(program));
    let delays = program.target.reuse_delays;
    for buffer in liveness.used() {
        let delay_ns = if program[buffer].address.is_some() { delays.on_chip_ns } else { delays.before_allocation_ns };
        program.notes[buffer.index()].reuse_distance =
            completion.after(buffer, delay_ns).saturating_sub(liveness.life(buffer).end);
    }
    for space in Memory::SPACES {
        rotate(program, &liveness, Memory::new(program, space, settings.strategy));
    }
    Ok(())
}

fn rotate(program: &mut Program, liveness: &Liveness, memory: Memory) {
    let (buffers, fixed) = memory.divide(program, liveness, |buffer| program.notes[buffer.index()].is_movable);
    let movable = buffers.iter().map(|&buffer| memory.request(program, liveness, buffer, Claim::Spillable));
    let requests: Vec<Request> = movable.chain(fixed).collect();
    let address = |&at: &usize| requests[at].fixed().or_else(|| memory.address(&program[buffers[at]]));
    let place = |group: Vec<usize>| {
        let own: Vec<Request> = group.iter().map(|&at| requests[at].clone()).collect();
        let present: Vec<u32> = group.iter().filter_map(address).collect();
        group.into_iter().zip(rotation::rotate(&own, &present, memory.capacity))
    };
    let placed: Vec<(usize, u32)> = independent_groups(&requests).into_par_iter().flat_map_iter(place).collect();
    for (at, address) in placed.into_iter().filter(|&(at, _)| at < buffers.len()) {
        memory.place(program, buffers[at], address);
    }
}
