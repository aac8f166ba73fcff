//! `walrus-outline-repeats`: makes one function of each long run of kernels that a program repeats.
//!
//! The back end then schedules and allocates it once, and `walrus-to-neuron` stores a copy for each call. So a deep
//! model's compile time follows one layer. This runs after fusion and layout, which therefore lose nothing, and before
//! the cores are split. A call is a barrier, so a repeat must be long enough for that not to matter.
//!
//! In the modular flow it finds the layers that `hlo-outline-layers` has left, and those are also stored once.

use std::cmp::Reverse;
use std::ops::Range;

use floe_isa::{DType, Space};
use floe_mlir::{Locations, Op, Options, Pass, PassOption, Result};
use floe_walrus::model::{Buffer, BufferId, Function, LocId, Module, Role, Statement, walk};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::share_kernels::{anonymous, first_alike, remove_uncalled};
use super::{Calls, edit};
use crate::heuristics::{FEW_STEPS, FEWEST_KERNELS_OF_A_LAYER, FEWEST_REPEATS, MOST_PERIODS};
use crate::unroll_plan::steps_run;

const SHORTEST: PassOption<u64> =
    PassOption::new("shortest", "32768", "The fewest instructions that a repeat may have");

const FACTOR: PassOption<usize> =
    PassOption::new("factor", "0", "Above 0: make a function of this many layers, which is also stored once");

/// What the repeats are outlined for.
#[derive(Clone, Copy)]
enum Goal {
    /// Each is still stored, so they can be long, and cost no time.
    CompileOnce { shortest: u64 },
    /// The modular flow.
    StoreOnce { factor: usize },
}

impl Goal {
    /// How many periods go into a repeat, if a run of `count` of them is worth outlining.
    fn periods_per_repeat(self, period: &[Work], count: usize) -> Option<usize> {
        let steps = period.iter().map(|work| work.steps).fold(0, u64::saturating_add).max(1);
        match self {
            Self::CompileOnce { shortest } => (steps.saturating_mul(count as u64) / FEWEST_REPEATS >= shortest)
                .then(|| shortest.div_ceil(steps) as usize),
            Self::StoreOnce { factor } => {
                let kernels = period.iter().map(|work| work.kind).unique().count();
                (kernels >= FEWEST_KERNELS_OF_A_LAYER && steps > FEW_STEPS).then_some(factor)
            }
        }
    }
}

pub static PASS: Pass = Pass::on_module("walrus-outline-repeats", "Make a function of each long run that repeats", run)
    .options(&[SHORTEST.spec, FACTOR.spec]);

fn run(op: Op<'_>, options: &Options) -> Result<()> {
    let goal = match options.get(&FACTOR)? {
        0 => Goal::CompileOnce { shortest: options.get(&SHORTEST)?.max(1) },
        factor => Goal::StoreOnce { factor },
    };
    edit(op, |module, _, locations| {
        let [entry] = module.entry_positions()[..] else { return };
        let kernels = Kernels::of(module, entry, goal);
        let repeats = alike_repeats(&module.functions[entry], &kernels, goal);
        if !repeats.is_empty() {
            outline(module, entry, &repeats, &kernels.calls, locations, goal);
        }
    })
}

/// What is known of the functions that the entry function leads to.
struct Kernels {
    calls: Calls,
    /// The name of the first function that has the same code, for each that is not the first.
    alike: FxHashMap<String, String>,
    /// By position: the instructions that it unrolls to, and its core.
    steps: Vec<u64>,
    cores: Vec<u8>,
    /// By position: whether the modular flow has cut it already.
    is_layer: Vec<bool>,
}

impl Kernels {
    fn of(module: &Module, entry: usize, goal: Goal) -> Self {
        let calls_others = |function: &Function| function.body.iter().any(|it| matches!(it, Statement::Call { .. }));
        let is_layer = |function| matches!(goal, Goal::StoreOnce { .. }) && calls_others(function);
        let mut kernels = Self {
            calls: Calls::of(module),
            alike: first_alike(module, entry),
            steps: vec![0; module.functions.len()],
            cores: module.functions.iter().map(|function| function.core).collect(),
            is_layer: module.functions.iter().map(is_layer).collect(),
        };
        for position in module.callees_first(entry) {
            kernels.steps[position] = kernels.steps_of(&module.functions[position].body);
        }
        kernels
    }

    fn steps_of(&self, body: &[Statement]) -> u64 {
        steps_run(body, &|callee| self.steps[self.calls.positions[callee]])
    }
}

/// A statement of the entry function that is not an allocation.
struct Work {
    /// Its position, and those of the allocations before it.
    statements: Range<usize>,
    /// `None` if it cannot be outlined.
    kind: Option<Kind>,
    steps: u64,
}

