//! Moves work from Vector to Scalar while that shortens the busier of the two.
//!
//! Emission puts everything that it can on Vector. Scalar can also copy, scale and shift, rectify, and sum a row.

use std::cmp::Reverse;

use floe_isa::{
    Activation, ActivationFunction, AluOp, Column, DType, Engine, Instruction, Memset, Opcode, Pattern, ReduceCmd,
    Space, TableSet, Target,
};
use floe_walrus::model::{Access, Buffer, BufferId, Function, LocId, Statement};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::value::PIECE_DIMENSIONS;
use crate::heuristics::{FEWEST_TRANSPOSES_OF_A_PRELUDE, SHORTEST_SHARED_ROW};
use crate::plan::{cost_in, obeys_rules};

/// Rows are cut at a multiple of this many elements, so that no word is written by both engines.
const SPLIT_ALIGNMENT: u32 = 16;

/// An instruction that could move, and what all its executions take on each engine.
struct Candidate {
    /// Its position among the function's instructions.
    position: usize,
    original: Instruction<Access>,
    moved: Instruction<Access>,
    on_vector: f64,
    on_scalar: f64,
    reads_psum: bool,
}

/// Work that overlaps, and so is levelled together.
#[derive(Default)]
struct Phase {
    vector: f64,
    scalar: f64,
    /// Copies of one instruction, as in a loop and in what that leaves over, run at different times. So they move
    /// together, or each loop would have an engine idle.
    copies: IndexMap<(LocId, Opcode, bool), Vec<Candidate>, FxBuildHasher>,
}

/// Adds up both engines' time, and finds what could move.
struct Survey<'a> {
    function: &'a Function,
    target: &'a Target,
    /// The loops that are phases of their own. Only a kernel with matmuls has any.
    preludes: Option<Vec<Phase>>,
    tables: TableSet,
    position: usize,
}

/// What takes the place of the instruction at `position`.
struct Move {
    position: usize,
    on_scalar: Instruction<Access>,
    /// The end of each row, if only its start moves.
    on_vector: Option<Instruction<Access>>,
}

