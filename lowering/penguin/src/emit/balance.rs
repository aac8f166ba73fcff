//! Moves work from Vector to Scalar while that shortens the busier of the two.
//!
//! Emission puts everything that it can on Vector. Scalar can also copy, scale and shift, rectify, and sum a row.

use std::cmp::Reverse;

use floe_isa::{
    Activation, Column, DType, Engine, Instruction, Memset, Opcode, Pattern, Space, TableSet, Target, View,
};
use floe_walrus::model::{Access, Buffer, BufferId, Function, LocId, Statement};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::on_scalar::{Relay, on_scalar};
use crate::heuristics::{
    COSTLY_MOVE, FEWEST_TRANSPOSES_OF_A_LATER_PRELUDE, FEWEST_TRANSPOSES_OF_A_PRELUDE, IDLE_SCALAR_SHARE,
    LARGEST_PSUM_TEMPORARY_BANKS, SHORTEST_SHARED_ROW, SLACK_VECTOR_SHARE,
};
use crate::plan::cost_in;

/// Rows are cut at a multiple of this many elements, so that no word is written by both engines.
const SPLIT_ALIGNMENT: u32 = 16;

/// An instruction that could move, and what all its executions take on each engine.
struct Candidate<'a> {
    /// Its position among the function's instructions.
    position: usize,
    original: &'a Instruction<Access>,
    moved: Box<Instruction<Access>>,
    on_vector: f64,
    on_scalar: f64,
    reads_psum: bool,
}

/// A way to share one instruction, and how all its executions then change the time of each engine and of PSUM's port.
struct Shared {
    position: usize,
    relay: Box<Relay>,
    off_vector: f64,
    on_scalar: f64,
    on_port: f64,
}

/// Work that overlaps, and so is levelled together.
#[derive(Default)]
struct Phase<'a> {
    vector: f64,
    scalar: f64,
    /// The time of PSUM's port, if the two share it.
    port: f64,
    dma: f64,
    tensor: f64,
    shared: Vec<Shared>,
    /// Copies of one instruction, as in a loop and in what that leaves over, run at different times. So they move
    /// together, or each loop would have an engine idle.
    copies: IndexMap<(LocId, Opcode, bool), Vec<Candidate<'a>>, FxBuildHasher>,
}

/// Adds up both engines' time, and finds what could move.
struct Survey<'a> {
    function: &'a Function,
    target: &'a Target,
    /// The loops that are phases of their own. Only a kernel with matmuls has any.
    preludes: Option<Vec<Phase<'a>>>,
    tables: TableSet,
    has_multiplied: bool,
    /// The most elements that a relay may have in PSUM.
    longest_relay: u64,
    position: usize,
}

/// What takes the place of the instruction at `position`.
struct Move {
    position: usize,
    on_scalar: Box<Instruction<Access>>,
    rest: Option<Box<Rest>>,
}

/// The instruction that follows one on Scalar.
enum Rest {
    /// For the end of each row, if only its start has moved.
    OfRows(Instruction<Access>),
    /// The second of a [`Relay`], with the space of its tile.
    Relayed(Instruction<Access>, Space),
}

pub fn balance(function: &mut Function, target: &Target) {
    let preludes = (count(&function.body, Opcode::Matmul) > 0).then(Vec::new);
    // Matmuls need the banks more.
    let banks = if preludes.is_some() { 0 } else { LARGEST_PSUM_TEMPORARY_BANKS };
    let longest_relay = banks * target.psum.bank_bytes / DType::F32.bytes();
    let mut survey =
        Survey { function, target, preludes, tables: TableSet::ANY, has_multiplied: false, longest_relay, position: 0 };
    let mut main = Phase::default();
    survey.add(&function.body, 1.0, &mut main);
    let phases = survey.preludes.into_iter().flatten().chain([main]);
    let mut moves = phases.flat_map(|phase| phase.levelled(function)).collect_vec();

    let columns =
        if target.features.flexible_bias { Vec::new() } else { biases_in_columns(&mut moves, function, target) };
    let mut moves = moves.into_iter().sorted_by_key(|it| it.position).peekable();
    let mut position = 0;
    apply(&mut function.body, &mut function.buffers, &mut || {
        position += 1;
        moves.next_if(|it| it.position == position)
    });
    function.body.splice(0..0, columns);
}

