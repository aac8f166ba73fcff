//! Finds a plan by descent: from a few guesses, change one or two block sizes or the loop order while that helps.
//!
//! A plan is scored by emitting its code and estimating that. A block size moves along a *ladder* of even sizes, on
//! which two rungs halve or double it.

use std::collections::BTreeMap;

use floe_isa::DgeLevel;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::start::{self, Roles};
use super::{Arrangement, Choice, Effort, Findings, Lanes, Trial};
use crate::emit::{Facts, Purpose, emit};
use crate::heuristics::{
    CHEAP_TRANSPOSE, COSTLY_DESCENT_REACH, CUT_STEPS, DESCENT_REACH, DESCENTS_PER_CORE, DMA_SHARES, FEW_LANES,
    LEAST_ELEMENT_NS, LEAST_GAIN, MOST_QUICK_AXES, ONE_CORE_PENALTY, OVERFLOW_PENALTY, RESIDENT_RESULT_BYTES,
    RESIDENT_SHARE_OF_SBUF, RESIDENT_TRANSFERS, SHARD_REACH, SHARD_REACH_BARRIERS,
};
use crate::kernel::{Axis, AxisChange, Kernel};
use crate::plan::{Machine, Plan, Shard, check_legal, estimate};
use crate::reason::Infeasible;

/// Moves along a ladder, which has the largest size first.
const HALVE: isize = 2;
const DOUBLE: isize = -2;
/// One rung either way, and then ever longer leaps towards the whole axis.
const FINE_AND_FAR: [isize; 7] = [-1, 1, -3, -4, -5, -6, -isize::MAX];

pub fn search(kernel: &Kernel, lanes: Option<Lanes>, machine: Machine, effort: Effort) -> Findings {
    // The kernel is searched as it is, and with axes split to fill the partitions, lengthen its transfers or divide it.
    let mut splits = [start::splits_for_lanes(kernel, machine), start::splits_for_runs(kernel, machine)].concat();
    splits.extend(start::split_for_columns(kernel, machine).filter(|split| !splits.contains(split)));
    let variant = |change: AxisChange| match change {
        // The split was made for its outer part, which has the number that the whole axis had.
        AxisChange::Split { axis, .. } => Variant::new(kernel, change, Some(axis), machine),
        _ => Variant::new(kernel, change, lanes.map(|lanes| lanes.axis), machine),
    };
    let variants: Result<Vec<_>, _> = match lanes {
        Some(lanes) => variant(lanes.change).map(|only| vec![only]),
        None => [AxisChange::None].into_iter().chain(splits).map(variant).collect(),
    };
    let mut variants = match variants {
        Ok(variants) => variants,
        Err(reason) => return Findings { choices: Err(reason), trials: Vec::new() },
    };

    let guesses = scored_guesses(&mut variants, effort);
    let choices = descend_from(&guesses, &mut variants, machine, effort);
    let trials = variants.iter().flat_map(Variant::trials).collect_vec();
    if choices.is_empty() {
        let nearest = trials.iter().filter_map(|trial| trial.outcome.err()).min();
        return Findings { choices: Err(nearest.expect("every guess was infeasible")), trials };
    }
    Findings { choices: Ok(choices), trials }
}

/// A plan to descend from.
struct Guess {
    /// The position of the variant that it is for.
    variant: usize,
    plan: Plan,
    score: Score,
}

/// The guesses of all variants, the most promising first.
fn scored_guesses(variants: &mut [Variant], effort: Effort) -> Vec<Guess> {
    let mut waiting = variants.iter().map(|variant| variant.guesses(effort)).collect_vec();
    let mut score = |is_due: &dyn Fn(&Variant, &Plan) -> bool| {
        let mut guesses = Vec::new();
        for (position, (variant, plans)) in variants.iter_mut().zip(&mut waiting).enumerate() {
            let due = plans.extract_if(.., |plan| is_due(variant, plan)).collect();
            let scored = variant.scored(due).into_iter();
            guesses.extend(scored.map(|Scored { plan, score }| Guess { variant: position, score, plan }));
        }
        guesses
    };
    // A quick search looks at lanes that leave most partitions idle only if they could come near the others.
    let mut guesses = score(&|variant, plan| effort != Effort::Quick || variant.lanes_in_use(plan) >= FEW_LANES);
    let feasible = guesses.iter().filter(|guess| guess.score.fits());
    let reach_ns = feasible.map(|guess| guess.score.ns).fold(f64::INFINITY, f64::min);
    guesses.extend(score(&|variant, plan| variant.least_ns(plan) <= reach_ns));
    guesses.sort_by(|a, b| a.score.promise().total_cmp(&b.score.promise()));
    guesses
}

