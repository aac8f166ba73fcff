//! The floats whose rounding the program can observe, so that no compile may keep them wider.

use floe_mlir::{Attribute, Op, Value};
use floe_penguin::AnyOp;
use rustc_hash::FxHashSet;

use crate::shake::rounds;

pub struct Seen<'c> {
    /// Their bits are read, as they stand.
    pub rounded: FxHashSet<Value<'c>>,
    /// A test for finiteness sees them, through conversions, data movement and elementwise arithmetic.
    pub tested: FxHashSet<Value<'c>>,
    /// An op whose result jumps sees them in that way, so the quotients among them are correctly rounded.
    pub deciding: FxHashSet<Value<'c>>,
}

impl<'c> Seen<'c> {
    pub fn in_function(function: Op<'c>) -> Self {
        let operands_of = |wanted: fn(Op) -> bool| function.walk().filter(move |&op| wanted(op)).flat_map(Op::operands);
        Self {
            rounded: trace(operands_of(|op| op.name() == "arith.bitcast").collect(), |op| !rounds(op)),
            tested: trace(operands_of(tests_finiteness).collect(), |_| true),
            deciding: trace(operands_of(jumps).collect(), |_| true),
        }
    }
}

fn jumps(op: Op<'_>) -> bool {
    matches!(op.name(), "arith.cmpf" | "arith.fptosi" | "arith.fptoui")
        || matches!(op.name(), "math.ceil" | "math.floor" | "math.round" | "math.roundeven" | "math.trunc")
}

/// `is_finite` is lowered to a comparison of `x - x`, and `is_inf` to one with an infinity.
fn tests_finiteness(op: Op<'_>) -> bool {
    let gives_it_away = |operand: Value| {
        let is_infinity = operand.as_constant().and_then(Attribute::as_float).is_some_and(f64::is_infinite);
        is_infinity
            || operand.defining_op().is_some_and(|op| op.name() == "arith.subf" && op.operand(0) == op.operand(1))
    };
    op.name() == "arith.cmpf" && op.operands().any(gives_it_away)
}

/// The floats in `pending`, and those that they come from, through data movement and the scalar ops that `passes`.
fn trace<'c>(mut pending: Vec<Value<'c>>, passes: impl Fn(Op<'c>) -> bool) -> FxHashSet<Value<'c>> {
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if !value.ty().element().is_float() || !found.insert(value) {
            continue;
        }
        let Some((op, position)) = value.as_result() else { continue };
        match AnyOp::cast(op) {
            Some(AnyOp::Nest(_)) => pending.push(op.body_block().terminator().operand(position)),
            Some(AnyOp::Update(update)) => pending.extend([update.dest(), update.store().operand(0)]),
            Some(AnyOp::Load(_) | AnyOp::Reshape(_)) => pending.push(op.operand(0)),
            None if matches!(op.dialect(), "arith" | "math") && passes(op) => pending.extend(op.operands()),
            _ => {}
        }
    }
    found
}
