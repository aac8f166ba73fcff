//! Lowers `dot_general` and `convolution`, each to a sum over the products of two loads.

use floe_hlo::{
    Conv, Padding,
    stablehlo::{ConvolutionOp, DotGeneralOp},
};
use floe_mlir::{Builder, Result, Type, Value};
use floe_penguin::{Build, Index};
use itertools::izip;

use super::{
    body::{along, load, pick, tabulate, zeros},
    pad::{Filler, pad},
    reduce::window_index,
    scalar::{Scalar, at_least_f32},
};

pub fn dot_general<'c>(b: Builder<'c>, op: DotGeneralOp<'c>) -> Value<'c> {
    let [left, right] = op.sides();
    let extents = pick(&op.lhs().ty().shape(), &left.contracting);
    sum_of_products(b, op.result().ty(), [op.lhs(), op.rhs()], &extents, |outer, inner| {
        let (batch, free) = outer.split_at(left.batching.len());
        let (rows, columns) = free.split_at(left.free.len());
        [(op.lhs(), &left, rows), (op.rhs(), &right, columns)].map(|(operand, side, free)| {
            along(operand.ty().rank(), &[(&side.batching, batch), (&side.free, free), (&side.contracting, inner)])
        })
    })
}

/// With groups, the output's features are two axes, the group and the feature within it, and a reshape joins them.
/// The sum runs over the kernel's spatial dimensions and then its input features.
pub fn convolution<'c>(b: Builder<'c>, op: ConvolutionOp<'c>) -> Result<Value<'c>> {
    let conv = Conv::from(op);
    let ([input, kernel, output], slides, reversals) = (conv.layouts(), conv.slides()?, conv.reversals()?);
    let (result, kernel_shape) = (op.result().ty(), op.rhs().ty().shape());
    let mut paddings = vec![Padding::default(); result.rank()];
    izip!(&input.spatial, &slides).for_each(|(&dim, slide)| paddings[dim] = slide.padding);
    let padded = pad(b, op.lhs(), &paddings, Filler::Zero);

    let groups = op.feature_group_count().max(op.batch_group_count());
    let grouped_dim = if op.batch_group_count() > 1 { input.outer } else { input.feature };
    let (inputs_per_group, outputs_per_group) =
        (padded.ty().shape()[grouped_dim] / groups, kernel_shape[kernel.outer] / groups);
    let mut shape = result.shape();
    if groups > 1 {
        shape.splice(output.feature..=output.feature, [groups, outputs_per_group]);
    }

    let extents = pick(&kernel_shape, &[kernel.spatial.as_slice(), &[kernel.feature]].concat());
    let ty = Type::tensor(&shape, result.element());
    let sums = sum_of_products(b, ty, [padded, op.rhs()], &extents, |outer, inner| {
        let mut outer = outer.to_vec();
        let group = if groups > 1 { outer.remove(output.feature).into() } else { Index::from(0) };
        let feature = inner[slides.len()];
        let mut lhs = along(outer.len(), &[(&[input.outer, input.feature], &[outer[output.outer], feature])]);
        let mut rhs = along(outer.len(), &[(&[kernel.outer, kernel.feature], &[outer[output.feature], feature])]);
        lhs[grouped_dim] = group.clone() * inputs_per_group + lhs[grouped_dim].clone();
        rhs[kernel.outer] = group * outputs_per_group + rhs[kernel.outer].clone();
        for (dim, &slide) in slides.iter().enumerate() {
            let offset = Index::from(inner[dim]);
            lhs[input.spatial[dim]] = window_index(slide, outer[output.spatial[dim]], offset.clone());
            rhs[kernel.spatial[dim]] = if reversals[dim] { -offset + (slide.size - 1) } else { offset };
        }
        [lhs, rhs]
    });
    Ok(b.reshape(sums, &result.shape()))
}

/// Sums the products of the `factors` at `indices(outer, inner)`, where `inner` runs over `extents`.
fn sum_of_products<'c>(
    b: Builder<'c>,
    ty: Type<'c>,
    factors: [Value<'c>; 2],
    extents: &[i64],
    indices: impl Fn(&[Value<'c>], &[Value<'c>]) -> [Vec<Index<'c>>; 2],
) -> Value<'c> {
    if extents.contains(&0) {
        return zeros(b, ty);
    }
    let accumulator = accumulator(ty.element(), factors);
    tabulate(b, ty, |b, outer| {
        let product = |b, inner: &[Value<'c>]| {
            let at = indices(outer, inner);
            let [left, right] = [0, 1].map(|side| load(b, factors[side], &at[side]).convert(accumulator));
            vec![(left * right).value]
        };
        let add = |b, sum: &[Value<'c>], term: &[Value<'c>]| {
            vec![(Scalar::new(b, sum[0], accumulator) + Scalar::new(b, term[0], accumulator)).value]
        };
        let sum = match extents {
            [] => product(b, &[])[0],
            _ => b.reduce(extents, &[Scalar::from_bits(b, accumulator, 0).value], product, add).result(0),
        };
        Scalar::new(b, sum, accumulator).convert(ty.element())
    })
}

/// Integers are summed in the result's type, and floats in the widest float at hand.
fn accumulator<'c>(result: Type<'c>, factors: [Value<'c>; 2]) -> Type<'c> {
    let floats =
        factors.into_iter().map(|factor| factor.ty().element()).filter(|ty| ty.is_float() && result.is_float());
    floats.fold(at_least_f32(result), |widest, ty| if ty.bit_width() > widest.bit_width() { ty } else { widest })
}
