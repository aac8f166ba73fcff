//! The kernels of one function and the tensors between them, which the middle end edits before it touches any op.

mod cost_model;
mod deferred;
mod saving;
mod softmax;
mod streaming;

use std::collections::BTreeSet;

use floe_mlir::{Block, Error, Op};
use floe_penguin::{EmptyOp, ReshapeOp, UpdateOp};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

pub use cost_model::CostModel;
pub use saving::{Host, sink_derived_statistics};

use crate::ir::{self, ValueTable};
use crate::kernel::{Kernel, TensorId};
use crate::reason::NotFused;
use crate::remarks::Subject;

/// The position of a kernel in its [`KernelGraph`]. Producers come before their consumers.
pub type KernelId = usize;

pub struct KernelGraph<'c> {
    function: Op<'c>,
    pub table: ValueTable<'c>,
    entries: Vec<Entry<'c>>,
    writers: FxHashMap<TensorId, KernelId>,
    readers: FxHashMap<TensorId, BTreeSet<KernelId>>,
    /// The tensors that updates start from.
    updated: FxHashSet<TensorId>,
    /// The tensors that something other than a kernel uses.
    escaped: FxHashSet<TensorId>,
    /// If remarks are wanted: the last decision on each kernel, in the order in which those were made.
    remarks: Option<IndexMap<KernelId, Error>>,
}

struct Entry<'c> {
    op: Op<'c>,
    /// Always canonical. `None` once nothing needs its result.
    kernel: Option<Kernel>,
    /// Its result, unless it has several.
    result: Option<TensorId>,
    /// The results of other ops that it has taken over.
    saved: Vec<TensorId>,
    /// The tensor that it starts from, if it is an update.
    destination: Option<TensorId>,
    is_changed: bool,
}

/// A kernel that could be computed where its result is read.
#[derive(Clone, Copy)]
pub struct Producer<'a> {
    pub kernel: &'a Kernel,
    pub result: TensorId,
}

/// A kernel that loads a producer's result.
#[derive(Clone, Copy)]
pub struct Consumer<'a> {
    pub id: KernelId,
    pub kernel: &'a Kernel,
}

impl<'c> KernelGraph<'c> {
    pub fn read(function: Op<'c>) -> Self {
        let mut kernels = Self {
            function,
            table: ValueTable::new(function.context()),
            entries: Vec::new(),
            writers: FxHashMap::default(),
            readers: FxHashMap::default(),
            updated: FxHashSet::default(),
            escaped: FxHashSet::default(),
            remarks: if function.context().wants_remarks() { Some(IndexMap::new()) } else { None },
        };
        for op in ir::tensor_ops(function).into_iter().filter(|&op| ReshapeOp::cast(op).is_none()) {
            match kernels.table.rewritable(op) {
                Some(kernel) => kernels.add_kernel(op, kernel),
                None => kernels.add_opaque(op),
            }
        }
        kernels
    }

    fn add_kernel(&mut self, op: Op<'c>, kernel: Kernel) {
        let id = self.entries.len();
        let result = if op.result_count() == 1 { Some(self.table.tensor(op.result(0))) } else { None };
        let destination = UpdateOp::cast(op).map(|update| self.table.tensor(update.dest()));
        self.writers.extend(result.map(|result| (result, id)));
        self.updated.extend(destination);
        for operand in kernel.operands() {
            self.readers.entry(operand).or_default().insert(id);
        }
        self.entries.push(Entry {
            op,
            kernel: Some(kernel),
            result,
            saved: Vec::new(),
            destination,
            is_changed: false,
        });
    }

    /// Notes an op that stays as it is, and so needs its tensors as they are.
    fn add_opaque(&mut self, op: Op<'c>) {
        let users = if ir::computes(op) { op.walk().collect() } else { vec![op] };
        for tensor in users.into_iter().flat_map(Op::operands).filter(|operand| operand.ty().is_tensor()) {
            self.escaped.insert(self.table.tensor(tensor));
        }
    }

    pub fn ids(&self) -> std::ops::Range<KernelId> {
        0..self.entries.len()
    }

    pub fn tensors(&self) -> impl Iterator<Item = TensorId> + use<> {
        self.table.tensors()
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
        self.entries[id].destination.filter(|&dest| EmptyOp::defining(self.table[dest]).is_none())
    }

