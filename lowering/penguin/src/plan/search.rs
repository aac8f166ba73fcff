//! Finds a plan by descent: from a few guesses, change one or two block sizes or the loop order while that helps.

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;

use super::estimate::{estimate, is_legal};
use super::neighbours::MEETING_NS;
use super::start::{self, Roles};
use super::{Machine, Plan, Shard};
use crate::emit::{Facts, Purpose, emit};
use crate::kernel::{Axis, AxisChange, Kernel, NodeId};

/// Added to the score of a plan that does not fit, as a multiple of its time. The score then falls as it gets closer.
const OVERFLOW_PENALTY: f64 = 3.0;
/// A smaller gain is within the model's error, and is not worth another round.
const LEAST_GAIN: f64 = 0.002;
/// What two cores must save. Less is lost where they meet.
const SHARD_NS: f64 = 1000.0;
/// Multiplies the time on one core, when two are asked for whatever they cost.
const UNWANTED: f64 = 100.0;
/// Another shard axis is tried if its first guess takes up to this many times the best plan and a few barriers.
const SHARD_REACH: f64 = 1.6;
/// A cut that a mask makes uneven moves by this part of its axis at a time.
const CUT_STEPS: i64 = 16;
/// Transposing transfers are tried if they take less than this many times a copy.
const CHEAP_TRANSPOSE: f64 = 2.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Small blocks that are legal, and no more.
    Least,
    /// Enough to compare kernels.
    Quick,
    Thorough,
}

#[derive(Clone, Debug)]
pub struct Choice {
    /// The plan is for the kernel after this change.
    pub change: AxisChange,
    pub plan: Plan,
    pub ns: f64,
}

/// The best way for each shard axis, the quickest first. Only a thorough search looks past the first.
pub fn ways(kernel: &Kernel, machine: Machine, effort: Effort) -> Vec<Choice> {
    let changes = [AxisChange::None].into_iter().chain(start::splits_for_lanes(kernel, machine));
    let searches = changes.map(|change| Search::new(kernel, change, machine)).collect::<Option<Vec<_>>>();
    let (mut searches, mut starts) = (searches.unwrap_or_default(), Vec::new());
    for (number, search) in searches.iter_mut().enumerate() {
        starts.extend(search.starts(effort).into_iter().map(|plan| (search.score(&plan), number, plan)));
    }
    starts.sort_by(|a, b| a.0.promise().total_cmp(&b.0.promise()));

    let (tries, reach) = if effort == Effort::Thorough { (4 * machine.cores as usize, 2.0) } else { (1, 1.0) };
    let mut starts = starts.into_iter().enumerate().peekable();
    let (mut found, mut least) = (Vec::new(), f64::INFINITY);
    let family = |number: usize, plan: &Plan| (number, plan.shard.map(|shard| shard.axis));
    while let Some((_, (_, number, plan))) =
        starts.next_if(|(tried, start)| least.is_infinite() || (*tried < tries && start.0.ns <= reach * least))
    {
        let choice = searches[number].descend(plan, effort);
        least = choice.iter().fold(least, |least, choice| least.min(choice.ns));
        found.extend(choice.map(|choice| (family(number, &choice.plan), choice)));
    }
    let has_rivals = effort == Effort::Thorough && machine.cores > 1;
    for (_, (score, number, plan)) in starts.filter(|_| has_rivals) {
        let own = family(number, &plan);
        if score.ns <= SHARD_REACH * least + 3.0 * MEETING_NS && found.iter().all(|known| known.0 != own) {
            found.extend(searches[number].descend(plan, effort).map(|choice| (own, choice)));
        }
    }
    found.sort_by(|a, b| a.1.ns.total_cmp(&b.1.ns));
    let distinct = found.into_iter().unique_by(|known| known.0).map(|known| known.1);
    distinct.take(if has_rivals { usize::MAX } else { 1 }).collect()
}

#[derive(Clone, Copy)]
struct Score {
    ns: f64,
    fullness: f64,
}

impl Score {
    const HOPELESS: Self = Self { ns: f64::INFINITY, fullness: f64::INFINITY };

    fn fits(self) -> bool {
        self.fullness <= 1.0
    }

    fn penalised(self) -> f64 {
        if self.fits() { self.ns } else { self.ns * (1.0 + OVERFLOW_PENALTY * self.fullness) }
    }

