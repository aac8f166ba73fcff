//! Gives a depthwise convolution with a large window to Tensor, as a grouped one whose filters are diagonal matrices.
//!
//! The zeros of those would spread an infinity or a NaN over a whole group. So the program tests its operands first, and
//! runs the convolution as it was written if one is not finite.

use floe_hlo::{Conv, Direction::Eq, stablehlo::ConvolutionOp};
use floe_mlir::Attribute;
use itertools::Itertools;

use crate::tensor::{Combiner, Tensor, branch};

/// With fewer taps, Vector keeps up with the transfers, and the test and the branch would not be repaid.
const FEWEST_TAPS: i64 = 16;
const FEWEST_PRODUCTS: i64 = 1 << 23;
/// A group fills the rows of Tensor, or at least half of them.
const GROUP_SIZES: std::ops::RangeInclusive<i64> = 64..=128;

pub fn by_diagonals<'c>(convolution: ConvolutionOp<'c>) -> Option<Tensor<'c>> {
    let [x, filters] = [0, 1].map(|position| Tensor::operand(*convolution, position));
    let ([_, layout, _], ty) = (Conv::from(convolution).layouts(), convolution.result().ty());
    let (channels, window) = (convolution.feature_group_count(), filters.sizes(&layout.spatial));
    let taps: i64 = window.iter().product();
    let is_depthwise = filters.size(layout.feature) == 1 && filters.size(layout.outer) == channels;
    let is_narrow = [x, filters].iter().all(|operand| operand.element().is_float() && operand.width() == 16);
    if !is_depthwise || !is_narrow || taps < FEWEST_TAPS || ty.element_count() < FEWEST_PRODUCTS / taps {
        return None;
    }
    let size = GROUP_SIZES.rev().find(|size| channels % size == 0)?;

    let on_tensor = |b| {
        let order = [&[layout.outer, layout.feature], &layout.spatial[..]].concat();
        let shape = [channels / size, size, size, taps];
        let by_input = Tensor::new(b, filters.value).transpose(&order).reshape(&[channels / size, size, taps]);
        let by_input = by_input.broadcast(&shape, &[0, 2, 3]);
        let [output, input] = [1, 2].map(|dim| by_input.indices(dim, by_input.signed(32)));
        let diagonals = by_input * output.compare(Eq, input).convert(by_input.element());

        let back = (0..order.len()).sorted_by_key(|&at| order[at]).collect_vec();
        let diagonals = diagonals.reshape(&[&[channels, size], &window[..]].concat()).transpose(&back);
        let grouped = Tensor::copy_op(*convolution, &[Tensor::new(b, x.value), diagonals], ty);
        let op = grouped.value.defining_op().expect("it was just built");
        op.set_attribute("feature_group_count", Attribute::i64(op.context(), channels / size));
        grouped
    };
    let as_written = |b| Tensor::copy_op(*convolution, &[x, filters].map(|it| Tensor::new(b, it.value)), ty);
    let is_finite = (zero_if_finite(x) + zero_if_finite(filters)).compare(Eq, 0.0);
    Some(branch(is_finite, ty, [&on_tensor, &as_written]))
}

fn zero_if_finite(tensor: Tensor<'_>) -> Tensor<'_> {
    (tensor.widen() * 0.0).flatten().reduce(Combiner::Add, &[0])
}
