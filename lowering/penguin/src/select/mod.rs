//! The walrus functions of a module's kernels. Kernels with the same code and the same source share one.

mod cache;

use floe_mlir::{FuncOp, LocId, Op, Result, Value};
use floe_module::{HasOptLevel, OptLevel};
use floe_penguin::plan::SHARD;
use floe_penguin::{NestOp, UpdateOp};
use floe_walrus::model::{Buffer, Function};
use rustc_hash::{FxHashMap, FxHashSet};

use self::cache::{Key, cached};
use crate::emit::{Facts, Purpose, emit};
use crate::ir::{self, Reading, ValueTable, buffer_for};
use crate::kernel::{Kernel, Signature};
use crate::plan::{Machine, Plan};
use crate::reason::Infeasible;

pub struct Selector {
    pub machine: Machine,
    uses_cache: bool,
    functions: Vec<Function>,
    known: FxHashMap<Identity, Vec<String>>,
    symbols: FxHashSet<String>,
}

/// The calls that compute an op.
pub struct Calls<'c> {
    /// A function for each core with a part in it.
    pub callees: Vec<String>,
    /// The tensors that each takes before the op's results.
    pub operands: Vec<Value<'c>>,
}

/// Equal for kernels that can share their functions.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    signature: Signature,
    plan: Plan,
    /// The bytes of each parameter.
    sizes: Vec<u64>,
    locations: Vec<LocId>,
    opt_level: Option<OptLevel>,
}

impl Selector {
    pub fn new(module: Op<'_>, machine: Machine, uses_cache: bool) -> Self {
        let symbols = module.body_block().ops().filter_map(Op::symbol_name).map(Into::into).collect();
        Self { machine, uses_cache, functions: Vec::new(), known: FxHashMap::default(), symbols }
    }

    pub fn into_functions(self) -> Vec<Function> {
        self.functions
    }

    /// Selects instructions for `op`, unless that has been done for its like.
    pub fn select<'c>(&mut self, op: Op<'c>, caller: FuncOp<'c>, table: &mut ValueTable<'c>) -> Result<Calls<'c>> {
        let parameters = |operands: &[Value<'c>]| -> Result<Vec<Buffer>> {
            operands.iter().copied().chain(op.results()).map(|tensor| buffer_for(tensor, LocId::UNKNOWN)).collect()
        };
        if let Some(scan) = table.read_scan(op) {
            let operands = vec![op.operand(0)];
            let parameters = parameters(&operands)?;
            let is_divided =
                crate::ir::unreshaped(op.operand(0)).defining_op().is_some_and(|writer| SHARD.is_on(writer));
            let parts = scan.emit(self.machine, is_divided);
            let callees = parts.into_iter().map(|part| self.add("scan", part, &parameters, caller)).collect();
            return Ok(Calls { callees, operands });
        }

        // Read the kernel and its plan.
        let unplanned = || op.error("has no plan").help("run `penguin-tile` and `penguin-to-loops` first");
        let reading = table.read(op).map_err(|reason| unplanned().note(reason))?;
        let plan = self.plan_of(&reading)?.ok_or_else(unplanned)?;
        let kernel = reading.kernel;
        let operands: Vec<_> = kernel.operands().into_iter().map(|tensor| table[tensor]).collect();
        let parameters = parameters(&operands)?;

        // Share the functions of an earlier kernel.
        let identity = Identity {
            signature: kernel.signature(),
            sizes: parameters.iter().map(Buffer::bytes).collect(),
            locations: kernel.graph.nodes().map(|(_, node)| node.location).collect(),
            opt_level: caller.opt_level(),
            plan,
        };
        if let Some(known) = self.known.get(&identity) {
            return Ok(Calls { callees: known.clone(), operands });
        }

        // Emit a function for each core.
        let mut callees = Vec::new();
        for core in identity.plan.cores() {
            let function = self
                .emit_for_core(&kernel, &identity.plan, core)
                .map_err(|reason| op.error(format!("has a plan that the engines cannot follow: {reason}")))?;
            callees.push(self.add(kind_of(&kernel), function, &parameters, caller));
        }
        self.known.insert(identity, callees.clone());
        Ok(Calls { callees, operands })
    }

    /// Whether `op` is a constant nest that only one update uses, and that stores the constant too.
    pub fn is_needless_fill<'c>(&self, op: Op<'c>, table: &mut ValueTable<'c>) -> bool {
        let Some(nest) = NestOp::cast(op).filter(|_| op.result_count() == 1) else { return false };
        let [user] = ir::users(nest.result(0))[..] else { return false };
        let updates = UpdateOp::cast(user).is_some_and(|update| ir::unreshaped(update.dest()) == nest.result(0));
        let Some(reading) = updates.then(|| table.read(user).ok()).flatten() else { return false };
        let (Ok(Some(plan)), Ok(facts)) = (self.plan_of(&reading), Facts::of(&reading.kernel, self.machine)) else {
            return false;
        };
        facts.borders(&plan).is_some()
    }

    fn plan_of(&self, reading: &Reading) -> Result<Option<Plan>> {
        Ok(reading.plan()?.map(|plan| Plan { shard: plan.shard.filter(|_| self.machine.cores > 1), ..plan }))
    }

    fn emit_for_core(&self, kernel: &Kernel, plan: &Plan, core: u8) -> Result<Function, Infeasible> {
        let fresh = || emit(&Facts::of(kernel, self.machine)?, plan, core, self.machine.target, Purpose::Run);
        if !self.uses_cache {
            return fresh();
        }
        cached(Key::new(self.machine, kernel.signature(), plan.clone(), core), kernel.graph.here, fresh)
    }

    /// Adds `function` with the shapes of `parameters`, and returns the name that it gives it.
    pub fn add(&mut self, kind: &str, mut function: Function, parameters: &[Buffer], caller: FuncOp<'_>) -> String {
        for (id, shaped) in function.parameters.clone().into_iter().zip(parameters.iter().cloned()) {
            function[id].element = shaped.element;
            function[id].shape = shaped.shape;
        }
        let mut candidates = (self.functions.len()..).map(|number| format!("{kind}{number}"));
        function.name = candidates.find(|name| self.symbols.insert(name.clone())).expect("the names never end");
        function.opt_level = caller.opt_level();
        self.functions.push_mut(function).name.clone()
    }
}

/// What the kernel's functions are named after, for a reader of the IR.
fn kind_of(kernel: &Kernel) -> &'static str {
    match kernel {
        _ if kernel.has_matmul() => "matmul",
        _ if !kernel.is_elementwise() => "reduce",
        _ if kernel.store.is_some() => "update",
        _ if kernel.gathers() => "gather",
        _ => "map",
    }
}
