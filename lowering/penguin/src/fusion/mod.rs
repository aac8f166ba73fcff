//! The kernels of one function and the tensors between them, which the middle end edits before it touches any op.

mod by_cost;
mod deferred;
mod softmax;
mod streaming;

use std::collections::BTreeSet;

use floe_mlir::{Block, Op};
use floe_penguin::{ReshapeOp, UpdateOp};
use rustc_hash::{FxHashMap, FxHashSet};

pub use by_cost::Judge;

use crate::ir::{self, Names};
use crate::kernel::{Kernel, TensorId};

/// The position of a kernel in its [`Flow`]. Producers come before their consumers.
pub type KernelId = usize;

pub struct Flow<'c> {
    function: Op<'c>,
    pub names: Names<'c>,
    entries: Vec<Entry<'c>>,
    writers: FxHashMap<TensorId, KernelId>,
    readers: FxHashMap<TensorId, BTreeSet<KernelId>>,
    /// The tensors that updates start from.
    updated: FxHashSet<TensorId>,
    /// The tensors that something other than a kernel uses.
    escaped: FxHashSet<TensorId>,
}

struct Entry<'c> {
    op: Op<'c>,
    /// Always canonical. `None` once nothing needs its result.
    kernel: Option<Kernel>,
    /// Unless it has several.
    result: Option<TensorId>,
    destination: Option<TensorId>,
    is_changed: bool,
}

impl<'c> Flow<'c> {
    pub fn read(function: Op<'c>) -> Self {
        let mut flow = Self {
            function,
            names: Names::new(function.context()),
            entries: Vec::new(),
            writers: FxHashMap::default(),
            readers: FxHashMap::default(),
            updated: FxHashSet::default(),
            escaped: FxHashSet::default(),
        };
        for op in ir::tensor_ops(function).into_iter().filter(|&op| ReshapeOp::cast(op).is_none()) {
            let Some(kernel) = flow.names.rewritable(op) else {
                let users = if ir::computes(op) { op.walk().collect() } else { vec![op] };
                let tensors = users.into_iter().flat_map(Op::operands).filter(|operand| operand.ty().is_tensor());
                flow.escaped.extend(tensors.map(|tensor| flow.names.tensor(tensor)));
                continue;
            };
            let id = flow.entries.len();
            let result = (op.result_count() == 1).then(|| flow.names.tensor(op.result(0)));
            let destination = UpdateOp::cast(op).map(|update| flow.names.tensor(update.dest()));
            flow.writers.extend(result.map(|result| (result, id)));
            flow.updated.extend(destination);
            kernel.operands().into_iter().for_each(|operand| _ = flow.readers.entry(operand).or_default().insert(id));
            flow.entries.push(Entry { op, kernel: Some(kernel), result, destination, is_changed: false });
        }
        flow
    }

    pub fn ids(&self) -> std::ops::Range<KernelId> {
        0..self.entries.len()
    }

    pub fn tensors(&self) -> impl Iterator<Item = TensorId> + use<> {
        self.names.tensors()
    }

    pub fn kernel(&self, id: KernelId) -> Option<&Kernel> {
        self.entries[id].kernel.as_ref()
    }

    pub fn block(&self, id: KernelId) -> Option<Block<'c>> {
        self.entries[id].op.block()
    }

    pub fn result(&self, id: KernelId) -> Option<TensorId> {
        self.entries[id].result
    }

    /// The tensor that an update starts from, unless that is undefined.
    pub fn destination(&self, id: KernelId) -> Option<TensorId> {
        self.entries[id].destination.filter(|&dest| floe_penguin::EmptyOp::defining(self.names[dest]).is_none())
    }

    /// A kernel that could be computed where its result is read, and that result.
    pub fn producer(&self, id: KernelId) -> Option<(&Kernel, TensorId)> {
        self.kernel(id).filter(|kernel| kernel.store.is_none()).zip(self.result(id))
    }

    pub fn writer(&self, tensor: TensorId) -> Option<KernelId> {
        self.writers.get(&tensor).copied()
    }

    pub fn readers(&self, tensor: TensorId) -> Vec<KernelId> {
        self.readers.get(&tensor).into_iter().flatten().copied().collect()
    }

    /// Whether kernels alone write and use `tensor`.
    pub fn is_private(&self, tensor: TensorId) -> bool {
        self.writers.contains_key(&tensor) && !self.escaped.contains(&tensor)
    }

    fn is_only_loaded(&self, tensor: TensorId) -> bool {
        !self.escaped.contains(&tensor) && !self.updated.contains(&tensor)
    }

    /// The kernels that load the result of `id`, if nothing else uses it and they run as often as `id` does.
    pub fn consumers(&self, id: KernelId) -> Option<Vec<(KernelId, &Kernel)>> {
        let tensor = self.producer(id).map(|found| found.1).filter(|&tensor| self.is_only_loaded(tensor))?;
        let consumer = |reader| {
            self.kernel(reader).filter(|_| self.block(reader) == self.block(id)).map(|kernel| (reader, kernel))
        };
        self.readers(tensor).into_iter().map(consumer).collect()
    }

    pub fn replace(&mut self, id: KernelId, kernel: Kernel) {
        self.set(id, Some(kernel));
    }

    /// Drops the kernel `id` if nothing reads its result any more.
    pub fn prune(&mut self, id: KernelId) {
        if self.consumers(id).is_some_and(|consumers| consumers.is_empty()) {
            self.set(id, None);
        }
    }

    fn set(&mut self, id: KernelId, kernel: Option<Kernel>) {
        let entry = &mut self.entries[id];
        for operand in entry.kernel.iter().flat_map(Kernel::operands) {
            self.readers.entry(operand).or_default().remove(&id);
        }
        for operand in kernel.iter().flat_map(Kernel::operands) {
            self.readers.entry(operand).or_default().insert(id);
        }
        (entry.kernel, entry.is_changed) = (kernel, true);
    }

    /// Consumers go first, while the tensors that they name are still there.
    pub fn write(self) {
        for entry in self.entries.iter().rev().filter(|entry| entry.is_changed) {
            entry.kernel.iter().for_each(|kernel| self.names.replace(entry.op, kernel, None));
        }
        ir::erase_unused(self.function);
    }
}
