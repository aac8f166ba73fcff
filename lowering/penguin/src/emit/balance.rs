//! Moves work from Vector to Scalar while that shortens the busier of the two.
//!
//! Emission puts everything that it can on Vector. Scalar can also copy, scale and shift, rectify, and sum a row.

use floe_isa::{Activation, ActivationFunction, AluOp, Column, DType, Engine, Instruction, ReduceCmd, Space, Target};
use floe_walrus::model::{Access, Buffer, BufferId, Function, Statement};
use itertools::Itertools;

use super::value::PIECE_DIMENSIONS;
use crate::plan::cost_in;

/// An instruction that could move, and what all its executions take on each engine.
struct Candidate {
    /// Its position among the function's instructions.
    position: usize,
    on_vector: f64,
    on_scalar: f64,
    reads_psum: bool,
}

pub fn balance(function: &mut Function, target: &Target) {
    let (mut vector, mut scalar, mut candidates, mut position) = (0.0, 0.0, Vec::new(), 0);
    each_instruction(&function.body, 1.0, &mut |instruction, executions| {
        position += 1;
        if instruction.is_dma() || !matches!(instruction.engine(), Engine::Vector | Engine::Scalar) {
            return;
        }
        let cost = cost_in(function, instruction, target);
        *if cost.engine == Engine::Vector { &mut vector } else { &mut scalar } += executions * cost.busy;
        if let Some(moved) = on_scalar(instruction, &function.buffers) {
            let on_scalar = executions * cost_in(function, &moved.into(), target).busy;
            candidates.push(Candidate {
                position,
                on_vector: executions * cost.busy,
                on_scalar,
                reads_psum: cost.ports.psum,
            });
        }
    });

    // The two share the PSUM port, which Scalar's faster clock frees sooner.
    candidates.sort_by(|a, b| b.reads_psum.cmp(&a.reads_psum).then(b.on_vector.total_cmp(&a.on_vector)));
    let moves = candidates.into_iter().filter(|candidate| {
        let helps = scalar + candidate.on_scalar < vector;
        if helps {
            (vector, scalar) = (vector - candidate.on_vector, scalar + candidate.on_scalar);
        }
        helps
    });
    let mut positions = moves.map(|candidate| candidate.position).sorted().peekable();
    let mut position = 0;
    apply(&mut function.body, &mut function.buffers, &mut || {
        position += 1;
        positions.next_if_eq(&position).is_some()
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

fn apply(body: &mut Vec<Statement>, buffers: &mut Vec<Buffer>, next_moves: &mut impl FnMut() -> bool) {
    let mut at = 0;
    while let Some(statement) = body.get_mut(at) {
        if let Statement::For { body, .. } = statement {
            apply(body, buffers, next_moves);
        } else if let Statement::Instruction(instruction, location) = statement
            && next_moves()
        {
            let mut moved = on_scalar(instruction, buffers).expect("it was a candidate");
            // A sum needs somewhere to put the copy that comes with it.
            let scratch = moved.reduce_res.is_some().then(|| {
                let (rows, elements) = (moved.data.pattern.partitions(), moved.data.pattern.free_elements());
                moved.dst = Access::new(
                    BufferId(buffers.len() as u32),
                    0,
                    floe_isa::Pattern::tile(DType::BF16, rows, elements as u32),
                );
                buffers.push(Buffer::new(Space::Sbuf, DType::BF16, &[rows.into(), elements], *location));
                Statement::Alloc(moved.dst.buffer)
            });
            *instruction = moved.into();
            if let Some(scratch) = scratch {
                body.insert(at, scratch);
                at += 1;
            }
        }
        at += 1;
    }
}

fn on_scalar(instruction: &Instruction<Access>, buffers: &[Buffer]) -> Option<Activation<Access>> {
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
            activation.bias =
                stages.next_if(|stage| stage.0 == AluOp::Add && stage.1.tile().is_some()).map(|stage| stage.1.clone());
            if stages.next_if(|stage| *stage == (AluOp::Maximum, &Column::float(0.0))).is_some() {
                activation.op = ActivationFunction::Relu;
            }
            stages.next().is_none().then_some(activation)
        }
        _ => None,
    }
}
