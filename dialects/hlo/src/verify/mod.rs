//! The constraints of the StableHLO specification that ODS does not state.

mod control;
mod elementwise;
mod indexing;
mod reduction;
mod shape;

use floe_mlir::{Op, Region, Result, Type, TypeKind, Value, bail, ensure};
use itertools::Itertools;

use crate::{
    chlo::TopKOp,
    stablehlo::{AnyOp, ReturnOp},
};

pub fn verify(op: Op<'_>) -> Result<()> {
    if op.operands().chain(op.results()).any(|value| !value.ty().is_static()) {
        return Ok(());
    }
    let Some(any) = AnyOp::cast(op) else { return TopKOp::cast(op).map_or(Ok(()), indexing::top_k) };
    match any {
        AnyOp::Abs(op) => elementwise::abs(op),
        AnyOp::BitcastConvert(op) => elementwise::bitcast_convert(op),
        AnyOp::Clamp(op) => elementwise::clamp(op),
        AnyOp::Compare(op) => elementwise::compare(op),
        AnyOp::Select(op) => elementwise::select(op),

        AnyOp::BroadcastInDim(op) => shape::broadcast_in_dim(op),
        AnyOp::Concatenate(op) => shape::concatenate(op),
        AnyOp::Iota(op) => distinct_dims(*op, "dim", &[op.iota_dimension() as usize], op.result().ty()),
        AnyOp::Pad(op) => shape::pad(op),
        AnyOp::Reshape(op) => shape::reshape(op),
        AnyOp::Reverse(op) => shape::reverse(op),
        AnyOp::Slice(op) => shape::slice(op),
        AnyOp::Transpose(op) => shape::transpose(op),

        AnyOp::DynamicSlice(op) => indexing::dynamic_slice(op),
        AnyOp::DynamicUpdateSlice(op) => indexing::dynamic_update_slice(op),
        AnyOp::Gather(op) => indexing::gather(op),
        AnyOp::Scatter(op) => indexing::scatter(op),
        AnyOp::Sort(op) => indexing::sort(op),

        AnyOp::Convolution(op) => reduction::convolution(op),
        AnyOp::DotGeneral(op) => reduction::dot_general(op),
        AnyOp::Reduce(op) => reduction::reduce(op),
        AnyOp::ReduceWindow(op) => reduction::reduce_window(op),

        AnyOp::Case(_) | AnyOp::If(_) => control::branches(op),
        AnyOp::OptimizationBarrier(_) => result_types(op, &types(op.operands())),
        AnyOp::Return(op) => control::terminator(op),
        AnyOp::While(op) => control::while_loop(op),
        _ => Ok(()),
    }
}

fn types<'c>(values: impl IntoIterator<Item = Value<'c>>) -> Vec<Type<'c>> {
    values.into_iter().map(Value::ty).collect()
}

fn listed(types: &[Type<'_>]) -> String {
    format!("({})", types.iter().format(", "))
}

/// The sizes of some dimensions.
fn sizes(ty: Type<'_>, dims: &[usize]) -> Vec<i64> {
    let shape = ty.shape();
    dims.iter().map(|&dim| shape[dim]).collect()
}

/// Dimension numbers as they were written, negative ones too.
fn written(dims: &[usize]) -> String {
    format!("[{}]", dims.iter().map(|&dim| dim as i64).format(", "))
}

fn distinct_dims(op: Op<'_>, name: &str, dims: &[usize], ty: Type<'_>) -> Result<()> {
    let rank = ty.rank();
    ensure!(dims.iter().all(|&dim| dim < rank), op, "has {name} {}, but {ty} has rank {rank}", written(dims));
    ensure!(dims.iter().all_unique(), op, "repeats a dimension in {name} {}", written(dims));
    Ok(())
}

fn scalar(op: Op<'_>, name: &str, value: Value<'_>) -> Result<()> {
    ensure!(value.ty().rank() == 0, op, "needs a scalar as its {name}, but has {}", value.ty());
    Ok(())
}

/// The one shape of one or more tensors.
fn shared_shape(op: Op<'_>, name: &str, values: &[Value<'_>]) -> Result<Vec<i64>> {
    match values.iter().map(|value| value.ty().shape()).all_equal_value() {
        Ok(shape) => Ok(shape),
        Err(None) => bail!(op, "has no {name}"),
        Err(Some((first, other))) => bail!(op, "has {name} of different shapes: {first:?} and {other:?}"),
    }
}

fn result_shape(op: Op<'_>, expected: &[i64]) -> Result<()> {
    let ty = op.result(0).ty();
    ensure!(ty.shape() == expected, op, "has result {ty}, but its operands give the shape {expected:?}");
    Ok(())
}

fn result_types<'c>(op: Op<'c>, expected: &[Type<'c>]) -> Result<()> {
    let found = types(op.results());
    ensure!(found == expected, op, "has results {}, but must have {}", listed(&found), listed(expected));
    Ok(())
}

fn same_elements<'c>(op: Op<'c>, names: &str, first: Value<'c>, second: Value<'c>) -> Result<()> {
    let (first, second) = (first.ty().element(), second.ty().element());
    ensure!(first == second, op, "needs one element type for its {names}, but has {first} and {second}");
    Ok(())
}

fn region_type<'c>(op: Op<'c>, region: Region<'c>, takes: &[Type<'c>], returns: &[Type<'c>]) -> Result<()> {
    let Some(terminator) = region.block().last_op().and_then(ReturnOp::cast) else {
        bail!(op, "has a region that does not end in `stablehlo.return`")
    };
    let (taken, returned) = (types(region.block().arguments()), types(terminator.operands()));
    ensure!(taken == takes, op, "has a region that takes {}, but must take {}", listed(&taken), listed(takes));
    ensure!(returned == returns, op, "has a region that returns {}, not {}", listed(&returned), listed(returns));
    Ok(())
}

/// Checks an op whose region combines two elements of each of `inputs` into one, and whose results all have `shape`.
fn combiner<'c>(op: Op<'c>, inputs: &[Value<'c>], shape: &[i64]) -> Result<()> {
    ensure!(op.result_count() == inputs.len(), op, "has {} results for {} inputs", op.result_count(), inputs.len());
    let elements: Vec<Type> = op.results().map(|result| result.ty().element()).collect();
    for (input, &wide) in inputs.iter().zip(&elements) {
        let narrow = input.ty().element();
        ensure!(promotes(narrow, wide), op, "combines {narrow} as {wide}, which is not the same kind and as wide");
    }
    let shaped = |shape| elements.iter().map(|&element| Type::tensor(shape, element)).collect::<Vec<_>>();
    result_types(op, &shaped(shape))?;
    region_type(op, op.region(0), &shaped(&[]).repeat(2), &shaped(&[]))
}

fn promotes(narrow: Type<'_>, wide: Type<'_>) -> bool {
    let kind = |ty: Type<'_>| (ty.is_bool(), ty.is_integer(), ty.is_float(), ty.kind() == TypeKind::Complex);
    kind(narrow) == kind(wide) && narrow.bit_width() <= wide.bit_width()
}
