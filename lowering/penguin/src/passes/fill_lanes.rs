//! `penguin-fill-lanes`: writes out the small operands that keep two short axes of a kernel apart, so that both together
//! can lie along the partitions.
//!
//! A group normalisation has its batch and its groups, and a decode step's softmax its batch and its heads. Only a gain or
//! a length, which repeats along one of them, stands in the way. It runs after fusion, which would take the copies back.

use floe_mlir::{Op, Options, Pass, Result};
use itertools::Itertools;

use crate::heuristics::PACKING_TOLERANCE;
use crate::ir::{self, ValueTable};
use crate::kernel::{Joining, Kernel, TensorId};
use crate::plan::Machine;
use crate::planner::{Effort, Planner};

pub static PASS: Pass =
    Pass::on_function("penguin-fill-lanes", "Copy small operands so that short axes fill the partitions", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut planner = Planner::new(Machine::of(function)?, Effort::Quick);
    let mut table = ValueTable::new(function.context());
    // Consumers go first, so that no tensor is replaced after it was numbered.
    for op in ir::tensor_ops(function).into_iter().rev() {
        let Some(kernel) = table.rewritable(op) else { continue };
        let ways = Joining::all(&kernel, planner.machine.partitions()).into_iter();
        let ways = ways.filter_map(|joining| Some((time_if_quicker(&kernel, &joining, &mut planner)?, joining)));
        let Some((_, joining)) = ways.min_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
        let copies = joining.copies().map(|copy| table.insert_before(op, &copy)[0]).collect_vec();
        table.replace(op, &joining.reading(copies), None);
    }
    Ok(())
}

fn time_if_quicker(kernel: &Kernel, joining: &Joining, planner: &mut Planner) -> Option<f64> {
    let kernels = joining.copies().chain([joining.reading(TensorId::stand_ins())]).collect_vec();
    let after_ns = planner.times(&kernels).iter().sum::<f64>() + planner.machine.target.stalls.kernel_boundary_ns;
    (after_ns < planner.times([kernel])[0] * PACKING_TOLERANCE).then_some(after_ns)
}