impl<'a> Survey<'a> {
    fn add(&mut self, body: &'a [Statement], executions: f64, phase: &mut Phase<'a>) {
        for statement in body {
            match statement {
                Statement::Instruction(instruction, location) => {
                    self.add_instruction(instruction, *location, executions, phase);
                }
                Statement::For { trips, body, .. }
                    if self.preludes.is_some() && is_prelude(*trips, body, executions > 1.0 || self.has_multiplied) =>
                {
                    let (mut preludes, mut own) = (self.preludes.take(), Phase::default());
                    self.add(body, executions * *trips as f64, &mut own);
                    preludes.get_or_insert_default().push(own);
                    self.preludes = preludes;
                }
                Statement::For { trips, body, .. } => self.add(body, executions * *trips as f64, phase),
                _ => {}
            }
        }
    }

    fn add_instruction(
        &mut self,
        instruction: &'a Instruction<Access>,
        location: LocId,
        executions: f64,
        phase: &mut Phase<'a>,
    ) {
        let Self { function, target, .. } = *self;
        self.position += 1;
        self.has_multiplied |= instruction.opcode() == Opcode::Matmul;
        if instruction.is_dma() {
            let transfer = cost_in(function, instruction, target).transfer;
            phase.dma += executions * transfer.map_or(0.0, |it| it.total_ns) / f64::from(target.dma.engines);
            return;
        } else if instruction.engine() == Engine::Tensor {
            phase.tensor += executions * cost_in(function, instruction, target).busy;
            return;
        } else if !matches!(instruction.engine(), Engine::Vector | Engine::Scalar) {
            return;
        }
        let needed = TableSet::serving_once_loaded(instruction);
        if !self.tables.meets(needed) {
            phase.scalar += executions * target.timing.table_load_ns;
        }
        self.tables = self.tables.then(needed);

        let cost = cost_in(function, instruction, target);
        *if cost.engine == Engine::Vector { &mut phase.vector } else { &mut phase.scalar } += executions * cost.busy;
        phase.port += if cost.ports.psum { executions * cost.busy } else { 0.0 };
        if let Some(moved) = on_scalar(function, instruction, target).map(Box::new) {
            let on_scalar = executions * cost_in(function, &moved, target).busy;
            let (original, on_vector, reads_psum) = (instruction, executions * cost.busy, cost.ports.psum);
            let candidate = Candidate { position: self.position, original, moved, on_vector, on_scalar, reads_psum };
            phase.copies.entry((location, instruction.opcode(), reads_psum)).or_default().push(candidate);
        } else if let Some(relay) = Relay::of(function, instruction).filter(|relay| self.has_room(relay)) {
            let ns = |instruction: &Instruction<Access>| {
                let space = |buffer| if buffer == Relay::TILE { relay.space } else { function[buffer].space };
                let views = instruction.map(|access| View::unplaced(space(access.buffer), &access.pattern));
                executions * floe_isa::cost::cost(&views, target).busy
            };
            let (first, second, whole) = (ns(&relay.first.clone().into()), ns(&relay.second), executions * cost.busy);
            let [off_vector, on_scalar, on_port] = match relay.space {
                Space::Psum => [whole - second, first, first + second],
                _ => [whole, first + second, 0.0],
            };
            phase.shared.push(Shared {
                position: self.position,
                relay: Box::new(relay),
                off_vector,
                on_scalar,
                on_port,
            });
        }
    }

    fn has_room(&self, relay: &Relay) -> bool {
        let elements = relay.first.dst.pattern.free_elements();
        elements >= SHORTEST_SHARED_ROW.into() && (relay.space == Space::Sbuf || elements <= self.longest_relay)
    }
}

