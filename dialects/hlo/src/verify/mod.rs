//! The constraints of the StableHLO specification that ODS does not state.

mod control;
mod dynamic;
mod elementwise;
mod indexing;
mod numerical;
mod product;
mod reduction;
mod shape;

use floe_mlir::{Op, Region, Result, Type, TypeKind, Value, bail, ensure};
use itertools::Itertools;

use crate::{
    Subscripts, chlo, part_of,
    stablehlo::{AnyOp, ReturnOp},
};

fn is_static(op: Op<'_>) -> bool {
    op.operands().chain(op.results()).all(|value| value.ty().is_static())
}

pub fn stablehlo(op: Op<'_>) -> Result<()> {
    // The syntax of these writes one type for two, so a pair that differs could not be printed.
    let shares_types = |any: &AnyOp| {
        matches!(any, AnyOp::Complex(_) | AnyOp::OptimizationBarrier(_) | AnyOp::Tuple(_) | AnyOp::While(_))
    };
    let Some(any) = AnyOp::cast(op).filter(|any| is_static(op) || shares_types(any)) else { return Ok(()) };
    match any {
        AnyOp::Abs(_) | AnyOp::Real(_) | AnyOp::Imag(_) => result_types(op, &[part_of(op.operand(0).ty())]),
        AnyOp::BitcastConvert(op) => elementwise::bitcast_convert(op),
        AnyOp::Clamp(op) => elementwise::clamp(op),
        AnyOp::Compare(op) => elementwise::order(*op, op.compare_type()),
        AnyOp::Complex(op) => elementwise::complex(op),
        AnyOp::Map(op) => elementwise::map(op),
        AnyOp::Select(op) => elementwise::select(op),

        AnyOp::Broadcast(op) => shape::broadcast(op),
        AnyOp::BroadcastInDim(op) => shape::broadcast_in_dim(*op, op.broadcast_dimensions()),
        AnyOp::Concatenate(op) => shape::concatenate(op),
        AnyOp::Iota(op) => one_dim(*op, op.iota_dimension(), op.result()),
        AnyOp::Pad(op) => shape::pad(op),
        AnyOp::Reshape(_) => shape::reshape(op),
        AnyOp::Reverse(op) => shape::reverse(op),
        AnyOp::Slice(op) => shape::slice(op),
        AnyOp::Transpose(op) => shape::transpose(op),

        AnyOp::DynamicSlice(op) => indexing::dynamic_slice(op),
        AnyOp::DynamicUpdateSlice(op) => indexing::dynamic_update_slice(op),
        AnyOp::Gather(op) => indexing::gather(op),
        AnyOp::Scatter(op) => indexing::scatter(op),
        AnyOp::Sort(op) => indexing::sort(op),
        AnyOp::TorchIndexSelect(op) => indexing::torch_index_select(op),

        AnyOp::Reduce(op) => reduction::reduce(op),
        AnyOp::ReduceWindow(op) => reduction::reduce_window(op),
        AnyOp::SelectAndScatter(op) => reduction::select_and_scatter(op),

        AnyOp::Convolution(op) => product::convolution(op),
        AnyOp::Dot(op) => product::dot(op),
        AnyOp::DotGeneral(op) => product::dot_general(op),
        AnyOp::Einsum(_) | AnyOp::UnaryEinsum(_) => Subscripts::read(op).map(drop),

        AnyOp::BatchNormGrad(op) => numerical::batch_norm_grad(op),
        AnyOp::BatchNormInference(op) => numerical::batch_norm_inference(op),
        AnyOp::BatchNormTraining(op) => numerical::batch_norm_training(op),
        AnyOp::Cholesky(op) => numerical::square(*op, op.a().ty()),
        AnyOp::Fft(op) => numerical::fft(op),
        AnyOp::Rng(op) => numerical::rng(op),
        AnyOp::RngBitGenerator(op) => numerical::rng_bit_generator(op),
        AnyOp::TriangularSolve(op) => numerical::triangular_solve(op),

        AnyOp::DynamicBroadcastInDim(op) => dynamic::broadcast_in_dim(op),
        AnyOp::DynamicConv(op) => dynamic::conv(op),
        AnyOp::DynamicGather(op) => dynamic::gather(op),
        AnyOp::DynamicIota(op) => dynamic::iota(op),
        AnyOp::DynamicPad(op) => dynamic::pad(op),
        AnyOp::DynamicReshape(op) => dynamic::reshape(op),
        AnyOp::GetDimensionSize(op) => one_dim(*op, op.dimension(), op.operand()),
        AnyOp::RealDynamicSlice(op) => dynamic::slice(op),
        AnyOp::SetDimensionSize(op) => dynamic::set_dimension_size(op),

        AnyOp::Case(_) | AnyOp::If(_) => control::branches(op),
        AnyOp::GetTupleElement(op) => control::get_tuple_element(op),
        AnyOp::OptimizationBarrier(_) => result_types(op, &types(op.operands())),
        AnyOp::Return(op) => control::terminator(op),
        AnyOp::Tuple(_) => result_types(op, &[Type::tuple(op.context(), &types(op.operands()))]),
        AnyOp::While(op) => control::while_loop(op),
        _ => Ok(()),
    }
}

pub fn chlo(op: Op<'_>) -> Result<()> {
    match chlo::AnyOp::cast(op).filter(|_| is_static(op)) {
        None => Ok(()),
        Some(chlo::AnyOp::ConstantLike(op)) => elementwise::constant_like(op),
        Some(chlo::AnyOp::RaggedDot(op)) => product::ragged_dot(op),
        Some(chlo::AnyOp::Scan(op)) => control::scan(op),
        Some(chlo::AnyOp::TopK(op)) => indexing::top_k(op),
        Some(any) => elementwise::implicit_broadcast(op, any),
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

fn one_dim(op: Op<'_>, dim: i64, of: Value<'_>) -> Result<()> {
    distinct_dims(op, "dim", &[dim as usize], of.ty())
}

fn scalar_types<'c>(values: impl IntoIterator<Item = Value<'c>>) -> Vec<Type<'c>> {
    values.into_iter().map(|value| Type::tensor(&[], value.ty().element())).collect()
}

fn predicate(op: Op<'_>) -> Type<'_> {
    Type::tensor(&[], Type::integer(op.context(), 1))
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

/// Checks an op whose last region combines two elements of each of `inputs` into one, and whose results all have `shape`.
fn combiner<'c>(op: Op<'c>, inputs: &[Value<'c>], shape: &[i64]) -> Result<()> {
    ensure!(op.result_count() == inputs.len(), op, "has {} results for {} inputs", op.result_count(), inputs.len());
    let elements: Vec<Type> = op.results().map(|result| result.ty().element()).collect();
    for (input, &wide) in inputs.iter().zip(&elements) {
        let narrow = input.ty().element();
        ensure!(promotes(narrow, wide), op, "combines {narrow} as {wide}, which is not the same kind and as wide");
    }
    let shaped = |shape| elements.iter().map(|&element| Type::tensor(shape, element)).collect::<Vec<_>>();
    result_types(op, &shaped(shape))?;
    region_type(op, op.region(op.region_count() - 1), &shaped(&[]).repeat(2), &shaped(&[]))
}

fn promotes(narrow: Type<'_>, wide: Type<'_>) -> bool {
    let kind = |ty: Type<'_>| (ty.is_bool(), ty.is_integer(), ty.is_float(), ty.kind() == TypeKind::Complex);
    kind(narrow) == kind(wide) && narrow.bit_width() <= wide.bit_width()
}
