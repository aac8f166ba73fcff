//! `penguin-widen-long-sums`: makes a long sum or scan of `f32` accumulate in `f64`.
//!
//! The reference executor adds in one chain, where a running total drifts and at last stops growing. A compiled sum
//! must do better, so the reference must too, or it would excuse that fault. It runs just before `penguin-to-loops`.

use floe_mlir::{Block, Builder, FloatKind, Op, Options, Pass, Result, Type};
use floe_penguin::{AnyOp, Build};
use floe_scalar_passes::LONGEST_F32_CHAIN;

pub static PASS: Pass = Pass::on_function("penguin-widen-long-sums", "Accumulate long sums in f64", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let [single, double] = [FloatKind::F32, FloatKind::F64].map(|kind| Type::float(function.context(), kind));
    for op in function.walk().filter(|&op| is_long_sum(op, single)).collect::<Vec<_>>() {
        op.set_operand(0, Builder::before(op).convert("arith.extf", op.operand(0), double));
        if matches!(AnyOp::cast(op), Some(AnyOp::Reduce(_))) {
            let term = op.region(0).block().terminator();
            term.set_operand(0, Builder::before(term).convert("arith.extf", term.operand(0), double));
        }
        let combiner = combiner(op);
        combiner.arguments().chain(combiner.ops().flat_map(Op::results)).for_each(|value| value.set_type(double));

        let (sum, uses) = (op.result(0), op.result(0).uses());
        sum.set_type(op.operand(0).ty());
        let rounded = Builder::after(op).convert("arith.truncf", sum, single);
        uses.into_iter().for_each(|each| each.user.set_operand(each.index, rounded));
    }
    Ok(())
}

fn is_long_sum<'c>(op: Op<'c>, element: Type<'c>) -> bool {
    let terms = match AnyOp::cast(op) {
        Some(AnyOp::Reduce(reduce)) => reduce.extents().iter().product(),
        Some(AnyOp::Scan(scan)) => op.operand(0).ty().shape()[scan.dimension() as usize],
        _ => return false,
    };
    let combiner = combiner(op);
    let only_adds = combiner.ops().map(Op::name).eq(["arith.addf", "penguin.yield"])
        && combiner.ops().take(1).flat_map(Op::operands).all(|operand| operand.is_defined_inside(op));
    terms > LONGEST_F32_CHAIN && only_adds && op.result_count() == 1 && op.result(0).ty().element() == element
}

fn combiner(op: Op<'_>) -> Block<'_> {
    op.region(op.region_count() - 1).block()
}