    /// What a descent from here may reach. Smaller blocks seldom cost as much as the penalty.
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

struct Search {
    change: AxisChange,
    facts: Facts,
    roles: Roles,
    machine: Machine,
    scores: FxHashMap<Plan, Score>,
}

impl Search {
    fn new(kernel: &Kernel, change: AxisChange, machine: Machine) -> Option<Self> {
        let facts = Facts::of(&kernel.with_axes(change), machine)?;
        Some(Self { change, roles: Roles::of(&facts), facts, machine, scores: FxHashMap::default() })
    }

    fn starts(&self, effort: Effort) -> Vec<Plan> {
        let (axes, target) = (&self.facts.kernel.axes, self.machine.target);
        let choices = match self.change {
            // A copy numbers the parallel axes in order, so the outer part has the number that the whole had.
            AxisChange::Split { axis, .. } => vec![Some(axis)],
            _ => axes.iter().copied().map(Some).chain([None]).collect(),
        };
        let plans = |lanes| match effort {
            Effort::Least => vec![start::least(&self.facts, &self.roles, lanes, target)],
            _ => start::guesses(&self.facts, &self.roles, lanes, target),
        };
        choices.into_iter().flat_map(plans).flat_map(|plan| self.with_each_shard(plan)).collect()
    }

    /// `plan` on one core, and then on two along each axis that allows it.
    fn with_each_shard(&self, plan: Plan) -> Vec<Plan> {
        let (kernel, partitions) = (&self.facts.kernel, self.machine.target.partitions.into());
        let axes = kernel.axes.iter().filter(|_| self.machine.cores > 1);
        let shards = axes.filter_map(|&axis| Shard::even(kernel, axis, plan.lanes == Some(axis), partitions));
        let sharded = |shard: Shard| {
            let mut plan = Plan { shard: Some(shard), ..plan.clone() };
            plan.blocks[shard.axis.index()] = plan.block(shard.axis).min(shard.cut);
            plan
        };
        [plan.clone()].into_iter().chain(shards.map(sharded)).collect()
    }

    /// The steps of `axis` on the first core, which never has fewer than the second.
    fn extent(&self, plan: &Plan, axis: Axis) -> i64 {
        plan.shard.filter(|shard| shard.axis == axis).map_or(self.facts.kernel.graph.extent(axis), |shard| shard.cut)
    }

    fn score(&mut self, plan: &Plan) -> Score {
        if let Some(&known) = self.scores.get(plan) {
            return known;
        }
        let mut score = self.score_of_core(plan, 0);
        if let Some(shard) = plan.shard {
            // Only a mask can give fewer steps more work.
            let second = if self.facts.masked.contains(shard.axis) { self.score_of_core(plan, 1) } else { score };
            score = Score { ns: SHARD_NS + score.ns.max(second.ns), fullness: score.fullness.max(second.fullness) };
        } else if self.machine.always_shards {
            score.ns *= UNWANTED;
        }
        self.scores.insert(plan.clone(), score);
        score
    }

    fn score_of_core(&self, plan: &Plan, core: u8) -> Score {
        emit(&self.facts, plan, core, self.machine.target, Purpose::Estimate).map_or(Score::HOPELESS, |function| {
            let estimate = estimate(&function, self.machine.target, plan.cores().len());
            // Illegal strides and counts come from tiles that are too large, so treat them as that.
            let is_too_large = estimate.fullness <= 1.0 && !is_legal(&function, self.machine);
            Score { ns: estimate.ns, fullness: estimate.fullness + f64::from(u8::from(is_too_large)) }
        })
    }

    fn descend(&mut self, mut plan: Plan, effort: Effort) -> Option<Choice> {
        let mut score = self.score(&plan);
        while score.ns.is_finite() && !(score.fits() && effort == Effort::Least) {
            let near = if score.fits() { self.neighbours(&plan) } else { self.resized(&plan, &[2]).collect() };
            let mut better = self.best_of(near, score);
            if better.is_none() && score.fits() && effort == Effort::Thorough {
                better = self.best_of(self.trades(&plan), score);
            }
            if better.is_none() && !score.fits() {
                better = self.shrunk(&plan).map(|plan| (self.score(&plan), plan));
            }
            let Some(next) = better else { break };
            (score, plan) = next;
        }
        score.fits().then_some(Choice { change: self.change, plan, ns: score.ns })
    }

    fn best_of(&mut self, plans: Vec<Plan>, to_beat: Score) -> Option<(Score, Plan)> {
        let scored = plans.into_iter().map(|plan| (self.score(&plan), plan)).filter(|found| found.0.beats(to_beat));
        scored.min_by(|a, b| a.0.penalised().total_cmp(&b.0.penalised()))
    }

