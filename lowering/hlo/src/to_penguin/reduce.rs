//! Lowers `reduce` and `reduce_window`.

use floe_hlo::{
    Padding, Slide, other_dims,
    stablehlo::{AnyOp, ReduceOp, ReduceWindowOp},
    to_dims,
};
use floe_mlir::{Builder, Op, Result, Type, Value};
use floe_penguin::{Build, Index};
use itertools::{Itertools, izip};

use super::{
    body::{along, apply, convert, load, pick},
    pad::{Filler, pad},
    scalar::{Scalar, at_least_f32},
};
use crate::{known::splat, regions::sole_op};

pub fn reduce<'c>(b: Builder<'c>, op: ReduceOp<'c>) -> Vec<Value<'c>> {
    let shape = op.operand(0).ty().shape();
    let reduced: Vec<usize> = to_dims(op.dimensions()).into_iter().sorted().collect();
    let kept = other_dims(shape.len(), &[&reduced]);
    Fold::of(*op).nest(b, &op.inputs(), &pick(&shape, &reduced), |outer, inner| {
        along(shape.len(), &[(&kept, outer), (&reduced, inner)])
    })
}

pub fn reduce_window<'c>(b: Builder<'c>, op: ReduceWindowOp<'c>) -> Result<Vec<Value<'c>>> {
    let (fold, slides) = (Fold::of(*op), op.slides()?);
    if let Some((dim, reverse)) = as_scan(op) {
        let inputs = izip!(op.inputs(), &fold.accumulators).map(|(input, &ty)| convert(b, input, ty)).collect_vec();
        let scan = b.scan(&inputs, dim, reverse, |b, sums, next| fold.combine(b, sums, next));
        return Ok(izip!(scan.results(), op.results())
            .map(|(sums, like)| convert(b, sums, like.ty().element()))
            .collect());
    }

    let paddings: Vec<Padding> = slides.iter().map(|slide| slide.padding).collect();
    let padded: Vec<Value> = izip!(op.inputs(), op.init_values())
        .map(|(input, init)| pad(b, input, &paddings, Filler::Scalar(init)))
        .collect();
    let wide: Vec<usize> = slides.iter().positions(|slide| slide.size > 1).collect();
    let extents: Vec<i64> = wide.iter().map(|&dim| slides[dim].size).collect();
    Ok(fold.nest(b, &padded, &extents, |outer, inner| {
        let offsets = along(slides.len(), &[(&wide, inner)]);
        izip!(&slides, outer, offsets)
            .map(|(&slide, &position, offset)| window_index(slide, position, offset))
            .collect()
    }))
}

/// Where, in the padded input, a window at `position` reads its element at `offset`.
pub fn window_index<'c>(slide: Slide, position: Value<'c>, offset: Index<'c>) -> Index<'c> {
    Index::from(position) * slide.stride + offset * slide.dilation
}

/// The dimension along which `op` is a scan, and whether that runs from the end.
pub fn as_scan(op: ReduceWindowOp<'_>) -> Option<(usize, bool)> {
    cumulative(&op.slides().ok()?, &op.operand(0).ty().shape()).filter(|_| starts_from_identity(op))
}

/// The dimension along which each window covers all up to its own place, and whether that is from the end.
fn cumulative(slides: &[Slide], shape: &[i64]) -> Option<(usize, bool)> {
    let still = Slide { padding: Padding::default(), size: 1, dilation: 1, stride: 1 };
    let dim = slides.iter().positions(|&slide| slide != still).exactly_one().ok()?;
    let size = slides[dim].size;
    let padded = |low, high| Slide { padding: Padding { low, high, interior: 0 }, size, ..still };
    let reverse = slides[dim] == padded(0, size - 1);
    (size >= shape[dim] && (reverse || slides[dim] == padded(size - 1, 0))).then_some((dim, reverse))
}

