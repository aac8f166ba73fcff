//! Takes the row sums of attention's gradient from its output, and not from its scores.
//!
//! The gradient of a softmax needs Σₖ p·g for each row, where g = x·vᵀ. The program has o = p·v already, and that sum is
//! Σ x·o over the far shorter width of a head. This saves a pass over the scores, which would have to be computed again.

use floe_hlo::{
    other_dims,
    stablehlo::{AnyOp, ConvertOp, DivideOp, DotGeneralOp, ReduceOp, TransposeOp},
    to_dims,
};
use floe_mlir::{Builder, Op, Type, Value};
use itertools::{Itertools, izip};

use super::{
    dot_dims::{in_operand, in_result},
    scales::has_full_range,
    undivided,
};
use crate::{
    known::{Affine, Softmax, is_view, unspread},
    tensor::{Combiner, Tensor},
};

/// JAX's gradient has three.
const MOST_FACTORS: usize = 4;

/// A dimension as a part of another tensor: how far each step goes there, and how many steps it has.
type Label = (i64, i64);

/// A tensor as a view of `source`, with a label for each dimension.
struct View<'c> {
    source: Value<'c>,
    labels: Vec<Label>,
}

/// The product g = x·vᵀ, by the dimensions of the terms that are summed.
struct Gradient<'c> {
    product: DotGeneralOp<'c>,
    x: Value<'c>,
    x_side: usize,
    v: Value<'c>,
    /// For each dimension of the terms that is longer than 1, where it is in `product`.
    in_product: Vec<usize>,
    /// For each of those but the summed one, where it is in `x`. The width of a head comes last.
    in_x: Vec<usize>,
    /// For each dimension of the terms, its label in `v`, if it has one there.
    in_v: Vec<Option<Label>>,
    width_in_v: Label,
}