/// The best plan. A thorough search for two cores adds the best of each other way to divide the kernel, in order.
fn descend_from(guesses: &[Guess], variants: &mut [Variant], machine: Machine, effort: Effort) -> Vec<Choice> {
    let is_thorough = effort == Effort::Thorough;
    let mut choices: Vec<Choice> = Vec::new();
    let mut best_ns = f64::INFINITY;

    // Descend until one plan is feasible. A thorough search goes on while the guesses come near the best.
    let most_descents = if is_thorough { DESCENTS_PER_CORE * machine.cores as usize } else { 1 };
    let mut descents = 0;
    for guess in guesses {
        let reach = if variants[guess.variant].facts.chains_matmuls() { COSTLY_DESCENT_REACH } else { DESCENT_REACH };
        let is_promising = descents < most_descents && guess.score.ns <= reach * best_ns;
        if !choices.is_empty() && !is_promising {
            break;
        }
        descents += 1;
        if let Some(choice) = variants[guess.variant].descend(guess.plan.clone(), effort) {
            best_ns = best_ns.min(choice.ns);
            choices.push(choice);
        }
    }

    // A slower shard axis may suit the neighbouring kernels better, so each that comes near gets a descent too.
    let division = |change: AxisChange, plan: &Plan| (change, plan.shard.map(|shard| shard.axis));
    let keeps_rivals = is_thorough && machine.cores > 1;
    if keeps_rivals {
        let reach_ns = SHARD_REACH * best_ns + SHARD_REACH_BARRIERS * machine.target.stalls.core_barrier_ns;
        for guess in &guesses[descents..] {
            let variant = &mut variants[guess.variant];
            let own = division(variant.change, &guess.plan);
            let is_new = choices.iter().all(|choice| division(choice.change, &choice.plan) != own);
            if is_new && guess.score.ns <= reach_ns {
                choices.extend(variant.descend(guess.plan.clone(), effort));
            }
        }
    }

    choices.sort_by(|a, b| a.ns.total_cmp(&b.ns));
    if !keeps_rivals {
        choices.truncate(1);
    }
    choices.into_iter().unique_by(|choice| division(choice.change, &choice.plan)).collect()
}

#[derive(Clone, Copy)]
struct Score {
    ns: f64,
    /// Up to 1 the plan is feasible. Above, it says how far the blocks have yet to shrink.
    fullness: f64,
    /// Why the plan is not feasible.
    obstacle: Option<Infeasible>,
}

impl Score {
    /// For a plan whose code cannot even be emitted.
    fn hopeless(reason: Infeasible) -> Self {
        Self { ns: f64::INFINITY, fullness: f64::INFINITY, obstacle: Some(reason) }
    }

    fn fits(self) -> bool {
        self.fullness <= 1.0
    }

    fn penalised(self) -> f64 {
        if self.fits() { self.ns } else { self.ns * (1.0 + OVERFLOW_PENALTY * self.fullness) }
    }

    /// The time that a descent from here may reach. Smaller blocks seldom cost as much as the penalty.
    fn promise(self) -> f64 {
        self.ns * self.fullness.max(1.0).sqrt()
    }

    fn beats(self, other: Self) -> bool {
        if self.fits() == other.fits() {
            self.penalised() < other.penalised() * (1.0 - LEAST_GAIN)
        } else {
            self.fits()
        }
    }
}

struct Scored {
    plan: Plan,
    score: Score,
}

/// The kernel after one change of its axes, and the plans that have been scored for it.
struct Variant {
    change: AxisChange,
    /// Unless the search is free to choose them.
    lanes: Option<Axis>,
    facts: Facts,
    roles: Roles,
    machine: Machine,
    scores: FxHashMap<Plan, Score>,
}

