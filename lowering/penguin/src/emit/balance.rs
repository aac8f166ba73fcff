//! Moves work from Vector to Scalar while that shortens the busier of the two.
//!
//! Emission puts everything that it can on Vector. Scalar can also copy, scale and shift, rectify, and sum a row.

use floe_isa::{
    Activation, ActivationFunction, AluOp, Column, DType, Engine, Instruction, Pattern, ReduceCmd, Space, Target,
};
use floe_walrus::model::{Access, Buffer, BufferId, Function, Statement};
use itertools::Itertools;

use super::value::PIECE_DIMENSIONS;
use crate::plan::{cost_in, obeys_rules};

/// An instruction that could move, and what all its executions take on each engine.
struct Candidate {
    /// Its position among the function's instructions.
    position: usize,
    moved: Instruction<Access>,
    on_vector: f64,
    on_scalar: f64,
    reads_psum: bool,
}

pub fn balance(function: &mut Function, target: &Target) {
    // Add up both engines' time, and find what could move.
    let mut vector = 0.0;
    let mut scalar = 0.0;
    let mut candidates = Vec::new();
    let mut position = 0;
    each_instruction(&function.body, 1.0, &mut |instruction, executions| {
        position += 1;
        if instruction.is_dma() || !matches!(instruction.engine(), Engine::Vector | Engine::Scalar) {
            return;
        }
        let cost = cost_in(function, instruction, target);
        if cost.engine == Engine::Vector {
            vector += executions * cost.busy;
        } else {
            scalar += executions * cost.busy;
        }
        if let Some(moved) = on_scalar(function, instruction, target) {
            let on_scalar = executions * cost_in(function, &moved, target).busy;
            candidates.push(Candidate {
                position,
                moved,
                on_vector: executions * cost.busy,
                on_scalar,
                reads_psum: cost.ports.psum,
            });
        }
    });

    // The two share the PSUM port, which Scalar's faster clock frees sooner. What Vector has a fast mode for goes last.
    let rank = |it: &Candidate| (!it.reads_psum, (it.on_scalar / it.on_vector).round() as u64);
    candidates.sort_by(|a, b| rank(a).cmp(&rank(b)).then(b.on_vector.total_cmp(&a.on_vector)));

    // Take each in that order, if Scalar would still finish before Vector does now.
    let mut moves = Vec::new();
    for candidate in candidates {
        if scalar + candidate.on_scalar < vector {
            vector -= candidate.on_vector;
            scalar += candidate.on_scalar;
            moves.push(candidate);
        }
    }

    let mut moves = moves.into_iter().sorted_by_key(|candidate| candidate.position).peekable();
    let mut position = 0;
    apply(&mut function.body, &mut function.buffers, &mut || {
        position += 1;
        moves.next_if(|candidate| candidate.position == position).map(|candidate| candidate.moved)
    });
}

fn each_instruction(body: &[Statement], executions: f64, visit: &mut impl FnMut(&Instruction<Access>, f64)) {
    for statement in body {
        match statement {
            Statement::Instruction(instruction, _) => visit(instruction, executions),
            Statement::For { trips, body, .. } => each_instruction(body, executions * *trips as f64, visit),
            _ => {}
        }
    }
}

fn apply(
    body: &mut Vec<Statement>,
    buffers: &mut Vec<Buffer>,
    next_move: &mut impl FnMut() -> Option<Instruction<Access>>,
) {
    let mut at = 0;
    while let Some(statement) = body.get_mut(at) {
        if let Statement::For { body, .. } = statement {
            apply(body, buffers, next_move);
        } else if let Statement::Instruction(instruction, location) = statement
            && let Some(moved) = next_move()
        {
            *instruction = moved;
            // A sum needs somewhere to put the copy that comes with it.
            if let Instruction::Activation(sum @ Activation { reduce_res: Some(_), .. }) = instruction {
                let rows = sum.data.pattern.partitions();
                let elements = sum.data.pattern.free_elements();
                let scratch = BufferId(buffers.len() as u32);
                sum.dst = Access::new(scratch, 0, Pattern::tile(DType::BF16, rows, elements as u32));
                buffers.push(Buffer::new(Space::Sbuf, DType::BF16, &[rows.into(), elements], *location));
                body.insert(at, Statement::Alloc(scratch));
                at += 1;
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
    itself.or_else(|| as_activation(instruction, &function.buffers, target).map(Into::into))
}

fn as_activation(instruction: &Instruction<Access>, buffers: &[Buffer], target: &Target) -> Option<Activation<Access>> {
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
        Instruction::TensorScalar(i) if i.engine == Engine::Vector => {
            let mut stages = [(i.op0, &i.operand0)].into_iter().chain(i.op1.zip(i.operand1.as_ref())).peekable();
            let mut activation = copy(&i.dst, &i.data);
            activation.scale = stages.next_if(|stage| stage.0 == AluOp::Multiply).map(|stage| stage.1.clone());
            let is_bias = |column: &Column<Access>| column.tile().is_some() || target.features.flexible_bias;
            activation.bias =
                stages.next_if(|stage| stage.0 == AluOp::Add && is_bias(stage.1)).map(|stage| stage.1.clone());
            if stages.next_if(|stage| *stage == (AluOp::Maximum, &Column::float(0.0))).is_some() {
                activation.op = ActivationFunction::Relu;
            }
            if stages.next().is_none() { Some(activation) } else { None }
        }
        _ => None,
    }
}
