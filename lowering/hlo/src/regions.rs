//! Questions about the regions that work on single elements: combiners and comparators.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{Block, Op, Value};
use rustc_hash::FxHashSet;

/// Whether `op` stands, at any depth, in a combiner or a comparator.
pub fn in_scalar_region(op: Op<'_>) -> bool {
    op.ancestors().skip(1).any(has_scalar_region)
}

fn has_scalar_region(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::Reduce(_) | AnyOp::ReduceWindow(_) | AnyOp::Scatter(_) | AnyOp::Sort(_)))
}

/// The values that `roots` are computed from in `block`, with the roots themselves.
pub fn sources<'c>(block: Block<'c>, roots: &[Value<'c>]) -> FxHashSet<Value<'c>> {
    let mut needed: FxHashSet<Value> = roots.iter().copied().collect();
    for op in block.ops_reversed() {
        if op.results().any(|result| needed.contains(&result)) {
            needed.extend(op.operands());
        }
    }
    needed
}

/// The one op that a combiner of one input applies to its two arguments, if that is all it does.
pub fn sole_op(block: Block<'_>) -> Option<AnyOp<'_>> {
    let op = block.terminator().operand(0).defining_op()?;
    let on_arguments = op.operands().eq(block.arguments()) || op.operands().eq(block.arguments().rev());
    AnyOp::cast(op).filter(|_| block.argument_count() == 2 && on_arguments)
}