/// Whether the initial value, which also pads the windows, changes nothing that it is combined with.
///
/// StableHLO defines the result only if so. A compound combiner is taken at its word, and a single op is checked.
fn starts_from_identity(op: ReduceWindowOp<'_>) -> bool {
    let Some(combiner) = sole_op(op.body_block()) else { return true };
    let Some(init) = splat(op.operand(1)) else { return false };
    let element = op.operand(0).ty().element();
    if let Some(init) = init.as_float() {
        return match combiner {
            AnyOp::Add(_) => init == 0.0,
            AnyOp::Multiply(_) => init == 1.0,
            AnyOp::Maximum(_) => init == f64::NEG_INFINITY,
            AnyOp::Minimum(_) => init == f64::INFINITY,
            _ => false,
        };
    }
    let ones = u64::MAX >> (64 - element.bit_width().expect("the elements are integers"));
    let sign = if element.is_unsigned() || element.is_bool() { 0 } else { ones ^ (ones >> 1) };
    let identity = match combiner {
        AnyOp::Add(_) | AnyOp::Or(_) | AnyOp::Xor(_) => 0,
        AnyOp::Multiply(_) => 1,
        AnyOp::And(_) => ones,
        AnyOp::Maximum(_) => sign,
        AnyOp::Minimum(_) => ones ^ sign,
        _ => return false,
    };
    init.as_bits() == Some(identity)
}

/// How a `reduce` or a `reduce_window` combines elements.
struct Fold<'c> {
    op: Op<'c>,
    /// The element types to combine in.
    accumulators: Vec<Type<'c>>,
    is_sum: bool,
}

impl<'c> Fold<'c> {
    fn of(op: Op<'c>) -> Self {
        let is_sum = matches!(sole_op(op.body_block()), Some(AnyOp::Add(_)));
        let elements = op.results().map(|result| result.ty().element());
        Self { op, accumulators: elements.map(|ty| if is_sum { at_least_f32(ty) } else { ty }).collect(), is_sum }
    }

    fn combine(&self, b: Builder<'c>, accumulated: &[Value<'c>], next: &[Value<'c>]) -> Vec<Value<'c>> {
        if self.is_sum {
            let [sum, term] = [accumulated[0], next[0]].map(|value| Scalar::new(b, value, self.accumulators[0]));
            vec![(sum + term).value]
        } else {
            apply(b, self.op.body_block(), &[accumulated, next].concat())
        }
    }

    /// Folds the elements of `inputs` at `indices(outer, inner)`, where `inner` runs over `extents`.
    fn nest(
        &self,
        b: Builder<'c>,
        inputs: &[Value<'c>],
        extents: &[i64],
        indices: impl Fn(&[Value<'c>], &[Value<'c>]) -> Vec<Index<'c>>,
    ) -> Vec<Value<'c>> {
        let read = |b: Builder<'c>, tensors: &[Value<'c>], at: &[Index<'c>]| -> Vec<Value<'c>> {
            izip!(tensors, &self.accumulators).map(|(&tensor, &ty)| load(b, tensor, at).convert(ty).value).collect()
        };
        let results: Vec<Type> = self.op.results().map(Value::ty).collect();
        let nest = b.nest(&results, |b, outer| {
            let inits = read(b, &self.op.operands().skip(inputs.len()).collect::<Vec<_>>(), &[]);
            let next = |b, inner: &[Value<'c>]| read(b, inputs, &indices(outer, inner));
            let folded = match extents {
                [] => self.combine(b, &inits, &next(b, &[])),
                _ if extents.contains(&0) => inits,
                _ => b.reduce(extents, &inits, next, |b, sums, next| self.combine(b, sums, next)).results().collect(),
            };
            let narrow =
                |(value, &wide, result): (_, _, &Type<'c>)| Scalar::new(b, value, wide).convert(result.element());
            izip!(folded, &self.accumulators, &results).map(|each| narrow(each).value).collect()
        });
        nest.results().collect()
    }
}
