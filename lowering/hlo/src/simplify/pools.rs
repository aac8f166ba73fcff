//! Takes the maximum or the minimum over a large window one dimension at a time: 13 + 13 steps in place of 13 × 13.

use floe_hlo::{
    Padding, Slide,
    stablehlo::{AnyOp, ReduceWindowOp},
};
use itertools::Itertools;

use crate::{
    regions::sole_op,
    tensor::{Combiner, Tensor},
};

/// What a further pass costs besides its window, as steps of one: the copy that pads it, and its own transfers.
const STEPS_PER_PASS: i64 = 8;

pub fn separated(pool: ReduceWindowOp<'_>) -> Option<Tensor<'_>> {
    let combiner = match sole_op(pool.body_block())? {
        AnyOp::Maximum(_) => Combiner::Max,
        AnyOp::Minimum(_) => Combiner::Min,
        _ => return None,
    };
    let ([input, init], slides) = ([0, 1].map(|index| Tensor::operand(*pool, index)), pool.slides().ok()?);
    let is_plain = |slide: &Slide| slide.dilation == 1 && slide.padding.interior == 0;
    let (first, second) = slides.iter().positions(|slide| slide.size > 1).collect_tuple()?;
    let [a, b] = [first, second].map(|dim| slides[dim]);
    // The first pass has a result for each step of the other dimension that a stride would skip.
    let apart = a.size.saturating_mul(b.stride).saturating_add(b.size + STEPS_PER_PASS);
    if apart >= a.size.saturating_mul(b.size)
        || !slides.iter().all(is_plain)
        || input.ty().element() != pool.result(0).ty().element()
    {
        return None;
    }

    let still = Slide { padding: Padding::default(), size: 1, dilation: 1, stride: 1 };
    let pass = |input, is_first: bool| {
        let own = slides.iter().enumerate().map(|(dim, &slide)| if (dim == first) == is_first { slide } else { still });
        Some(Tensor::reduce_window(&[input], &[init], &own.collect_vec(), |pair| combiner.apply(pair)).ok()?[0])
    };
    pass(pass(input, true)?, false)
}