    /// The kernel `id` as a producer, if it is a nest with one result.
    pub fn producer(&self, id: KernelId) -> Option<Producer<'_>> {
        let kernel = self.kernel(id)?;
        if kernel.store.is_some() {
            return None;
        }
        Some(Producer { kernel, result: self.result(id)? })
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

    /// Whether an update starts from `tensor`.
    pub fn is_updated(&self, tensor: TensorId) -> bool {
        self.updated.contains(&tensor)
    }

    /// The kernels that load any result of `id`, in program order.
    pub fn consumers(&self, id: KernelId) -> Vec<Consumer<'_>> {
        let results = self.entries[id].op.results().filter_map(|result| self.table.find(result));
        let results = results.chain(self.entries[id].saved.iter().copied());
        let ids: BTreeSet<KernelId> = results.flat_map(|result| self.readers(result)).collect();
        let consumer = |id| Consumer { id, kernel: self.kernel(id).expect("a pruned kernel reads nothing") };
        ids.into_iter().map(consumer).collect()
    }

    /// The kernel `id` as a producer that would be left unused if each of its consumers computed it.
    pub fn movable_producer(&self, id: KernelId) -> Result<Producer<'_>, NotFused> {
        let Some(producer) = self.producer(id) else {
            return Err(if self.result(id).is_none() { NotFused::SeveralResults } else { NotFused::IsUpdate });
        };
        if self.escaped.contains(&producer.result) || self.updated.contains(&producer.result) {
            return Err(NotFused::NeededInHbm);
        }
        // A consumer in another block may run more often than the producer does.
        if self.readers(producer.result).into_iter().any(|reader| self.block(reader) != self.block(id)) {
            return Err(NotFused::AcrossControlFlow);
        }
        if self.readers(producer.result).into_iter().any(|reader| self.would_be_copied_for(reader, producer.kernel)) {
            return Err(NotFused::ReadsDestination);
        }
        Ok(producer)
    }

    /// Whether `update` changes a small part of a tensor that `producer` reads, and so could not do both in place.
    pub fn would_be_copied_for(&self, update: KernelId, producer: &Kernel) -> bool {
        let is_small_part =
            |kernel: &Kernel| kernel.store.as_ref().is_some_and(|store| 2 * kernel.points() < store.size);
        self.kernel(update).is_some_and(is_small_part)
            && self.destination(update).is_some_and(|dest| producer.operands().contains(&dest))
    }

    pub fn replace(&mut self, id: KernelId, kernel: Kernel) {
        self.set(id, Some(kernel));
    }

    /// Drops the kernel `id` if nothing reads its result any more.
    pub fn prune(&mut self, id: KernelId) {
        if self.movable_producer(id).is_ok() && self.consumers(id).is_empty() {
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
        entry.kernel = kernel;
        entry.is_changed = true;
    }

    /// The user's op for a kernel that has not been pruned.
    pub fn subject(&self, id: KernelId) -> Subject<'c> {
        Subject::of_kernel(self.entries[id].op, self.kernel(id).expect("it is still there"), &self.table)
    }

    /// Keeps a remark on the kernel `id`, in place of any earlier one, if remarks are wanted.
    pub fn remark(&mut self, id: KernelId, make: impl FnOnce(&Self) -> Error) {
        if let Some(mut remarks) = self.remarks.take() {
            remarks.shift_remove(&id);
            remarks.insert(id, make(self));
            self.remarks = Some(remarks);
        }
    }

    /// Reports the remarks, and puts the kernels that have changed in the places of their ops.
    pub fn write(self) {
        for remark in self.remarks.into_iter().flat_map(IndexMap::into_values) {
            remark.remark(self.function.context());
        }
        // Consumers go first, while the tensors that they refer to are still there.
        for entry in self.entries.iter().rev().filter(|entry| entry.is_changed) {
            match &entry.kernel {
                Some(kernel) if entry.saved.is_empty() => self.table.replace(entry.op, kernel, None),
                Some(kernel) => {
                    let results = entry.op.results().chain(entry.saved.iter().map(|&saved| self.table[saved]));
                    self.table.replace_all(&Vec::from_iter(results), entry.op, kernel);
                }
                None => {}
            }
        }
        ir::erase_unused(self.function);
    }
}
