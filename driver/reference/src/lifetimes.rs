//! When each value of a block is needed no more, so that its memory is freed, or written in place.

use floe_mlir::{Block, Op, Value};
use rustc_hash::FxHashSet;

/// An op, and the values of its block that no later op uses.
pub struct Step<'c> {
    pub op: Op<'c>,
    /// Only its operands needed these, so they can go once those are read.
    pub dead_before: Vec<Value<'c>>,
    /// Its regions needed these, or they are results that nothing uses.
    pub dead_after: Vec<Value<'c>>,
}

pub fn steps(block: Block<'_>) -> Vec<Step<'_>> {
    let own: FxHashSet<_> = block.arguments().chain(block.ops().flat_map(Op::results)).collect();
    let mut used_later = FxHashSet::default();
    let mut steps = Vec::new();
    for op in block.ops_reversed() {
        let mut is_last_use = |value: &_| own.contains(value) && used_later.insert(*value);
        let dead_after =
            op.walk().skip(1).flat_map(Op::operands).chain(op.results()).filter(&mut is_last_use).collect();
        steps.push(Step { op, dead_before: op.operands().filter(is_last_use).collect(), dead_after });
    }
    steps.reverse();
    steps
}