/// How often `body` executes an instruction with `opcode`.
fn count(body: &[Statement], opcode: Opcode) -> u64 {
    let executions = |statement: &Statement| match statement {
        Statement::Instruction(instruction, _) => u64::from(instruction.opcode() == opcode),
        Statement::For { trips, body, .. } => trips.saturating_mul(count(body, opcode)),
        _ => 0,
    };
    body.iter().map(executions).fold(0, u64::saturating_add)
}

/// Whether a loop transposes so large an operand that the matmuls wait for it, and little else runs meanwhile.
fn is_prelude(trips: u64, body: &[Statement], follows_matmuls: bool) -> bool {
    let fewest = if follows_matmuls { FEWEST_TRANSPOSES_OF_A_LATER_PRELUDE } else { FEWEST_TRANSPOSES_OF_A_PRELUDE };
    trips.saturating_mul(count(body, Opcode::Transpose)) >= fewest && count(body, Opcode::Matmul) == 0
}

impl Phase<'_> {
    fn levelled(self, function: &Function) -> Vec<Move> {
        let Self { mut vector, mut scalar, mut port, dma, tensor, mut shared, copies } = self;
        let others = dma.max(tensor);
        // The two share the PSUM port, which Scalar's faster clock frees sooner. What Vector has a fast mode for goes last.
        let times =
            |group: &[Candidate]| group.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.on_vector, sum.1 + it.on_scalar));
        let rank = |group: &Vec<Candidate>| {
            let (on_vector, on_scalar): (f64, f64) = times(group);
            (!group[0].reads_psum, (on_scalar / on_vector).round() as u64, Reverse(on_vector as u64))
        };

        // Take each in that order, or as much of each row as levels the two.
        let mut moves = Vec::new();
        for group in copies.into_values().sorted_by_cached_key(rank) {
            let (on_vector, on_scalar) = times(&group);
            if on_scalar > COSTLY_MOVE * on_vector && vector < SLACK_VECTOR_SHARE * others {
                continue;
            }
            let is_idle = scalar + on_scalar < IDLE_SCALAR_SHARE * others;
            let share = if is_idle { 1.0 } else { (vector - scalar) / (on_vector + on_scalar) };
            for Candidate { position, original, moved, on_vector, on_scalar, .. } in group {
                let split = if share < 1.0 { split_rows(function, &moved, original, share) } else { None };
                let (share, on_scalar_now, left) = match split {
                    Some([start, end]) => (share, Box::new(start), Some(Box::new(Rest::OfRows(end)))),
                    None if is_idle || scalar + on_scalar < vector => (1.0, moved, None),
                    None => continue,
                };
                vector -= share * on_vector;
                scalar += share * on_scalar;
                moves.push(Move { position, on_scalar: on_scalar_now, rest: left });
            }
        }

        // What is left of Vector's lead goes to the relays, the cheapest first.
        shared.sort_by(|a, b| (a.on_scalar / a.off_vector).total_cmp(&(b.on_scalar / b.off_vector)));
        for Shared { position, relay, off_vector, on_scalar, on_port } in shared {
            if off_vector > 0.0 && vector > others.max(scalar + on_scalar).max(port + on_port) {
                (vector, scalar, port) = (vector - off_vector, scalar + on_scalar, port + on_port);
                let Relay { first, second, space } = *relay;
                moves.push(Move {
                    position,
                    on_scalar: Box::new(first.into()),
                    rest: Some(Box::new(Rest::Relayed(second, space))),
                });
            }
        }
        moves
    }
}

