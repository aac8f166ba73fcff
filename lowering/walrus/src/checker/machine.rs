//! Runs one function on symbols.

use std::collections::BTreeSet;
use std::ops::Range;

use floe_isa::{Dim, Engine, Instruction, Register, Space, Value};
use floe_walrus::model::{BufferId, IndexId, Role};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Bytes, Cursor, Memory, Piece, Walk};
use super::script::Scripts;
use super::{name, transfer};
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
    /// For the choices in its body, on its first trip.
    script: u64,
}

pub struct Machine<'a> {
    program: &'a Program,
    /// Every function, for the callees.
    module: &'a [Program],
    /// Steps that are not in this were added by allocation.
    original: &'a Program,
    /// The serial numbers of the transfers that are named like computations, and not followed.
    named_transfers: &'a FxHashSet<u32>,
    /// The partitions at which some operand starts or ends. Each stands for those up to the next.
    bands: BTreeSet<u32>,
    /// For each depth of control, the memories that last as long as its body.
    scopes: Vec<FxHashMap<Place, Memory>>,
    /// Registers, and without one the reduce accumulators.
    hidden: FxHashMap<(Engine, Option<Register>), u64>,
    open: Vec<Open>,
    marks_passed: u64,
}

impl<'a> Machine<'a> {
    pub fn new(
        program: &'a Program,
        module: &'a [Program],
        original: &'a Program,
        named_transfers: &'a FxHashSet<u32>,
    ) -> Self {
        let uses = original.steps.iter().flat_map(|&step| original.uses(step));
        let uses = uses.filter(|used| used.slot.space != Space::Hbm).map(|used| used.slot.partitions());
        let on_chip = original.function.buffers.iter().filter(|buffer| buffer.space != Space::Hbm);
        let buffers = on_chip.map(|buffer| (buffer.first_partition.into(), buffer.partitions() as u32));
        let mut bands = BTreeSet::from([0]);
        for partitions in uses.chain(buffers.map(|(first, count)| first..first + count)) {
            bands.extend([partitions.start, partitions.end]);
        }
        let scopes = vec![FxHashMap::default()];
        let hidden = FxHashMap::default();
        Self { program, module, original, named_transfers, bands, scopes, hidden, open: Vec::new(), marks_passed: 0 }
    }

    /// Shows `observe` what each named step sees, and gives what the parameters hold in the end.
    pub fn run(
        mut self,
        scripts: &Scripts,
        script: u64,
        mut observe: impl FnMut(Event, Step, Seen) -> Result<()>,
    ) -> Result<Vec<Bytes>> {
        let program = self.program;
        for buffer in given(self.original) {
            let walk = whole(program, buffer);
            self.memory(buffer, 0).write(&walk, &Bytes(vec![Piece::of(name(buffer), walk.length())]));
        }
        let mut position = 0;
        while let Some(&step) = program.steps.get(position) {
            if let Some([dst, src]) = sides(program, step)
                && !self.named_transfers.contains(&step.serial)
            {
                if dst.slot.space == Space::Hbm { self.store(&dst, &src) } else { self.load(&dst, &src) }
            } else if self.original.has_made(step) {
                let event = (self.marks_passed, step.serial);
                observe(event, step, self.execute(step, name(event)))?;
            } else {
                self.end_detour(step);
            }
            position = self.next(position, scripts, script);
        }
        let parameters = program.function.parameters.iter();
        Ok(parameters.map(|&buffer| self.memory(buffer, 0).read(&whole(program, buffer))).collect())
    }

    fn execute(&mut self, step: Step, write: u64) -> Seen {
        let program = self.program;
        let is_matmul = matches!(program.instruction(step), Some(Instruction::Matmul(_)));
        let is_read = |used: &Use| used.bytes().is_none() || used.role.reads() && !(is_matmul && used.role.writes());
        let mut seen: Seen =
            program.uses(step).map(|used| if is_read(&used) { self.digest(&used) } else { None }).collect();
        match &program.form(step).action {
            Action::Run(instruction) => seen.extend(self.use_hidden_state(instruction, write)),
            Action::Call(callee, _) => self.clobber(callee),
            _ => {}
        }
        for used in program.uses(step).filter(|used| used.role.writes()) {
            let walk = self.walk(&used, moves);
            for Range { start: partition, .. } in self.rows(&used) {
                let write = name((write, used.slot.index, partition));
                let memory = self.memory(used.buffer, partition);
                let mut bytes = Bytes(vec![Piece::of(write, walk.length())]);
                if is_matmul && used.role.reads() {
                    bytes = memory.read(&walk).plus(&bytes);
                }
                memory.write(&walk, &bytes);
            }
        }
        seen
    }

