//! Runs one function on symbols.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use floe_isa::{Engine, Instruction, Register, Space, Value};
use floe_walrus::model::{BufferId, IndexId, Role};
use rustc_hash::FxHashMap;

use super::memory::{Bytes, Memory, Piece, Walk};
use crate::program::{Action, Program, Step, Use};
use crate::stage::Result;

/// How many marks have been passed, and the serial number of a step.
pub type Event = (u64, u32);
/// A digest of what a step reads in each operand, and then in hidden state. `None` where that is nothing, or undefined.
pub type Seen = Vec<Option<u64>>;

/// Loops on data that are nested deeper than this run once.
const DEEPEST_REPEATED: usize = 4;

/// A buffer with no address has a memory to itself. On chip, a row of partitions that are treated alike has one each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    space: Space,
    buffer: Option<BufferId>,
    partition: u32,
}

/// A loop or a choice that is running.
struct Open {
    start: usize,
    trip: u64,
    index: Option<IndexId>,
}

pub struct Machine<'a> {
    program: &'a Program,
    /// Every function, for the callees.
    module: &'a [Program],
    /// Steps that are not in this were added by allocation.
    original: &'a Program,
    /// The partitions at which some operand starts or ends. Each stands for those up to the next.
    bands: BTreeSet<u32>,
    /// For each depth of control, the memories that last as long as its body.
    scopes: Vec<FxHashMap<Place, Memory>>,
    /// Registers, and without one the reduce accumulators.
    hidden: FxHashMap<(Engine, Option<Register>), u64>,
    open: Vec<Open>,
    marks_passed: u64,
}

