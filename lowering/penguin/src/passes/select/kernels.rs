//! The walrus functions of a module's kernels. Kernels with the same code and the same source share one.

use floe_mlir::{FuncOp, LocId, Op, Result, Value};
use floe_module::{HasOptLevel, OptLevel};
use floe_walrus::model::{Buffer, Function};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bufferize::buffer_for;
use super::cache::{Key, cached};
use crate::emit::{Facts, Purpose, emit};
use crate::ir::Names;
use crate::kernel::{Kernel, Signature};
use crate::plan::{Machine, Plan};

pub struct Kernels {
    pub machine: Machine,
    uses_cache: bool,
    functions: Vec<Function>,
    known: FxHashMap<Identity, Vec<String>>,
    symbols: FxHashSet<String>,
}

#[derive(PartialEq, Eq, Hash)]
struct Identity {
    signature: Signature,
    plan: Plan,
    /// Of its parameters.
    sizes: Vec<u64>,
    locations: Vec<LocId>,
    opt_level: Option<OptLevel>,
}

impl Kernels {
    pub fn new(module: Op<'_>, machine: Machine, uses_cache: bool) -> Self {
        let symbols = module.body_block().ops().filter_map(Op::symbol_name).map(Into::into).collect();
        Self { machine, uses_cache, functions: Vec::new(), known: FxHashMap::default(), symbols }
    }

    pub fn into_functions(self) -> Vec<Function> {
        self.functions
    }

    /// The functions that compute `op`, one for each core with a part in it, and the tensors that they take before the
    /// op's results.
    pub fn callees<'c>(
        &mut self,
        op: Op<'c>,
        caller: FuncOp<'c>,
        names: &mut Names<'c>,
    ) -> Result<(Vec<String>, Vec<Value<'c>>)> {
        let parameters = |operands: &[Value<'c>]| -> Result<Vec<Buffer>> {
            operands.iter().copied().chain(op.results()).map(|tensor| buffer_for(tensor, LocId::UNKNOWN)).collect()
        };
        if let Some(scan) = names.read_scan(op) {
            let operands = vec![op.operand(0)];
            let (parts, parameters) = (scan.emit(self.machine), parameters(&operands)?);
            return Ok((parts.into_iter().map(|part| self.add("scan", part, &parameters, caller)).collect(), operands));
        }
        let unplanned = || op.error("has no plan").help("run `penguin-tile` and `penguin-to-loops` first");
        let reading = names.read(op).ok_or_else(unplanned)?;
        let (mut plan, kernel) = (reading.plan()?.ok_or_else(unplanned)?, reading.kernel);
        plan.shard.take_if(|_| self.machine.cores == 1);
        let operands: Vec<_> = kernel.operands().into_iter().map(|tensor| names[tensor]).collect();
        let parameters = parameters(&operands)?;
        let identity = Identity {
            signature: kernel.signature(),
            sizes: parameters.iter().map(Buffer::bytes).collect(),
            locations: kernel.graph.nodes().map(|(_, node)| node.location).collect(),
            opt_level: caller.opt_level(),
            plan,
        };
        if let Some(known) = self.known.get(&identity) {
            return Ok((known.clone(), operands));
        }
        let (machine, plan, mut callees) = (self.machine, &identity.plan, Vec::new());
        for core in plan.cores() {
            let fresh = || emit(&Facts::of(&kernel, machine)?, plan, core, machine.target, Purpose::Run).ok();
            let emitted = if self.uses_cache {
                cached(Key::new(machine, kernel.signature(), plan.clone(), core), kernel.graph.here, fresh)
            } else {
                fresh()
            };
            let function = emitted.ok_or_else(|| op.error("has a plan that the engines cannot follow"))?;
            callees.push(self.add(kind_of(&kernel), function, &parameters, caller));
        }
        self.known.insert(identity, callees.clone());
        Ok((callees, operands))
    }

    /// Returns the name that it gives `function`.
    pub fn add(&mut self, kind: &str, mut function: Function, parameters: &[Buffer], caller: FuncOp<'_>) -> String {
        for (id, shaped) in function.parameters.clone().into_iter().zip(parameters.iter().cloned()) {
            (function[id].element, function[id].shape) = (shaped.element, shaped.shape);
        }
        let mut candidates = (self.functions.len()..).map(|number| format!("{kind}{number}"));
        function.name = candidates.find(|name| self.symbols.insert(name.clone())).expect("the names never end");
        function.opt_level = caller.opt_level();
        self.functions.push_mut(function).name.clone()
    }
}

/// A word for a reader of the IR.
fn kind_of(kernel: &Kernel) -> &'static str {
    match kernel {
        _ if kernel.has_matmul() => "matmul",
        _ if !kernel.is_elementwise() => "reduce",
        _ if kernel.store.is_some() => "update",
        _ if kernel.gathers() => "gather",
        _ => "map",
    }
}
