//! Takes the maximum or the minimum of floats before they are converted to integers, which keeps their order.
//!
//! Of floats it is one instruction. Of wide integers it is a chain of them for each halving of the row.

use floe_hlo::{
    stablehlo::{AnyOp, ConvertOp, ReduceOp},
    to_dims,
};
use floe_mlir::Builder;

use crate::{
    regions::sole_op,
    tensor::{Combiner, Tensor},
};

pub fn before_conversion(reduce: ReduceOp<'_>) -> Option<Tensor<'_>> {
    let combiner = match sole_op(reduce.body_block())? {
        AnyOp::Maximum(_) => Combiner::Max,
        AnyOp::Minimum(_) => Combiner::Min,
        _ => return None,
    };
    let floats = Tensor::new(Builder::before(*reduce), ConvertOp::defining(reduce.operand(0))?.operand());
    let (init, whole) = (Tensor::operand(*reduce, 1), reduce.operand(0).ty().element());
    let is_wide = whole.is_integer() && whole.bit_width() >= Some(32) && reduce.result(0).ty().element() == whole;
    if !is_wide || !floats.element().is_float() || floats.width() > 32 {
        return None;
    }

    // A NaN is converted to 0.
    let floats = floats.widen();
    let extreme = floats.is_nan().select(floats.like(0.0), floats).reduce(combiner, &to_dims(reduce.dimensions()));
    Some(combiner.apply(&[extreme.convert(whole), init.broadcast(&extreme.shape(), &[])]).ok()?[0])
}
