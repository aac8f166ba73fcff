//! Decides which loops and calls are kept, and counts the steps that the rest will unroll to.
//!
//! This looks only at the rolled module, so a program that is too large is refused before any step is made.

use floe_isa::{Space, Unit};
use floe_options::Loops;
use floe_walrus::model::{Access, BufferId, Function, IndexId, LocId, Module, Statement, walk};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::heuristics::{FEW_STEPS, FEWEST_STEPS_OF_A_CALL, JOINED_STEPS, MANY_CALLERS, MOST_JOINED_TRIPS};
use crate::stage::{Failure, Result};

#[derive(Clone, Copy)]
pub struct Unrolling {
    /// The most steps that a function may have.
    pub limit: u64,
    pub loops: Loops,
    /// Whether layers, which are the functions that call kernels, are compiled once and called.
    pub keeps_layers: bool,
}

impl Unrolling {
    pub const DEFAULT_LIMIT: u64 = 20_000_000;
    /// Of everything, however large.
    pub const FULL: Self = Self { limit: u64::MAX, loops: Loops::Unrolled, keeps_layers: false };

    fn shares_kernels(self) -> bool {
        self.loops != Loops::Unrolled
    }
}

pub struct UnrollPlan<'a> {
    unrolling: Unrolling,
    functions: FxHashMap<&'a str, &'a Function>,
    call_sites: FxHashMap<&'a str, usize>,
    /// `None` while a function is being counted.
    summaries: FxHashMap<&'a str, Option<Summary>>,
    /// For each kept loop, by its identity, how many copies of its body it holds.
    copies: FxHashMap<*const Statement, u64>,
}

struct Summary {
    size: u64,
    is_kept: bool,
    written: FxHashSet<BufferId>,
}

impl<'a> UnrollPlan<'a> {
    /// Covers the functions at `positions`, which call no others.
    pub fn new(module: &'a Module, positions: &[usize], unrolling: Unrolling) -> Result<Self> {
        let covered = positions.iter().map(|&position| &module.functions[position]);
        let mut call_sites = FxHashMap::default();
        for function in covered.clone() {
            walk(&function.body, &mut |statement| {
                if let Statement::Call { callee, .. } = statement {
                    *call_sites.entry(callee.as_str()).or_default() += 1;
                }
            });
        }
        let mut plan = Self {
            unrolling,
            functions: covered.clone().map(|function| (function.name.as_str(), function)).collect(),
            call_sites,
            summaries: FxHashMap::default(),
            copies: FxHashMap::default(),
        };
        for function in covered.rev() {
            plan.summarize(function)?;
        }
        Ok(plan)
    }

