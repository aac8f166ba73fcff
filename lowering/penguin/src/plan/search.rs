//! Finds a plan by descent: from a few guesses, change one or two block sizes or the loop order while that helps.

use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;

use super::estimate::{estimate, is_legal};
use super::start::{self, Roles};
use super::{Machine, Plan};
use crate::emit::{Facts, Purpose, emit};
use crate::kernel::{Axis, AxisChange, Kernel};

/// Added to the score of a plan that does not fit, as a multiple of its time. The score then falls as it gets closer.
const OVERFLOW_PENALTY: f64 = 3.0;
/// A smaller gain is within the model's error, and is not worth another round.
const LEAST_GAIN: f64 = 0.002;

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

pub fn best(kernel: &Kernel, machine: Machine, effort: Effort) -> Option<Choice> {
    let changes = [AxisChange::None].into_iter().chain(start::split_for_lanes(kernel, machine.target));
    let mut searches: Vec<_> = changes.map(|change| Search::new(kernel, change, machine)).collect::<Option<_>>()?;
    let mut starts = Vec::new();
    for (number, search) in searches.iter_mut().enumerate() {
        starts.extend(search.starts(effort).into_iter().map(|plan| (search.score(&plan), number, plan)));
    }
    starts.sort_by(|a, b| a.0.promise().total_cmp(&b.0.promise()));

    let (tries, reach) = if effort == Effort::Thorough { (4, 2.0) } else { (1, 1.0) };
    let mut best: Option<Choice> = None;
    for (tried, (score, number, plan)) in starts.into_iter().enumerate() {
        if best.as_ref().is_some_and(|best| tried >= tries || score.ns > reach * best.ns) {
            break;
        }
        let found = searches[number].descend(plan, effort);
        best = best.into_iter().chain(found).min_by(|a, b| a.ns.total_cmp(&b.ns));
    }
    best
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
        let facts = Facts::of(&kernel.with_axes(change))?;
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
        choices.into_iter().flat_map(plans).collect()
    }

    fn score(&mut self, plan: &Plan) -> Score {
        if let Some(&known) = self.scores.get(plan) {
            return known;
        }
        let score =
            emit(&self.facts, plan, self.machine.target, Purpose::Estimate).map_or(Score::HOPELESS, |function| {
                let estimate = estimate(&function, self.machine.target);
                // Illegal strides and counts come from tiles that are too large, so treat them as that.
                let is_too_large = estimate.fullness <= 1.0 && !is_legal(&function, self.machine);
                Score { ns: estimate.ns, fullness: estimate.fullness + f64::from(u8::from(is_too_large)) }
            });
        self.scores.insert(plan.clone(), score);
        score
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
        let ladder = start::ladder(self.facts.kernel.graph.extent(axis), partitions, least);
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
        let is_looped = |axis: Axis| plan.block(axis) < self.facts.kernel.graph.extent(axis);
        let swaps = plan.order.iter().positions(|&axis| is_looped(axis)).tuple_windows().map(|(outer, inner)| {
            let mut swapped = plan.clone();
            swapped.order.swap(outer, inner);
            swapped
        });
        self.resized(plan, &[-2, 2]).chain(swaps).collect()
    }

    /// Finer and longer steps, and one block growing at the cost of another.
    fn trades(&self, plan: &Plan) -> Vec<Plan> {
        let matter = (self.roles.summed | self.roles.reused).iter().collect_vec();
        let pairs = iproduct!(&matter, &matter, [1, 2]).filter(|(grown, shrunk, _)| grown != shrunk);
        let traded = pairs
            .filter_map(|(&grown, &shrunk, rungs)| self.stepped(&self.stepped(plan, grown, -rungs)?, shrunk, rungs));
        self.resized(plan, &[-1, 1, -3, -4, -5, -6, -isize::MAX]).chain(traded).collect()
    }
}