impl Work {
    /// The two halves of a kernel stay together.
    fn is_second_half(&self, kernels: &Kernels) -> bool {
        matches!(self.kind, Some(Kind::Call(callee)) if kernels.cores[callee] > 0)
    }
}

/// Statements of different kinds are never alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Instruction,
    Collective,
    /// Of the function at this position, or of one like it.
    Call(usize),
}

fn work_of(entry: &Function, kernels: &Kernels) -> Vec<Work> {
    let mut work = Vec::<Work>::new();
    for (position, statement) in entry.body.iter().enumerate() {
        let kind = match statement {
            Statement::Alloc(_) => continue,
            Statement::Instruction(instruction, _) if instruction.is_collective() => Some(Kind::Collective),
            Statement::Instruction(..) => Some(Kind::Instruction),
            Statement::Call { callee, .. } if kernels.is_layer[kernels.calls.positions[callee]] => None,
            Statement::Call { callee, .. } => {
                Some(Kind::Call(kernels.calls.positions[kernels.alike.get(callee).unwrap_or(callee)]))
            }
            _ => None,
        };
        // Parameters lie apart in HBM, which buffers that were placed by hand may not.
        let mut is_movable = true;
        statement.for_each_buffer(|id| is_movable &= entry[id].space == Space::Hbm && entry[id].address.is_none());
        work.push(Work {
            statements: work.last().map_or(0, |last| last.statements.end)..position + 1,
            kind: kind.filter(|_| is_movable),
            steps: kernels.steps_of(std::slice::from_ref(statement)),
        });
    }
    work
}

/// The distances at which most of the work comes again.
fn periods(work: &[Work]) -> Vec<usize> {
    let mut last_seen = FxHashMap::default();
    let mut weights = FxHashMap::<usize, u64>::default();
    for (position, Work { kind, steps, .. }) in work.iter().enumerate() {
        if let Some(earlier) = kind.and_then(|kind| last_seen.insert(kind, position)) {
            let weight = weights.entry(position - earlier).or_default();
            *weight = weight.saturating_add(*steps);
        }
    }
    let by_weight = weights.into_iter().sorted_by_key(|&(period, weight)| (Reverse(weight), period));
    by_weight.take(MOST_PERIODS).map(|(period, _)| period).collect()
}

/// Ranges of statements, each of which has the same kinds of work as its neighbour.
fn candidates(mut work: Vec<Work>, kernels: &Kernels, goal: Goal) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for period in periods(&work) {
        let mut start = 0;
        while start + period < work.len() {
            let comes_again = |&at: &usize| work[at].kind.is_some() && work[at].kind == work[at + period].kind;
            let is_second_half = work[start].is_second_half(kernels);
            let matched = if is_second_half { 0 } else { (start..work.len() - period).take_while(comes_again).count() };
            if matched >= period
                && let Some(periods) = goal.periods_per_repeat(&work[start..start + period], matched / period + 1)
            {
                let (run, length) = (&mut work[start..start + matched + period], period.saturating_mul(periods));
                let first = furthest_from_collectives(&run[..period], kernels);
                for repeat in run[first..].chunks_exact_mut(length) {
                    found.push(repeat[0].statements.start..repeat[length - 1].statements.end);
                    repeat.iter_mut().for_each(|work| work.kind = None);
                }
            }
            start += matched + 1;
        }
    }
    found
}

/// Where in a period to start the repeats. A collective overlaps the work around it, unless a call parts them.
fn furthest_from_collectives(period: &[Work], kernels: &Kernels) -> usize {
    let until_collective = |work: &mut dyn Iterator<Item = &Work>| {
        work.take_while(|work| work.kind != Some(Kind::Collective)).map(|work| work.steps).fold(0, u64::saturating_add)
    };
    let distance = |at: usize| {
        let around = || period[at..].iter().chain(&period[..at]);
        until_collective(&mut around()).min(until_collective(&mut around().rev()))
    };
    if period.iter().all(|work| work.kind != Some(Kind::Collective)) {
        return 0;
    }
    (0..period.len())
        .filter(|&at| !period[at].is_second_half(kernels))
        .min_by_key(|&at| Reverse(distance(at)))
        .unwrap_or(0)
}

/// Some statements of the entry function, as a function of their own.
struct Repeat {
    statements: Range<usize>,
    function: Function,
    arguments: IndexSet<BufferId>,
    /// The buffers that the function allocates, in place of the entry function.
    own: IndexSet<BufferId>,
}