impl Variant {
    fn new(kernel: &Kernel, change: AxisChange, lanes: Option<Axis>, machine: Machine) -> Result<Self, Infeasible> {
        let facts = Facts::of(&kernel.with_axes(change), machine)?;
        Ok(Self { change, lanes, roles: Roles::of(&facts), facts, machine, scores: FxHashMap::default() })
    }

    /// First plans for each choice of the lanes and of the shard axis.
    fn guesses(&self, effort: Effort) -> Vec<Plan> {
        let lane_choices = match self.lanes {
            Some(axis) => vec![Some(axis)],
            None => self.facts.kernel.axes.iter().copied().map(Some).chain([None]).collect(),
        };
        let plans = |lanes| match effort {
            Effort::Least => vec![start::least(&self.facts, &self.roles, lanes, self.machine.target)],
            Effort::Quick => start::guesses(&self.facts, &self.roles, lanes, self.machine.target),
            Effort::Thorough => start::all_guesses(&self.facts, &self.roles, lanes, self.machine),
        };
        lane_choices.into_iter().flat_map(plans).flat_map(|plan| self.with_each_shard(plan)).collect()
    }

    /// `plan` on one core, and then on two along each axis that allows it.
    fn with_each_shard(&self, plan: Plan) -> Vec<Plan> {
        let mut plans = vec![plan.clone()];
        if self.machine.cores == 1 {
            return plans;
        }
        let kernel = &self.facts.kernel;
        for &axis in &kernel.axes {
            if let Some(shard) = Shard::even(kernel, axis, self.machine.partitions()) {
                let mut sharded = Plan { shard: Some(shard), ..plan.clone() };
                sharded.blocks[axis.index()] = plan.block(axis).min(shard.cut);
                plans.push(sharded);
            }
        }
        plans
    }

    /// The steps of `axis` on the first core, which never has fewer than the second.
    fn extent(&self, plan: &Plan, axis: Axis) -> i64 {
        match plan.shard {
            Some(shard) if shard.axis == axis => shard.cut,
            _ => self.facts.kernel.graph.extent(axis),
        }
    }

    fn lanes_in_use(&self, plan: &Plan) -> i64 {
        plan.lanes.map_or(1, |axis| self.facts.kernel.graph.extent(axis).min(self.machine.partitions()))
    }

    /// About the least that `plan` could take with any blocks. Tensor sums a strip of terms at a time.
    fn least_ns(&self, plan: &Plan) -> f64 {
        let (kernel, graph) = (&self.facts.kernel, &self.facts.kernel.graph);
        if self.facts.direct_source(plan).is_some() {
            return 0.0;
        }
        let terms = graph.nodes().map(|(_, node)| graph.points(node.axes)).max().unwrap_or(0);
        let steps = kernel.points().max(terms / self.machine.partitions()) / self.lanes_in_use(plan);
        LEAST_ELEMENT_NS * steps as f64 / plan.cores().len() as f64
    }

    fn score(&mut self, plan: &Plan) -> Score {
        self.scored(vec![plan.clone()])[0].score
    }

    /// Those that are new are scored in parallel, since fusion mostly searches one kernel at a time.
    fn scored(&mut self, plans: Vec<Plan>) -> Vec<Scored> {
        let new = plans.iter().filter(|plan| !self.scores.contains_key(plan)).unique().collect_vec();
        let scores: Vec<_> = new.into_par_iter().map(|plan| (plan.clone(), self.score_anew(plan))).collect();
        self.scores.extend(scores);
        plans.into_iter().map(|plan| Scored { score: self.scores[&plan], plan }).collect()
    }

    fn score_anew(&self, plan: &Plan) -> Score {
        let mut score = self.score_of_core(plan, 0);
        if let Some(shard) = plan.shard {
            // Only a mask can give the second core's fewer steps more work.
            let second = if self.facts.masked.contains(shard.axis) { self.score_of_core(plan, 1) } else { score };
            score = Score {
                ns: self.machine.target.stalls.second_core_ns + score.ns.max(second.ns),
                fullness: score.fullness.max(second.fullness),
                obstacle: score.obstacle.or(second.obstacle),
            };
        } else if self.machine.always_shards {
            score.ns *= ONE_CORE_PENALTY;
        }
        score.ns += self.lost_residency_ns(plan) + self.filling_ns(plan);
        score
    }

