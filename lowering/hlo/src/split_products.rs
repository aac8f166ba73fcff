//! `hlo-split-products`: writes a matmul or a convolution of integers as matmuls of their bytes.
//!
//! Tensor multiplies only floats, and bf16 holds any byte exactly. Selection knows a sum of products of bytes, and
//! adds it in pieces that fp32 holds. It runs after `hlo-narrow-integers`, which may have brought a result to 32 bits.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{Op, Options, Pass, Result, Type};
use itertools::{Itertools, iproduct};

use crate::{
    known::{Known, Range},
    tensor::Tensor,
};

pub static PASS: Pass = Pass::on_module("hlo-split-products", "Write integer matmuls as matmuls of bytes", run);

/// Vector adds up a shorter sum sooner than it takes the operands apart.
const SHORTEST_SUM: i64 = 8;

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let mut known = Known::of(module);
    let products = module.walk().filter(|&op| is_worth_splitting(op));
    let ranged = products.map(|op| (op, [0, 1].map(|side| known.range(op.operand(side))))).collect_vec();
    for (op, ranges) in ranged {
        // A sum of booleans is an `or`, which holds if they count to more than zero.
        let ty = op.result(0).ty();
        let places = ty.element().byte_width().expect("the elements are integers");
        let [left, right] = [0, 1].map(|side| bytes_of(Tensor::operand(op, side), ranges[side], places));
        let words = Type::tensor(&ty.shape(), left[0].signed(32));
        let pairs = iproduct!(0..left.len(), 0..right.len()).filter(|(i, j)| i + j < places);
        let terms = pairs.map(|(i, j)| match Tensor::copy_op(op, &[left[i], right[j]], words) {
            product if i + j == 0 => product,
            product => product << (8 * (i + j) as i64),
        });
        let sum = terms.reduce(|sum, term| sum + term).expect("each operand has a byte");
        op.replace_with([sum.convert(ty.element()).value]);
    }
    Ok(())
}

fn is_worth_splitting(op: Op<'_>) -> bool {
    let terms = match AnyOp::cast(op) {
        Some(AnyOp::DotGeneral(dot)) => {
            let [left, right] = dot.sides();
            let is_reused =
                |side: usize, free: &[usize]| free.iter().any(|&dim| op.operand(side).ty().shape()[dim] > 1);
            if !is_reused(0, &left.free) && !is_reused(1, &right.free) {
                return false;
            }
            left.contracting.iter().map(|&dim| dot.lhs().ty().shape()[dim]).product()
        }
        Some(AnyOp::Convolution(conv)) => {
            let kernel = conv.rhs().ty();
            kernel.element_count() / kernel.shape()[floe_hlo::Conv::from(conv).layouts()[1].outer].max(1)
        }
        _ => return false,
    };
    let ty = op.result(0).ty();
    let is_integer = |own: Type| own.element().is_integer() && own.element().is_bool() == ty.element().is_bool();
    (SHORTEST_SUM..=i32::MAX.into()).contains(&terms)
        && is_integer(ty)
        && ty.element().bit_width() <= Some(32)
        && op.operands().all(|operand| is_integer(operand.ty()))
}

/// The bytes that values in `range` need, the lowest first, but at most `places`. Only the last may be signed.
fn bytes_of(x: Tensor<'_>, range: Range, places: usize) -> Vec<Tensor<'_>> {
    let holds = |count: &usize| {
        let limit = 1 << (8 * count);
        range.is_inside(if range.is_natural() {
            Range { low: 0, high: limit - 1 }
        } else {
            Range { low: -limit / 2, high: limit / 2 - 1 }
        })
    };
    let count = (1..places).find(holds).unwrap_or(places);
    let byte = |place: usize| {
        let shifted = if place == 0 { x } else { x >> (8 * place as i64) };
        shifted.convert(if place + 1 == count && !range.is_natural() { x.signed(8) } else { x.unsigned(8) })
    };
    (0..count).map(byte).collect()
}
