//! `penguin-pack-sums`: copies the operands of a matmul whose summed axes are each too short to fill Tensor.
//!
//! That is the first convolution of a network, a patch embedding, or the gradient of a filter over small images. The
//! planner decides whether the copies pay. It runs after `penguin-fuse-elementwise`, so that a factor is one load of
//! where its data really is. The later passes may still fuse a copy's own producer into it.

use floe_mlir::{Op, Options, Pass, Result};
use itertools::Itertools;

use crate::heuristics::{LARGEST_PACKED_COPY, PACKING_TOLERANCE};
use crate::ir::{self, ValueTable};
use crate::kernel::{Kernel, Layout, NodeId, Packing, TensorId};
use crate::plan::Machine;
use crate::planner::{Effort, Planner};

pub static PASS: Pass = Pass::on_function("penguin-pack-sums", "Copy operands so that short sums fill Tensor", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let machine = Machine::of(function)?;
    let mut planner = Planner::new(machine, Effort::Quick);
    let mut table = ValueTable::new(function.context());
    // Consumers go first, so that no tensor is replaced after it was numbered.
    for op in ir::tensor_ops(function).into_iter().rev() {
        let Some(kernel) = table.rewritable(op) else { continue };
        let Some(plain) = Packing::of(&kernel, false).filter(|it| it.is_shallow(machine.partitions())) else {
            continue;
        };
        let limit_ns = planner.times([&kernel])[0] * PACKING_TOLERANCE;
        let stacked = best_stacked(&plain, &mut planner).filter(|(ns, _)| *ns < limit_ns);
        let limit_ns = stacked.as_ref().map_or(limit_ns, |(ns, _)| ns * PACKING_TOLERANCE);
        let ways = Packing::all(&kernel, machine.partitions()).into_iter();
        let ways = ways.filter_map(|packing| Some((best_layouts(&packing, &mut planner)?, packing)));
        let copied = ways.min_by(|a, b| a.0.0.total_cmp(&b.0.0)).filter(|((ns, _), _)| *ns < limit_ns);
        if let Some(((_, layouts), packing)) = copied {
            let copy = |(&load, layout)| (table.insert_before(op, &packing.copy(load, layout))[0], layout);
            let copies = packing.scattered.iter().zip(layouts).map(copy).collect_vec();
            table.replace(op, &packing.reading(&copies), None);
        } else if let Some((_, stacked)) = stacked {
            table.replace(op, &stacked, None);
        }
    }
    Ok(())
}

/// The quickest kernel that needs no copies, after its time. Two cores may each take half of its sum.
fn best_stacked(packing: &Packing, planner: &mut Planner) -> Option<(f64, Kernel)> {
    let machine = planner.machine;
    let ways = (1..=machine.cores).filter_map(|cores| packing.stacked(i64::from(cores) * machine.partitions()));
    let ways = ways.collect_vec();
    planner.times(&ways).into_iter().zip(ways).min_by(|a, b| a.0.total_cmp(&b.0))
}

/// The best layout for each copy, after the time that all then takes.
fn best_layouts(packing: &Packing, planner: &mut Planner) -> Option<(f64, Vec<Layout>)> {
    let is_too_large = |&load: &NodeId| packing.copy(load, Layout::Outermost).points() > LARGEST_PACKED_COPY;
    if !packing.is_shallow(planner.machine.partitions()) || packing.scattered.iter().any(is_too_large) {
        return None;
    }
    let boundary_ns = planner.machine.target.stalls.kernel_boundary_ns;
    let timed = |layouts: Vec<Layout>| {
        let copies = TensorId::stand_ins().zip(layouts.clone()).collect_vec();
        let making = packing.scattered.iter().zip(&layouts).map(|(&load, &layout)| packing.copy(load, layout));
        let kernels = making.chain([packing.reading(&copies)]).collect_vec();
        (planner.times(&kernels).iter().sum::<f64>() + boundary_ns * layouts.len() as f64, layouts)
    };
    let choices = packing.scattered.iter().map(|_| [Layout::Outermost, Layout::Innermost]).multi_cartesian_product();
    choices.map(timed).min_by(|a, b| a.0.total_cmp(&b.0))
}
