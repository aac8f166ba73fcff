//! `penguin-layout`: stores a tensor transposed where that saves transposing it on the chip.
//!
//! A matmul wants the summed axis of each operand on the partitions, and a tensor whose innermost dimension is that
//! axis must be transposed first. Its producer can often do that for nothing. The tensors that elementwise work
//! joins it to must then follow, so they are judged together: a convolutional network goes channels-first as a whole.
//! Arguments and results keep their layout. It runs after fusion, when it can see every access as it will be.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use floe_mlir::{Op, Options, Pass, Result};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tritium::is_matmul_with_epilogues;
use crate::fusion::{CostModel, KernelGraph, KernelId, Producer};
use crate::heuristics::{FEW_ROWS, LAYOUT_TOLERANCE, MATMUL_FUSION_TOLERANCES, MOST_LAYOUTS, RESIDENT_RESULT_BYTES};
use crate::kernel::{Address, AxisSet, Kernel, TensorId};
use crate::plan::Machine;
use crate::remarks;

pub static PASS: Pass = Pass::on_function("penguin-layout", "Choose the layouts of tensors across the graph", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let machine = Machine::of(function)?;
    let mut model = CostModel::new(machine, LAYOUT_TOLERANCE);
    let mut second_opinion = CostModel::thorough(machine, LAYOUT_TOLERANCE);
    let mut kernels = KernelGraph::read(function);
    let links = Links::of(&kernels);
    let mut seen = FxHashSet::default();
    let mut groups = Vec::new();
    for candidate in candidates(&kernels) {
        if !seen.contains(&candidate.tensor) && !links.fixed.contains(&candidate.tensor) {
            let group = reach(candidate.tensor, |member| links.free_neighbours(member));
            seen.extend(group.iter().copied());
            groups.push((candidate, group));
        }
    }

    // The largest group goes first, since the best layout of a smaller one may depend on it.
    groups.sort_by_key(|(_, group)| Reverse(group.len()));
    let mut turned = BTreeSet::new();
    for (Candidate { tensor, columns }, group) in groups {
        let ways = columns.into_iter().filter_map(|columns| transpose(&kernels, &group, columns)).take(MOST_LAYOUTS);
        let scored = ways.map(|changed| (model.compare(&kernels, &changed, &[].into()), changed));
        let Some((scores, changed)) = scored.min_by(|a, b| a.0.after_ns.total_cmp(&b.0.after_ns)) else { continue };

        // A quick search may stop far from a kernel's best plan, and a change is not undone.
        let is_promising = scores.after_ns < scores.limit_ns;
        let scores = if is_promising { second_opinion.compare(&kernels, &changed, &[].into()) } else { scores };
        let pays = scores.after_ns < scores.limit_ns;
        let writer = kernels.writer(tensor).expect("a kernel writes each tensor that is not fixed");
        kernels.remark(writer, |kernels| remarks::layout(kernels.subject(writer), group.len(), pays, scores));
        if pays {
            for (id, kernel) in changed {
                turned.insert(id);
                kernels.replace(id, kernel);
            }
        }
    }

    // An epilogue that did not pay across the partitions may do so along them.
    CostModel::new(machine, MATMUL_FUSION_TOLERANCES[0]).fuse(&mut kernels, turned, is_matmul_with_epilogues);
    kernels.write();
    Ok(())
}

/// A tensor that a matmul would rather have transposed: one that it sums along its rows, or a result of few rows.
struct Candidate {
    tensor: TensorId,
    /// The lengths that those rows can be taken to have, shortest first: one head, or all of them side by side.
    columns: Vec<i64>,
}

fn candidates(kernels: &KernelGraph) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for kernel in kernels.ids().filter_map(|id| kernels.kernel(id)) {
        let summed = summed_axes(kernel);
        for (_, tensor, address) in kernel.loads() {
            let mut by_stride = address.linear.terms().iter().sorted_by_key(|(_, stride)| stride.abs());
            if let Some(&(innermost, 1)) = by_stride.next()
                && summed.contains(innermost)
            {
                let columns = by_stride.map(|(_, stride)| stride.abs()).dedup().collect_vec();
                candidates.extend((!columns.is_empty()).then_some(Candidate { tensor, columns }));
            }
        }
    }
    for id in kernels.ids() {
        if let Some(Producer { kernel, result }) = kernels.producer(id) {
            candidates.extend(
                columns_of_few_rows(kernel).map(|columns| Candidate { tensor: result, columns: vec![columns] }),
            );
        }
    }
    candidates
}

