//! Lowers the ops that compute each element from the elements at the same place.

use floe_hlo::stablehlo::BitcastConvertOp;
use floe_mlir::{Builder, Op, Type, Value};

use super::{
    body::{load, point, tabulate},
    scalar::{Scalar, compute},
};

pub fn elementwise<'c>(b: Builder<'c>, op: Op<'c>) -> Value<'c> {
    tabulate(b, op.result(0).ty(), |b, axes| {
        // `select` and `clamp` may have scalars among their operands.
        let element = |operand: Value<'c>| load(b, operand, &point(&axes[..operand.ty().rank()]));
        compute(op, &op.operands().map(element).collect::<Vec<_>>())
    })
}

pub fn bitcast_convert<'c>(b: Builder<'c>, op: BitcastConvertOp<'c>) -> Value<'c> {
    let (from, to) = (op.operand().ty(), op.result().ty());
    if from.rank() == to.rank() {
        return elementwise(b, *op);
    }
    let [from_width, to_width] = [from, to].map(|ty| ty.element().bit_width().expect("the elements are numbers"));
    let [from_bits, to_bits] = [from_width, to_width].map(|width| Type::unsigned(b.context(), width));
    tabulate(b, to, |b, axes| {
        let bits = if from_width > to_width {
            let (&piece, whole) = axes.split_last().expect("the pieces have a dimension of their own");
            let word = load(b, op.operand(), &point(whole)).bitcast(from_bits);
            (word >> (Scalar::from_axis(b, piece, from_bits) * word.int(to_width.into()))).low_bits(to_bits)
        } else {
            let place = |piece: i64| {
                let indices = [point(axes), vec![piece.into()]].concat();
                let part = load(b, op.operand(), &indices).bitcast(from_bits).convert(to_bits);
                part << part.int(piece * i64::from(from_width))
            };
            (1..i64::from(to_width / from_width)).fold(place(0), |word, piece| word | place(piece))
        };
        bits.bitcast(to.element())
    })
}
