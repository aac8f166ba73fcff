//! The plans that a search starts from, and the block sizes that it may step through.

use floe_isa::Target;
use itertools::Itertools;
use num_integer::Integer;

use super::{Machine, Plan};
use crate::emit::Facts;
use crate::kernel::{Axis, AxisChange, AxisSet, Expr, Kernel};

/// The elements of a row that a first guess moves at a time.
const ROW_BLOCK: i64 = 4096;
/// A first guess at each side of a matmul's blocks.
const MATMUL_BLOCK: i64 = 1024;
/// What a strip costs besides its elements, as a number of them.
const STRIP_OVERHEAD: i64 = 1024;

/// The splits of the longest axis whose outer part best fills the partitions of one core, and of all. The inner part
/// makes rows longer.
pub fn splits_for_lanes(kernel: &Kernel, machine: Machine) -> Vec<AxisChange> {
    let longest = kernel.axes.iter().copied().max_by_key(|&axis| kernel.graph.extent(axis));
    let Some(axis) = longest.filter(|_| !kernel.has_matmul()) else { return Vec::new() };
    let extent = kernel.graph.extent(axis);
    let lanes = [1, machine.cores].map(|cores| i64::from(cores * machine.target.partitions));
    let rows = lanes.into_iter().filter(|&lanes| extent > lanes).filter_map(|lanes| best_row_length(extent, lanes));
    rows.dedup().map(|inner| AxisChange::Split { axis, inner }).collect()
}

/// The divisor of `extent` that makes the best rows, if it has any.
pub fn best_row_length(extent: i64, partitions: i64) -> Option<i64> {
    let divisors =
        (2..=extent.isqrt()).filter(|divisor| extent % divisor == 0).flat_map(|small| [small, extent / small]);
    divisors.min_by_key(|&inner| Integer::div_ceil(&(extent / inner), &partitions) * (inner + STRIP_OVERHEAD))
}

/// The sizes of even blocks of `extent`, largest first. From `unit` up they are multiples of it.
pub fn ladder(extent: i64, unit: i64, least: i64) -> Vec<i64> {
    let counts = (0..62).flat_map(|doublings| [2 << doublings, 3 << doublings]).take_while(|&count| count < 2 * extent);
    let sizes = counts.map(|count| Integer::div_ceil(&extent, &count));
    let rounded =
        sizes.map(|size| if 2 * size > unit && extent > unit { Integer::next_multiple_of(&size, &unit) } else { size });
    [extent]
        .into_iter()
        .chain(rounded)
        .chain([least])
        .filter(|&size| size <= extent && size >= least.min(extent))
        .dedup()
        .collect()
}

/// The axes of the kernel's matmuls, by the part that they play.
#[derive(Default)]
pub struct Roles {
    pub summed: AxisSet,
    /// Those that only one factor has, along which the other is reused.
    pub reused: AxisSet,
    /// Those that both factors have.
    batch: AxisSet,
    has_locals: bool,
}

impl Roles {
    pub fn of(facts: &Facts) -> Self {
        let (graph, mut roles) = (&facts.kernel.graph, Self::default());
        for (_, node) in graph.nodes() {
            roles.has_locals |= matches!(node.expr, Expr::Local { .. });
            if let Expr::Reduce(reduction) = &node.expr
                && let Some([a, b]) = facts.kernel.factors(reduction)
            {
                let shared = graph[a].axes & graph[b].axes & node.axes;
                roles.summed = roles.summed | AxisSet::of(&reduction.axes);
                (roles.batch, roles.reused) = (roles.batch | shared, roles.reused | (node.axes - shared));
            }
        }
        roles
    }
}

/// Blocks with no reuse to speak of: what the instructions themselves need.
pub fn least(facts: &Facts, roles: &Roles, lanes: Option<Axis>, target: &Target) -> Plan {
    let columns = target.matmul.moving.into();
    let rows = by_rows(facts, lanes, columns, target);
    if roles.summed.is_empty() {
        rows
    } else {
        by_sides(facts, roles, &rows, [target.partitions.into(), columns, columns])
    }
}

/// `rows` with blocks of about these sizes for a matmul's lanes, its other reused axes and its sums.
fn by_sides(facts: &Facts, roles: &Roles, rows: &Plan, [lanes, mut room, summed]: [i64; 3]) -> Plan {
    let mut plan = rows.clone();
    for &axis in facts.order.iter().rev() {
        let extent = facts.kernel.graph.extent(axis);
        plan.blocks[axis.index()] = match () {
            () if Some(axis) == rows.lanes && roles.has_locals && !facts.shares_rows => continue,
            () if Some(axis) == rows.lanes => extent.min(lanes),
            () if roles.summed.contains(axis) => extent.min(summed),
            () if roles.batch.contains(axis) => 1,
            () if !facts.kernel.axes.contains(&axis) => extent,
            () => {
                let block = extent.min(room);
                room = (room / extent).max(1);
                block
            }
        };
    }
    plan
}

/// One strip of rows, each of about `elements`, taken from the innermost axes of every loop.
fn by_rows(facts: &Facts, lanes: Option<Axis>, elements: i64, target: &Target) -> Plan {
    let (kernel, graph) = (&facts.kernel, &facts.kernel.graph);
    let mut blocks = graph.extents.clone();
    let loops = graph.nodes().map(|(_, node)| (node.axes, node.expr.binds())).filter(|found| !found.1.is_empty());
    for axes in loops.map(|(around, own)| around | AxisSet::of(own)).chain([AxisSet::of(&kernel.axes)]) {
        let mut room = elements;
        for &axis in facts.order.iter().rev().filter(|&&axis| axes.contains(axis) && Some(axis) != lanes) {
            blocks[axis.index()] = blocks[axis.index()].min(room);
            room = (room / graph.extent(axis)).max(1);
        }
    }
    if let Some(lanes) = lanes {
        blocks[lanes.index()] = graph.extent(lanes).min(target.partitions.into());
    }
    kernel.serial_axes().iter().for_each(|axis| blocks[axis.index()] = 1);
    let order = kernel.axes.iter().copied().sorted_by_key(|&axis| !kernel.serial_axes().contains(axis)).collect();
    Plan { lanes, order, blocks, ..Plan::default() }
}

/// Guesses that lie in different valleys, so that a descent from one would not reach another.
pub fn guesses(facts: &Facts, roles: &Roles, lanes: Option<Axis>, target: &Target) -> Vec<Plan> {
    let mut rows = by_rows(facts, lanes, ROW_BLOCK, target);
    // Whatever does not vary along the lanes is loaded once if their loop is innermost.
    rows.order.sort_by_key(|&axis| Some(axis) == lanes);
    if roles.summed.is_empty() {
        return vec![rows];
    }
    rows.order.sort_by_key(|&axis| !roles.batch.contains(axis));
    let with_sides = |reused: i64, summed: i64| by_sides(facts, roles, &rows, [reused, reused, summed]);
    let whole_sums = with_sides(MATMUL_BLOCK / 2, i64::MAX);
    let mut lanes_outside = whole_sums.clone();
    lanes_outside.order.sort_by_key(|&axis| (!roles.batch.contains(axis), Some(axis) != lanes));
    [whole_sums, lanes_outside, with_sides(MATMUL_BLOCK, MATMUL_BLOCK)].into_iter().unique().collect()
}