/// The length of the rows of a matmul's large result, if they are too few to fill the partitions.
fn columns_of_few_rows(kernel: &Kernel) -> Option<i64> {
    let graph = &kernel.graph;
    let (_, factors) = kernel.matmuls().exactly_one().ok().filter(|_| kernel.result_bytes() > RESIDENT_RESULT_BYTES)?;
    let [a, b] = factors.map(|factor| graph[factor].axes);
    let (rows, columns) = if b.contains(*kernel.axes.last()?) { (a - b, b - a) } else { (b - a, a - b) };
    let length = graph.points(kernel.axes.iter().rev().copied().take_while(|&axis| columns.contains(axis)).collect());
    (graph.points(rows) <= FEW_ROWS && length > FEW_ROWS).then_some(length)
}

fn summed_axes(kernel: &Kernel) -> AxisSet {
    kernel.matmuls().flat_map(|(matmul, _)| kernel.graph[matmul].expr.binds()).copied().collect()
}

#[derive(Default)]
struct Links {
    /// Between an update's result and the tensor that it changes, which are laid out alike.
    updates: FxHashMap<TensorId, Vec<TensorId>>,
    /// Between a kernel's result and each operand whose rows run along its own.
    rows: FxHashMap<TensorId, Vec<TensorId>>,
    /// The tensors whose layout is not ours to choose.
    fixed: FxHashSet<TensorId>,
}

impl Links {
    fn of(kernels: &KernelGraph) -> Self {
        let mut links = Self::default();
        for id in kernels.ids() {
            let (Some(kernel), Some(result)) = (kernels.kernel(id), kernels.result(id)) else { continue };
            if let Some(destination) = kernels.destination(id) {
                join(&mut links.updates, result, destination);
            }
            for (_, operand, address) in kernel.loads() {
                if runs_along_result(kernel, address) {
                    join(&mut links.rows, result, operand);
                }
            }
        }
        // An update cannot change a layout, so a chain of them is fixed if any of its tensors is.
        for tensor in kernels.tensors().filter(|&tensor| !kernels.is_private(tensor)) {
            if !links.fixed.contains(&tensor) {
                let chain = reach(tensor, |member| links.updates.get(&member).cloned().unwrap_or_default());
                links.fixed.extend(chain);
            }
        }
        links
    }

    /// The tensors that are linked to `tensor`, and whose layout can change with it.
    fn free_neighbours(&self, tensor: TensorId) -> Vec<TensorId> {
        let linked = [&self.updates, &self.rows].into_iter().filter_map(|links| links.get(&tensor)).flatten();
        linked.copied().filter(|other| !self.fixed.contains(other)).collect()
    }
}

fn join(links: &mut FxHashMap<TensorId, Vec<TensorId>>, a: TensorId, b: TensorId) {
    links.entry(a).or_default().push(b);
    links.entry(b).or_default().push(a);
}

/// Whether a load reads rows that run along those of the kernel's result, and not as a matmul's operand.
fn runs_along_result(kernel: &Kernel, address: &Address) -> bool {
    // A vector that is broadcast over a matrix has no layout to change.
    let least_axes = if kernel.axes.len() == 1 { 1 } else { 2 };
    address.linear.terms().len() >= least_axes
        && address.linear.innermost() == kernel.written().linear.innermost()
        && !address.linear.axes().meets(summed_axes(kernel))
}

/// `start` and all that `next` leads to from there, breadth first.
fn reach(start: TensorId, next: impl Fn(TensorId) -> Vec<TensorId>) -> Vec<TensorId> {
    let mut found = IndexSet::from([start]);
    let mut visited = 0;
    while let Some(&tensor) = found.get_index(visited) {
        found.extend(next(tensor));
        visited += 1;
    }
    found.into_iter().collect()
}

/// The kernels that change when every tensor of `group` is stored transposed, as they would then be.
fn transpose(kernels: &KernelGraph, group: &[TensorId], columns: i64) -> Option<BTreeMap<KernelId, Kernel>> {
    let mut changed = BTreeMap::new();
    let mut change = |id: KernelId, edit: &dyn Fn(&Kernel) -> Option<Kernel>| {
        let edited = edit(changed.get(&id).or(kernels.kernel(id))?)?;
        changed.insert(id, edited);
        Some(())
    };
    for &tensor in group {
        let size = kernels.table[tensor].ty().element_count();
        if size % columns != 0 {
            return None;
        }
        let matrix = [size / columns, columns];
        change(kernels.writer(tensor)?, &|kernel| kernel.writing_transposed(matrix))?;
        for reader in kernels.readers(tensor) {
            change(reader, &|kernel| kernel.reading_transposed(tensor, matrix))?;
        }
    }
    // A product whose axis this would split is no matrix of these columns, and would only be shuffled.
    let is_split = |(&id, after): (&KernelId, &Kernel)| {
        after.has_matmul() && kernels.kernel(id).is_some_and(|before| after.axes.len() > before.axes.len())
    };
    (!changed.iter().any(is_split)).then_some(changed)
}
