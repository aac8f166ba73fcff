//! Verifies the ops that fold many elements into one.

use floe_mlir::{Attribute, Op, Result, Value, ensure};
use itertools::izip;

use super::{combiner, distinct_dims, result_shape, same_elements, scalar, shared_shape, sizes};
use crate::{
    other_dims,
    stablehlo::{ConvolutionOp, DotGeneralOp, ReduceOp, ReduceWindowOp},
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

/// Gives the inputs' shape.
fn inputs_and_inits<'c>(op: Op<'c>, inputs: &[Value<'c>], inits: &[Value<'c>]) -> Result<Vec<i64>> {
    ensure!(op.operand_count().is_multiple_of(2), op, "needs one initial value for each input");
    for (&input, &init) in inputs.iter().zip(inits) {
        scalar(op, "initial value", init)?;
        same_elements(op, "input and initial value", input, init)?;
    }
    shared_shape(op, "inputs", inputs)
}

pub fn dot_general(op: DotGeneralOp<'_>) -> Result<()> {
    let ([left, right], lhs, rhs) = (op.sides(), op.lhs().ty(), op.rhs().ty());
    for (side, ty) in [(&left, lhs), (&right, rhs)] {
        let paired = [side.batching.as_slice(), &side.contracting].concat();
        distinct_dims(*op, "batching and contracting dims", &paired, ty)?;
    }
    for (name, left, right) in [
        ("batching", sizes(lhs, &left.batching), sizes(rhs, &right.batching)),
        ("contracting", sizes(lhs, &left.contracting), sizes(rhs, &right.contracting)),
    ] {
        ensure!(left == right, op, "has {name} dimensions of sizes {left:?} on the left and {right:?} on the right");
    }
    precisions(*op, op.precision_config())?;
    result_shape(*op, &[sizes(lhs, &left.batching), sizes(lhs, &left.free), sizes(rhs, &right.free)].concat())
}

pub fn convolution(op: ConvolutionOp<'_>) -> Result<()> {
    let [input, kernel, output] = op.layouts();
    let (lhs, rhs) = (op.lhs().ty(), op.rhs().ty());
    ensure!(lhs.rank() == rhs.rank() && lhs.rank() == op.result().ty().rank(), op, "has tensors of different ranks");
    for rank in [&input, &kernel, &output].map(|layout| layout.spatial.len() + 2) {
        ensure!(rank == lhs.rank(), op, "has a layout of {rank} dimensions for tensors of rank {}", lhs.rank());
    }
    let (lhs, rhs) = (lhs.shape(), rhs.shape());
    groups(op, [lhs[input.outer], lhs[input.feature]], [rhs[kernel.outer], rhs[kernel.feature]])?;
    precisions(*op, op.precision_config())?;
    op.reversals()?;

    let mut expected = vec![0; lhs.len()];
    expected[output.outer] = lhs[input.outer] / op.batch_group_count();
    expected[output.feature] = rhs[kernel.outer];
    for (slide, from, to) in izip!(op.slides()?, input.spatial, output.spatial) {
        expected[to] = slide.positions(lhs[from]);
    }
    result_shape(*op, &expected)
}

fn groups(op: ConvolutionOp<'_>, [batch, features]: [i64; 2], [outputs, inputs]: [i64; 2]) -> Result<()> {
    let (feature_groups, batch_groups) = (op.feature_group_count(), op.batch_group_count());
    ensure!(
        feature_groups == 1 || batch_groups == 1,
        op,
        "has {feature_groups} feature groups and {batch_groups} batch groups, but may have only one kind"
    );
    ensure!(batch % batch_groups == 0, op, "cannot split a batch of {batch} into {batch_groups} groups");
    ensure!(
        inputs.checked_mul(feature_groups) == Some(features),
        op,
        "has {features} input features in {feature_groups} groups, but a kernel that takes {inputs}"
    );
    let count = feature_groups.max(batch_groups);
    ensure!(outputs % count == 0, op, "cannot split {outputs} output features into {count} groups");
    Ok(())
}

fn precisions(op: Op<'_>, config: Option<Attribute<'_>>) -> Result<()> {
    let count = config.and_then(Attribute::as_array).map_or(0, |precisions| precisions.len());
    ensure!(count == 0 || count == 2, op, "has {count} precisions for 2 operands");
    Ok(())
}
