//! Makes the changes to a graph of kernels that the planner estimates to be quicker.

use std::collections::{BTreeMap, BTreeSet};

use floe_isa::DType;
use itertools::{Itertools, iproduct};

use super::{Consumer, KernelGraph, KernelId, Producer};
use crate::heuristics::{
    COSTLY_RECOMPUTATION, LARGEST_KEPT_BYTES, MINOR_MATMUL_RATIO, MOST_CONSUMERS, MOST_MATMULS, MOST_REDUCTIONS,
    MOST_SCORED_NODES, OPERATOR_PENALTY, RECOMPUTE_TOLERANCE, RESIDENT_RECOMPUTE_TOLERANCE, STAGING_TOLERANCE,
};
use crate::kernel::{AxisSet, Expr, Kernel, NodeId, Operator, Source};
use crate::plan::Machine;
use crate::planner::{Effort, Planner};
use crate::reason::{Infeasible, NotFused, Scores};
use crate::remarks;

pub struct CostModel {
    planner: Planner,
    /// For streaming a softmax or not. A row that only just fits has few good plans, which a quick search may miss.
    careful: Planner,
    /// How many times the estimate before a change the estimate after it may be.
    tolerance: f64,
}

/// A fusion that pays.
struct Fusion {
    /// What takes the place of each consumer.
    fused: BTreeMap<KernelId, Kernel>,
    scores: Scores,
}

/// One way to fuse a producer into one consumer, and its estimated time.
struct Form {
    kernel: Kernel,
    ns: f64,
}

impl CostModel {
    pub fn new(machine: Machine, tolerance: f64) -> Self {
        Self { planner: Planner::new(machine, Effort::Quick), ..Self::thorough(machine, tolerance) }
    }

    pub fn thorough(machine: Machine, tolerance: f64) -> Self {
        let thorough = || Planner::new(machine, Effort::Thorough);
        Self { planner: thorough(), careful: thorough(), tolerance }
    }

    /// Fuses each of `producers` into its consumers where that pays, if `is_candidate` accepts them.
    pub fn fuse(
        &mut self,
        kernels: &mut KernelGraph,
        producers: impl IntoIterator<Item = KernelId>,
        is_candidate: impl Fn(&Kernel, &[Consumer]) -> bool,
    ) {
        for id in producers {
            let Some(producer) = kernels.kernel(id) else { continue };
            let consumers = kernels.consumers(id);
            if !consumers.is_empty() && is_candidate(producer, &consumers) {
                let verdict = kernels.movable_producer(id).and_then(|producer| self.weigh(producer, &consumers));
                apply(kernels, id, verdict);
            }
            kernels.prune(id);
        }
    }

    /// Fuses each of `middles` that lies between two matmuls with both at once, where that pays. Either fusion alone may
    /// not: short rows that are best taken many at a time gain only once they stay off HBM altogether.
    pub fn fuse_between_matmuls(&mut self, kernels: &mut KernelGraph, middles: impl IntoIterator<Item = KernelId>) {
        for id in middles {
            if let Some((first, consumer, fusion)) = self.weigh_between(kernels, id) {
                let scores = fusion.scores;
                kernels.remark(first, |kernels| {
                    remarks::fusion(kernels.subject(first), &[kernels.subject(consumer)], Ok(scores))
                });
                apply(kernels, id, Ok(fusion));
                kernels.prune(id);
                kernels.prune(first);
            }
        }
    }

