//! Verifies the ops that move elements to places that depend on data.

use floe_mlir::{Op, Result, Type, Value, ensure};
use itertools::Itertools;

use super::{
    combiner, distinct_dims, listed, predicate, region_type, result_shape, result_types, same_elements, scalar,
    shared_shape, sizes, types, written,
};
use crate::{
    Indexing,
    chlo::TopKOp,
    stablehlo::{DynamicSliceOp, DynamicUpdateSliceOp, GatherOp, ScatterOp, SortOp, TorchIndexSelectOp},
    window::per_dim,
};

pub fn dynamic_slice(op: DynamicSliceOp<'_>) -> Result<()> {
    same_elements(*op, "operand and result", op.operand(), op.result())?;
    start_indices(*op, op.start_indices())?;
    box_fits(*op, &op.slice_sizes())?;
    result_shape(*op, &op.slice_sizes())
}

pub fn dynamic_update_slice(op: DynamicUpdateSliceOp<'_>) -> Result<()> {
    same_elements(*op, "operand and update", op.operand(), op.update())?;
    start_indices(*op, op.start_indices())?;
    box_fits(*op, &op.update().ty().shape())?;
    result_types(*op, &[op.operand().ty()])
}

fn start_indices<'c>(op: Op<'c>, starts: Vec<Value<'c>>) -> Result<()> {
    let starts = per_dim(op, "start_indices", starts, op.operand(0).ty().rank())?;
    starts.iter().try_for_each(|&start| scalar(op, "start index", start))?;
    let types = types(starts);
    ensure!(types.iter().all_equal(), op, "has start indices of different types: {}", listed(&types));
    Ok(())
}

/// Checks that a box of these sizes can lie inside the first operand.
pub fn box_fits(op: Op<'_>, sizes: &[i64]) -> Result<()> {
    let ty = op.operand(0).ty();
    let fits = sizes.len() == ty.rank() && sizes.iter().zip(ty.shape()).all(|(size, full)| (0..=full).contains(size));
    ensure!(fits, op, "has a slice of shape {sizes:?}, which does not fit in {ty}");
    Ok(())
}

/// What an op calls the fields of [`Indexing`], so that errors use the words of its text.
struct Names {
    window: &'static str,
    collapsed: &'static str,
    operand_batching: &'static str,
    indices_batching: &'static str,
    index_map: &'static str,
}

const GATHER: Names = Names {
    window: "offset_dims",
    collapsed: "collapsed_slice_dims",
    operand_batching: "operand_batching_dims",
    indices_batching: "start_indices_batching_dims",
    index_map: "start_index_map",
};

const SCATTER: Names = Names {
    window: "update_window_dims",
    collapsed: "inserted_window_dims",
    operand_batching: "input_batching_dims",
    indices_batching: "scatter_indices_batching_dims",
    index_map: "scatter_dims_to_operand_dims",
};

/// Checks all of a gather but the sizes of its box.
pub fn gather_dims(op: Op<'_>, dims: &Indexing) -> Result<()> {
    same_elements(op, "operand and result", op.operand(0), op.result(0))?;
    operand_dims(op, dims, &GATHER)?;
    indices_dims(op, dims, &GATHER, op.operand(1).ty())?;
    slices_dims(op, dims, &GATHER, op.operand(1).ty(), op.result(0).ty())
}

pub fn gather(op: GatherOp<'_>) -> Result<()> {
    let (dims, operand, result) = (op.indexing(), op.operand().ty(), op.result().ty());
    gather_dims(*op, &dims)?;
    let slice = op.slice_sizes();
    box_fits(*op, &slice)?;
    for &dim in dims.collapsed_dims.iter().chain(&dims.operand_batching_dims) {
        ensure!(slice[dim] <= 1, op, "leaves out dimension {dim}, where the slice has size {} and not 1", slice[dim]);
    }
    let mut expected = result.shape();
    for (&result_dim, operand_dim) in dims.window_dims.iter().zip(dims.operand_window_dims(operand.rank())) {
        expected[result_dim] = slice[operand_dim];
    }
    result_shape(*op, &expected)
}

pub fn scatter(op: ScatterOp<'_>) -> Result<()> {
    ensure!(op.operand_count() % 2 == 1, op, "needs its indices and one update for each input");
    let shape = shared_shape(*op, "inputs", &op.inputs())?;
    shared_shape(*op, "updates", &op.updates())?;
    for (input, update) in op.inputs().into_iter().zip(op.updates()) {
        same_elements(*op, "input and update", input, update)?;
    }

    let (dims, updates) = (op.indexing(), op.updates()[0].ty());
    operand_dims(*op, &dims, &SCATTER)?;
    indices_dims(*op, &dims, &SCATTER, op.scatter_indices().ty())?;
    slices_dims(*op, &dims, &SCATTER, op.scatter_indices().ty(), updates)?;
    for (size, dim) in sizes(updates, &dims.window_dims).into_iter().zip(dims.operand_window_dims(shape.len())) {
        ensure!(size <= shape[dim], op, "has a window of {size} along dimension {dim}, of size {}", shape[dim]);
    }
    combiner(*op, &op.inputs(), &shape)
}