fn name(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, module: &'a [Program], original: &'a Program) -> Self {
        let uses = original.steps.iter().flat_map(|&step| original.uses(step));
        let uses = uses.filter(|used| used.slot.space != Space::Hbm).map(|used| used.slot.partitions());
        let on_chip = original.function.buffers.iter().filter(|buffer| buffer.space != Space::Hbm);
        let buffers = on_chip.map(|buffer| (buffer.first_partition.into(), buffer.partitions() as u32));
        let mut bands = BTreeSet::from([0]);
        for partitions in uses.chain(buffers.map(|(first, count)| first..first + count)) {
            bands.extend([partitions.start, partitions.end]);
        }
        let (scopes, hidden) = (vec![FxHashMap::default()], FxHashMap::default());
        Self { program, module, original, bands, scopes, hidden, open: Vec::new(), marks_passed: 0 }
    }

    /// Shows `observe` what each original step sees, and last, without a step, what the parameters hold.
    pub fn run(mut self, script: bool, mut observe: impl FnMut(Event, Option<Step>, Seen) -> Result<()>) -> Result<()> {
        let program = self.program;
        let mut given: Vec<BufferId> = program.function.parameters.clone();
        let operands = program.steps.iter().flat_map(|&step| program.operands(step)).map(|operand| operand.buffer);
        given.extend(
            operands.filter(|&buffer| matches!(program[buffer].role, Role::Constant(_))).collect::<BTreeSet<_>>(),
        );
        for buffer in given {
            let walk = whole(program, buffer);
            self.memory(buffer, 0).write(&walk, &Bytes(vec![Piece::of(name(buffer), walk.length())]));
        }
        let mut position = 0;
        while let Some(&step) = program.steps.get(position) {
            if self.original.has_made(step) {
                let event = (self.marks_passed, step.serial);
                observe(event, Some(step), self.execute(step, name(event)))?;
            } else {
                self.carry(step);
            }
            position = self.next(position, script);
        }
        let results = program
            .function
            .parameters
            .iter()
            .map(|&buffer| Some(name(self.memory(buffer, 0).read(&whole(program, buffer)))));
        observe((u64::MAX, 0), None, results.collect())
    }

    fn execute(&mut self, step: Step, write: u64) -> Seen {
        let program = self.program;
        let is_matmul = matches!(program.instruction(step), Some(Instruction::Matmul(_)));
        let is_read = |used: &Use| used.bytes().is_none() || used.role.reads() && !(is_matmul && used.role.writes());
        let mut seen: Seen =
            program.uses(step).map(|used| is_read(&used).then(|| self.digest(&used)).flatten()).collect();
        match &program.form(step).action {
            Action::Run(instruction) => seen.extend(self.use_hidden_state(instruction, write)),
            Action::Call(callee, _) => self.clobber(callee),
            _ => {}
        }
        for used in program.uses(step).filter(|used| used.role.writes()) {
            let walk = self.walk(&used, None);
            for partition in self.rows(&used) {
                let write = name((write, used.slot.index, partition));
                let (memory, mut bytes) =
                    (self.memory(used.buffer, partition), Bytes(vec![Piece::of(write, walk.length())]));
                if is_matmul && used.role.reads() {
                    bytes = memory.read(&walk).plus(&bytes);
                }
                memory.write(&walk, &bytes);
            }
        }
        seen
    }

    fn digest(&mut self, used: &Use) -> Option<u64> {
        let (walk, mut digest) = (self.walk(used, None), 0);
        for partition in self.rows(used) {
            let bytes = self.memory(used.buffer, partition).read(&walk);
            digest = bytes.0.iter().all(|piece| piece.first.is_some()).then(|| name((digest, &bytes)))?;
        }
        Some(digest)
    }

    fn use_hidden_state<A>(&mut self, instruction: &Instruction<A>, write: u64) -> Seen {
        let mut states = Vec::from_iter(instruction.accumulators().map(|role| (None, role)));
        instruction.for_each_field(|field, value| {
            if let Value::Register(register) = value {
                states.push((Some(register), field.role));
            }
        });
        let engine = instruction.engine();
        let read = states.iter().filter(|(_, role)| role.reads());
        let seen = read.map(|&(state, _)| self.hidden.get(&(engine, state)).copied()).collect();
        self.hidden.extend(states.iter().filter(|(_, role)| role.writes()).map(|&(state, _)| ((engine, state), write)));
        seen
    }

    /// Runs a spill, a reload, or the copy or addition that ends a detour through PSUM.
    fn carry(&mut self, step: Step) {
        let uses: Vec<Use> = self.program.uses(step).collect();
        let (dst, sources) = uses.split_first().expect("an added step moves something");
        for row in 0..dst.slot.pattern.partitions() {
            let read = |source: &Use| {
                let (walk, partition) = (self.walk(source, Some(row)), self.band_of(source, row));
                self.memory(source.buffer, partition).read(&walk)
            };
            let mut bytes = sources.iter().map(read).reduce(|sum, term| sum.plus(&term)).unwrap_or_default();
            let (walk, partition) = (self.walk(dst, Some(row)), self.band_of(dst, row));
            let is_repeat = dst.slot.space != Space::Hbm && partition != u32::from(dst.slot.partition) + row;
            let memory = self.memory(dst.buffer, partition);
            if is_repeat && (sources.len() > 1 || memory.read(&walk) == bytes) {
                continue;
            } else if is_repeat {
                bytes = Bytes::default();
            }
            memory.write(&walk, &bytes);
        }
    }

    /// Forgets what a call of `callee` may overwrite.
    fn clobber(&mut self, callee: &str) {
        self.scopes[0].retain(|place, _| place.space == Space::Hbm || place.buffer.is_some());
        let callee =
            self.module.iter().find(|program| program.function.name == callee).expect("the callee is compiled");
        for buffer in callee.buffer_ids().filter(|&buffer| callee[buffer].space == Space::Hbm) {
            if callee[buffer].address.is_some() && matches!(callee[buffer].role, Role::Temporary | Role::Spill) {
                self.scopes[0].entry(HBM).or_default().write(&whole(callee, buffer), &Bytes::default());
            }
        }
        for &step in &callee.steps {
            if let Action::Call(inner, _) = &callee.form(step).action {
                self.clobber(inner);
            }
        }
    }

    fn rows(&self, used: &Use) -> Vec<u32> {
        self.bands.range(used.slot.partitions()).copied().collect()
    }

    fn band_of(&self, used: &Use, row: u32) -> u32 {
        let partition = if used.slot.space == Space::Hbm { 0 } else { u32::from(used.slot.partition) + row };
        *self.bands.range(..=partition).next_back().expect("a band starts at 0")
    }

    /// Of all of an operand, or in HBM of only `row`.
    fn walk(&self, used: &Use, row: Option<u32>) -> Walk {
        if used.bytes().is_none() {
            return whole(self.program, used.buffer);
        }
        let (pattern, space) = (&used.slot.pattern, used.slot.space);
        let trip = |index| self.open.iter().find(|open| open.index == Some(index)).map_or(0, |open| open.trip as i64);
        let mut moved: i64 = used.slot.motion.iter().map(|motion| motion.elements * trip(motion.index)).sum();
        let mut dims = pattern.address_dims(space);
        if let Some(row) = row.filter(|_| space == Space::Hbm) {
            moved += dims[0].stride * i64::from(row);
            dims = &dims[1..];
        }
        let (base, width) = (self.program[used.buffer].address.unwrap_or(0), pattern.dtype.bytes());
        Walk::new(base as i64 + used.offset + moved * width as i64, width, dims)
    }

    fn memory(&mut self, id: BufferId, partition: u32) -> &mut Memory {
        let buffer = self.program[id].address.is_none().then_some(id);
        let depth = buffer.map_or(0, |id| (self.program.notes[id.index()].depth as usize).min(self.open.len()));
        self.scopes[depth].entry(Place { space: self.program[id].space, buffer, partition }).or_default()
    }

    /// The position of the step that runs after the one at `position`.
    fn next(&mut self, position: usize, script: bool) -> usize {
        let action = |position: usize| &self.program.form(self.program.steps[position]).action;
        if !matches!(action(position), Action::Run(_)) {
            self.marks_passed += 1;
        }
        let (depth, trip) = (self.open.len(), self.open.last().map_or(0, |open| open.trip));
        match *action(position) {
            Action::Run(_) | Action::Call(..) => position + 1,
            Action::For { index, .. } => self.enter(position, Some(index)),
            Action::While => self.enter(position, None),
            Action::If(_) => {
                let then = self.enter(position, None);
                if name(self.marks_passed).is_multiple_of(2) == script { then } else { self.skip_body(position) }
            }
            Action::Test(_) if trip < 1 + u64::from(depth <= DEEPEST_REPEATED) => position + 1,
            Action::Test(_) | Action::Else => self.leave(self.skip_body(position)),
            Action::End => {
                let start = self.open[depth - 1].start;
                match *action(start) {
                    Action::If(_) => self.leave(position + 1),
                    Action::For { trips, .. } if trip + 1 == trips => self.leave(position + 1),
                    _ => {
                        self.open[depth - 1].trip += 1;
                        self.scopes[depth].clear();
                        start + 1
                    }
                }
            }
        }
    }

    fn enter(&mut self, start: usize, index: Option<IndexId>) -> usize {
        self.open.push(Open { start, trip: 0, index });
        self.scopes.push(FxHashMap::default());
        start + 1
    }

    fn leave(&mut self, next: usize) -> usize {
        self.open.pop();
        self.scopes.pop();
        next
    }

    /// The position after the `Else` or `End` that closes the body which follows `position`.
    fn skip_body(&self, position: usize) -> usize {
        let mut depth = 0;
        let closes = |&step: &Step| {
            match self.program.form(step).action {
                Action::Else | Action::End if depth == 0 => return true,
                Action::End => depth -= 1,
                Action::For { .. } | Action::While | Action::If(_) => depth += 1,
                _ => {}
            }
            false
        };
        position + 2 + self.program.steps[position + 1..].iter().position(closes).expect("a body ends")
    }
}

const HBM: Place = Place { space: Space::Hbm, buffer: None, partition: 0 };

fn whole(program: &Program, buffer: BufferId) -> Walk {
    let base = program[buffer].address.unwrap_or(0);
    Walk::over(base..base + program[buffer].bytes())
}