pub fn balance(function: &mut Function, target: &Target) {
    let preludes = has(&function.body, Opcode::Matmul).then(Vec::new);
    let mut survey = Survey { function, target, preludes, tables: TableSet::ANY, position: 0 };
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

impl Survey<'_> {
    fn add(&mut self, body: &[Statement], executions: f64, phase: &mut Phase) {
        for statement in body {
            match statement {
                Statement::Instruction(instruction, location) => {
                    self.add_instruction(instruction, *location, executions, phase);
                }
                Statement::For { trips, body, .. } if self.preludes.is_some() && is_prelude(*trips, body) => {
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
        instruction: &Instruction<Access>,
        location: LocId,
        executions: f64,
        phase: &mut Phase,
    ) {
        let Self { function, target, .. } = *self;
        self.position += 1;
        if instruction.is_dma() || !matches!(instruction.engine(), Engine::Vector | Engine::Scalar) {
            return;
        }
        let needed = TableSet::serving_once_loaded(instruction);
        if !self.tables.meets(needed) {
            phase.scalar += executions * target.timing.table_load_ns;
        }
        self.tables = self.tables.then(needed);

        let cost = cost_in(function, instruction, target);
        *if cost.engine == Engine::Vector { &mut phase.vector } else { &mut phase.scalar } += executions * cost.busy;
        if let Some(moved) = on_scalar(function, instruction, target) {
            let on_scalar = executions * cost_in(function, &moved, target).busy;
            let (original, on_vector, reads_psum) = (instruction.clone(), executions * cost.busy, cost.ports.psum);
            let candidate = Candidate { position: self.position, original, moved, on_vector, on_scalar, reads_psum };
            phase.copies.entry((location, instruction.opcode(), reads_psum)).or_default().push(candidate);
        }
    }
}

fn has(body: &[Statement], opcode: Opcode) -> bool {
    count(body, opcode) > 0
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
fn is_prelude(trips: u64, body: &[Statement]) -> bool {
    trips.saturating_mul(count(body, Opcode::Transpose)) >= FEWEST_TRANSPOSES_OF_A_PRELUDE && !has(body, Opcode::Matmul)
}

impl Phase {
    fn levelled(self, function: &Function) -> Vec<Move> {
        let Self { mut vector, mut scalar, copies } = self;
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
            let share = (vector - scalar) / (on_vector + on_scalar);
            for Candidate { position, original, moved, on_vector, on_scalar, .. } in group {
                let split = if share < 1.0 { split_rows(function, &moved, &original, share) } else { None };
                let (share, on_scalar_now, left) = match split {
                    Some([start, end]) => (share, start, Some(end)),
                    None if scalar + on_scalar < vector => (1.0, moved, None),
                    None => continue,
                };
                vector -= share * on_vector;
                scalar += share * on_scalar;
                moves.push(Move { position, on_scalar: on_scalar_now, on_vector: left });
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
        let Instruction::Activation(Activation { bias: Some(bias), dst, .. }) = on_scalar else { continue };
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
            if operand == dst || operand == data {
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
            && let Some(Move { on_scalar, on_vector, .. }) = next_move()
        {
            let is_only_sum = instruction.opcode() == Opcode::TensorReduce;
            *instruction = on_scalar;
            let location = *location;
            // A sum needs somewhere to put the copy that comes with it.
            if is_only_sum && let Instruction::Activation(sum) = instruction {
                let rows = sum.data.pattern.partitions();
                let elements = sum.data.pattern.free_elements();
                let scratch = BufferId(buffers.len() as u32);
                sum.dst = Access::new(scratch, 0, Pattern::tile(DType::BF16, rows, elements as u32));
                buffers.push(Buffer::new(Space::Sbuf, DType::BF16, &[rows.into(), elements], location));
                body.insert(at, Statement::Alloc(scratch));
                at += 1;
            }
            if let Some(rest) = on_vector {
                at += 1;
                body.insert(at, Statement::Instruction(rest, location));
            }
        }
        at += 1;
    }
}

/// The instruction itself, where the target lets Scalar run it, or else an activation that does the same.
fn on_scalar(function: &Function, instruction: &Instruction<Access>, target: &Target) -> Option<Instruction<Access>> {
    let itself = match instruction {
        Instruction::TensorCopy(i) if target.features.scalar_alu => Some(i.clone().engine(Engine::Scalar).into()),
        Instruction::TensorScalar(i) if target.features.scalar_alu => Some(i.clone().engine(Engine::Scalar).into()),
        _ => None,
    };
    let itself = itself.filter(|moved| obeys_rules(function, moved, target));
    itself.or_else(|| as_activation(instruction, &function.buffers).map(Into::into))
}

fn as_activation(instruction: &Instruction<Access>, buffers: &[Buffer]) -> Option<Activation<Access>> {
    let copy = |dst: &Access, data: &Access| Activation::new(dst.clone(), ActivationFunction::Copy, data.clone());
    match instruction {
        // A plain copy keeps every bit, which one through fp32 would not.
        Instruction::TensorCopy(i)
            if i.dst.pattern.dtype != i.src.pattern.dtype || buffers[i.src.buffer.index()].space == Space::Psum =>
        {
            Some(copy(&i.dst, &i.src))
        }
        Instruction::TensorReduce(i)
            if i.op == AluOp::Add
                && i.dst.pattern.free_elements() == 1
                && i.data.pattern.dims.len() <= 1 + PIECE_DIMENSIONS =>
        {
            Some(copy(&i.data, &i.data).reduce_cmd(ReduceCmd::ResetReduce).reduce_res(i.dst.clone()))
        }
        Instruction::TensorScalarReduce(i)
            if (i.op0, i.reduce_op, i.reduce_cmd) == (AluOp::Multiply, AluOp::Add, ReduceCmd::ResetReduce) =>
        {
            let scaled = copy(&i.dst, &i.data).scale(i.operand0.clone());
            Some(scaled.reduce_cmd(ReduceCmd::ResetReduce).reduce_res(i.reduce_res.clone()?))
        }
        Instruction::TensorScalar(i) if i.engine == Engine::Vector => {
            let mut stages = [(i.op0, &i.operand0)].into_iter().chain(i.op1.zip(i.operand1.as_ref())).peekable();
            let mut activation = copy(&i.dst, &i.data);
            activation.scale = stages.next_if(|stage| stage.0 == AluOp::Multiply).map(|stage| stage.1.clone());
            activation.bias = stages.next_if(|stage| stage.0 == AluOp::Add).map(|stage| stage.1.clone());
            if stages.next_if(|stage| *stage == (AluOp::Maximum, &Column::float(0.0))).is_some() {
                activation.op = ActivationFunction::Relu;
            }
            if stages.next().is_none() { Some(activation) } else { None }
        }
        _ => None,
    }
}