    /// A matmul's small result stays in SBUF for its readers, unless its rows are cut into several tiles. So does a
    /// larger one, unless it never gets there or is transposed on its way out.
    fn lost_residency_ns(&self, plan: &Plan) -> f64 {
        let (kernel, target) = (&self.facts.kernel, self.machine.target);
        let bytes = kernel.result_bytes() / plan.cores().len() as i64;
        let is_cut = |&axis: &Axis| Some(axis) != plan.lanes && plan.block(axis) < self.extent(plan, axis);
        let is_turned = matches!(kernel.axes[..], [_, .., last] if Some(last) == plan.lanes)
            && kernel.result_bytes() > RESIDENT_RESULT_BYTES;
        let is_lost = if is_turned || self.facts.direct_source(plan).is_some() {
            bytes as f64 <= RESIDENT_SHARE_OF_SBUF * self.machine.sbuf_bytes() as f64
        } else {
            bytes <= RESIDENT_RESULT_BYTES && self.roles.has_matmul() && kernel.axes.last().is_some_and(is_cut)
        };
        if !is_lost || self.machine.runs_one_kernel {
            return 0.0;
        }
        target.stalls.kernel_boundary_ns + RESIDENT_TRANSFERS * bytes as f64 / target.peak_dma_bytes_per_ns()
    }

    /// An update of a constant tensor that does not store its own borders needs all of that written first.
    fn filling_ns(&self, plan: &Plan) -> f64 {
        let kernel = &self.facts.kernel;
        let Some(store) = kernel.store.as_ref().filter(|store| store.background.is_some()) else { return 0.0 };
        let bytes = store.size as f64 * kernel.graph[kernel.results[0]].dtype.bytes() as f64;
        let rate = self.machine.target.peak_dma_bytes_per_ns() * f64::from(self.machine.cores);
        if self.facts.borders(plan).is_some() { 0.0 } else { bytes / rate }
    }

    fn score_of_core(&self, plan: &Plan, core: u8) -> Score {
        let target = self.machine.target;
        // Fusion must know of a transfer that the DGE levels forbid, though it be in only one trip.
        let levels = [DgeLevel::ScalarDynamicOffset, DgeLevel::VectorDynamicOffsets];
        let allows_offsets = levels.into_iter().all(|level| self.machine.dge_levels.contains(level));
        let purpose = if !allows_offsets && self.facts.may_hide_offsets() { Purpose::Run } else { Purpose::Estimate };
        let function = match emit(&self.facts, plan, core, target, purpose) {
            Ok(function) => function,
            Err(reason) => return Score::hopeless(reason),
        };
        let estimate = estimate(&function, target, plan.cores().len());
        let mut score = Score { ns: estimate.ns, fullness: estimate.fullness, obstacle: None };
        if !score.fits() {
            let percent = (100.0 * estimate.fullness).ceil() as u32;
            score.obstacle = Some(Infeasible::Overflows { percent, space: estimate.fullest });
        } else if let Err(reason) = check_legal(&function, self.machine) {
            // Illegal strides and counts come from tiles that are too large, so the descent should shrink them.
            score.fullness += 1.0;
            score.obstacle = Some(reason);
        }
        score
    }

    /// Improves `plan` while it can, and gives the result if that is feasible.
    fn descend(&mut self, plan: Plan, effort: Effort) -> Option<Choice> {
        let mut current = Scored { score: self.score(&plan), plan };
        while current.score.ns.is_finite() {
            let next = if current.score.fits() { self.quicker(&current, effort) } else { self.smaller(&current) };
            let Some(next) = next else { break };
            current = next;
        }
        let Scored { plan, score } = current;
        if !score.fits() {
            return None;
        } else if let Some(refused) = self.refusal(&plan, effort) {
            self.scores.insert(plan, refused);
            return None;
        }
        Some(Choice { change: self.change, arrangement: self.arrangement(&plan), plan, ns: score.ns })
    }

