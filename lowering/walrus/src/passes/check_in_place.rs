//! Checks that the addresses which came with the program still hold once it is unrolled.
//!
//! A kernel's addresses may be sound on their own, and clash with those of a caller that it has been inlined into.
//! Other builders take buffers that overlap to be meant as views of the same bytes. Here, each claims its place for its
//! life.

use std::ops::Range;

use floe_isa::Space;
use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::{Buffer, BufferId, Role};

use crate::liveness::Liveness;
use crate::program::Program;
use crate::stage::{Failure, Result, Settings, Stage};

const SUMMARY: &str = "Refuse buffers that are live at once at the same address";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass = Pass::on_module(BackEndPass::CheckInPlace.into_str(), SUMMARY, |op, _| STAGE.run_as_check(op));

fn run(program: &mut Program, _: &Settings) -> Result<()> {
    let liveness = Liveness::of(program);
    let life = |buffer: BufferId| match program[buffer].role {
        Role::Temporary | Role::Spill => liveness.life(buffer),
        Role::Input | Role::Output | Role::Constant(_) => 0..u32::MAX,
    };
    let mut placed: Vec<BufferId> = liveness.used().filter(|&buffer| program[buffer].address.is_some()).collect();
    placed.sort_by_key(|&buffer| life(buffer).start);
    let mut live: [Vec<BufferId>; Space::ALL.len()] = Default::default();
    for buffer in placed {
        let claimed = &program[buffer];
        let live = &mut live[program[buffer].space as usize];
        live.retain(|&other| life(other).end > life(buffer).start);
        if let Some(holder) = live.iter().map(|&other| &program[other]).find(|holder| overlap(claimed, holder)) {
            let claimed_bytes = bytes(claimed);
            let held = bytes(holder);
            let space = claimed.space;
            let message =
                format!("once unrolled, this buffer is not in place: bytes {claimed_bytes:?} of {space} are taken");
            return Err(Failure::new(claimed.location, message)
                .note(holder.location, format!("this buffer is live in bytes {held:?}"))
                .help("move one of them, or leave out its address"));
        }
        live.push(buffer);
    }
    Ok(())
}

fn bytes(buffer: &Buffer) -> Range<u64> {
    let address = buffer.address.unwrap_or(0);
    address..address + buffer.bytes()
}

fn overlap(a: &Buffer, b: &Buffer) -> bool {
    let partitions =
        |buffer: &Buffer| buffer.first_partition.into()..u64::from(buffer.first_partition) + buffer.partitions();
    [bytes, partitions].iter().map(|extent| (extent(a), extent(b))).all(|(a, b)| a.start < b.end && b.start < a.end)
}
