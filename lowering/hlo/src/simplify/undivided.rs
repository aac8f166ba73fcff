//! Takes the division of a softmax off the scores, in the gradient of attention.
//!
//! A product that sums across the rows takes the exponentials undivided, and each row's sum divides its other operand. That
//! is a head's width of numbers, and not a row of scores. The forward product is left to fusion, which divides after it.

use floe_hlo::{
    stablehlo::{AddOp, AnyOp, ConvertOp, DivideOp, DotGeneralOp, MultiplyOp, TransposeOp},
    to_dims,
};
use floe_mlir::{Builder, FloatKind, Op, Type, Value};
use itertools::{Itertools, izip};

use super::{dot_dims::partner, scales::has_full_range};
use crate::{
    known::{Affine, is_view, splat},
    tensor::Tensor,
};

/// A product with a view of the softmax on one `side`.
struct Reader<'c> {
    product: DotGeneralOp<'c>,
    side: usize,
    /// From the softmax to that operand.
    views: Vec<Op<'c>>,
    /// The dimension of the operand along which a row runs.
    along: usize,
}

/// `softmax` has its rows `along` one dimension. Nothing changes unless only products read it.
pub fn in_products(softmax: DivideOp<'_>, along: usize) {
    let Some(readers) = readers(softmax, along) else { return };
    for Reader { product, side, views, along } in readers {
        let (b, ty, sides) = (Builder::before(*product), product.result().ty(), product.sides());
        if sides[side].free != [along] {
            continue;
        }
        let mut operands = Tensor::operands(*product);
        operands[side] = views
            .iter()
            .fold(Tensor::new(b, softmax.lhs()), |before, &op| Tensor::copy_op(op, &[before], op.result(0).ty()));
        let moves = views.iter().filter(|&&op| is_view(op));
        let sums = moves.fold(Tensor::new(b, softmax.rhs()), |before, &op| {
            Tensor::copy_op(op, &[before], Type::tensor(&op.result(0).ty().shape(), before.element()))
        });
        let sums = sums.slice(along, 0..1).squeeze(along);
        let rows = (0..=sums.rank()).filter(|&dim| dim != along);
        let places = rows.map(|dim| partner(&sides, side, dim).expect("only `along` is free")).collect_vec();
        operands[1 - side] = over(operands[1 - side], sums, &places);
        product.result().replace_all_uses_with(Tensor::copy_op(*product, &operands, ty).value);
    }
}

/// The gradient of the scores is (`quotient` - a row's sum) × the exponentials. If it is only used in `bf16`, so are its
/// two factors, which Vector then multiplies twice as fast.
pub fn narrow_factors<'c>(quotient: DivideOp<'c>, softmax: DivideOp<'c>) -> Option<()> {
    let centred = AddOp::cast(quotient.result().users().exactly_one().ok()?)?.result();
    let product = MultiplyOp::cast(centred.users().exactly_one().ok()?)?;
    let bf16 = Type::float(product.context(), FloatKind::BF16);
    if !product.operands().contains(&softmax.lhs()) || !is_only_used_as(product.result(), bf16) {
        return None;
    }
    let [a, b] = [0, 1].map(|side| Tensor::operand(*product, side).convert(bf16));
    product.result().replace_all_uses_with((a * b).convert(product.result().ty().element()).value);
    Some(())
}

/// Whether `value` is rounded to `element` before anything but a mask, a view or a constant factor uses it.
fn is_only_used_as<'c>(value: Value<'c>, element: Type<'c>) -> bool {
    value.users().all(|user| match AnyOp::cast(user) {
        Some(AnyOp::Convert(convert)) => convert.result().ty().element() == element,
        Some(AnyOp::Multiply(_) | AnyOp::Select(_)) if user.operands().any(|other| splat(other).is_some()) => {
            is_only_used_as(user.result(0), element)
        }
        _ => is_view(user) && is_only_used_as(user.result(0), element),
    })
}

/// `tensor` divided by `sums`, whose dimensions have these `places` in it.
pub fn over<'c>(tensor: Tensor<'c>, sums: Tensor<'c>, places: &[usize]) -> Tensor<'c> {
    // A product can take a transpose as it loads, so that stays last.
    if let Some(transpose) = TransposeOp::defining(tensor.value) {
        let sources = to_dims(transpose.permutation());
        let places = places.iter().map(|&dim| sources[dim]).collect_vec();
        return over(Tensor::new(tensor.builder(), transpose.operand()), sums, &places).transpose(&sources);
    }
    let reciprocals = sums.widen().like(1.0) / sums.widen();
    (tensor.widen() * reciprocals.broadcast(&tensor.shape(), places)).convert(tensor.element())
}

fn readers(softmax: DivideOp<'_>, along: usize) -> Option<Vec<Reader<'_>>> {
    let shape = softmax.result().ty().shape();
    let step = Affine::row_major(&shape).steps[along];
    let (mut readers, mut pending) = (Vec::new(), vec![(softmax.result(), Affine::row_major(&shape), Vec::new())]);
    while let Some((value, numbers, views)) = pending.pop() {
        for user in value.users().filter(|user| user.result_count() != 1 || user.has_uses()) {
            if let Some(product) = DotGeneralOp::cast(user) {
                let is_row = |(&own, size): (&i64, i64)| own == step && size == shape[along];
                let along = izip!(&numbers.steps, value.ty().shape()).positions(is_row).exactly_one().ok()?;
                let side = product.operands().positions(|operand| operand == value).exactly_one().ok()?;
                let own = &product.sides()[side];
                let is_plain = own.contracting == [along] || own.free == [along];
                if !is_plain || !product.operands().all(has_full_range) {
                    return None;
                }
                readers.push(Reader { product, side, views: views.clone(), along });
            } else {
                let numbers = match ConvertOp::cast(user) {
                    Some(convert) if has_full_range(convert.result()) => numbers.clone(),
                    _ if is_view(user) => numbers.clone().through(user)?,
                    _ => return None,
                };
                pending.push((user.result(0), numbers, [&views[..], &[user]].concat()));
            }
        }
    }
    Some(readers)
}