pub fn from_output(sum: ReduceOp<'_>) -> Option<Tensor<'_>> {
    // Match the terms: weights, their gradient, and factors that are the same all along a row.
    let (b, terms) = (Builder::before(*sum), sum.operand(0));
    let shape = terms.ty().shape();
    let along = to_dims(sum.dimensions()).into_iter().filter(|&dim| shape[dim] > 1).exactly_one().ok()?;
    if Combiner::of(sum.body_block())? != Combiner::Add || !terms.ty().element().is_float() {
        return None;
    }
    let (sign, factors) = factors_of(terms)?;
    let (by_row, whole): (Vec<_>, Vec<_>) = factors.into_iter().partition(|&it| View::of(it).labels[along].0 == 0);
    let &[first, second] = &whole[..] else { return None };
    let (g, gradient, output, softmax) = [(first, second), (second, first)].into_iter().find_map(|(weights, g)| {
        let gradient = Gradient::of(g, along)?;
        let (output, softmax) = gradient.output(&View::of(weights), along, *sum)?;
        Some((g, gradient, output, softmax))
    })?;

    // Sum over the width of a head instead.
    let divisor = softmax.map(|softmax| Tensor::new(b, softmax.rhs()).slice(along, 0..1));
    let x = softmax.and_then(|softmax| gradient.divide_first(g, softmax, along, b));
    // The output was divided by the softmax's sums, and x now may be too. Each is undone.
    let divisors = divisor.into_iter().chain(x.and(divisor));
    let x = in_order(x.unwrap_or(Tensor::new(b, gradient.x)), &gradient.in_x).widen();
    let mut row_shape = shape.clone();
    row_shape[along] = 1;
    let sums = (x * output.convert(x.element())).reduce(Combiner::Add, &[x.rank() - 1]).reshape(&row_shape);
    let by_row = by_row.into_iter().map(|factor| Tensor::new(b, factor).slice(along, 0..1));
    let scaled = divisors.chain(by_row).fold(sums * sign, |sums, it| sums * it.convert(sums.element()));
    gradient.keep_wide(g);
    softmax.into_iter().for_each(|softmax| undivided::in_products(softmax, along));
    let total = scaled.reshape(&sum.result(0).ty().shape()).convert(terms.ty().element());
    Some(total + Tensor::operand(*sum, 1))
}

/// The sign and the factors of a product.
fn factors_of(terms: Value<'_>) -> Option<(f64, Vec<Value<'_>>)> {
    let (mut sign, mut factors, mut pending) = (1.0, Vec::new(), vec![terms]);
    while let Some(value) = pending.pop() {
        match value.defining_op().and_then(AnyOp::cast) {
            Some(AnyOp::Multiply(product)) => pending.extend(product.operands()),
            Some(AnyOp::Convert(convert)) if is_product(convert.operand()) => pending.push(convert.operand()),
            Some(AnyOp::Negate(negation)) => {
                sign = -sign;
                pending.push(negation.operand());
            }
            _ => factors.push(value),
        }
        if factors.len() + pending.len() > MOST_FACTORS {
            return None;
        }
    }
    Some((sign, factors))
}

fn is_product(value: Value<'_>) -> bool {
    let op = value.defining_op().and_then(AnyOp::cast);
    value.ty().element().is_float() && matches!(op, Some(AnyOp::Multiply(_) | AnyOp::Negate(_)))
}

impl<'c> View<'c> {
    fn of(value: Value<'c>) -> Self {
        let shape = value.ty().shape();
        let view = unspread(value).filter(|(_, numbers)| numbers.constant == 0);
        let (source, numbers) = view.unwrap_or((value, Affine::row_major(&shape)));
        Self { source, labels: izip!(numbers.steps, shape).collect() }
    }

    /// The dimensions that are longer than 1.
    fn long_dims(&self) -> Vec<usize> {
        self.labels.iter().positions(|label| label.1 > 1).collect()
    }

    /// For each of those, the dimension of `other` that it is. `None` unless the two have the same ones.
    fn places_in(&self, other: &[Label]) -> Option<Vec<usize>> {
        let place = |dim: usize| other.iter().position(|&label| label == self.labels[dim] && label.0 != 0);
        let places: Vec<usize> = self.long_dims().into_iter().map(place).collect::<Option<_>>()?;
        (places.len() == other.iter().filter(|label| label.1 > 1).count()).then_some(places)
    }
}

impl<'c> Gradient<'c> {
    fn of(g: Value<'c>, along: usize) -> Option<Self> {
        let view = View::of(g);
        let product = DotGeneralOp::defining(view.source)?;
        let in_product = view.places_in(&View::of(view.source).labels)?;
        let (sides, dims) = (product.sides(), view.long_dims());
        let keys = in_product[dims.iter().position(|&dim| dim == along)?];
        let v_side = (0..2).find(|&side| in_operand(&sides, side, keys).is_some())?;
        let v = View::of(product.operand(v_side));
        let width = sides[v_side].contracting.iter().positions(|&dim| v.labels[dim].1 > 1).exactly_one().ok()?;

        let mut in_x = Vec::new();
        let mut in_v = vec![None; view.labels.len()];
        for (dim, &place) in izip!(dims, &in_product) {
            in_v[dim] = in_operand(&sides, v_side, place).map(|own| v.labels[own]);
            match in_operand(&sides, 1 - v_side, place) {
                Some(own) if dim != along => in_x.push(own),
                None if dim == along => {}
                _ => return None,
            }
        }
        in_x.push(sides[1 - v_side].contracting[width]);
        let width_in_v = v.labels[sides[v_side].contracting[width]];
        Some(Self {
            product,
            x: product.operand(1 - v_side),
            x_side: 1 - v_side,
            v: v.source,
            in_product,
            in_x,
            in_v,
            width_in_v,
        })
    }

    /// The product of `weights` and v that comes before `sum`, in the order of `in_x`. If it is of their softmax, they
    /// are only its exponentials, and that quotient comes with it.
    fn output(&self, weights: &View<'c>, along: usize, sum: Op<'c>) -> Option<(Tensor<'c>, Option<DivideOp<'c>>)> {
        let b = Builder::before(sum);
        let is_softmax = |quotient: &DivideOp<'c>| {
            let total = unspread(quotient.rhs()).and_then(|(source, _)| ReduceOp::defining(source));
            total.and_then(Softmax::with_sum).is_some_and(|softmax| {
                let is_plain = weights.labels == View::of(weights.source).labels && softmax.dims == [along];
                is_plain && softmax.exponentials == weights.source && softmax.by_row(quotient.rhs()).is_some()
            })
        };
        let quotients = weights.source.users().filter_map(DivideOp::cast).filter(|it| it.lhs() == weights.source);
        let quotients = quotients.filter(is_softmax).map(|quotient| (quotient.result(), Some(quotient)));
        [(weights.source, None)].into_iter().chain(quotients).find_map(|(source, softmax)| {
            let is_earlier = |product: &DotGeneralOp<'c>| product.block() == sum.block() && product.is_before(sum);
            let mut ways = products_of(source).into_iter().filter(is_earlier).cartesian_product(0..2);
            let (product, order) =
                ways.find_map(|(product, side)| Some((product, self.order(product, side, source, weights, along)?)))?;
            // The product is then stored as the program wants it, and not twice.
            let transpose = product.result().users().exactly_one().ok().and_then(TransposeOp::cast);
            let output =
                match transpose.filter(|transpose| transpose.block() == sum.block() && transpose.is_before(sum)) {
                    Some(transpose) => {
                        let sources = to_dims(transpose.permutation());
                        let place = |dim| sources.iter().position(|source| source == dim).expect("it is a permutation");
                        in_order(Tensor::new(b, transpose.result()), &order.iter().map(place).collect_vec())
                    }
                    None => in_order(Tensor::new(b, product.result()), &order),
                };
            Some((output, softmax))
        })
    }

    /// Where `product` has the dimensions of `in_x`, if it is of `source` on one `side` and of v on the other.
    fn order(
        &self,
        product: DotGeneralOp<'c>,
        side: usize,
        source: Value<'c>,
        weights: &View<'c>,
        along: usize,
    ) -> Option<Vec<usize>> {
        let ([p, v], sides) = ([side, 1 - side].map(|side| View::of(product.operand(side))), product.sides());
        if p.source != source || v.source != self.v {
            return None;
        }
        let (own, other) = (&sides[side], &sides[1 - side]);
        let pairs =
            izip!([&own.batching[..], &own.contracting].concat(), other.batching.iter().chain(&other.contracting));
        let partners: Vec<(usize, Label)> = pairs.map(|(dim, &partner)| (dim, v.labels[partner])).collect();

        let mut order = Vec::new();
        for (dim, place) in izip!(weights.long_dims(), weights.places_in(&p.labels)?) {
            let partner = partners.iter().find(|pair| pair.0 == place).map(|pair| pair.1);
            if partner != self.in_v[dim] || own.contracting.contains(&place) != (dim == along) {
                return None;
            }
            order.extend(in_result(&sides, side, place));
        }
        let width = other.free.iter().copied().filter(|&dim| v.labels[dim].1 > 1).exactly_one().ok()?;
        order.extend(in_result(&sides, 1 - side, width));
        (v.labels[width] == self.width_in_v).then_some(order)
    }

    /// Where `g` is divided by the sums of `softmax`, divides x instead. That rounds it, and the row sums must cancel
    /// what the product then gives, so this returns the divided x, at `place`.
    fn divide_first(
        &self,
        g: Value<'c>,
        softmax: DivideOp<'c>,
        along: usize,
        place: Builder<'c>,
    ) -> Option<Tensor<'c>> {
        let sums = unspread(softmax.rhs())?;
        let is_by_sums =
            |quotient: &DivideOp<'c>| quotient.lhs() == g && unspread(quotient.rhs()).as_ref() == Some(&sums);
        let quotient = g.users().filter_map(DivideOp::cast).filter(is_by_sums).exactly_one().ok()?;
        if !has_full_range(self.x) || g.users().count() > 2 {
            return None;
        }
        let rows = &self.in_x[..self.in_x.len() - 1];
        let divided = |b: Builder<'c>, by: DivideOp<'c>| {
            let x = Tensor::new(b, self.x);
            let sums = Tensor::new(b, by.rhs()).slice(along, 0..1).reshape(&x.sizes(rows));
            undivided::over(x, sums, rows)
        };

        let b = Builder::before(*quotient);
        let mut operands = [0, 1].map(|side| Tensor::new(b, self.product.operand(side)));
        operands[self.x_side] = divided(b, quotient);
        undivided::narrow_factors(quotient, softmax);
        quotient.result().replace_all_uses_with(self.wide(&operands, g).convert(g.ty().element()).value);
        Some(divided(place, softmax))
    }

    /// The product of `operands` in `f32`, with the shape of `g`.
    fn wide(&self, operands: &[Tensor<'c>; 2], g: Value<'c>) -> Tensor<'c> {
        let ty = Type::tensor(&self.product.result().ty().shape(), operands[0].f32());
        in_order(Tensor::copy_op(*self.product, operands, ty), &self.in_product).reshape(&g.ty().shape())
    }

    /// Spares `g` the rounding to 16 bits that only it sees. In a row with one great weight it must cancel the sum.
    fn keep_wide(&self, g: Value<'c>) {
        let steps = std::iter::successors(Some(g), |later| {
            later.defining_op().filter(|&op| op != *self.product).map(|op| op.operand(0))
        });
        let is_private = steps.skip(1).all(|earlier| earlier.users().count() == 1);
        let [lhs, rhs] = [0, 1].map(|side| Tensor::operand(*self.product, side));
        if is_private && g.ty().element() == lhs.f32() && self.product.result().ty().element() != lhs.f32() {
            g.replace_all_uses_with(self.wide(&[lhs, rhs], g).value);
        }
    }
}

/// The products that read a view of `tensor`, in any float type.
fn products_of(tensor: Value<'_>) -> Vec<DotGeneralOp<'_>> {
    let (mut pending, mut products) = (vec![tensor], Vec::new());
    while let Some(value) = pending.pop() {
        products.extend(value.users().filter_map(DotGeneralOp::cast));
        let views = value.users().filter(|&user| is_view(user) || ConvertOp::cast(user).is_some());
        pending.extend(views.map(|view| view.result(0)));
    }
    products
}

/// `tensor` with only these dimensions. The others have one element.
fn in_order<'c>(tensor: Tensor<'c>, dims: &[usize]) -> Tensor<'c> {
    tensor.transpose(&[dims, &other_dims(tensor.rank(), &[dims])].concat()).reshape(&tensor.sizes(dims))
}
