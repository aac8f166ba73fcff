//! `penguin-widen-scatters`: makes a scatter-add that takes its updates in turn accumulate in a wider type.
//!
//! Updates that meet are one chain of additions, in which a bf16 total stops growing at 256. So the table is widened,
//! updated and rounded once. It runs after `penguin-decompose`, whose matmuls need none of this, and again before
//! `penguin-tile` for the functions that skip the middle end.

use floe_mlir::{Builder, FloatKind, Mapping, Op, Options, Pass, Result, Type, Value};
use floe_penguin::{Build, Store, UNIQUE_RUN, UpdateOp, axes};

pub static PASS: Pass =
    Pass::on_function("penguin-widen-scatters", "Accumulate long scatter-adds in a wider type", run);

/// A longer chain in a type of under 32 bits errs by more than a few last places.
const LONGEST_NARROW_CHAIN: i64 = 8;
/// A longer chain in `f32` errs by more than a blocked sum may.
pub const LONGEST_F32_CHAIN: i64 = 1 << 16;

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let updates = function.walk().filter_map(UpdateOp::cast);
    let too_narrow: Vec<_> = updates.filter_map(|update| Some((update, accumulator(update)?))).collect();
    for (update, kind) in too_narrow {
        widen(update, Type::float(function.context(), kind));
    }
    Ok(())
}

/// The type in which `update` should accumulate, unless its own will do.
fn accumulator(update: UpdateOp<'_>) -> Option<FloatKind> {
    if update.unique() || summing_op(update).is_none() {
        return None;
    }
    let term = update.store().value();
    let is_widened = term.defining_op().is_some_and(|op| op.name() == "arith.extf");
    let chain = longest_chain(update);
    match term.ty().bit_width()? {
        ..32 if chain > LONGEST_NARROW_CHAIN => Some(FloatKind::F32),
        32 if chain > LONGEST_F32_CHAIN && !is_widened => Some(FloatKind::F64),
        _ => None,
    }
}

/// The combiner's only op, if that adds or subtracts its arguments.
fn summing_op(update: UpdateOp<'_>) -> Option<Op<'_>> {
    let combiner = update.combiner().blocks().next()?;
    let op = combiner.terminator().operand(0).defining_op()?;
    let is_sum = matches!(op.name(), "arith.addf" | "arith.subf");
    let takes_arguments = op.operands().all(|operand| combiner.arguments().any(|argument| argument == operand));
    (is_sum && takes_arguments).then_some(op)
}

/// How many updates may meet: the points of the axes that reach the indices only through data, and at most one of each
/// unique run.
fn longest_chain(update: UpdateOp<'_>) -> i64 {
    let indices = update.store().indices();
    let mut hidden = axes(*update);
    hidden.retain(|axis| indices.iter().all(|index| index.multiple_of(axis.value) == 0));
    let run = UNIQUE_RUN.read(*update).ok().flatten().unwrap_or(1);
    let runs = update.extents().iter().product::<i64>() / run;
    runs.min(hidden.iter().map(|axis| axis.extent).product())
}

fn widen<'c>(update: UpdateOp<'c>, wide: Type<'c>) {
    let b = Builder::before(*update);
    let table = b.convert("arith.extf", update.dest(), wide);
    let widened = b.update(table, &update.extents(), |b, axes| {
        let body = update.body().block();
        let mut mapping: Mapping = body.arguments().zip(axes.iter().copied()).collect();
        b.clone_body(body, &mut mapping);
        let mapped = |value: Value<'c>| mapping.lookup(value);
        let store = update.store();
        Store {
            value: b.convert("arith.extf", mapped(store.value()), wide),
            indices: store.indices().iter().map(|index| index.substitute(|value| mapped(value).into())).collect(),
            mask: store.mask().map(mapped),
        }
    });

    let sum = summing_op(update).expect("only a sum is widened");
    let old_argument = update.combiner().block().argument(0);
    let widened = widened.with_combiner(|b, old, new| {
        let operands = sum.operands().map(|operand| if operand == old_argument { old } else { new });
        b.op(sum.name()).operands(operands).result(wide).value()
    });
    // It has the same axes, so a plan that was written for it still holds.
    for (name, value) in update.discardable_attributes() {
        widened.set_attribute(name, value);
    }
    update.replace_with([b.convert("arith.truncf", widened.result(), update.dest().ty().element())]);
}
