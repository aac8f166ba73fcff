//! `penguin-layout`: stores a tensor transposed where that saves transposing it on the chip.
//!
//! A matmul wants the summed axis of each operand on the partitions, and a tensor whose innermost dimension is that
//! axis must be turned first. Its producer can often write the transpose for nothing. The tensors that elementwise work
//! joins it to must then follow, so they are judged together: a convolutional network goes channels-first as a whole.
//! Arguments and results keep their layout. It runs after fusion, when it can see every access as it will be.

use std::collections::BTreeMap;

use floe_mlir::{Op, Options, Pass, Result};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fusion::{Flow, Judge, KernelId};
use crate::kernel::{AxisSet, Kernel, TensorId};
use crate::plan::Machine;

pub static PASS: Pass = Pass::on_function("penguin-layout", "Choose the layouts of tensors across the graph", run);

/// A change must gain more than the cost model is likely to be out by. The matmuls themselves are the same before and
/// after, and are most of the time, so that is little.
const TOLERANCE: f64 = 0.99;

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let (mut flow, mut judge) = (Flow::read(function), Judge::new(Machine::of(function)?, TOLERANCE));
    let (links, mut seen) = (Links::of(&flow), FxHashSet::default());
    for (tensor, columns) in wishes(&flow) {
        if seen.contains(&tensor) || links.fixed.contains(&tensor) {
            continue;
        }
        let family =
            reach(tensor, |member| links.neighbours(member).filter(|other| !links.fixed.contains(other)).collect());
        seen.extend(family.iter().copied());
        if let Some(changed) = transpose(&flow, &family, columns) {
            judge.replace_if_quicker(&mut flow, changed);
        }
    }
    flow.write();
    Ok(())
}

/// Each tensor that a matmul sums along its rows, and the length of those rows.
fn wishes(flow: &Flow) -> Vec<(TensorId, i64)> {
    let of_kernel = |kernel: &Kernel| {
        let summed = summed_axes(kernel);
        let wish = |(_, tensor, address): (_, TensorId, &crate::kernel::Address)| {
            let mut steps = address.linear.terms().iter().sorted_by_key(|term| term.1.abs());
            let &(depth, _) = steps.next().filter(|term| term.1 == 1 && summed.contains(term.0))?;
            Some((tensor, steps.find(|term| term.0 != depth)?.1.abs()))
        };
        kernel.loads().filter_map(wish).collect_vec()
    };
    flow.ids().filter_map(|id| flow.kernel(id)).flat_map(of_kernel).collect()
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
    fn of(flow: &Flow) -> Self {
        let mut links = Self::default();
        let join = |links: &mut FxHashMap<TensorId, Vec<TensorId>>, a, b| {
            [(a, b), (b, a)].into_iter().for_each(|(from, to)| links.entry(from).or_default().push(to));
        };
        for (id, (kernel, result)) in flow.ids().filter_map(|id| Some((id, flow.kernel(id).zip(flow.result(id))?))) {
            flow.destination(id).into_iter().for_each(|dest| join(&mut links.updates, result, dest));
            let (row, summed) = (kernel.written().linear.innermost(), summed_axes(kernel));
            for (_, operand, address) in
                kernel.loads().filter(|load| load.2.linear.terms().len() + usize::from(kernel.axes.len() == 1) > 1)
            {
                if address.linear.innermost() == row && !address.linear.axes().meets(summed) {
                    join(&mut links.rows, result, operand);
                }
            }
        }
        for tensor in flow.tensors().filter(|&tensor| !flow.is_private(tensor)) {
            if !links.fixed.contains(&tensor) {
                let chain = reach(tensor, |member| links.updates.get(&member).cloned().unwrap_or_default());
                links.fixed.extend(chain);
            }
        }
        links
    }

    fn neighbours(&self, tensor: TensorId) -> impl Iterator<Item = TensorId> {
        [&self.updates, &self.rows].into_iter().filter_map(move |links| links.get(&tensor)).flatten().copied()
    }
}

fn reach(start: TensorId, next: impl Fn(TensorId) -> Vec<TensorId>) -> Vec<TensorId> {
    let (mut found, mut seen, mut at) = (vec![start], FxHashSet::from_iter([start]), 0);
    while let Some(&tensor) = found.get(at) {
        found.extend(next(tensor).into_iter().filter(|&other| seen.insert(other)));
        at += 1;
    }
    found
}

/// The kernels that change when every tensor of `family` is stored transposed, as they would then be.
fn transpose(flow: &Flow, family: &[TensorId], columns: i64) -> Option<BTreeMap<KernelId, Kernel>> {
    let mut changed = BTreeMap::new();
    let mut change = |id: KernelId, edit: &dyn Fn(&Kernel) -> Option<Kernel>| {
        let edited = edit(changed.get(&id).or(flow.kernel(id))?)?;
        changed.insert(id, edited);
        Some(())
    };
    for &tensor in family {
        let size = flow.names[tensor].ty().element_count();
        let matrix = (size % columns == 0).then_some([size / columns, columns])?;
        change(flow.writer(tensor)?, &|kernel| kernel.writing_transposed(matrix))?;
        for reader in flow.readers(tensor) {
            change(reader, &|kernel| kernel.reading_transposed(tensor, matrix))?;
        }
    }
    Some(changed)
}
