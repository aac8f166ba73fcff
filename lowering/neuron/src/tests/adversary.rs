//! Runs streams with the least order that the hardware promises: whatever can start does, and only then does some
//! work in flight, chosen at random, make progress.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use floe_executable::{Change, Operand, Step, Threshold, Update};
use floe_isa::{
    ActivationTable, BranchCondition, Engine, Instruction, Queue, RegisterOp, Space, Target, contention::Ports,
};

use super::Streams;
use super::meaning::Event;

pub fn run(streams: &Streams, events: &[Event], target: &Target, seed: u64) -> Result<()> {
    let own_events = |engine| (0..events.len()).filter(|&at| events[at].instruction.engine() == engine).collect();
    let sequencer = |engine| Sequencer { next: 0, registers: [0; 64], events: own_events(engine), flying: [].into() };
    let mut core = Core {
        events,
        target,
        sequencers: Engine::ALL.map(sequencer),
        semaphores: vec![0; target.semaphores as usize],
        transfers: Vec::new(),
        states: vec![State::Waiting; events.len()],
        table: None,
    };
    let mut rng = Rng::with_seed(seed);
    loop {
        for (engine, stream) in streams.iter().enumerate() {
            while let Some(step) = stream.get(core.sequencers[engine].next).filter(|step| core.is_ready(engine, step)) {
                core.start(engine, step).with_context(|| format!("at `{step}`"))?;
            }
        }
        let has_ended = (0..Engine::COUNT).all(|engine| core.sequencers[engine].next == streams[engine].len());
        if has_ended {
            ensure!(core.states.iter().all(|&state| state == State::Complete), "the streams end before their work");
            return Ok(());
        }
        ensure!(core.make_progress(&mut rng), "the streams are in a deadlock");
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Flying,
    Complete,
}

/// Something that has started: the event that it is, if any, and what remains of its update.
type Flight = (Option<usize>, Option<Update>);

struct Sequencer {
    next: usize,
    registers: [u32; 64],
    /// Those that it has yet to start.
    events: VecDeque<usize>,
    /// These complete in order.
    flying: VecDeque<Flight>,
}

struct Core<'a> {
    events: &'a [Event],
    target: &'a Target,
    sequencers: [Sequencer; Engine::COUNT],
    semaphores: Vec<u32>,
    /// These complete piece by piece, and in any order but within a queue.
    transfers: Vec<(Option<Queue>, Flight)>,
    states: Vec<State>,
    table: Option<ActivationTable>,
}

