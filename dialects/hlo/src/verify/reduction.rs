//! Verifies the ops that fold many elements into one.

use floe_mlir::{Op, Result, Value, ensure};
use itertools::izip;

use super::{
    combiner, distinct_dims, predicate, region_type, same_elements, scalar, scalar_types, shared_shape, sizes,
};
use crate::{
    other_dims,
    stablehlo::{ReduceOp, ReduceWindowOp, SelectAndScatterOp},
    to_dims,
};

pub fn reduce(op: ReduceOp<'_>) -> Result<()> {
    let rank = inputs_and_inits(*op, &op.inputs(), &op.init_values())?.len();
    let (dims, input) = (to_dims(op.dimensions()), op.operand(0).ty());
    distinct_dims(*op, "dimensions", &dims, input)?;
    combiner(*op, &op.inputs(), &sizes(input, &other_dims(rank, &[&dims])))
}

pub fn reduce_window(op: ReduceWindowOp<'_>) -> Result<()> {
    let shape = inputs_and_inits(*op, &op.inputs(), &op.init_values())?;
    let positions: Vec<i64> = izip!(op.slides()?, shape).map(|(slide, size)| slide.positions(size)).collect();
    combiner(*op, &op.inputs(), &positions)
}

pub fn select_and_scatter(op: SelectAndScatterOp<'_>) -> Result<()> {
    let (shape, source) = (op.operand().ty().shape(), op.source().ty());
    scalar(*op, "initial value", op.init_value())?;
    same_elements(*op, "operand and source", op.operand(), op.source())?;
    same_elements(*op, "operand and initial value", op.operand(), op.init_value())?;
    let positions: Vec<i64> = izip!(op.slides()?, &shape).map(|(slide, &size)| slide.positions(size)).collect();
    ensure!(source.shape() == positions, op, "has {positions:?} windows, but the source {source}");
    region_type(*op, op.select(), &scalar_types([op.operand(); 2]), &[predicate(*op)])?;
    combiner(*op, &[op.source()], &shape)
}

/// Gives the inputs' shape.
fn inputs_and_inits<'c>(op: Op<'c>, inputs: &[Value<'c>], inits: &[Value<'c>]) -> Result<Vec<i64>> {
    ensure!(op.operand_count().is_multiple_of(2), op, "needs one initial value for each input");
    for (&input, &init) in inputs.iter().zip(inits) {
        scalar(op, "initial value", init)?;
        same_elements(op, "input and initial value", input, init)?;
    }
    shared_shape(op, "inputs", inputs)
}
