//! `select_and_scatter`, the gradient of a pooling, without a scatter.
//!
//! The windows are dealt into *phases*, in each of which no two overlap. Within a phase an element belongs to at most
//! one window, so what is known of each window can be stretched back over the operand and compared there. Windows
//! that do not overlap are one phase, and the usual 3 x 3 with stride 2 is four. That serves any regions and any
//! window. The common case is quicker [by taps](super::pool_taps).

use floe_hlo::{
    Direction::{self, Eq, Ge, Lt},
    Padding, Slide, is_complex,
    stablehlo::{ReduceWindowOp, SelectAndScatterOp},
};
use floe_mlir::{Attribute, Block, Result, Type};
use itertools::{Itertools, izip};

use super::{loops, pool_taps::Pool};
use crate::{
    known::splat,
    regions::{is_formula, sole_comparison},
    tensor::{Combiner, Tensor, vectorize},
};

pub fn select_and_scatter(op: SelectAndScatterOp<'_>) -> Result<Tensor<'_>> {
    let [operand, source, init] = [0, 1, 2].map(|index| Tensor::operand(*op, index));
    let (shape, slides, element) = (operand.shape(), op.slides()?, op.result().ty().element());
    let choice = Choice::of(op.select().block());
    let adds_to_zero = Combiner::of(op.scatter().block()) == Some(Combiner::Add)
        && splat(init.value).and_then(Attribute::as_bits) == Some(0);
    if let Choice::Extreme { combiner, first: true } = choice
        && let Some(pool) = Pool::new(operand, &slides, combiner).filter(|_| adds_to_zero && element.is_float())
    {
        // The sum starts from +0, which a -0 does not change.
        return Ok(pool.gradient(source.convert(element) + 0.0));
    }

    let places = places(operand, &slides, matches!(choice, Choice::Extreme { first: false, .. }));

    let mut result = init.convert(element).broadcast(&shape, &[]);
    let phases = izip!(&slides, &shape).map(|(&slide, &size)| Strip::phases(slide, size)).multi_cartesian_product();
    for phase in phases.map(Phase) {
        let chosen = phase.stretch(choice.apply(&phase, operand, places)?, -1.0).compare(Eq, places);
        let sent = phase.stretch(phase.pick(source), 0.0).convert(element);
        result = chosen.select(vectorize(op.scatter().block(), &[result, sent])?[0], result);
    }
    Ok(result)
}

/// Numbers the elements from 0, along the dimensions in which a window is not the same as an element.
fn places<'c>(operand: Tensor<'c>, slides: &[Slide], backwards: bool) -> Tensor<'c> {
    let dims = slides.iter().positions(|slide| slide.size > 1 || slide.stride > 1).collect_vec();
    let sizes = operand.sizes(&dims);
    let count = sizes.iter().product();
    let numbers = Tensor::iota(operand.builder(), Type::tensor(&[count], operand.counter(count)), 0);
    (if backwards { -numbers + (count - 1) } else { numbers }).reshape(&sizes).broadcast(&operand.shape(), &dims)
}

/// How a window chooses its element.
#[derive(Clone, Copy)]
enum Choice<'c> {
    /// The greatest or the least, and of equal ones the first or the last.
    Extreme {
        combiner: Combiner,
        first: bool,
    },
    Region(Block<'c>),
}

impl<'c> Choice<'c> {
    fn of(select: Block<'c>) -> Self {
        let plain = sole_comparison(select).filter(|(op, _)| !op.is_total_order() && !is_complex(op.lhs().ty()));
        match plain.map(|(_, direction)| direction) {
            Some(kept @ (Ge | Direction::Gt)) => Self::Extreme { combiner: Combiner::Max, first: kept == Ge },
            Some(kept @ (Direction::Le | Lt)) => Self::Extreme { combiner: Combiner::Min, first: kept != Lt },
            _ => Self::Region(select),
        }
    }

