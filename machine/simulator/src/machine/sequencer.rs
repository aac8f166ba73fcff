//! One stream's own state: where it is, its registers, and what its engine has loaded. It knows nothing of time.
//!
//! Without data, a register that was loaded from memory is unknown, and so is all that is computed from it. A branch
//! on such a register is guessed, and an operand that it moves keeps its offset.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use floe_executable::{Change, Condition, Executable, Operand, Step, Threshold, Update};
use floe_isa::{
    ActivationTable, Branch, BranchCondition, DgeMode, DmaCopy, Engine, Instruction, Register, RegisterOp, Space, rules,
};
use smallvec::SmallVec;

use crate::Simulator;

/// A stored instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    core: u8,
    pub engine: Engine,
    position: u32,
}

impl Place {
    pub fn new(core: u8, engine: Engine, position: u32) -> Self {
        Self { core, engine, position }
    }

    pub fn core(self) -> usize {
        self.core.into()
    }

    /// Its position in its stream.
    pub fn position(self) -> usize {
        self.position as usize
    }

    pub fn step(self, executable: &Executable) -> &Step {
        &executable.cores[self.core()].stream(self.engine)[self.position()]
    }

    /// Numbers the streams of all cores.
    pub(crate) fn stream(self) -> usize {
        self.core() * Engine::COUNT + self.engine as usize
    }

    pub(crate) fn describe(self, executable: &Executable) -> String {
        executable.describe(self.core(), self.engine, self.position())
    }

    /// Makes `error` a fault of this instruction.
    pub(crate) fn blame(self, executable: &Executable, error: Error) -> Error {
        error.context(self.describe(executable))
    }
}

/// A condition, with its threshold read from any register.
#[derive(Clone, Copy)]
pub struct Wait {
    pub semaphore: u16,
    pub threshold: u32,
}

impl Wait {
    pub fn is_met(self, semaphores: &[u32]) -> bool {
        semaphores[usize::from(self.semaphore)] >= self.threshold
    }
}

pub type Waits = SmallVec<[Wait; 2]>;

/// One execution of a step.
pub struct Issued<'a> {
    pub place: Place,
    pub step: &'a Step,
    /// The step's instruction, with every known offset added to its address.
    pub instruction: Cow<'a, Instruction<Operand>>,
    /// What it has waited for.
    pub waits: Waits,
    /// The word that a `register_store` or a `rank_id` writes, if it is known.
    pub stored: Option<u32>,
    /// For a collective, when the last device of its group is ready for it.
    pub peers_ready: f64,
    pub branched: bool,
    /// Whether the condition of a branch holds, if that had to be guessed.
    pub guessed: Option<bool>,
}

/// What stands in for the data that would decide a branch.
#[derive(Clone, Copy)]
pub struct Guess {
    /// A condition holds this many times, then fails once, and so on.
    pub trips: u32,
}

impl Guess {
    pub const ONCE: Self = Self { trips: 1 };

    pub const NEVER: Self = Self { trips: 0 };

    /// A branch backwards repeats a loop that has had its first trip.
    fn holds(self, backwards: bool, visits: u32) -> bool {
        if backwards { !(visits + 1).is_multiple_of(self.trips.max(1)) } else { visits % (self.trips + 1) < self.trips }
    }
}

#[derive(Clone, Copy)]
struct Word {
    value: Option<u32>,
    from_data: bool,
}

impl Word {
    fn constant(value: i64) -> Self {
        Self { value: Some(value as u32), from_data: false }
    }
}

struct Weights {
    /// K and M.
    shape: (u64, u64),
    is_transpose: bool,
}

pub struct Sequencer<'a> {
    simulator: Simulator<'a>,
    steps: &'a [Step],
    next: Place,
    registers: Vec<Word>,
    /// The register of the last `register_load`.
    loading: Register,
    table: Option<ActivationTable>,
    /// What is loaded at each row and column of the array.
    weights: HashMap<(i64, i64), Weights>,
    /// A bit for each bank of PSUM that a `matmul_loaded` has opened.
    opened_banks: u64,
    guess: Guess,
    /// How often the branch at each position has been guessed.
    guessed: HashMap<u32, u32>,
    /// The positions of the branches whose conditions are guessed never to hold.
    denied: HashSet<u32>,
}

impl<'a> Sequencer<'a> {
    pub fn new(simulator: &Simulator<'a>, core: usize, engine: Engine, guess: Guess) -> Self {
        Self {
            simulator: *simulator,
            steps: simulator.executable.cores[core].stream(engine),
            next: Place { core: core as u8, engine, position: 0 },
            registers: vec![Word::constant(0); simulator.target.registers as usize],
            loading: Register(0),
            table: None,
            weights: HashMap::new(),
            opened_banks: 0,
            guess,
            guessed: HashMap::new(),
            denied: HashSet::new(),
        }
    }

    /// Its next instruction, or the end of its stream.
    pub fn place(&self) -> Place {
        self.next
    }

