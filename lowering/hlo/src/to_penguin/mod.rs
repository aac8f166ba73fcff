//! `hlo-to-penguin`: lowers each HLO op to loop nests of its own.
//!
//! Nothing is fused here: the middle end does that once, on nests. The reference executor runs this pass's output, so
//! it takes one liberty only, which is to accumulate sums and products of narrow floats in `f32`.
//!
//! It runs after inlining, since a combiner or a comparator cannot hold a call. Ops are lowered last first. An op thus
//! sees its operands still as HLO, and can read a splat as a scalar constant; an op that is left unused is dropped.
//! No loop that this pass makes has an extent of zero.

mod body;
mod control;
mod elementwise;
mod indexing;
mod pad;
mod product;
mod reduce;
mod scalar;
mod shape;
mod sort;

use floe_hlo::{chlo::TopKOp, stablehlo::AnyOp};
use floe_mlir::{Block, Builder, FuncOp, Op, Options, Pass, Result, Value};
use floe_penguin::Build;

pub use self::elementwise::works_on_scalars;
use crate::{calls::CallOp, check, regions::in_scalar_region};

pub static PASS: Pass = Pass::on_module("hlo-to-penguin", "Lower each HLO op to loop nests", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    // Inlining may have moved ops into combiners since `hlo-check` ran.
    let mut faults = check::faults(module);
    let stranded = FuncOp::all(module).flat_map(CallOp::all).filter(|call| in_scalar_region(**call));
    faults.extend(stranded.map(|call| call.error("is in a combiner or a comparator, and was not inlined")));
    check::report(module, faults)?;

    FuncOp::all(module).flat_map(|function| function.region(0).blocks()).try_for_each(lower_block)
}

fn lower_block(block: Block<'_>) -> Result<()> {
    for op in block.ops_reversed().skip(1).filter(|op| op.dialect() != "func") {
        if op.has_uses() {
            op.replace_with(lower(Builder::before(op), op)?);
        } else {
            op.erase();
        }
    }
    Ok(())
}

fn lower<'c>(b: Builder<'c>, op: Op<'c>) -> Result<Vec<Value<'c>>> {
    if op.results().all(body::is_empty) {
        return Ok(op.results().map(|result| b.empty(result.ty())).collect());
    }
    if let Some(top_k) = TopKOp::cast(op) {
        return Ok(sort::top_k(b, top_k));
    }
    Ok(match AnyOp::cast(op) {
        Some(AnyOp::Constant(op)) => vec![shape::constant(b, op)],
        Some(AnyOp::Iota(op)) => vec![shape::iota(b, op.result().ty(), op.iota_dimension() as usize)],
        Some(AnyOp::Reshape(op)) => vec![b.reshape(op.operand(), &op.result().ty().shape())],
        Some(AnyOp::BroadcastInDim(op)) => vec![shape::broadcast_in_dim(b, op)],
        Some(AnyOp::Transpose(op)) => vec![shape::transpose(b, op)],
        Some(AnyOp::Reverse(op)) => vec![shape::reverse(b, op)],
        Some(AnyOp::Slice(op)) => vec![shape::slice(b, op)],
        Some(AnyOp::Concatenate(op)) => vec![shape::concatenate(b, op)],
        Some(AnyOp::Pad(op)) => {
            vec![pad::pad(b, op.operand(), &op.paddings()?, pad::Filler::Scalar(op.padding_value()))]
        }
        Some(AnyOp::BitcastConvert(op)) => vec![elementwise::bitcast_convert(b, op)],

        Some(AnyOp::DynamicSlice(op)) => vec![indexing::dynamic_slice(b, op)],
        Some(AnyOp::DynamicUpdateSlice(op)) => vec![indexing::dynamic_update_slice(b, op)],
        Some(AnyOp::Gather(op)) => vec![indexing::gather(b, op)],
        Some(AnyOp::Scatter(op)) => indexing::scatter(b, op),
        Some(AnyOp::Sort(op)) => sort::sort(b, op),

        Some(AnyOp::Reduce(op)) => reduce::reduce(b, op),
        Some(AnyOp::ReduceWindow(op)) => reduce::reduce_window(b, op)?,
        Some(AnyOp::DotGeneral(op)) => vec![product::dot_general(b, op)],
        Some(AnyOp::Convolution(op)) => vec![product::convolution(b, op)?],

        Some(AnyOp::If(op)) => control::if_else(b, op)?,
        Some(AnyOp::Case(op)) => control::case(b, op, 0)?,
        Some(AnyOp::While(op)) => control::while_loop(b, op)?,
        Some(AnyOp::OptimizationBarrier(op)) => op.inputs(),

        _ => vec![elementwise::elementwise(b, op)],
    })
}