    /// The place of each window's element. Of equal extremes, it is the least place.
    fn apply(self, phase: &Phase, operand: Tensor<'c>, places: Tensor<'c>) -> Result<Tensor<'c>> {
        let slides = phase.slides();
        match self {
            Self::Extreme { combiner, .. } => {
                let x = operand.widen();
                let mut tied = x.compare(Eq, phase.stretch(x.pool(combiner, &slides), 0.0));
                if x.element().is_float() {
                    tied = tied | x.is_nan();
                }
                Ok(tied.select(places, f64::INFINITY).pool(Combiner::Min, &slides))
            }
            Self::Region(select) => {
                // Padding has the place -1, and loses to any element.
                let inits = [operand, places].map(|x| Tensor::full(x.builder(), Type::tensor(&[], x.element()), -1.0));
                let winners = Tensor::reduce_window(&[operand, places], &inits, &slides, |pairs| {
                    let [left, left_place, right, right_place] = [0, 1, 2, 3].map(|index| pairs[index]);
                    // The region always sees the earlier element first, so the order of the reduction does not matter.
                    let in_order = left_place.compare(Lt, right_place);
                    let ordered = [in_order.select(left, right), in_order.select(right, left)];
                    let preferred = vectorize(select, &ordered)?[0].compare(Eq, in_order);
                    let kept = right_place.compare(Lt, 0) | (left_place.compare(Ge, 0) & preferred);
                    Ok(vec![kept.select(left, right), kept.select(left_place, right_place)])
                })?;
                let op = ReduceWindowOp::defining(winners[1].value).expect("the op was just built");
                Ok(if is_formula(select) {
                    winners[1]
                } else {
                    Tensor::new(operand.builder(), loops::reduce_window(op)?[1].value)
                })
            }
        }
    }
}

/// The windows of one phase along one dimension: every `period`th from `first`.
#[derive(Clone, Copy)]
struct Strip {
    first: i64,
    period: i64,
    count: i64,
    /// Has just these windows. Its stride is no less than its size.
    slide: Slide,
}

impl Strip {
    fn phases(all: Slide, extent: i64) -> impl Iterator<Item = Self> + Clone {
        let positions = all.positions(extent);
        let period = ((all.size + all.stride - 1) / all.stride).min(positions);
        (0..period).map(move |first| {
            let count = (positions - first + period - 1) / period;
            let mut slide = Slide { stride: if count > 1 { period * all.stride } else { all.size }, ..all };
            slide.padding.low -= first * all.stride;
            slide.padding.high = slide.span(count) - slide.padding.low - extent;
            Self { first, period, count, slide }
        })
    }
}

/// One strip for each dimension.
struct Phase(Vec<Strip>);

impl Phase {
    fn slides(&self) -> Vec<Slide> {
        self.0.iter().map(|strip| strip.slide).collect()
    }

    /// The elements of this phase's windows, from one for every window.
    fn pick<'c>(&self, all: Tensor<'c>) -> Tensor<'c> {
        self.0.iter().enumerate().fold(all, |x, (dim, strip)| x.slice_by(dim, strip.first..x.size(dim), strip.period))
    }

    /// Gives each place of the operand the element of the last window that starts at or before it, if that is near.
    fn stretch<'c>(&self, per_window: Tensor<'c>, filler: f64) -> Tensor<'c> {
        let (mut repeated, mut dims) = (Vec::new(), Vec::new());
        for strip in &self.0 {
            dims.push(repeated.len());
            repeated.push(strip.count);
            repeated.extend((strip.slide.stride > 1).then_some(strip.slide.stride));
        }
        let joined = self.0.iter().map(|strip| strip.count * strip.slide.stride).collect_vec();
        let unpad = |Slide { padding, size, stride, .. }| Padding {
            low: -padding.low,
            high: size - stride - padding.high,
            interior: 0,
        };
        let paddings = self.slides().into_iter().map(unpad).collect_vec();
        per_window.broadcast(&repeated, &dims).reshape(&joined).pad(&paddings, filler)
    }
}