impl Core<'_> {
    fn is_ready(&self, engine: usize, step: &Step) -> bool {
        step.conditions().all(|condition| {
            let threshold = match condition.threshold {
                Threshold::Constant(count) => count,
                Threshold::Register(register) => self.sequencers[engine].registers[usize::from(register.0)],
            };
            self.semaphores[usize::from(condition.semaphore)] >= threshold
        })
    }

    fn start(&mut self, engine: usize, step: &Step) -> Result<()> {
        let Sequencer { next, registers, .. } = &mut self.sequencers[engine];
        *next += 1;
        let value_of = |register: Option<floe_isa::Register>, constant: i64| {
            register.map_or(constant as u32, |register| registers[usize::from(register.0)])
        };
        let mut event = None;
        match &step.instruction {
            Instruction::Wait(_) => {}
            Instruction::LoadActivationTable(load) => self.table = Some(load.table),
            Instruction::RegisterMove(set) => registers[usize::from(set.dst.0)] = value_of(set.src, set.value),
            Instruction::RegisterAlu(alu) => {
                let apply = if alu.op == RegisterOp::Add { u32::wrapping_add } else { u32::wrapping_mul };
                registers[usize::from(alu.dst.0)] = apply(value_of(Some(alu.lhs), 0), value_of(alu.rhs, alu.value));
            }
            Instruction::Branch(branch) => {
                let (lhs, rhs) = (value_of(branch.lhs, 0), value_of(branch.rhs, branch.value));
                if if branch.condition == BranchCondition::Less { lhs < rhs } else { lhs == rhs } {
                    *next = branch.target as usize;
                }
            }
            work => {
                let resolved = work.map(|operand| {
                    let moved = Operand::BASE_UNIT as u32 * value_of(operand.base, 0) + 4 * value_of(operand.offset, 0);
                    Operand { address: operand.address + u64::from(moved), base: None, offset: None, ..operand.clone() }
                });
                event = Some(self.start_event(engine, &resolved)?);
            }
        }
        match step.instruction.is_dma() {
            true => self.transfers.push((step.queue(), (event, step.update))),
            false => self.sequencers[engine].flying.push_back((event, step.update)),
        }
        Ok(())
    }

    fn start_event(&mut self, engine: usize, instruction: &Instruction<Operand>) -> Result<usize> {
        let own = self.sequencers[engine].events.pop_front().context("the program does no more")?;
        let expected = &self.events[own];
        ensure!(instruction.operands() == expected.instruction.operands(), "the operands are wrong");
        if let Instruction::RegisterLoad(load) = instruction {
            self.sequencers[engine].registers[usize::from(load.dst.0)] = expected.loaded;
        }
        let function = instruction.tabulated_function();
        ensure!(function.is_none_or(|it| self.table.is_some_and(|table| table.holds(it))), "the table is wrong");
        for (other, Event { instruction: theirs, .. }) in self.events.iter().enumerate() {
            match self.states[other] {
                State::Complete => {}
                _ if other < own && conflict(theirs, instruction) => bail!("event {own} overtakes event {other}"),
                State::Flying if self.share_a_port(theirs, instruction) => bail!("event {other} is on the same port"),
                _ => {}
            }
        }
        self.states[own] = State::Flying;
        Ok(own)
    }

    fn share_a_port(&self, first: &Instruction<Operand>, second: &Instruction<Operand>) -> bool {
        let (a, b) = (Ports::of(first, self.target), Ports::of(second, self.target));
        first.engine() != second.engine() && (a.sbuf && b.sbuf || a.psum && b.psum)
    }

    /// Returns whether anything was in flight.
    fn make_progress(&mut self, rng: &mut Rng) -> bool {
        let busy: Vec<usize> = (0..Engine::COUNT).filter(|&at| !self.sequencers[at].flying.is_empty()).collect();
        let Some(choice) = rng.choice(0..busy.len() + self.transfers.len()) else { return false };
        let (event, update) = match choice.checked_sub(busy.len()) {
            None => self.sequencers[busy[choice]].flying.pop_front().unwrap(),
            Some(transfer) => {
                let queue = self.transfers[transfer].0;
                let head = self.transfers.iter().position(|(other, _)| queue.is_some() && *other == queue);
                match &mut self.transfers[transfer].1.1 {
                    Some(update) if update.value == 16 => {
                        update.value = 8;
                        (None, Some(*update))
                    }
                    _ => self.transfers.remove(head.unwrap_or(transfer)).1,
                }
            }
        };
        event.into_iter().for_each(|event| self.states[event] = State::Complete);
        if let Some(Update { semaphore, change, value }) = update {
            let count = &mut self.semaphores[usize::from(semaphore)];
            *count = if change == Change::Add { *count + value } else { value };
        }
        true
    }
}

fn conflict(first: &Instruction<Operand>, second: &Instruction<Operand>) -> bool {
    let on_tensor = [first, second].map(|instruction| instruction.engine() == Engine::Tensor);
    let accumulates = on_tensor[0] && matches!(second, Instruction::Matmul(matmul) if matmul.accumulate);
    let meet = |a: Range<u64>, b: Range<u64>| a.start < b.end && b.start < a.end;
    let partitions = |it: &Operand| it.partition.into()..u64::from(it.partition) + u64::from(it.pattern.partitions());
    let bytes = |it: &Operand| it.address..it.address + it.pattern.byte_span(it.space).end as u64;
    first.operands().iter().any(|&(a, a_role)| {
        second.operands().iter().filter(|(b, _)| a.space == b.space).any(|&(b, b_role)| {
            let overlap = meet(bytes(a), bytes(b)) && (a.space == Space::Hbm || meet(partitions(a), partitions(b)));
            let on_one_bank = a.space == Space::Psum && a.address / 2048 == b.address / 2048;
            overlap && (a_role.writes() || b_role.writes()) && !accumulates
                || on_one_bank && on_tensor[0] != on_tensor[1]
        })
    })
}