    /// The matmul before the kernel `id`, the one after it, and the fusion of all three if that pays.
    fn weigh_between(&mut self, kernels: &KernelGraph, id: KernelId) -> Option<(KernelId, KernelId, Fusion)> {
        let sole_use = |id: KernelId| {
            let [consumer] = kernels.consumers(id)[..] else { return None };
            Some((kernels.movable_producer(id).ok()?, consumer))
        };
        kernels.kernel(id).filter(|kernel| !kernel.has_matmul() && !kernel.is_elementwise())?;
        let (middle, after) = sole_use(id).filter(|(_, after)| after.kernel.has_matmul())?;
        let writers = middle.kernel.operands().into_iter().filter_map(|operand| kernels.writer(operand));
        let mut matmuls = writers.filter_map(|writer| Some((writer, sole_use(writer)?.0)));
        let (first, before) =
            matmuls.find(|(_, it)| it.kernel.has_matmul() && it.kernel.points() >= middle.kernel.points())?;

        let halfway = fused_forms(middle, after.kernel).ok()?;
        let forms = halfway.iter().filter_map(|kernel| fused_forms(before, kernel).ok()).flatten().collect_vec();
        if forms.is_empty() {
            return None;
        }
        let apart = times(&mut self.planner, [before.kernel, middle.kernel, after.kernel].into_iter());
        let before_ns = apart.into_iter().sum::<Result<f64, _>>().ok()?;
        let is_streamed = |form: &Kernel| form.reductions().any(|(_, reduction)| reduction.bodies.len() > 1);
        let planner = if forms.iter().any(is_streamed) { &mut self.careful } else { &mut self.planner };
        let times = times(planner, forms.iter());
        let best = best_form(forms, &times).ok()?;
        let scores = Scores { before_ns, after_ns: best.ns, limit_ns: before_ns * self.tolerance };
        let fusion = Fusion { fused: BTreeMap::from([(after.id, best.kernel)]), scores };
        (scores.after_ns <= scores.limit_ns).then_some((first, after.id, fusion))
    }

    /// Whether it is quicker for each consumer to compute the producer's result than to share it through HBM.
    fn weigh(&mut self, producer: Producer, consumers: &[Consumer]) -> Result<Fusion, NotFused> {
        if consumers.len() > MOST_CONSUMERS {
            return Err(NotFused::TooManyConsumers(consumers.len()));
        }

        // Build every fused form. Copies of a producer must give the same bits.
        let is_recomputed = consumers.len() > 1;
        let inlined = if is_recomputed {
            &producer.kernel.repeatable().ok_or(NotFused::SumComputedTwice)?
        } else {
            producer.kernel
        };
        let inlined = Producer { kernel: inlined, ..producer };
        let forms: Vec<Vec<Kernel>> = consumers.iter().map(|it| fused_forms(inlined, it.kernel)).try_collect()?;

        // Time the kernels as they are.
        let apart = [producer.kernel].into_iter().chain(consumers.iter().map(|consumer| consumer.kernel));
        let kernels_ns: Result<f64, _> = times(&mut self.planner, apart).into_iter().sum();
        let boundary_ns = self.planner.machine.target.stalls.kernel_boundary_ns;
        let apart_ns = kernels_ns.map_err(NotFused::ApartInfeasible)? + boundary_ns;

        // Time the forms, all at once so that they are searched in parallel, and take each consumer's best.
        let mut times = times(&mut self.planner, forms.iter().flatten()).into_iter();
        let mut fused = BTreeMap::new();
        let mut fused_ns = 0.0;
        for (consumer, forms) in consumers.iter().zip(forms) {
            let own_times = times.by_ref().take(forms.len()).collect_vec();
            let best = best_form(forms, &own_times).map_err(|reason| NotFused::FusedInfeasible { reason, apart_ns })?;
            fused_ns += best.ns;
            fused.insert(consumer.id, best.kernel);
        }

        let margin = if is_recomputed { recompute_margin(producer.kernel) } else { 1.0 };
        let scores = Scores { before_ns: apart_ns, after_ns: fused_ns, limit_ns: apart_ns * self.tolerance * margin };
        if scores.after_ns > scores.limit_ns {
            return Err(NotFused::Slower(scores));
        }
        Ok(Fusion { fused, scores })
    }

    /// The estimates for the kernels that `changed` has keys for, and for those that would then be `dropped`: as they
    /// are, and as they would be.
    pub fn compare(
        &mut self,
        kernels: &KernelGraph,
        changed: &BTreeMap<KernelId, Kernel>,
        dropped: &BTreeSet<KernelId>,
    ) -> Scores {
        let unchanged = changed.keys().chain(dropped).filter_map(|&id| kernels.kernel(id));
        let times = self.planner.times(unchanged.chain(changed.values()));
        let (before, after) = times.split_at(changed.len() + dropped.len());
        let before_ns = before.iter().sum();
        Scores { before_ns, after_ns: after.iter().sum(), limit_ns: before_ns * self.tolerance }
    }

