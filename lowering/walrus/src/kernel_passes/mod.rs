//! The passes that work on kernels as they are written, with their loops rolled. One pass a file.

pub mod allocate_stack;
pub mod assign_slots;
pub mod check_groups;
pub mod cut_collectives;
pub mod outline_repeats;
pub mod peephole;
mod progress;
pub mod share_kernels;
pub mod split_instructions;
mod stack;

use floe_isa::Target;
use floe_mlir::{Locations, Op, Result};
use floe_walrus::model::{Access, Module, OptLevel, Statement, walk};
use rustc_hash::FxHashMap;

/// Lets `transform` change the walrus functions of `op`.
fn edit(op: Op<'_>, transform: impl FnOnce(&mut Module, &'static Target, &mut Locations)) -> Result<()> {
    let target = floe_walrus::target_of(op)?;
    let (mut module, mut locations) = floe_walrus::read(op)?;
    let original = module.clone();
    transform(&mut module, target, &mut locations);
    if module != original {
        floe_walrus::write(op, &module, &locations);
    }
    Ok(())
}

/// Who calls whom. Functions go by their positions in the module.
struct Calls {
    /// The functions that the entry function leads to, each before those that it calls.
    order: Vec<usize>,
    callees: Vec<Vec<usize>>,
    positions: FxHashMap<String, usize>,
}

impl Calls {
    fn of(module: &Module) -> Self {
        let positions: FxHashMap<_, _> =
            module.functions.iter().map(|function| function.name.clone()).zip(0..).collect();
        let mut callees = vec![Vec::new(); module.functions.len()];
        for (function, callees) in module.functions.iter().zip(&mut callees) {
            walk(&function.body, &mut |statement| {
                if let Statement::Call { callee, .. } = statement {
                    callees.push(positions[callee]);
                }
            });
        }
        let mut order = module.entry().map_or(Vec::new(), |entry| module.callees_first(entry));
        order.reverse();
        Self { order, callees, positions }
    }

    /// For each function, whether it is at `skip_allocators`. Without a level of its own, it is if any caller is.
    fn skips_allocators(&self, module: &Module) -> Vec<bool> {
        let mut skips = vec![false; module.functions.len()];
        for &function in &self.order {
            let own =
                module.functions[function].opt_level.map_or(skips[function], |level| level == OptLevel::SkipAllocators);
            skips[function] = own;
            self.callees[function].iter().for_each(|&callee| skips[callee] |= own);
        }
        skips
    }
}

/// Visits the operands and conditions of `statements`, and of those nested in them.
fn each_access<'a>(statements: &'a [Statement], mut visit: impl FnMut(&'a Access)) {
    walk(statements, &mut |statement| match statement {
        Statement::Instruction(instruction, _) => instruction.for_each_operand(|_, access| visit(access)),
        Statement::While { condition, .. } | Statement::If { condition, .. } => visit(condition),
        _ => {}
    });
}

/// Lets `rewrite` replace `body`, and before that each body nested in it.
fn rewrite_bodies(body: &mut Vec<Statement>, rewrite: &mut impl FnMut(Vec<Statement>) -> Vec<Statement>) {
    body.iter_mut().flat_map(Statement::bodies_mut).for_each(|nested| rewrite_bodies(nested, rewrite));
    *body = rewrite(std::mem::take(body));
}