    /// `plan` with the block of `axis` moved down its ladder by `rungs`, if that changes it.
    fn stepped(&self, plan: &Plan, axis: Axis, rungs: isize) -> Option<Plan> {
        let partitions = self.machine.target.partitions.into();
        let least = if Some(axis) == plan.lanes { partitions } else { 1 };
        let ladder = start::ladder(self.extent(plan, axis), partitions, least);
        let here = ladder.iter().position(|&size| size <= plan.block(axis)).unwrap_or(ladder.len() - 1);
        let size = ladder[here.saturating_add_signed(rungs).min(ladder.len() - 1)];
        let mut stepped = plan.clone();
        (std::mem::replace(&mut stepped.blocks[axis.index()], size) != size).then_some(stepped)
    }

    fn resized(&self, plan: &Plan, rungs: &[isize]) -> impl Iterator<Item = Plan> {
        iproduct!(self.facts.order.iter(), rungs).filter_map(|(&axis, &rungs)| self.stepped(plan, axis, rungs))
    }

    /// Every block smaller at once, for when no single one is to blame.
    fn shrunk(&self, plan: &Plan) -> Option<Plan> {
        let smaller =
            self.facts.order.iter().fold(plan.clone(), |plan, &axis| self.stepped(&plan, axis, 2).unwrap_or(plan));
        (smaller != *plan).then_some(smaller)
    }

    fn neighbours(&self, plan: &Plan) -> Vec<Plan> {
        let is_looped = |axis: Axis| plan.block(axis) < self.extent(plan, axis);
        let swaps = plan.order.iter().positions(|&axis| is_looped(axis)).tuple_windows().map(|(outer, inner)| {
            let mut swapped = plan.clone();
            swapped.order.swap(outer, inner);
            swapped
        });
        let may_turn =
            !self.roles.summed.is_empty() && self.machine.target.timing.dma.transpose_from_hbm < CHEAP_TRANSPOSE;
        let turned = may_turn.then(|| Plan { dma_transposes: !plan.dma_transposes, ..plan.clone() });
        self.resized(plan, &[-2, 2]).chain(swaps).chain(turned).chain(self.cut_later(plan)).collect()
    }

    /// Under a causal mask the later rows are the longer ones, so the second core should have fewer.
    fn cut_later(&self, plan: &Plan) -> Option<Plan> {
        let (kernel, partitions) = (&self.facts.kernel, i64::from(self.machine.target.partitions));
        let Shard { axis, cut } = plan.shard.filter(|shard| self.facts.masked.contains(shard.axis))?;
        let shard = Shard { axis, cut: cut + (kernel.graph.extent(axis) / CUT_STEPS / partitions).max(1) * partitions };
        shard.suits(kernel).then(|| Plan { shard: Some(shard), ..plan.clone() })
    }

    /// Finer and longer steps, and one block growing at the cost of another.
    fn trades(&self, plan: &Plan) -> Vec<Plan> {
        let matter = (self.roles.summed | self.roles.reused).iter().collect_vec();
        let pairs = iproduct!(&matter, &matter, [1, 2]).filter(|(grown, shrunk, _)| grown != shrunk);
        let traded = pairs
            .filter_map(|(&grown, &shrunk, rungs)| self.stepped(&self.stepped(plan, grown, -rungs)?, shrunk, rungs));
        self.resized(plan, &[-1, 1, -3, -4, -5, -6, -isize::MAX])
            .chain(traded)
            .chain(self.summed_by_dma(plan))
            .collect()
    }

    /// A result that could stay in SBUF for the next kernel is better computed there.
    fn summed_by_dma(&self, plan: &Plan) -> Vec<Plan> {
        let (kernel, target) = (&self.facts.kernel, self.machine.target);
        let on_chip = target.sbuf.usable_bytes * u64::from(target.partitions);
        let is_large = |[side, _]: [NodeId; 2]| kernel.points() as u64 * kernel.graph[side].dtype.bytes() > on_chip;
        let applies = self.machine.reducing_transfers && self.facts.summands().is_some_and(is_large);
        let row = kernel.axes.last().filter(|_| applies).map(|&axis| plan.block(axis));
        row.into_iter().flat_map(|row| [row / 2, row]).map(|dma_sums| Plan { dma_sums, ..plan.clone() }).collect()
    }
}