    /// The time of each kernel, which is infinite if it has no plan.
    pub fn times<'k>(&mut self, kernels: impl IntoIterator<Item = &'k Kernel>) -> Vec<f64> {
        self.planner.times(kernels)
    }

    /// Keeps on the chip the rows that a kernel reads several times, where they fit, and not their shifted copies. This
    /// comes last, because a later load of such a row would not share the local tensor.
    pub fn stage_rows(&mut self, kernels: &mut KernelGraph) {
        let unstage: fn(&Kernel) -> Option<Kernel> = Kernel::with_shifts_unstaged;
        let changes = [(unstage, 1.0), (Kernel::with_rows_staged, STAGING_TOLERANCE)];
        for (id, (change, tolerance)) in iproduct!(kernels.ids(), changes) {
            let Some(kernel) = kernels.kernel(id) else { continue };
            let Some(changed) = change(kernel) else { continue };
            if let [before_ns, after_ns] = self.planner.times([kernel, &changed])[..]
                && after_ns < before_ns * tolerance
            {
                kernels.replace(id, changed);
            }
        }
    }
}

/// The time of each kernel, with its rows staged if that is quicker.
fn times<'k>(planner: &mut Planner, kernels: impl Iterator<Item = &'k Kernel>) -> Vec<Result<f64, Infeasible>> {
    let pairs = kernels.map(|kernel| (kernel, kernel.with_rows_staged())).collect_vec();
    let both = pairs.iter().flat_map(|(kernel, staged)| [kernel, staged.as_ref().unwrap_or(kernel)]);
    let times = planner.search(both).into_iter().map(|findings| findings.best_ns());
    let quicker = |pair: (Result<f64, _>, Result<f64, _>)| match pair {
        (Ok(plain_ns), Ok(staged_ns)) => Ok(plain_ns.min(staged_ns)),
        (plain, Err(_)) => plain,
        (Err(_), staged) => staged,
    };
    times.tuples().map(quicker).collect()
}

/// A result that can stay in SBUF is shared for nothing, and then computing it again is all loss.
fn recompute_margin(producer: &Kernel) -> f64 {
    let bytes = producer.result_bytes();
    let graph = &producer.graph;
    let folded = producer.reductions().filter(|(_, fold)| graph.matmul_factors(fold).is_none());
    let terms: i64 = folded.map(|(_, fold)| graph.points(graph[fold.bodies[0]].axes)).sum();
    let is_costly = terms + producer.points() * producer.varying_operators() as i64 >= COSTLY_RECOMPUTATION;
    if bytes <= LARGEST_KEPT_BYTES && is_costly { RESIDENT_RECOMPUTE_TOLERANCE } else { RECOMPUTE_TOLERANCE }
}

/// Records the verdict on the producer `id`, and makes the fusion if there is one.
fn apply(kernels: &mut KernelGraph, id: KernelId, verdict: Result<Fusion, NotFused>) {
    kernels.remark(id, |kernels| {
        let consumers = kernels.consumers(id).iter().map(|consumer| kernels.subject(consumer.id)).collect_vec();
        let outcome = verdict.as_ref().map(|fusion| fusion.scores).map_err(|reason| *reason);
        remarks::fusion(kernels.subject(id), &consumers, outcome)
    });
    if let Ok(fusion) = verdict {
        for (consumer, kernel) in fusion.fused {
            kernels.replace(consumer, kernel);
        }
    }
}

/// The kernels that could take the place of `consumer` and compute `producer` too. There is at least one.
fn fused_forms(producer: Producer, consumer: &Kernel) -> Result<Vec<Kernel>, NotFused> {
    let matmuls_apart = [producer.kernel, consumer].map(Kernel::major_matmuls);
    let inline_into = |consumer: &Kernel| -> Result<Kernel, NotFused> {
        let fused = consumer.inlining(producer.result, producer.kernel)?;
        check_size(&fused, matmuls_apart)?;
        Ok(fused)
    };
    // With several loads, the producer runs once into a local tensor, or else at each of them.
    let once = consumer.staged(producer.result).map(|staged| inline_into(&staged));
    // Only a row that holds its mask can be trimmed, which gains most once the matmuls beside it have joined.
    let keeps_mask = once.is_some() && !consumer.has_matmul() && producer.kernel.ends_in_mask();
    let at_each_load = (!keeps_mask).then(|| inline_into(consumer));
    let (fused, refusals): (Vec<Kernel>, Vec<NotFused>) = once.into_iter().chain(at_each_load).partition_result();
    if fused.is_empty() {
        return Err(refusals[0]);
    }

    // A softmax that now feeds a matmul may be streamed, and otherwise divides after the matmul.
    let mut forms = Vec::new();
    for kernel in fused {
        forms.extend(kernel.with_softmax_streamed());
        forms.push(kernel.with_division_deferred());
    }
    Ok(forms)
}