    /// The score of what the estimates of `plan` left out, if that is not feasible. Selection may choose other
    /// instructions for the second core's fewer steps, and for the trips that were not sampled.
    fn refusal(&self, plan: &Plan, effort: Effort) -> Option<Score> {
        let second = plan.shard.map(|_| self.score_of_core(plan, 1)).filter(|second| !second.fits());
        let whole =
            |core| check_legal(&emit(&self.facts, plan, core, self.machine.target, Purpose::Run)?, self.machine);
        let needs_whole = effort != Effort::Quick && self.facts.has_unlike_trips();
        second.or_else(|| plan.cores().filter(|_| needs_whole).try_for_each(whole).err().map(Score::hopeless))
    }

    /// One step from a feasible plan to a quicker one.
    fn quicker(&mut self, from: &Scored, effort: Effort) -> Option<Scored> {
        let is_wide = !self.roles.has_matmul() && self.facts.order.len() > MOST_QUICK_AXES;
        if effort == Effort::Least || effort == Effort::Quick && is_wide {
            return None;
        }
        let better = self.best_of(self.coarse_moves(&from.plan), from.score);
        if better.is_none() && effort == Effort::Thorough {
            return self.best_of(self.fine_moves(&from.plan), from.score);
        }
        better
    }

    /// One step from a plan that does not fit towards one that does.
    fn smaller(&mut self, from: &Scored) -> Option<Scored> {
        if let Some(better) = self.best_of(self.resized(&from.plan, &[HALVE]), from.score) {
            return Some(better);
        }
        // No single block is to blame, so all are halved.
        let mut plan = from.plan.clone();
        for &axis in &self.facts.order {
            plan = self.stepped(&plan, axis, HALVE).unwrap_or(plan);
        }
        if plan == from.plan {
            return None;
        }
        Some(Scored { score: self.score(&plan), plan })
    }

    /// The best of `plans`, if it beats `to_beat`.
    fn best_of(&mut self, plans: Vec<Plan>, to_beat: Score) -> Option<Scored> {
        let better = self.scored(plans).into_iter().filter(|candidate| candidate.score.beats(to_beat));
        better.min_by(|a, b| a.score.penalised().total_cmp(&b.score.penalised()))
    }

    /// `plan` with the block of `axis` moved down its ladder by `rungs`, if that changes it.
    fn stepped(&self, plan: &Plan, axis: Axis, rungs: isize) -> Option<Plan> {
        let partitions = self.machine.partitions();
        let least = if Some(axis) == plan.lanes { partitions } else { 1 };
        let is_row = Some(axis) != plan.lanes && self.facts.kernel.axes.last() == Some(&axis);
        let ladder = start::ladder(self.extent(plan, axis), partitions, least, is_row);
        let last = ladder.len() - 1;
        let here = ladder.iter().position(|&size| size <= plan.block(axis)).unwrap_or(last);
        let size = ladder[here.saturating_add_signed(rungs).min(last)];
        if size == plan.block(axis) {
            return None;
        }
        let mut stepped = plan.clone();
        stepped.blocks[axis.index()] = size;
        Some(stepped)
    }

    /// `plan` with one block moved, for each axis and each of `moves`.
    fn resized(&self, plan: &Plan, moves: &[isize]) -> Vec<Plan> {
        iproduct!(&self.facts.order, moves).filter_map(|(&axis, &rungs)| self.stepped(plan, axis, rungs)).collect()
    }

    /// The plans that each step of a descent tries.
    fn coarse_moves(&self, plan: &Plan) -> Vec<Plan> {
        let mut plans = self.resized(plan, &[DOUBLE, HALVE]);

        // Interchange two adjacent loops. An axis that is one block has no loop.
        let loops = plan.order.iter().positions(|&axis| plan.block(axis) < self.extent(plan, axis));
        for (outer, inner) in loops.tuple_windows() {
            let mut swapped = plan.clone();
            swapped.order.swap(outer, inner);
            plans.push(swapped);
        }

        // Move a matmul's transposes between Tensor and DMA.
        if self.roles.has_matmul() && self.machine.target.timing.dma.transpose_from_hbm < CHEAP_TRANSPOSE {
            plans.push(Plan { dma_transposes: !plan.dma_transposes, ..plan.clone() });
        }

        plans.extend(self.with_later_cut(plan));
        plans
    }

