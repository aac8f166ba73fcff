//! Gives each execution of an `rng` a key of its own, and replaces the op by the numbers of that key.
//!
//! A run's key is one more input, which the module attribute `floe.random_key` hides from the user. Keys only flow
//! inwards. Each `rng` takes the next *step* from the key of its scope, which adds 1 to the low word. A call takes as
//! many steps as its callee does, so the numbers are the same whatever is inlined or outlined. A loop takes one, makes a
//! new key of it, and carries that on by the steps of each trip.

use floe_hlo::stablehlo::{RngOp, WhileOp};
use floe_mlir::{Block, Builder, FuncOp, Op, Region, Result, Type, Value, ensure};
use floe_module::RANDOM_KEY;
use rustc_hash::FxHashMap;

use super::random;
use crate::{calls::Functions, tensor::Tensor};

pub fn replace(module: Op<'_>) -> Result<()> {
    if module.walk().all(|op| RngOp::cast(op).is_none()) {
        return Ok(());
    }
    let has_key = RANDOM_KEY.is_on(module);
    ensure!(!has_key, module, "has `{RANDOM_KEY}` already, so no `{}` can be added to it", RngOp::NAME);
    let mut draws = Draws { functions: Functions::of(module), steps: FxHashMap::default() };
    for function in FuncOp::all(module) {
        draws.function(function);
    }
    if draws.function(FuncOp::entry(module)?) > 0 {
        RANDOM_KEY.mark(module);
    }
    Ok(())
}

/// A key, and the steps that have been taken from it.
struct Scope<'c> {
    key: Value<'c>,
    taken: i64,
}

impl<'c> Scope<'c> {
    /// Builds the key of the next step before `op`, and takes `steps` of them.
    fn take(&mut self, op: Op<'c>, steps: i64) -> Tensor<'c> {
        let key = Tensor::new(Builder::before(op), self.key);
        let skipped = self.taken;
        self.taken += steps;
        if skipped == 0 { key } else { key + Tensor::list(key.builder(), key.element(), &[skipped, 0]) }
    }
}

struct Draws<'c> {
    functions: Functions<'c>,
    /// The steps of each function that has been visited. One that has any takes a key as its last argument.
    steps: FxHashMap<FuncOp<'c>, i64>,
}

impl<'c> Draws<'c> {
    /// Replaces the draws of `function`, the first time, and gives its steps.
    fn function(&mut self, function: FuncOp<'c>) -> i64 {
        if let Some(&steps) = self.steps.get(&function) {
            return steps;
        }
        // Recursion is for `hlo-check` to refuse.
        self.steps.insert(function, 0);
        if !self.draws(*function) {
            return 0;
        }
        let key = function.push_argument(Type::tensor(&[2], Type::unsigned(function.context(), 32)));
        let mut scope = Scope { key, taken: 0 };
        self.block(function.body_block(), &mut scope);
        self.steps.insert(function, scope.taken);
        scope.taken
    }

    /// Whether `op` holds an `rng`, or a call that leads to one.
    fn draws(&mut self, op: Op<'c>) -> bool {
        op.walk().any(|inner| RngOp::cast(inner).is_some() || self.steps_of_callee(inner) > 0)
    }

    fn steps_of_callee(&mut self, op: Op<'c>) -> i64 {
        self.functions.callee(op).map_or(0, |callee| self.function(callee))
    }

    fn block(&mut self, block: Block<'c>, scope: &mut Scope<'c>) {
        for op in Vec::from_iter(block.ops()) {
            let called = self.steps_of_callee(op);
            if called > 0 {
                let key = scope.take(op, called);
                push_operand(op, key.value);
            } else if let Some(rng) = RngOp::cast(op) {
                op.replace_with([random::rng(rng, scope.take(op, 1)).value]);
            } else if let Some(repeated) = WhileOp::cast(op) {
                if self.draws(op) {
                    self.repeat(repeated, random::fork(scope.take(op, 1)).value);
                }
            } else {
                op.regions().flat_map(Region::blocks).for_each(|arm| self.block(arm, scope));
            }
        }
    }

    /// Replaces `op` by a loop that also carries `key`.
    fn repeat(&mut self, op: WhileOp<'c>, key: Value<'c>) {
        let carried: Vec<Value> = op.operands().chain([key]).collect();
        let keyed = Builder::before(*op).op(WhileOp::NAME).results(carried.iter().map(|value| value.ty()));
        let keyed = keyed.operands(carried).attributes(op.attributes()).regions(2).build();
        let mut scope = Scope { key, taken: 0 };
        for (from, to) in op.regions().zip(keyed.regions()) {
            to.take_body(from);
            scope.key = to.block().add_argument(key.ty(), op.location());
            self.block(to.block(), &mut scope);
        }
        let end = keyed.region(1).block().terminator();
        push_operand(end, scope.take(end, 0).value);
        op.replace_with(keyed.results().take(op.result_count()));
    }
}

fn push_operand<'c>(op: Op<'c>, value: Value<'c>) {
    op.set_operands(&Vec::from_iter(op.operands().chain([value])));
}
