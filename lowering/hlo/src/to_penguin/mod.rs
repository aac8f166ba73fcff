//! `hlo-to-penguin`: lowers each HLO op to loop nests of its own.
//!
//! Nothing is fused here: the middle end does that once, on nests. The reference executor runs this pass's output, so
//! it takes one liberty only, which is to accumulate sums and products of narrow floats in `f32`. With the option
//! `fast-math` it also flags the scalars with which later passes may take more.
//!
//! It takes only the common ops on real tensors that `hlo-pipeline` leaves. Ops are lowered last first. An op thus
//! sees its operands still as HLO, and can read a splat as a scalar constant; an op that is left unused is dropped.
//! No loop that this pass makes has an extent of zero.

mod body;
mod collective;
mod control;
mod divisors;
mod elementwise;
mod host;
mod indexing;
mod kernel;
mod pad;
mod precision;
mod product;
mod recurrence;
mod reduce;
mod scalar;
mod shape;

use floe_hlo::{is_complex, stablehlo::AnyOp};
use floe_mlir::{Block, Builder, FuncOp, Op, Options, Pass, PassOption, Result, Value};
use floe_module::HOST_TOKEN;
use floe_penguin::{Build, NestOp};
use floe_walrus::Embedded;

pub use self::reduce::as_scan;
use self::{indexing::KnownStarts, precision::Precision};
use crate::{
    check,
    devices::{is_collective, must_run},
    order_host_calls::HostCall,
    regions::{couples_inputs, in_scalar_region, is_elementwise, works_on_scalars},
};

const FAST_MATH: PassOption<bool> =
    PassOption::new("fast-math", "false", "Flag the scalars whose last place decides nothing");

pub static PASS: Pass =
    Pass::on_module("hlo-to-penguin", "Lower each HLO op to loop nests", run).options(&[FAST_MATH.spec]);

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    check::report(module, module.walk().skip(1).filter_map(|op| check_lowerable(op).err()).collect())?;
    let precision = if options.get(&FAST_MATH)? { Some(Precision::of(module)) } else { None };
    let facts = Facts { precision, starts: KnownStarts::of(module) };
    let mut blocks = FuncOp::all(module).flat_map(|function| function.region(0).blocks());
    blocks.try_for_each(|block| lower_block(block, &facts))
}

/// What is worked out while the whole program is still HLO.
struct Facts<'c> {
    precision: Option<Precision<'c>>,
    starts: KnownStarts<'c>,
}

fn check_lowerable(op: Op<'_>) -> Result<()> {
    use AnyOp::*;
    let is_common = match AnyOp::cast(op) {
        Some(Constant(op)) => op.value().as_dense().is_some(),
        Some(Scatter(op)) => !couples_inputs(op.body_block()),
        Some(CustomCall(_)) if Embedded::of(op).is_some() => true,
        Some(CustomCall(_)) => HostCall::cast(op).is_some() && HOST_TOKEN.is_on(op.module()),
        _ if is_collective(op) => collective::is_native(op),
        Some(Complex(_) | Imag(_) | Real(_)) => false,
        Some(
            BitcastConvert(_)
            | BroadcastInDim(_)
            | Case(_)
            | Concatenate(_)
            | Convolution(_)
            | DotGeneral(_)
            | DynamicSlice(_)
            | DynamicUpdateSlice(_)
            | Gather(_)
            | If(_)
            | Iota(_)
            | OptimizationBarrier(_)
            | Pad(_)
            | Reduce(_)
            | ReduceWindow(_)
            | ReplicaId(_)
            | Reshape(_)
            | Return(_)
            | Reverse(_)
            | Slice(_)
            | Sort(_)
            | Transpose(_)
            | While(_),
        ) => true,
        _ => op.dialect() == "func" || is_elementwise(op),
    };
    let mut types = op.operands().chain(op.results()).map(Value::ty);
    let fits_region = op.result_count() == 0 || !in_scalar_region(op) || works_on_scalars(op);
    if is_common && fits_region && types.all(|ty| ty.is_tensor() && ty.is_static() && !is_complex(ty)) {
        return Ok(());
    }
    Err(op.error("cannot be lowered as it is").help("run `hlo-pipeline` first"))
}

fn lower_block<'c>(block: Block<'c>, facts: &Facts<'c>) -> Result<()> {
    for op in block.ops_reversed().skip(1).filter(|op| op.dialect() != "func") {
        if !op.has_uses() && !must_run(op) {
            op.erase();
            continue;
        }
        let lowered = lower(Builder::before(op), op, facts)?;
        // Operands are still HLO, so a nest here is this op's own.
        if let (Some(precision), Some(nest)) = (&facts.precision, NestOp::defining(lowered[0])) {
            precision.flag(op.result(0), nest);
        }
        op.replace_with(lowered);
    }
    Ok(())
}

fn lower<'c>(b: Builder<'c>, op: Op<'c>, facts: &Facts<'c>) -> Result<Vec<Value<'c>>> {
    if op.results().all(body::is_empty) {
        return Ok(op.results().map(|result| b.empty(result.ty())).collect());
    }
    if let Some(call) = HostCall::cast(op) {
        return host::call(b, call);
    }
    if let Some(embedded) = Embedded::of(op) {
        return Ok(kernel::call(b, op, embedded));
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
        Some(AnyOp::Gather(op)) => vec![indexing::gather(b, op, &facts.starts)],
        Some(AnyOp::Scatter(op)) => indexing::scatter(b, op, &facts.starts),
        Some(AnyOp::Sort(op)) => indexing::sort(b, op),

        Some(AnyOp::Add(sum)) if let Some(states) = recurrence::recurrence(b, sum) => vec![states],
        Some(AnyOp::Reduce(op)) => reduce::reduce(b, op),
        Some(AnyOp::ReduceWindow(op)) => reduce::reduce_window(b, op)?,
        Some(AnyOp::DotGeneral(op)) => vec![product::dot_general(b, op)],
        Some(AnyOp::Convolution(op)) => vec![product::convolution(b, op)?],

        Some(AnyOp::If(op)) => control::if_else(b, op, facts)?,
        Some(AnyOp::Case(op)) => control::case(b, op, 0, facts)?,
        Some(AnyOp::While(op)) => control::while_loop(b, op, facts)?,
        Some(AnyOp::OptimizationBarrier(op)) => op.inputs(),

        Some(AnyOp::ReplicaId(op)) => vec![collective::rank_id(b, op.result().ty())],
        _ if is_collective(op) => vec![collective::collective(b, op)?],
        _ => vec![elementwise::elementwise(b, op)],
    })
}
