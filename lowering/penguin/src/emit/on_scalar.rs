//! The forms in which Scalar can do the work of an instruction of Vector, or a part of it, with the same result.

use floe_isa::{
    Activation, ActivationFunction, AluOp, Column, DType, Engine, Immediate, Instruction, Pattern, ReduceCmd, Space,
    Target, TensorScalar, TensorTensor,
};
use floe_walrus::model::{Access, Buffer, BufferId, Function};

use super::value::PIECE_DIMENSIONS;
use crate::plan::obeys_rules;

/// An instruction of two stages as two instructions, with a tile of fp32 between them.
pub struct Relay {
    pub first: Activation<Access>,
    pub second: Instruction<Access>,
    /// Where the tile is. Its buffer is [`Relay::TILE`] until it has one.
    pub space: Space,
}

impl Relay {
    pub const TILE: BufferId = BufferId(u32::MAX);

    pub fn of(function: &Function, instruction: &Instruction<Access>) -> Option<Self> {
        let first = |data: &Access, op, column: &Column<Access>| {
            let tile = Pattern::tile(DType::F32, data.pattern.partitions(), data.pattern.free_elements() as u32);
            linear(Access::new(Self::TILE, 0, tile), data, op, column)
        };
        let is_in_sbuf = |operand: &Access| function[operand.buffer].space == Space::Sbuf;
        match instruction {
            // Vector then takes one cycle an element and not two, since it reads one operand from PSUM.
            Instruction::ScalarTensorTensor(i) if [&i.dst, &i.data, &i.operand1].into_iter().all(is_in_sbuf) => {
                let first = first(&i.data, i.op0, &i.operand0)?;
                let (staged, whole) = (first.dst.clone(), i.operand1.clone());
                let [a, b] = if i.reverse1 { [whole, staged] } else { [staged, whole] };
                Some(Self { first, second: TensorTensor::new(i.dst.clone(), a, b, i.op1).into(), space: Space::Psum })
            }
            // An activation scales before it adds, so the other order takes two.
            Instruction::TensorScalar(i) if (i.op0, i.op1) == (AluOp::Add, Some(AluOp::Multiply)) => {
                let first = first(&i.data, i.op0, &i.operand0)?;
                let second = linear(i.dst.clone(), &first.dst, AluOp::Multiply, i.operand1.as_ref()?)?;
                Some(Self { first, second: second.into(), space: Space::Sbuf })
            }
            _ => None,
        }
    }
}

/// `data op column`, if that is a sum or a product.
fn linear(dst: Access, data: &Access, op: AluOp, column: &Column<Access>) -> Option<Activation<Access>> {
    let copy = Activation::new(dst, ActivationFunction::Copy, data.clone());
    match op {
        AluOp::Add => Some(copy.bias(column.clone())),
        AluOp::Multiply => Some(copy.scale(column.clone())),
        _ => None,
    }
}

/// The instruction itself, where the target lets Scalar run it, or else an activation that does the same.
pub fn on_scalar(
    function: &Function,
    instruction: &Instruction<Access>,
    target: &Target,
) -> Option<Instruction<Access>> {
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
        Instruction::TensorScalar(i) if i.op0 == AluOp::RightShift => shifted_halves(i),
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

/// A shift of words that leaves only bits of their upper halves. Those are exact in fp32, and so is a power of two.
fn shifted_halves(shift: &TensorScalar<Access>) -> Option<Activation<Access>> {
    let Column::Constant(Immediate::Integer(amount @ 16..32)) = shift.operand0 else { return None };
    let has_words = [&shift.dst, &shift.data].iter().all(|operand| operand.pattern.dtype.bytes() == 4);
    if !has_words || !shift.dst.pattern.dtype.is_integer() || shift.op1.is_some() || shift.reverse0 {
        return None;
    }
    let mut upper = shift.data.clone();
    upper.pattern.dtype = DType::U16;
    upper.pattern.dims[1..].iter_mut().for_each(|dim| dim.stride *= 2);
    upper.offset.terms.iter_mut().for_each(|term| term.1 *= 2);
    upper.offset.constant = 2 * upper.offset.constant + 1;
    // The result is rounded to the nearest integer. This bias makes that the floor, and leaves no ties.
    let scale = ((16 - amount) as f32).exp2();
    let copy = Activation::new(shift.dst.clone(), ActivationFunction::Copy, upper);
    Some(copy.scale(Column::float(scale)).bias(Column::float((scale - 1.0) / 2.0)))
}