/// Checks that a fused kernel is worth the time to plan it. The two that it joins had these numbers of matmuls.
fn check_size(fused: &Kernel, [first, second]: [usize; 2]) -> Result<(), NotFused> {
    let matmuls = fused.major_matmuls();
    if matmuls > first + second {
        return Err(NotFused::MatmulRepeated);
    }
    if matmuls > MOST_MATMULS.max(first).max(second) {
        return Err(NotFused::TooManyMatmuls(matmuls));
    }
    let reductions = fused.reductions().count();
    if reductions > MOST_REDUCTIONS {
        return Err(NotFused::TooManyReductions(reductions));
    }
    if fused.graph.size() > MOST_SCORED_NODES {
        return Err(NotFused::TooManyNodes { nodes: fused.graph.size(), most: MOST_SCORED_NODES });
    }
    Ok(())
}

/// The quickest of `forms`, which have these `times`. Of two that are about as quick, it takes the smaller.
fn best_form(forms: Vec<Kernel>, times: &[Result<f64, Infeasible>]) -> Result<Form, Infeasible> {
    let feasible = forms.into_iter().zip(times).filter_map(|(kernel, time)| Some(Form { kernel, ns: time.ok()? }));
    let rank = |form: &Form| form.ns * OPERATOR_PENALTY.powi(form.kernel.varying_operators() as i32);
    match feasible.min_by(|a, b| rank(a).total_cmp(&rank(b))) {
        Some(best) => Ok(best),
        None => Err(times.iter().filter_map(|time| time.err()).min().expect("there was a form")),
    }
}

impl Kernel {
    /// How many matmuls it has, without those that only finish the end of another's rows.
    fn major_matmuls(&self) -> usize {
        let graph = &self.graph;
        let products = |matmul: NodeId| graph.points(graph[matmul].axes | AxisSet::of(graph[matmul].expr.binds()));
        let is_minor = |matmul: NodeId| {
            self.matmuls().any(|(other, _)| {
                graph[other].location == graph[matmul].location
                    && products(other) / MINOR_MATMUL_RATIO > products(matmul)
            })
        };
        self.matmuls().filter(|&(matmul, _)| !is_minor(matmul)).count()
    }

    /// How many of its operators are computed more than once.
    fn varying_operators(&self) -> usize {
        self.graph.nodes().filter(|(id, node)| !node.axes.is_empty() && self.graph.as_apply(*id).is_some()).count()
    }

    /// This kernel without the local tensors that only subtract a column from a load, if it has any. Their readers can
    /// mostly do that in a stage of their own instructions.
    fn with_shifts_unstaged(&self) -> Option<Self> {
        let graph = &self.graph;
        let is_shift = |local: NodeId| {
            let body = graph[local].expr.operands()[0];
            let Some((Operator::SubF, &[row, column])) = graph.as_apply(body) else { return false };
            graph[body].dtype == DType::F32
                && matches!(graph[graph.unwidened(row)].expr, Expr::Load(..))
                && !graph[column].axes.meets(AxisSet::of(graph[local].expr.binds()))
        };
        let mut kernel = self.clone();
        let reads =
            graph.nodes().filter(|(_, node)| matches!(node.expr, Expr::Load(Source::Local(it), _) if is_shift(it)));
        let redirects = reads.filter_map(|(load, _)| Some((load, kernel.graph.unstaged(load)?))).collect_vec();
        let kernel = (!redirects.is_empty()).then(|| kernel.redirected(&redirects))?;
        kernel.with_rows_staged().or(Some(kernel))
    }
}