    pub fn has_guessed(&self) -> bool {
        !self.guessed.is_empty()
    }

    pub fn deny(&mut self, branch: Place) {
        self.denied.insert(branch.position);
    }

    /// An instruction that it can still come to, and that would raise `semaphore` from `count`.
    pub fn next_raise_of(&self, semaphore: u16, count: u32) -> Option<Place> {
        let raises = |update: Update| {
            update.semaphore == semaphore && update.change != Change::Subtract && update.applied_to(count) > count
        };
        let (mut ahead, mut seen) = (vec![self.next.position], HashSet::new());
        while let Some(position) = ahead.pop() {
            let Some(step) = self.steps.get(position as usize).filter(|_| seen.insert(position)) else { continue };
            match &step.instruction {
                _ if step.update.is_some_and(raises) => return Some(Place { position, ..self.next }),
                Instruction::Branch(i) if i.condition == BranchCondition::Always => ahead.push(i.target as u32),
                Instruction::Branch(i) => ahead.extend([i.target as u32, position + 1]),
                _ => ahead.push(position + 1),
            }
        }
        None
    }

    /// What its next instruction waits for, unless the stream has ended.
    pub fn next_waits(&self) -> Result<Option<Waits>> {
        let Some(step) = self.steps.get(self.next.position()) else { return Ok(None) };
        let resolve = |Condition { semaphore, threshold }| {
            let threshold = match threshold {
                Threshold::Constant(count) => count,
                Threshold::Register(register) => self.read(register).value.ok_or_else(|| {
                    let error = anyhow!("its threshold depends on data, so only a run can follow it");
                    self.next.blame(self.simulator.executable, error)
                })?,
            };
            Ok(Wait { semaphore, threshold })
        };
        step.conditions().map(resolve).collect::<Result<_>>().map(Some)
    }

