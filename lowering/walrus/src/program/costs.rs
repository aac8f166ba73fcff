//! What the timing of a function's steps depends on, besides the steps.

use std::ops::Range;

use floe_isa::contention::Paths;
use floe_isa::cost::{self, Cost};
use floe_isa::{Instruction, Operand, Space, Target, Unit, View};
use floe_mlir::{FuncOp, Op};
use floe_walrus::model::{Module, Statement, walk};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Program, Slot, Step};
use crate::heuristics::LONGEST_SCALAR_PROGRAM;
use crate::scheduling::{Clock, Task};

/// The same for every function of a module.
pub struct CostModel {
    pub target: &'static Target,
    /// How many share HBM.
    cores: usize,
    /// The cycles of each scalar program, by its name.
    scalar_cycles: FxHashMap<String, u64>,
}

impl CostModel {
    /// For `module`, which was read from `op`.
    pub fn of(op: Op<'_>, module: &Module) -> floe_mlir::Result<Self> {
        let mut called = FxHashSet::default();
        for function in &module.functions {
            walk(&function.body, &mut |statement| {
                if let Statement::ScalarProgram { callee, .. } = statement {
                    called.insert(callee.as_str());
                }
            });
        }
        let mut scalar_cycles = FxHashMap::default();
        for function in FuncOp::all(op).filter(|function| called.contains(function.symbol())) {
            let cycles = floe_scalar_passes::translate(function)?.cost().cycles;
            scalar_cycles.insert(function.symbol().to_owned(), cycles.min(LONGEST_SCALAR_PROGRAM));
        }
        Ok(Self { target: floe_walrus::target_of(op)?, cores: module.entry_positions().len(), scalar_cycles })
    }

    /// For one core, and no scalar program.
    #[cfg(test)]
    pub fn plain(target: &'static Target) -> Self {
        Self { target, cores: 1, scalar_cycles: FxHashMap::default() }
    }

    /// `scalar_programs` has the names of those that an instruction may run, by number.
    pub(super) fn cost(&self, instruction: &Instruction<Slot>, scalar_programs: &[String]) -> Cost {
        let cost = cost::cost(instruction, self.target);
        let Instruction::ScalarProgram(call) = instruction else { return cost };
        cost.with_program(self.scalar_cycles[&scalar_programs[call.program as usize]], self.target)
    }
}

impl Program {
    /// One on which nothing has run yet.
    pub fn clock(&self) -> Clock {
        Clock::new(self.target, self.costs.cores)
    }

    pub fn tasks(&self, range: &Range<usize>) -> Vec<Task<'_>> {
        self.steps[range.clone()].iter().map(|&step| self.task(step)).collect()
    }

    pub fn task(&self, step: Step) -> Task<'_> {
        let timing = &self.form(step).timing;
        let mut needs = timing.needs;
        if self.instruction(step).is_some_and(|instruction| instruction.info().unit == Unit::Compute) {
            // A form has no addresses, so only a step can say which banks it is on.
            for used in self.uses(step).filter(|used| used.slot.space == Space::Psum) {
                let address = self[used.buffer].address.map(|base| base.saturating_add_signed(used.offset));
                needs.paths = needs.paths | Paths::to(&View { address, ..used.slot.view() }, needs.engine, self.target);
            }
        }
        Task { timing, needs }
    }
}
