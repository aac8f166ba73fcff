//! Verifies matrix products and convolutions.

use floe_mlir::{Attribute, Op, Result, bail, ensure};
use itertools::izip;

use super::{distinct_dims, result_shape, sizes};
use crate::{
    Conv, DotSide,
    chlo::RaggedDotOp,
    stablehlo::{ConvolutionOp, DotGeneralOp, DotOp},
};

pub fn dot_general(op: DotGeneralOp<'_>) -> Result<()> {
    result_shape(*op, &product_shape(*op, &op.sides())?)
}

pub fn dot(op: DotOp<'_>) -> Result<()> {
    let (lhs, rhs) = (op.lhs().ty().rank(), op.rhs().ty().rank());
    ensure!(matches!((lhs, rhs), (1 | 2, 1 | 2)), op, "needs vectors or matrices, but has ranks {lhs} and {rhs}");
    let sides = [DotSide::new(lhs, vec![], vec![lhs - 1]), DotSide::new(rhs, vec![], vec![0])];
    result_shape(*op, &product_shape(*op, &sides)?)
}

pub fn ragged_dot(op: RaggedDotOp<'_>) -> Result<()> {
    let (dims, lhs, rhs) = (op.raggedness(), op.lhs().ty(), op.rhs().ty());
    let [left, right] = &dims.sides;
    let mut shape = product_shape(*op, &dims.sides)?;
    let &[ragged] = &dims.ragged_dims[..] else { bail!(op, "needs exactly one ragged dimension") };
    distinct_dims(*op, "lhs_ragged_dimensions", &[ragged], lhs)?;
    let paired = [right.batching.as_slice(), &right.contracting, &dims.group_dims].concat();
    distinct_dims(*op, "batching, contracting and group dims", &paired, rhs)?;

    let (given, leading) = (op.group_sizes().ty(), sizes(lhs, &dims.leading_dims()));
    let groups = match given.shape().split_last() {
        Some((&groups, rest)) if rest.is_empty() || rest == leading => groups,
        _ => bail!(op, "needs one list of group sizes, or one for each of {leading:?}, but has {given}"),
    };
    let (found, needed) = (sizes(rhs, &dims.group_dims), Vec::from_iter(left.free.contains(&ragged).then_some(groups)));
    ensure!(found == needed, op, "has group dimensions of sizes {found:?}, but needs {needed:?}");
    if left.contracting.contains(&ragged) {
        shape.insert(0, groups);
    }
    result_shape(*op, &shape)
}

fn product_shape(op: Op<'_>, [left, right]: &[DotSide; 2]) -> Result<Vec<i64>> {
    let (lhs, rhs) = (op.operand(0).ty(), op.operand(1).ty());
    for (side, ty) in [(left, lhs), (right, rhs)] {
        let paired = [side.batching.as_slice(), &side.contracting].concat();
        distinct_dims(op, "batching and contracting dims", &paired, ty)?;
    }
    for (name, left, right) in [
        ("batching", sizes(lhs, &left.batching), sizes(rhs, &right.batching)),
        ("contracting", sizes(lhs, &left.contracting), sizes(rhs, &right.contracting)),
    ] {
        ensure!(left == right, op, "has {name} dimensions of sizes {left:?} on the left and {right:?} on the right");
    }
    precisions(op)?;
    Ok([sizes(lhs, &left.batching), sizes(lhs, &left.free), sizes(rhs, &right.free)].concat())
}

pub fn convolution(op: ConvolutionOp<'_>) -> Result<()> {
    let (conv, lhs) = (Conv::from(op), op.lhs().ty().shape());
    let mut expected = batch_and_features(conv)?;
    let [input, _, output] = conv.layouts();
    for (slide, from, to) in izip!(conv.slides()?, input.spatial, output.spatial) {
        expected[to] = slide.positions(lhs[from]);
    }
    result_shape(*op, &expected)
}

/// Checks all that does not depend on padding. Gives the result's shape, with the batch and features that it must have.
pub fn batch_and_features(op: Conv<'_>) -> Result<Vec<i64>> {
    let [input, kernel, output] = op.layouts();
    let [lhs, rhs, mut result] = [op.operand(0), op.operand(1), op.result(0)].map(|value| value.ty().shape());
    ensure!(lhs.len() == rhs.len() && lhs.len() == result.len(), op, "has tensors of different ranks");
    for rank in [&input, &kernel, &output].map(|layout| layout.spatial.len() + 2) {
        ensure!(rank == lhs.len(), op, "has a layout of {rank} dimensions for tensors of rank {}", lhs.len());
    }
    groups(op, [lhs[input.outer], lhs[input.feature]], [rhs[kernel.outer], rhs[kernel.feature]])?;
    precisions(*op)?;
    op.reversals()?;
    op.slides()?;
    result[output.outer] = lhs[input.outer] / op.group_counts()[1];
    result[output.feature] = rhs[kernel.outer];
    Ok(result)
}

fn groups(op: Conv<'_>, [batch, features]: [i64; 2], [outputs, inputs]: [i64; 2]) -> Result<()> {
    let [feature_groups, batch_groups] = op.group_counts();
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

fn precisions(op: Op<'_>) -> Result<()> {
    let count = op.attribute("precision_config").and_then(Attribute::as_array).map_or(0, |listed| listed.len());
    ensure!(count <= 2, op, "has {count} precisions for 2 operands");
    Ok(())
}
