//! Lowers `sort` and `top_k`.

use floe_hlo::{Direction, chlo::TopKOp, stablehlo::SortOp};
use floe_mlir::{Builder, Type, Value};
use floe_penguin::Build;

use super::{
    body::apply,
    scalar::Scalar,
    shape::{Run, iota, read_box},
};

pub fn sort<'c>(b: Builder<'c>, op: SortOp<'c>) -> Vec<Value<'c>> {
    b.sort(&op.inputs(), op.sorted_dim(), |b, pairs| apply(b, op.body_block(), pairs)[0]).results().collect()
}

/// A descending sort that carries the indices along. It is stable, so ties go to the lower index.
pub fn top_k<'c>(b: Builder<'c>, op: TopKOp<'c>) -> Vec<Value<'c>> {
    let ty = op.operand().ty();
    let last = ty.rank() - 1;
    let indices = iota(b, Type::tensor(&ty.shape(), op.indices().ty().element()), last);
    let sorted = b.sort(&[op.operand(), indices], last, |b, pairs| {
        let [left, right] = [pairs[0], pairs[1]].map(|value| Scalar::new(b, value, ty.element()).total_order_key());
        left.compare(Direction::Gt, right).value
    });
    let front: Vec<Run> = op.values().ty().shape().into_iter().map(Run::whole).collect();
    sorted.results().map(|tensor| read_box(b, tensor, &front)).collect()
}