/// Checks the numbers that name dimensions of the indexed operand.
fn operand_dims(op: Op<'_>, dims: &Indexing, names: &Names) -> Result<()> {
    let operand = op.operand(0).ty();
    for (name, list) in [(names.collapsed, &dims.collapsed_dims), (names.index_map, &dims.index_map)] {
        distinct_dims(op, name, list, operand)?;
        let both = [list.as_slice(), &dims.operand_batching_dims].concat();
        distinct_dims(op, &format!("{name} and {}", names.operand_batching), &both, operand)?;
    }
    ascending(op, names.collapsed, &dims.collapsed_dims)?;
    ascending(op, names.operand_batching, &dims.operand_batching_dims)?;
    per_dim(op, names.window, dims.window_dims.clone(), dims.operand_window_dims(operand.rank()).len()).map(drop)
}

/// Checks the indices against the operand.
fn indices_dims<'c>(op: Op<'c>, dims: &Indexing, names: &Names, indices: Type<'c>) -> Result<()> {
    let (vector_dim, rank) = (dims.index_vector_dim, indices.rank());
    ensure!(vector_dim <= rank, op, "has index_vector_dim {}, but {indices} has rank {rank}", vector_dim as i64);
    let length = indices.shape().get(vector_dim).copied().unwrap_or(1);
    per_dim(op, names.index_map, dims.index_map.clone(), length as usize)?;

    let (batching, name) = (&dims.indices_batching_dims, names.indices_batching);
    distinct_dims(op, name, batching, indices)?;
    ensure!(!batching.contains(&vector_dim), op, "has index_vector_dim {vector_dim} among its {name}");
    let (theirs, ours) = (sizes(op.operand(0).ty(), &dims.operand_batching_dims), sizes(indices, batching));
    ensure!(theirs == ours, op, "has {} of sizes {theirs:?}, but {name} of sizes {ours:?}", names.operand_batching);
    Ok(())
}

/// Checks that the slices hold one window for each index vector.
fn slices_dims<'c>(op: Op<'c>, dims: &Indexing, names: &Names, indices: Type<'c>, slices: Type<'c>) -> Result<()> {
    distinct_dims(op, names.window, &dims.window_dims, slices)?;
    ascending(op, names.window, &dims.window_dims)?;
    let vectors = sizes(indices, &dims.indices_outer_dims(indices.rank()));
    let windows = sizes(slices, &dims.slices_outer_dims(slices.rank()));
    ensure!(vectors == windows, op, "has {vectors:?} index vectors, but {windows:?} windows in {slices}");
    Ok(())
}

fn ascending(op: Op<'_>, name: &str, dims: &[usize]) -> Result<()> {
    ensure!(dims.is_sorted(), op, "has {name} {}, which must ascend", written(dims));
    Ok(())
}

pub fn sort(op: SortOp<'_>) -> Result<()> {
    let rank = shared_shape(*op, "inputs", &op.inputs())?.len();
    ensure!(op.sorted_dim() < rank, op, "has dimension {}, but inputs of rank {rank}", op.dimension().unwrap_or(-1));
    result_types(*op, &types(op.inputs()))?;
    let pairs: Vec<Type> = op.operands().flat_map(|input| [Type::tensor(&[], input.ty().element()); 2]).collect();
    region_type(*op, op.comparator(), &pairs, &[predicate(*op)])
}

pub fn top_k(op: TopKOp<'_>) -> Result<()> {
    let (operand, k) = (op.operand().ty(), op.k());
    let mut shape = operand.shape();
    let fits = shape.pop().is_some_and(|last| (0..=last).contains(&k));
    ensure!(fits, op, "cannot take {k} elements from the last dimension of {operand}");
    shape.push(k);
    result_types(*op, &[operand, op.indices().ty()].map(|ty| Type::tensor(&shape, ty.element())))
}

pub fn torch_index_select(op: TorchIndexSelectOp<'_>) -> Result<()> {
    let (operand, index) = (op.operand().ty().shape(), op.index().ty().shape());
    let (dim, batch) = (op.dim() as usize, op.batch_dims() as usize);
    let fits = dim < operand.len() && batch <= dim && index.get(..batch) == Some(&operand[..batch]);
    ensure!(fits, op, "cannot pick along dim {} with {} batch dims", op.dim(), op.batch_dims());
    let shape = [&operand[..dim], &index[batch..], &operand[dim + 1..]].concat();
    result_types(*op, &[Type::tensor(&shape, op.operand().ty().element())])
}