    /// Under a causal mask the later rows are the longer ones, so the second core should have fewer.
    fn with_later_cut(&self, plan: &Plan) -> Option<Plan> {
        let Shard { axis, cut } = plan.shard?;
        if !self.facts.masked.contains(axis) {
            return None;
        }
        let kernel = &self.facts.kernel;
        let partitions = self.machine.partitions();
        let strips = (kernel.graph.extent(axis) / CUT_STEPS / partitions).max(1);
        let shard = Shard { axis, cut: cut + strips * partitions };
        if !shard.suits(kernel) {
            return None;
        }
        Some(Plan { shard: Some(shard), ..plan.clone() })
    }

    /// The plans that a thorough descent tries when no coarse move helps.
    fn fine_moves(&self, plan: &Plan) -> Vec<Plan> {
        let mut plans = self.resized(plan, &FINE_AND_FAR);

        // One side of a matmul's block grows at the cost of another.
        let sides = (self.roles.summed | self.roles.reused).iter().collect_vec();
        for (&grown, &shrunk, rungs) in iproduct!(&sides, &sides, [1, 2]) {
            if grown != shrunk
                && let Some(larger) = self.stepped(plan, grown, -rungs)
            {
                plans.extend(self.stepped(&larger, shrunk, rungs));
            }
        }

        // Even slow transposing transfers pay where DMA would be idle.
        if self.roles.has_matmul() {
            plans.push(Plan { dma_transposes: !plan.dma_transposes, ..plan.clone() });
        }
        if self.facts.chains_matmuls() && self.machine.transposes_on_vector() {
            plans.push(Plan { vector_transposes: !plan.vector_transposes, ..plan.clone() });
        }
        if self.roles.has_matmul() && self.roles.has_locals {
            plans.extend(DMA_SHARES.map(|dma_share| Plan { dma_share, ..plan.clone() }));
        }

        // The store adds a part of each row.
        if self.may_sum_by_dma()
            && let Some(&innermost) = self.facts.kernel.axes.last()
        {
            let row = plan.block(innermost);
            plans.extend(
                [4, 8, 10, 11, 12, 16].map(|sixteenths| Plan { dma_sums: row * sixteenths / 16, ..plan.clone() }),
            );
        }
        plans
    }

    fn may_sum_by_dma(&self) -> bool {
        let Some([summand, _]) = self.facts.summands() else { return false };
        let kernel = &self.facts.kernel;
        let bytes = kernel.points() as u64 * kernel.graph[summand].dtype.bytes();
        // A result that could stay in SBUF for the next kernel is better computed there.
        self.machine.has_reducing_transfers() && bytes > self.machine.sbuf_bytes()
    }

    fn arrangement(&self, plan: &Plan) -> Arrangement {
        let kernel = &self.facts.kernel;
        let position = |axis: Axis| kernel.axes.iter().position(|&other| other == axis);
        Arrangement {
            axes: kernel.axes.clone(),
            shape: kernel.shape(),
            lanes: plan.lanes.and_then(position),
            shard: plan.shard.and_then(|shard| position(shard.axis)),
        }
    }

    /// The best that has been scored in each arrangement.
    fn trials(&self) -> Vec<Trial> {
        let mut by_arrangement: BTreeMap<_, Vec<(&Plan, &Score)>> = BTreeMap::new();
        for (plan, score) in &self.scores {
            let key = (plan.lanes.is_none(), plan.lanes, plan.shard.map(|shard| shard.axis));
            by_arrangement.entry(key).or_default().push((plan, score));
        }
        let trial = |scored: Vec<(&Plan, &Score)>| {
            let scores = || scored.iter().map(|&(_, score)| score);
            let outcome = match scores().filter(|score| score.fits()).map(|score| score.ns).reduce(f64::min) {
                Some(ns) => Ok(ns),
                None => Err(scores().filter_map(|score| score.obstacle).min().expect("what does not fit says why")),
            };
            let (any_plan, _) = scored[0];
            Trial { arrangement: self.arrangement(any_plan), outcome }
        };
        by_arrangement.into_values().map(trial).collect()
    }
}
