//! Which values are the same tensor, and where in a block each is used for the last time.

use floe_mlir::{Block, Op, Value};
use floe_penguin::{AnyOp, ReshapeOp};
use rustc_hash::FxHashMap;

use crate::ir::unreshaped;

/// The value that owns the bytes of `tensor`. This looks through reshapes, and through loops that only pass it on.
pub fn owner(tensor: Value<'_>) -> Value<'_> {
    let tensor = unreshaped(tensor);
    let carried = tensor.as_result().or_else(|| tensor.as_argument().map(|(block, slot)| (block.parent(), slot)));
    match carried {
        Some((op, slot)) if op.name() == "scf.while" && is_invariant(op, slot) => owner(op.operand(slot)),
        _ => tensor,
    }
}

/// Whether the `scf.condition` of a loop hands on exactly what its region was given.
pub fn forwards_state(repeat: Op<'_>) -> bool {
    let before = repeat.region(0).block();
    before.terminator().operands().skip(1).eq(before.arguments())
}

/// Whether a loop passes the tensor at `slot` from trip to trip unchanged.
pub fn is_invariant(repeat: Op<'_>, slot: usize) -> bool {
    let before = repeat.region(0).block();
    let body = repeat.region(1).block();
    let is_forwarded =
        before.terminator().operands().nth(slot + 1).zip(before.arguments().nth(slot)).is_some_and(|(a, b)| a == b);
    is_forwarded && unreshaped(body.terminator().operand(slot)) == body.argument(slot)
}

/// The tensor whose buffer the result at `position` takes over, if nothing else needs it.
pub fn destination(op: Op<'_>, position: usize) -> Option<Value<'_>> {
    match AnyOp::cast(op) {
        Some(AnyOp::Update(update)) => Some(update.dest()),
        Some(AnyOp::ScalarCall(call)) => Some(op.operand(op.operand_count() - call.result_count() + position)),
        _ if op.name() == "scf.while" && forwards_state(op) => Some(op.operand(position)),
        _ => None,
    }
}

/// The last use of a tensor in a block.
#[derive(Clone, Copy, PartialEq)]
struct LastUse {
    /// Of the op in the block.
    position: usize,
    /// How often that op uses it.
    count: usize,
}

pub struct Liveness<'c> {
    /// By owner.
    last_uses: FxHashMap<Value<'c>, LastUse>,
    positions: FxHashMap<Op<'c>, usize>,
    ops: Vec<Op<'c>>,
}

impl<'c> Liveness<'c> {
    pub fn of(block: Block<'c>) -> Self {
        let mut last_uses = FxHashMap::default();
        for (position, op) in block.ops().enumerate().filter(|&(_, op)| ReshapeOp::cast(op).is_none()) {
            for tensor in op.walk().flat_map(Op::operands).filter(|operand| operand.ty().is_tensor()) {
                let unused_here = LastUse { position, count: 0 };
                let last = last_uses.entry(owner(tensor)).or_insert(unused_here);
                if last.position != position {
                    *last = unused_here;
                }
                last.count += 1;
            }
        }
        Self { last_uses, positions: block.ops().zip(0..).collect(), ops: block.ops().collect() }
    }

    /// Whether `op` uses `tensor` once, and nothing after it does.
    pub fn ends_at(&self, tensor: Value<'c>, op: Op<'c>) -> bool {
        self.last_uses.get(&owner(tensor)) == Some(&LastUse { position: self.positions[&op], count: 1 })
    }

    pub fn last_position(&self, tensor: Value<'c>) -> Option<usize> {
        self.last_uses.get(&owner(tensor)).map(|last| last.position)
    }

    pub fn last_user(&self, tensor: Value<'c>) -> Option<Op<'c>> {
        self.last_position(tensor).map(|position| self.ops[position])
    }

    pub fn ends_before(&self, tensor: Value<'c>, op: Op<'c>) -> bool {
        self.last_uses.get(&owner(tensor)).is_none_or(|last| last.position < self.positions[&op])
    }
}