    /// Takes the next instruction, whose waits have been met, and does the sequencer's part of it.
    pub fn issue(&mut self, waits: Waits) -> Result<Issued<'a>> {
        let (place, executable) = (self.next, self.simulator.executable);
        let step = &self.steps[place.position()];
        let instruction = self.place_operands(&step.instruction).map_err(|error| place.blame(executable, error))?;
        let mut issued =
            Issued { place, step, instruction, waits, stored: None, peers_ready: 0.0, branched: false, guessed: None };
        self.next.position += 1;
        self.execute(&mut issued).map_err(|error| place.blame(executable, error))?;
        Ok(issued)
    }

    /// Completes the last `register_load`.
    pub fn receive(&mut self, word: u32) {
        self.write(self.loading, Word { value: Some(word), from_data: true });
    }

    fn read(&self, register: Register) -> Word {
        self.registers[usize::from(register.0)]
    }

    fn read_or(&self, register: Option<Register>, constant: i64) -> Word {
        register.map_or(Word::constant(constant), |register| self.read(register))
    }

    fn write(&mut self, register: Register, word: Word) {
        self.registers[usize::from(register.0)] = word;
    }

    fn place_operands(&self, stored: &'a Instruction<Operand>) -> Result<Cow<'a, Instruction<Operand>>> {
        let mut moves = false;
        stored.for_each_operand(|_, operand| moves |= !operand.is_fixed());
        if !moves {
            return Ok(Cow::Borrowed(stored));
        }
        let placed = stored.try_map(|operand| self.place_operand(operand, stored))?;
        rules::check_stored(&placed, self.simulator.target)?;
        Ok(Cow::Owned(placed))
    }

    fn place_operand(&self, operand: &Operand, instruction: &Instruction<Operand>) -> Result<Operand> {
        let (base, offset) = (self.read_or(operand.base, 0), self.read_or(operand.offset, 0));
        ensure!(
            !(base.from_data || offset.from_data) || instruction.dge_mode() != Some(DgeMode::None),
            "{operand} depends on data, but static descriptors are built when the program is loaded"
        );
        let Some((units, elements)) = base.value.zip(offset.value) else { return Ok(operand.clone()) };
        if let Instruction::DmaCopy(DmaCopy { offset_limit: Some(limit), .. }) = *instruction
            && operand.offset.is_some()
            && instruction.indirection().is_none()
        {
            let offset = i64::from(elements as i32);
            ensure!((0..limit).contains(&offset), "out of bounds: {operand} is moved by {offset}, outside 0..{limit}");
        }
        let distance = i64::from(units) * Operand::BASE_UNIT as i64
            + i64::from(elements as i32) * operand.pattern.dtype.bytes() as i64;
        let outside = || format!("{operand} is out of bounds, once its registers have moved it by {distance} bytes");
        let address = operand.address.checked_add_signed(distance).with_context(outside)?;
        if operand.space == Space::Hbm && instruction.indirection().is_none() {
            let end = address.saturating_add(operand.pattern.byte_span(Space::Hbm).end as u64);
            ensure!(end <= self.simulator.executable.hbm_bytes, outside());
        }
        Ok(Operand { address, offset: None, base: None, ..operand.clone() })
    }

    fn execute(&mut self, issued: &mut Issued) -> Result<()> {
        match &issued.step.instruction {
            Instruction::LoadActivationTable(i) => self.table = Some(i.table),
            Instruction::Activation(i) => match self.table {
                Some(table) => ensure!(table.holds(i.op), "the loaded table, `{table}`, does not hold `{}`", i.op),
                None => bail!("`{}` needs a table, but none has been loaded", i.op),
            },
            Instruction::LoadWeights(i) => {
                let shape = (i.stationary.pattern.partitions().into(), i.stationary.pattern.free_elements());
                self.weights.insert((i.row, i.column), Weights { shape, is_transpose: i.is_transpose });
            }
            Instruction::MatmulLoaded(_) => self.multiply(&issued.instruction)?,
            Instruction::RegisterMove(i) => self.write(i.dst, self.read_or(i.src, i.value)),
            Instruction::RegisterLoad(i) => {
                self.loading = i.dst;
                self.write(i.dst, Word { value: None, from_data: true });
            }
            Instruction::RegisterStore(i) => issued.stored = self.read(i.src).value,
            Instruction::RankId(_) => issued.stored = Some(self.simulator.device as u32),
            Instruction::RegisterAlu(i) => {
                let (lhs, rhs) = (self.read(i.lhs), self.read_or(i.rhs, i.value));
                let value = lhs.value.zip(rhs.value).map(|(lhs, rhs)| compute(i.op, lhs, rhs));
                self.write(i.dst, Word { value, from_data: lhs.from_data || rhs.from_data });
            }
            Instruction::Branch(branch) if self.decide(branch, issued) => {
                (self.next.position, issued.branched) = (branch.target as u32, true);
            }
            _ => {}
        }
        Ok(())
    }

    fn multiply(&mut self, instruction: &Instruction<Operand>) -> Result<()> {
        let Instruction::MatmulLoaded(i) = instruction else { unreachable!("placing keeps the opcode") };
        let (k, m) = (i.moving.pattern.partitions().into(), i.dst.pattern.partitions().into());
        let loaded = self.weights.get(&(i.row, i.column)).context("no weights have been loaded")?;
        let (rows, columns) = loaded.shape;
        ensure!(loaded.is_transpose == i.is_transpose, "it and the load of its weights differ in `is_transpose`");
        ensure!((rows, columns) == (k, m), "it needs weights of {k} x {m}, but those loaded are {rows} x {columns}");
        if i.dst.is_fixed() {
            let bank = i.dst.address / self.simulator.target.psum.bank_bytes;
            self.opened_banks |= u64::from(i.opens) << bank;
            ensure!(self.opened_banks >> bank & 1 == 1, "it adds to bank {bank} of psum, which no matmul has opened");
        }
        Ok(())
    }

    fn decide(&mut self, branch: &Branch, issued: &mut Issued) -> bool {
        let (lhs, rhs) = (self.read_or(branch.lhs, 0), self.read_or(branch.rhs, branch.value));
        match lhs.value.zip(rhs.value) {
            _ if branch.condition == BranchCondition::Always => true,
            Some((lhs, rhs)) => compare(branch.condition, lhs as i32, rhs as i32),
            None => {
                let position = issued.place.position;
                let guess = if self.denied.contains(&position) { Guess::NEVER } else { self.guess };
                let (visits, backwards) = (self.guessed.entry(position).or_default(), branch.target <= position.into());
                let holds = *issued.guessed.insert(guess.holds(backwards, *visits));
                *visits += 1;
                // A branch forwards leaves a loop or skips a block, unless it tests for a word that is not zero.
                // Streams that test the same words thus stay in step.
                let enters =
                    matches!((branch.condition, branch.value, branch.rhs), (BranchCondition::NotEqual, 0, None));
                holds == (backwards || enters)
            }
        }
    }
}

fn compute(op: RegisterOp, lhs: u32, rhs: u32) -> u32 {
    match op {
        RegisterOp::Add => lhs.wrapping_add(rhs),
        RegisterOp::Subtract => lhs.wrapping_sub(rhs),
        RegisterOp::Multiply => lhs.wrapping_mul(rhs),
        RegisterOp::BitwiseAnd => lhs & rhs,
        RegisterOp::BitwiseOr => lhs | rhs,
        RegisterOp::BitwiseXor => lhs ^ rhs,
        RegisterOp::LeftShift => lhs.unbounded_shl(rhs),
        RegisterOp::RightShift => lhs.unbounded_shr(rhs),
    }
}

fn compare(condition: BranchCondition, lhs: i32, rhs: i32) -> bool {
    match condition {
        BranchCondition::Always => true,
        BranchCondition::Equal => lhs == rhs,
        BranchCondition::NotEqual => lhs != rhs,
        BranchCondition::Less => lhs < rhs,
        BranchCondition::LessEqual => lhs <= rhs,
        BranchCondition::Greater => lhs > rhs,
        BranchCondition::GreaterEqual => lhs >= rhs,
    }
}