impl Repeat {
    fn of(entry: &Function, statements: Range<usize>, last_uses: &[Option<usize>]) -> Self {
        let body = &entry.body[statements.clone()];
        let is_own = |id: &BufferId| {
            entry[*id].role == Role::Temporary && last_uses[id.index()].is_some_and(|last| statements.contains(&last))
        };
        let own: IndexSet<BufferId> = body.iter().filter_map(allocated).filter(is_own).collect();
        let mut arguments = IndexSet::new();
        for statement in body {
            statement.for_each_buffer(|id| arguments.extend((!own.contains(&id)).then_some(id)));
        }

        let Function { opt_level, location, .. } = *entry;
        let mut function = Function { opt_level, location, ..Function::default() };
        let mut renamed = FxHashMap::default();
        for &id in &arguments {
            // Only its size must be the same in each repeat.
            let bytes = Buffer::new(Space::Hbm, DType::U8, &[entry[id].bytes()], entry[id].location);
            renamed.insert(id, function.add_parameter(bytes.with_role(Role::Input)));
        }
        renamed.extend(own.iter().map(|&id| (id, function.add_buffer(entry[id].clone()))));
        for statement in body {
            match allocated(statement) {
                Some(id) => function.body.extend(own.contains(&id).then(|| Statement::Alloc(renamed[&id]))),
                None => {
                    let mut statement = statement.clone();
                    statement.for_each_buffer_mut(|id| *id = renamed[id]);
                    function.body.push(statement);
                }
            }
        }
        Self { statements, function, arguments, own }
    }
}

fn allocated(statement: &Statement) -> Option<BufferId> {
    if let Statement::Alloc(id) = statement { Some(*id) } else { None }
}

/// Sets of at least two repeats that differ only in their arguments and their locations.
fn alike_repeats(entry: &Function, kernels: &Kernels, goal: Goal) -> Vec<Vec<Repeat>> {
    let last_uses = entry.last_uses();
    let mut sets: Vec<(Function, Vec<Repeat>)> = Vec::new();
    for statements in candidates(work_of(entry, kernels), kernels, goal) {
        let repeat = Repeat::of(entry, statements, &last_uses);
        let bare = anonymous(&repeat.function, &kernels.alike);
        match sets.iter_mut().find(|(other, _)| *other == bare) {
            Some((_, set)) => set.push(repeat),
            None => sets.push((bare, vec![repeat])),
        }
    }
    sets.into_iter().map(|(_, set)| set).filter(|set| set.len() > 1).collect()
}

/// Replaces each repeat by a call of the first of its set. The call's location lists what stands for each of the first's.
fn outline(
    module: &mut Module,
    entry: usize,
    sets: &[Vec<Repeat>],
    calls: &Calls,
    locations: &mut Locations,
    goal: Goal,
) {
    let is_repeated = matches!(goal, Goal::CompileOnce { .. });
    let mut replacements = Vec::new();
    for set in sets {
        let name = module.unused_name("repeat");
        let originals = locations_in(&set[0].function, module, calls);
        for repeat in set {
            let pairs = originals.iter().copied().zip(locations_in(&repeat.function, module, calls));
            let pairs: IndexMap<LocId, LocId> =
                pairs.filter(|(original, own)| is_repeated && original != own).collect();
            let pairs = pairs.into_iter().map(|(original, own)| [locations[original], locations[own]]).collect_vec();
            let first = repeat.function.body.iter().find_map(Statement::location).unwrap_or_default();
            let location = locations.intern(locations[first].with_substitutions(&pairs));
            let arguments = repeat.arguments.iter().copied().collect();
            replacements.push((repeat, Statement::Call { callee: name.clone(), arguments, location }));
        }
        module.functions.push(Function { name, is_repeated, ..set[0].function.clone() });
    }

    let body = &mut module.functions[entry].body;
    for (repeat, call) in replacements.into_iter().sorted_by_key(|(repeat, _)| Reverse(repeat.statements.start)) {
        let outliving =
            body[repeat.statements.clone()].iter().filter_map(allocated).filter(|id| !repeat.own.contains(id));
        let replacement = outliving.map(Statement::Alloc).chain([call]).collect_vec();
        body.splice(repeat.statements.clone(), replacement);
    }
    remove_uncalled(module);
}

/// Every location of `function` and of what it calls, in an order that functions which are alike share.
fn locations_in(function: &Function, module: &Module, calls: &Calls) -> Vec<LocId> {
    let mut found = vec![function.location];
    found.extend(function.buffers.iter().map(|buffer| buffer.location));
    walk(&function.body, &mut |statement| {
        found.extend(statement.location());
        if let Statement::Call { callee, .. } = statement {
            found.extend(locations_in(&module.functions[calls.positions[callee]], module, calls));
        }
    });
    found
}