    fn digest(&mut self, used: &Use) -> Option<u64> {
        let walk = self.walk(used, moves);
        self.rows(used)
            .into_iter()
            .try_fold(0, |digest, band| Some(name((digest, self.memory(used.buffer, band.start).digest(&walk)?))))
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

    fn load(&mut self, tile: &Use, tensor: &Use) {
        let from = self.walk(tensor, |_| true);
        let to = self.walk(tile, |_| true);
        let rows = self.memory(tensor.buffer, 0).read(&from);
        let rows = transfer::cast(rows, tensor.slot.pattern.dtype, tile.slot.pattern.dtype);
        let mut rows = Cursor::new(&rows);
        for band in self.rows(tile) {
            self.memory(tile.buffer, band.start).write(&to, &transfer::gather(&mut rows, band, to.length()));
        }
    }

    fn store(&mut self, tensor: &Use, tile: &Use) {
        let from = self.walk(tile, |_| true);
        let to = self.walk(tensor, |_| true);
        let mut rows = Bytes::default();
        for band in self.rows(tile) {
            transfer::spread(&self.memory(tile.buffer, band.start).read(&from), band, &mut rows);
        }
        let rows = transfer::cast(rows, tile.slot.pattern.dtype, tensor.slot.pattern.dtype);
        self.memory(tensor.buffer, 0).write(&to, &rows);
    }

    /// Runs the copy or the addition that brings a sum home from a detour through PSUM.
    fn end_detour(&mut self, step: Step) {
        let uses: Vec<Use> = self.program.uses(step).collect();
        let (dst, sources) = uses.split_first().expect("an added step moves something");
        for band in self.rows(dst) {
            let read = |source: &Use| {
                let walk = self.walk(source, moves);
                self.memory(source.buffer, band.start).read(&walk)
            };
            let bytes = sources.iter().map(read).reduce(|sum, term| sum.plus(&term)).unwrap_or_default();
            let walk = self.walk(dst, moves);
            self.memory(dst.buffer, band.start).write(&walk, &bytes);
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

    /// The bands that an operand spans.
    fn rows(&self, used: &Use) -> Vec<Range<u32>> {
        let partitions = used.slot.partitions();
        let starts = self.bands.range(partitions.clone()).copied();
        starts.clone().zip(starts.skip(1).chain([partitions.end])).map(|(start, end)| start..end).collect()
    }

    /// Along the dimensions of an operand that are `wanted`.
    fn walk(&self, used: &Use, wanted: fn(&&Dim) -> bool) -> Walk {
        if used.bytes().is_none() {
            return whole(self.program, used.buffer);
        }
        let pattern = &used.slot.pattern;
        let space = used.slot.space;
        let trip = |index| self.open.iter().find(|open| open.index == Some(index)).map_or(0, |open| open.trip as i64);
        let moved: i64 = used.slot.motion.iter().map(|motion| motion.elements * trip(motion.index)).sum();
        let base = self.program[used.buffer].address.unwrap_or(0);
        let width = pattern.dtype.bytes();
        Walk::new(
            base as i64 + used.offset + moved * width as i64,
            width,
            pattern.address_dims(space).iter().filter(wanted),
        )
    }

    fn memory(&mut self, id: BufferId, partition: u32) -> &mut Memory {
        let buffer = if self.program[id].address.is_none() { Some(id) } else { None };
        let depth = buffer.map_or(0, |id| (self.program.notes[id.index()].depth as usize).min(self.open.len()));
        self.scopes[depth].entry(Place { space: self.program[id].space, buffer, partition }).or_default()
    }

    /// The position of the step that runs after the one at `position`.
    fn next(&mut self, position: usize, scripts: &Scripts, script: u64) -> usize {
        let action = |position: usize| &self.program.form(self.program.steps[position]).action;
        if !matches!(action(position), Action::Run(_)) {
            self.marks_passed += 1;
        }
        let depth = self.open.len();
        let trip = self.open.last().map_or(0, |open| open.trip);
        let script = self.open.last().map_or(script, |open| open.script + open.trip);
        match *action(position) {
            Action::Run(_) | Action::Call(..) => position + 1,
            Action::For { index, .. } => self.enter(position, Some(index), script),
            Action::While => self.enter(position, None, script),
            Action::If(_) => {
                let (holds, script) = scripts.choose(self.program.steps[position].serial, script);
                let then = self.enter(position, None, script);
                if holds { then } else { self.skip_body(position) }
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

    fn enter(&mut self, start: usize, index: Option<IndexId>, script: u64) -> usize {
        self.open.push(Open { start, trip: 0, index, script });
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

/// A dimension that does not move only repeats bytes, which tells a name nothing new.
fn moves(dim: &&Dim) -> bool {
    dim.stride != 0
}

/// The destination and the source of `step`, if it is a load or a store whose addresses are known.
pub fn sides(program: &Program, step: Step) -> Option<[Use<'_>; 2]> {
    let Some(Instruction::DmaCopy(copy)) = program.instruction(step) else { return None };
    let mut uses = program.uses(step);
    if copy.dst.space == copy.src.space || uses.clone().count() != 2 {
        return None;
    }
    Some([uses.next()?, uses.next()?])
}

/// The buffers that someone else fills: the caller, the loader or the other core.
fn given(program: &Program) -> BTreeSet<BufferId> {
    let mut given = BTreeSet::from_iter(program.function.parameters.iter().copied());
    for &step in &program.steps {
        let is_meeting = program.instruction(step).is_some_and(Instruction::meets_other_core);
        let buffers = program.operands(step).iter().map(|operand| operand.buffer);
        let is_shared = |buffer: BufferId| is_meeting && program[buffer].address.is_some();
        given.extend(buffers.filter(|&buffer| is_shared(buffer) || matches!(program[buffer].role, Role::Constant(_))));
    }
    given
}

fn whole(program: &Program, buffer: BufferId) -> Walk {
    let base = program[buffer].address.unwrap_or(0);
    Walk::over(base..base + program[buffer].bytes())
}
