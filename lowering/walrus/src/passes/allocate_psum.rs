//! Gives every PSUM buffer its banks, and moves to SBUF those that find none.
//!
//! A sum in PSUM cannot be saved and restored, since a matmul may accumulate only onto what a matmul wrote. So a
//! spilled buffer lives in SBUF for good, where Vector and Scalar use it as before. Tensor's writes make a *detour*
//! through a borrowed bank, from which Vector copies or adds them. This runs before SBUF is allocated, which it may add
//! to.

use std::ops::Range;

use floe_isa::{AluOp, Engine, Instruction, Pattern, Space, TensorCopy, TensorTensor};
use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::{Access, Buffer, BufferId};

use crate::allocation::{Claim, Request};
use crate::liveness::Liveness;
use crate::memory::Memory;
use crate::program::{LOCAL, Operand, Program, Slot, Step};
use crate::stage::{ALLOCATOR, Failure, Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Place PSUM buffers in banks, spilling to SBUF";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::AllocatePsum.into_str(), SUMMARY, |op, options| STAGE.run_with_allocator(op, options))
        .options(&[ALLOCATOR.spec, VERIFY.spec]);

/// Consecutive Tensor instructions that build up one result for a spilled buffer.
struct Detour {
    home: Access,
    /// Whether the first adds to what `home` holds.
    accumulates: bool,
    /// Of the instructions.
    positions: Vec<u32>,
}

impl Detour {
    fn live(&self) -> Range<u32> {
        self.positions[0]..self.positions[self.positions.len() - 1] + 1
    }
}

fn run(program: &mut Program, settings: &Settings) -> Result<()> {
    let memory = Memory::new(program, Space::Psum, settings.strategy);
    let liveness = Liveness::of(program);
    memory.check_calls(program, &liveness)?;
    let (mut kept, fixed) = memory.unplaced(program, &liveness);
    let mut spilled = vec![false; program.function.buffers.len()];
    kept.iter().for_each(|&buffer| spilled[buffer.index()] = liveness.outlives_a_call(buffer));
    // Each round spills the buffers that found no room in the last, until all that are left do.
    loop {
        kept.retain(|buffer| !spilled[buffer.index()]);
        let detours = if spilled.contains(&true) { find_detours(program, &spilled) } else { Vec::new() };
        if let Some(moving) = detours.iter().find(|detour| !detour.home.offset.terms.is_empty()) {
            let location = program.steps[moving.positions[0] as usize].location;
            return Err(Failure::new(location, "this sum finds no PSUM bank, and cannot spill while a loop moves it")
                .help_to_unroll());
        }
        let own = kept.iter().map(|&buffer| memory.request(program, &liveness, buffer, Claim::Spillable));
        let borrowed = detours.iter().map(|detour| Request::new(1, detour.live(), Claim::Required));
        let requests: Vec<Request> = own.chain(borrowed).chain(fixed.iter().cloned()).collect();
        let addresses = memory.allocator.place(&requests, memory.capacity);
        let (own, borrowed) = addresses.split_at(kept.len());
        if let Some((detour, _)) = detours.iter().zip(borrowed).find(|(_, bank)| bank.is_none()) {
            let message = format!("this needs a PSUM bank, but buffers with addresses hold all {}", memory.capacity);
            return Err(Failure::new(program.steps[detour.positions[0] as usize].location, message));
        }
        if own.iter().all(Option::is_some) {
            kept.iter().zip(own.iter().flatten()).for_each(|(&buffer, &bank)| memory.place(program, buffer, bank));
            let banks = borrowed.iter().flatten().copied();
            spill(program, &liveness, memory, &spilled, detours.into_iter().zip(banks));
            return Ok(());
        }
        kept.iter().zip(own).for_each(|(buffer, bank)| spilled[buffer.index()] = bank.is_none());
    }
}

/// No two of the detours overlap, so one bank is enough for them all.
fn find_detours(program: &Program, spilled: &[bool]) -> Vec<Detour> {
    let mut detours: Vec<Detour> = Vec::new();
    let mut last_can_grow = false;
    for (position, &step) in (0..).zip(&program.steps) {
        let on_spilled = program.uses(step).find(|used| spilled[used.buffer.index()]);
        match (program.instruction(step).map(Instruction::engine), on_spilled) {
            (Some(Engine::Tensor), Some(dst)) => {
                let home = program.access(step, dst.slot);
                let accumulates = dst.role.reads();
                match detours.last_mut() {
                    Some(last) if last_can_grow && accumulates && last.home == home => last.positions.push(position),
                    _ => detours.push(Detour { home, accumulates, positions: vec![position] }),
                }
                last_can_grow = true;
            }
            (Some(_), None) => {}
            _ => last_can_grow = false,
        }
    }
    detours
}

fn spill(
    program: &mut Program,
    liveness: &Liveness,
    memory: Memory,
    spilled: &[bool],
    detours: impl Iterator<Item = (Detour, u32)>,
) {
    let buffers: Vec<BufferId> = program.buffer_ids().filter(|buffer| spilled[buffer.index()]).collect();
    for &buffer in &buffers {
        program[buffer].space = Space::Sbuf;
    }
    let evictions = detours.map(|(detour, bank)| divert(program, memory, detour, bank)).collect();
    for &position in buffers.iter().flat_map(|&buffer| liveness.uses(buffer)) {
        let step = program.steps[position as usize];
        let spaces: Vec<Space> = program.uses(step).map(|used| program[used.buffer].space).collect();
        let follow = |_, slot: &mut Slot| slot.space = spaces[slot.index];
        program.steps[position as usize].form =
            program.edited(step, |instruction| instruction.for_each_operand_mut(follow));
    }
    program.insert(evictions);
}

/// Points the instructions of `detour` at `bank`. Returns the step that takes their result home, and its position.
fn divert(program: &mut Program, memory: Memory, detour: Detour, bank: u32) -> (u32, Step) {
    let end = detour.live().end;
    let Detour { home, accumulates, positions } = detour;
    let location = program.steps[end as usize - 1].location;
    let pattern = Pattern::tile(home.pattern.dtype, home.pattern.partitions(), home.pattern.free_elements() as u32);
    let shape = [pattern.partitions().into(), pattern.free_elements()];
    let first_partition = program[home.buffer].first_partition + home.partition;
    let buffer = program
        .add_buffer(Buffer { first_partition, ..Buffer::new(Space::Psum, pattern.dtype, &shape, location) }, LOCAL);
    memory.place(program, buffer, bank);

    for &position in &positions {
        let step = program.steps[position as usize];
        program.operands_mut(step)[0] = Operand { buffer, offset: 0 };
        program.steps[position as usize].form = program.edited(step, |instruction| match instruction {
            Instruction::Matmul(matmul) => {
                matmul.dst.pattern = pattern.clone();
                matmul.accumulate = position != positions[0];
            }
            Instruction::Transpose(transpose) => transpose.dst.pattern = pattern.clone(),
            _ => unreachable!("Tensor writes PSUM in no other way"),
        });
    }
    let result = Access::new(buffer, 0, pattern);
    let eviction: Instruction<Access> = if accumulates {
        TensorTensor::new(home.clone(), home, result, AluOp::Add).into()
    } else {
        TensorCopy::new(home, result).into()
    };
    (end, program.new_instruction(eviction, location))
}