/// Gives each constant that a moved instruction adds a column, and returns the statements that make those.
fn biases_in_columns(moves: &mut [Move], function: &mut Function, target: &Target) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut columns = FxHashMap::default();
    let column = |buffer, rows| Access::new(buffer, 0, Pattern::tile(DType::F32, rows, 1));
    for Move { on_scalar, .. } in moves {
        let Instruction::Activation(Activation { bias: Some(bias), dst, .. }) = &mut **on_scalar else { continue };
        let Column::Constant(constant) = *bias else { continue };
        let buffer = *columns.entry(constant.to_f32().to_bits()).or_insert_with(|| {
            let here = function.location;
            let buffer =
                function.add_buffer(Buffer::new(Space::Sbuf, DType::F32, &[target.partitions.into(), 1], here));
            let fill = Memset::new(column(buffer, target.partitions), constant);
            statements.extend([Statement::Alloc(buffer), Statement::Instruction(fill.into(), here)]);
            buffer
        });
        *bias = Column::Tile(column(buffer, dst.pattern.partitions()));
    }
    statements
}

/// `start` on the first `share` of each row and `end` on the rest, which are one elementwise operation in SBUF. `None` if
/// either part would be mostly start-up.
fn split_rows(
    function: &Function,
    start: &Instruction<Access>,
    end: &Instruction<Access>,
    share: f64,
) -> Option<[Instruction<Access>; 2]> {
    let (dst, data) = match end {
        Instruction::TensorCopy(i) => (&i.dst, &i.src),
        Instruction::TensorScalar(i) => (&i.dst, &i.data),
        _ => return None,
    };
    let is_plain_row = |row: &Access| function[row.buffer].space == Space::Sbuf && row.pattern.free_dims().len() == 1;
    let length = dst.pattern.free_elements() as u32;
    let cut = ((share * f64::from(length)) as u32).next_multiple_of(SPLIT_ALIGNMENT);
    if !is_plain_row(dst) || !is_plain_row(data) || cut.min(length.saturating_sub(cut)) < SHORTEST_SHARED_ROW {
        return None;
    }
    let part = |whole: &Instruction<Access>, skipped: u32, count: u32| {
        whole.map(|operand| {
            let mut part = operand.clone();
            if operand.pattern.free_elements() == u64::from(length) {
                part.offset.constant += i64::from(skipped) * part.pattern.dims[1].stride;
                part.pattern.dims[1].count = count;
            }
            part
        })
    };
    Some([part(start, 0, cut), part(end, cut, length - cut)])
}

fn apply(body: &mut Vec<Statement>, buffers: &mut Vec<Buffer>, next_move: &mut impl FnMut() -> Option<Move>) {
    let mut at = 0;
    while let Some(statement) = body.get_mut(at) {
        if let Statement::For { body, .. } = statement {
            apply(body, buffers, next_move);
        } else if let Statement::Instruction(instruction, location) = statement
            && let Some(Move { mut on_scalar, rest, .. }) = next_move()
        {
            let location = *location;
            let mut new_tile = None;
            let mut allocate = |space, like: &Pattern, dtype| {
                let (rows, elements) = (like.partitions(), like.free_elements());
                buffers.push(Buffer::new(space, dtype, &[rows.into(), elements], location));
                let tile = *new_tile.insert(BufferId(buffers.len() as u32 - 1));
                Access::new(tile, 0, Pattern::tile(dtype, rows, elements as u32))
            };
            let rest = match (&mut *on_scalar, rest.map(|it| *it)) {
                (Instruction::Activation(first), Some(Rest::Relayed(second, space))) => {
                    first.dst = allocate(space, &first.dst.pattern, DType::F32);
                    Some(second.map(|it| if it.buffer == Relay::TILE { &first.dst } else { it }.clone()))
                }
                // A sum needs somewhere to put the copy that comes with it.
                (Instruction::Activation(sum), None) if instruction.opcode() == Opcode::TensorReduce => {
                    sum.dst = allocate(Space::Sbuf, &sum.data.pattern, DType::BF16);
                    None
                }
                (_, rest) => rest.map(|(Rest::OfRows(it) | Rest::Relayed(it, _))| it),
            };
            *instruction = *on_scalar;
            if let Some(tile) = new_tile {
                body.insert(at, Statement::Alloc(tile));
                at += 1;
            }
            if let Some(rest) = rest {
                at += 1;
                body.insert(at, Statement::Instruction(rest, location));
            }
        }
        at += 1;
    }
}
