//! Which tensors of a block can be computed in the buffer of another.

use floe_mlir::{Block, Op, Value};
use floe_penguin::{EmptyOp, Index, LoadOp, NestOp, ReshapeOp};
use floe_walrus::model::{BufferId, Statement};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::liveness::{Liveness, destination, owner};

/// When a block ends, `tensor` must be in `buffer`.
pub struct Yield<'c> {
    pub tensor: Value<'c>,
    pub buffer: BufferId,
    /// The argument that the buffer holds when the block starts, which the block may overwrite.
    pub occupant: Option<Value<'c>>,
}

/// The block that is being lowered.
pub struct Body<'c> {
    pub block: Block<'c>,
    owned_arguments: FxHashSet<Value<'c>>,
    pub liveness: Liveness<'c>,
    /// The results that are to be computed in a given buffer.
    pub buffer_hints: FxHashMap<Value<'c>, BufferId>,
    pub statements: Vec<Statement>,
}

impl<'c> Body<'c> {
    pub fn new(block: Block<'c>, owned_arguments: FxHashSet<Value<'c>>) -> Self {
        let liveness = Liveness::of(block);
        Self { block, owned_arguments, liveness, buffer_hints: FxHashMap::default(), statements: Vec::new() }
    }

    /// The tensor that the result of `op` at `position` overwrites in place.
    pub fn overwritten(&self, op: Op<'c>, position: usize) -> Option<Value<'c>> {
        let dest = owner(destination(op, position)?);
        let is_owned = match dest.defining_op() {
            Some(source) => {
                source.block() == Some(self.block) && dest.as_constant().is_none() && EmptyOp::cast(source).is_none()
            }
            None => self.owned_arguments.contains(&dest),
        };
        if is_owned && self.liveness.ends_at(dest, op) { Some(dest) } else { None }
    }

    /// The result that takes over the buffer of `tensor`, by overwriting it in place.
    fn in_place_successor(&self, tensor: Value<'c>) -> Option<Value<'c>> {
        let op = self.liveness.last_user(tensor)?;
        (0..op.result_count())
            .find(|&position| self.overwritten(op, position) == Some(tensor))
            .map(|position| op.result(position))
    }

    /// The first of the tensors that updates in place turn into `tensor`.
    pub fn start_of_chain(&self, tensor: Value<'c>) -> Value<'c> {
        let earlier = |later: &Value<'c>| {
            let (op, position) = later.as_result().filter(|(op, _)| op.block() == Some(self.block))?;
            self.overwritten(op, position)
        };
        std::iter::successors(Some(owner(tensor)), earlier).last().expect("a chain has its end")
    }

    /// Whether `result` can be computed in the buffer that holds `occupant` when the block starts.
    pub fn is_free_for(&self, occupant: Value<'c>, result: Value<'c>) -> bool {
        let Some(op) = result.defining_op().filter(|op| op.block() == Some(self.block)) else { return false };
        std::iter::successors(Some(occupant), |&held| self.in_place_successor(held)).all(|held| {
            self.liveness.ends_before(held, op)
                || (self.liveness.last_user(held) == Some(op) && reads_only_its_own(op, held, result))
        })
    }

    /// Hints that the chain of updates which ends in a yielded tensor should start in the buffer that it is yielded in.
    pub fn hint_buffer(&mut self, yielded: &Yield<'c>) {
        let start = self.start_of_chain(yielded.tensor);
        if yielded.occupant.is_none_or(|occupant| self.is_free_for(occupant, start)) {
            self.buffer_hints.entry(start).or_insert(yielded.buffer);
        }
    }
}

/// Whether `op` is a nest each of whose points needs only the element of `tensor` that its `result` would overwrite.
fn reads_only_its_own<'c>(op: Op<'c>, tensor: Value<'c>, result: Value<'c>) -> bool {
    let Some(nest) = NestOp::cast(op) else { return false };
    let axes = nest.body_block().arguments().collect_vec();
    let written = Index::flatten(&axes.iter().copied().map(Index::from).collect_vec(), &nest.extents());
    let is_own_element = |user: Op<'c>| {
        let Some(load) = LoadOp::cast(user) else { return ReshapeOp::cast(user).is_some() };
        let difference = Index::flatten(&load.indices(), &load.tensor().ty().shape()) - written.clone();
        difference.constant == 0 && difference.terms.iter().all(|term| term.1 == 0)
    };
    let users = op.walk().filter(|inner| inner.operands().any(|it| it.ty().is_tensor() && owner(it) == tensor));
    let is_alike = tensor.ty().element() == result.ty().element() && result.ty().shape() == nest.extents();
    is_alike && users.into_iter().all(is_own_element)
}
