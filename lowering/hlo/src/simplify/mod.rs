//! `hlo-simplify`: brings the ways in which libraries spell one computation to the form that the middle end knows.
//!
//! It runs after `hlo-pipeline`, on common ops. The reference executor does not run it, and so can judge it. Each
//! rewrite builds a new value and redirects the uses of the old one, whose op is left for `canonicalize`.

mod argsorts;
mod depthwise;
mod deviations;
mod dot_dims;
mod extremes;
mod interleave;
mod masks;
mod pages;
mod pools;
mod powers;
mod ragged;
mod row_sums;
mod safe_softmax;
mod scales;
mod scans;
mod sorts;
mod undivided;
mod updates;
mod upsampling;

use floe_hlo::stablehlo::{AnyOp, SliceOp, SortOp};
use floe_mlir::{Builder, Op, Options, Pass, Result};

use crate::{
    known::{Known, Number, splat},
    regions::is_elementwise,
    tensor::Tensor,
};

pub static PASS: Pass =
    Pass::on_module("hlo-simplify", "Bring constants, masks, powers and softmaxes to one form", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let mut known = Known::of(module);
    // The later sort goes first, while its keys are still seen to come from the earlier.
    for sort in Vec::from_iter(module.walk().filter_map(SortOp::cast)).into_iter().rev() {
        for (old, new) in sort.results().zip(argsorts::by_places(sort, &mut known).into_iter().flatten()) {
            old.replace_all_uses_with(new.value);
        }
    }
    for op in Vec::from_iter(module.walk()).into_iter().filter(|op| op.result_count() == 1 && op.has_uses()) {
        if let Some(simpler) = folded(op, &mut known).or_else(|| rewritten(op, &mut known)) {
            op.result(0).replace_all_uses_with(simpler.value);
        } else {
            updates::after_readers(op);
        }
    }
    Ok(())
}

/// The constant or the operand that an elementwise op, or the slice of one element, is known to give.
fn folded<'c>(op: Op<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let ty = op.result(0).ty();
    let picks_one = SliceOp::cast(op).is_some() && ty.element_count() == 1;
    if !(is_elementwise(op) || picks_one) || splat(op.result(0)).is_some() {
        return None;
    }
    if let Some(number) = known.splat(op.result(0)) {
        return Some(Tensor::splat(Builder::before(op), &ty.shape(), number.attribute(ty.element())));
    }
    let AnyOp::Select(select) = AnyOp::cast(op)? else { return None };
    Some(Tensor::operand(op, if known.splat(select.pred())? == Number::TRUE { 1 } else { 2 }))
}

fn rewritten<'c>(op: Op<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    match AnyOp::cast(op)? {
        AnyOp::Select(select) => masks::selected(select, known).or_else(|| safe_softmax::guarded(select, known)),
        AnyOp::Add(sum) => masks::added(sum, known),
        AnyOp::Concatenate(join) => interleave::by_position(join, known),
        AnyOp::Reduce(reduce) => extremes::in_floats(reduce, known)
            .or_else(|| row_sums::from_output(reduce))
            .or_else(|| deviations::cancelled(reduce)),
        AnyOp::Convolution(convolution) => {
            depthwise::by_diagonals(convolution).or_else(|| upsampling::without_zeros(convolution))
        }
        AnyOp::Gather(gather) => pages::in_pieces(gather),
        AnyOp::ReduceWindow(pool) => {
            scans::along_rows(pool).or_else(|| scans::in_pieces(pool)).or_else(|| pools::separated(pool))
        }
        AnyOp::Sort(sort) => sorts::by_extremes(sort),
        AnyOp::Power(power) => powers::multiplied_out(power, known),
        AnyOp::DotGeneral(product) => ragged::by_groups(product, known)
            .or_else(|| scales::after_product(product, known))
            .or_else(|| scales::after_each_group(product, known)),
        _ => None,
    }
}