    pub fn function(&self, name: &str) -> &'a Function {
        self.functions[name]
    }

    /// In steps.
    pub fn size(&self, function: &Function) -> u64 {
        self.summary(function).size
    }

    pub fn is_kept(&self, function: &Function) -> bool {
        self.summary(function).is_kept
    }

    /// Whether a call of `callee` with `arguments` passes a buffer twice, and may write it.
    pub fn has_aliased_arguments(&self, callee: &'a Function, arguments: &[BufferId]) -> bool {
        let is_repeated = |buffer| arguments.iter().filter(|&&other| other == buffer).count() > 1;
        self.written_parameters(callee).any(|at| is_repeated(arguments[at]))
    }

    /// The positions of the parameters that `function` may write.
    fn written_parameters(&self, function: &'a Function) -> impl Iterator<Item = usize> {
        let written = &self.summary(function).written;
        (0..function.parameters.len()).filter(|&at| written.contains(&function.parameters[at]))
    }

    /// `None` if `static_loop` is to be unrolled altogether.
    pub fn copies_in_kept_loop(&self, static_loop: &Statement) -> Option<u64> {
        self.copies.get(&std::ptr::from_ref(static_loop)).copied()
    }

    fn summary(&self, function: &Function) -> &Summary {
        self.summaries[function.name.as_str()].as_ref().expect("the plan covers it")
    }

    fn summarize(&mut self, function: &'a Function) -> Result<()> {
        let name = function.name.as_str();
        match self.summaries.get(name) {
            Some(Some(_)) => return Ok(()),
            Some(None) => return Err(Failure::new(function.location, format!("kernel `@{name}` is recursive"))),
            None => self.summaries.insert(name, None),
        };
        let size = self.count(function, &function.body)?;
        self.check_limit(size, function.location)?;
        let mut written = FxHashSet::default();
        let mut is_layer = false;
        walk(&function.body, &mut |statement| match statement {
            Statement::Instruction(instruction, _) if instruction.info().unit != Unit::Compute => {
                written.extend(
                    instruction.operands().iter().filter(|(_, role)| role.writes()).map(|(access, _)| access.buffer),
                );
            }
            Statement::ScalarProgram { outputs, .. } => written.extend(outputs),
            Statement::Call { callee, arguments, .. } => {
                written.extend(self.written_parameters(self.function(callee)).map(|at| arguments[at]));
                is_layer = true;
            }
            _ => {}
        });
        let callers = self.call_sites.get(name).copied().unwrap_or(0);
        let steps = steps_run(&function.body, &|callee| self.size(self.function(callee)));
        let is_long = self.unrolling.loops == Loops::Kept || steps >= FEWEST_STEPS_OF_A_CALL;
        let is_shared = callers > 1 && size > FEW_STEPS && (is_long || callers >= MANY_CALLERS);
        let is_asked_for = self.unrolling.keeps_layers && is_layer || self.unrolling.shares_kernels() && is_shared;
        let is_kept = is_asked_for || function.is_repeated;
        self.summaries.insert(name, Some(Summary { size, is_kept, written }));
        Ok(())
    }

    fn count(&mut self, function: &'a Function, body: &'a [Statement]) -> Result<u64> {
        let mut size = 0u64;
        for statement in body {
            size = size.saturating_add(match statement {
                Statement::Alloc(_) => 0,
                Statement::Instruction(..) | Statement::ScalarProgram { .. } => 1,
                Statement::For { .. } => self.count_loop(function, statement)?,
                Statement::While { .. } | Statement::If { .. } => statement
                    .bodies()
                    .try_fold(3u64, |size, body| Ok(size.saturating_add(self.count(function, body)?)))?,
                Statement::Call { callee, .. } => {
                    let callee = self.function(callee);
                    self.summarize(callee)?;
                    if self.is_kept(callee) && !callee.is_repeated { 1 } else { self.size(callee).max(1) }
                }
            });
        }
        Ok(size)
    }

    fn count_loop(&mut self, function: &'a Function, statement: &'a Statement) -> Result<u64> {
        let &Statement::For { index, trips, ref body, location } = statement else { return Ok(0) };
        let kept_so_far = self.copies.len();
        let trip = self.count(function, body)?.max(1);
        let mut size = trip.saturating_mul(trips);
        if self.unrolling.loops != Loops::Unrolled && size > FEW_STEPS && moves_only_hbm(function, body, index) {
            let is_innermost = self.copies.len() == kept_so_far;
            let joined = (JOINED_STEPS / trip).clamp(1, MOST_JOINED_TRIPS).max(FEW_STEPS / 2 / trip);
            let copies = if self.unrolling.loops == Loops::KeptAndDoubled && is_innermost { joined } else { 1 };
            if trips / copies > 1 {
                self.copies.insert(statement, copies);
                size = 2 + trip.saturating_mul(copies + trips % copies);
            }
        }
        self.check_limit(size, location).map(|()| size)
    }

    fn check_limit(&self, size: u64, location: LocId) -> Result<()> {
        if size <= self.unrolling.limit {
            return Ok(());
        }
        let message = format!("this unrolls to {size} instructions, and the limit is {}", self.unrolling.limit);
        Err(Failure::new(location, message).help(
            "keep loops with `--internal-backend-options=--loops-in-backend` or layers with `--layer-unroll-factor`, \
             or raise `--internal-max-instruction-limit`",
        ))
    }
}

/// About how many steps one run of `body` takes, given those of each function that it calls.
pub fn steps_run(body: &[Statement], of_callee: &impl Fn(&str) -> u64) -> u64 {
    let steps = |statement: &Statement| match statement {
        Statement::Alloc(_) => 0,
        Statement::For { trips, body, .. } => steps_run(body, of_callee).saturating_mul(*trips),
        Statement::Call { callee, .. } => of_callee(callee),
        _ => statement.bodies().map(|body| steps_run(body, of_callee)).fold(1, u64::saturating_add),
    };
    body.iter().map(steps).fold(0, u64::saturating_add)
}

/// Whether `index` only moves the HBM side of transfers. A run-time offset on the chip would slow an instruction down
/// to 600 cycles, and tie the tiles of a block together into one buffer.
fn moves_only_hbm(function: &Function, body: &[Statement], index: IndexId) -> bool {
    let moves = |access: &Access| access.offset.terms.iter().any(|&(term, _)| term == index);
    let mut holds = true;
    walk(body, &mut |statement| match statement {
        Statement::Instruction(instruction, _) => instruction.for_each_operand(|_, access| {
            holds &= !moves(access) || instruction.is_dma() && function[access.buffer].space == Space::Hbm;
        }),
        Statement::While { condition, .. } | Statement::If { condition, .. } => holds &= !moves(condition),
        _ => {}
    });
    holds
}
