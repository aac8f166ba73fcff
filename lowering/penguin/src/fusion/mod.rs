//! The kernels of one function and the tensors between them, which the fusion passes edit before they touch any op.

mod by_cost;
mod deferred;

use std::collections::BTreeSet;

use floe_mlir::Op;
use floe_penguin::ReshapeOp;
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
    readers: FxHashMap<TensorId, BTreeSet<KernelId>>,
    /// The tensors that must be in HBM, because something other than a kernel's load uses them.
    pinned: FxHashSet<TensorId>,
}

struct Entry<'c> {
    op: Op<'c>,
    /// Always canonical. `None` once nothing needs its result.
    kernel: Option<Kernel>,
    /// The result of a nest that has just one.
    product: Option<TensorId>,
    is_changed: bool,
}

impl<'c> Flow<'c> {
    pub fn read(function: Op<'c>) -> Self {
        let names = Names::new(function.context());
        let mut flow =
            Self { function, names, entries: Vec::new(), readers: FxHashMap::default(), pinned: FxHashSet::default() };
        for op in ir::tensor_ops(function).into_iter().filter(|&op| ReshapeOp::cast(op).is_none()) {
            let kernel = flow.names.canonical(op);
            let users = if kernel.is_none() && ir::computes(op) { op.walk().collect() } else { vec![op] };
            for tensor in users.into_iter().flat_map(Op::operands).filter(|operand| operand.ty().is_tensor()) {
                flow.pinned.insert(flow.names.tensor(tensor));
            }
            let Some(kernel) = kernel else { continue };
            let product = (kernel.store.is_none() && op.result_count() == 1).then(|| flow.names.tensor(op.result(0)));
            for operand in kernel.operands() {
                flow.readers.entry(operand).or_default().insert(flow.entries.len());
            }
            flow.entries.push(Entry { op, kernel: Some(kernel), product, is_changed: false });
        }
        flow
    }

    pub fn ids(&self) -> std::ops::Range<KernelId> {
        0..self.entries.len()
    }

    pub fn kernel(&self, id: KernelId) -> Option<&Kernel> {
        self.entries[id].kernel.as_ref()
    }

    /// A kernel that could be computed where its result is read, and that result.
    pub fn producer(&self, id: KernelId) -> Option<(&Kernel, TensorId)> {
        self.kernel(id).zip(self.entries[id].product)
    }

    pub fn readers(&self, tensor: TensorId) -> Vec<KernelId> {
        self.readers.get(&tensor).into_iter().flatten().copied().collect()
    }

    /// The one kernel that uses the result of `id`, if it runs as often as `id` does.
    pub fn sole_reader(&self, id: KernelId) -> Option<(KernelId, &Kernel)> {
        let tensor = self.producer(id)?.1;
        let &[reader] = &self.readers(tensor)[..] else { return None };
        let is_alone = !self.pinned.contains(&tensor) && self.entries[reader].op.block() == self.entries[id].op.block();
        self.kernel(reader).filter(|_| is_alone).map(|kernel| (reader, kernel))
    }

    pub fn replace(&mut self, id: KernelId, kernel: Kernel) {
        self.set(id, Some(kernel));
    }

    /// Drops the kernel `id` if nothing reads its result any more.
    pub fn prune(&mut self, id: KernelId) {
        if self
            .producer(id)
            .is_some_and(|(_, tensor)| !self.pinned.contains(&tensor) && self.readers(tensor).is_empty())
        {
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
