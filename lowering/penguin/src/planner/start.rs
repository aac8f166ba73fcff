//! The plans that a search starts from, and the block sizes that it may step through.

use floe_isa::{DType, Target};
use itertools::{Itertools, iproduct};
use num_integer::Integer;

use crate::emit::Facts;
use crate::heuristics::{
    FEW_ROWS, FIRST_DMA_SHARE, FIRST_MATMUL_BLOCK, FIRST_ROW_BLOCK, INSTRUCTION_OVERHEAD, LONG_RUN_BYTES, MANY_STRIPS,
    MINOR_OPERAND_RATIO, RESIDENT_RESULT_BYTES, RESIDENT_SHARE_OF_SBUF, RUN_OF_FEW_ROWS, SLOW_RUN_FACTOR,
    SMALLEST_FOLDED_OPERAND, STRIP_OVERHEAD,
};
use crate::kernel::{Axis, AxisChange, AxisSet, Expr, Kernel, Linear, Source, best_row_length};
use crate::plan::{Machine, Plan};

/// The splits of the longest axis whose outer part best fills the partitions of one core, and of all. The inner part
/// makes rows longer.
pub fn splits_for_lanes(kernel: &Kernel, machine: Machine) -> Vec<AxisChange> {
    if kernel.has_matmul() {
        return split_for_few_rows(kernel).into_iter().collect();
    }
    let longest = kernel.axes.iter().copied().max_by_key(|&axis| kernel.graph.extent(axis));
    let Some(axis) = longest else { return Vec::new() };
    let extent = kernel.graph.extent(axis);
    let lanes = [1, machine.cores].map(|cores| i64::from(cores) * machine.partitions());
    let costs = iproduct!(lanes.into_iter().filter(|&lanes| extent > lanes), [STRIP_OVERHEAD, INSTRUCTION_OVERHEAD]);
    let rows = costs.filter_map(|(lanes, overhead)| best_row_length(extent, lanes, overhead));
    rows.unique().map(|inner| AxisChange::Split { axis, inner }).collect()
}

/// For a large result of few rows, such as a decode step's logits: a split that gives each partition a short run of every
/// row. With the rows on the partitions, one DMA engine would have to store it all.
fn split_for_few_rows(kernel: &Kernel) -> Option<AxisChange> {
    let &[rows, axis] = &kernel.axes[..] else { return None };
    let has_few_rows = kernel.graph.extent(rows) <= FEW_ROWS && kernel.result_bytes() > RESIDENT_RESULT_BYTES;
    let inner = kernel.graph.extent(axis).gcd(&RUN_OF_FEW_ROWS);
    (has_few_rows && inner > 1).then_some(AxisChange::Split { axis, inner })
}

/// For a run of whole rows that is stored where data says: the split that gives two cores columns to divide.
pub fn split_for_columns(kernel: &Kernel, machine: Machine) -> Option<AxisChange> {
    let written = kernel.written();
    let (&[(_, row)], axis) = (&written.data[..], written.linear.innermost()?) else { return None };
    let extent = kernel.graph.extent(axis);
    let has_rows = written.linear.coefficient(axis) == 1 && (2..extent).contains(&row) && extent % row == 0;
    (machine.cores > 1 && has_rows).then_some(AxisChange::Split { axis, inner: row })
}

/// The splits that give each partition several consecutive rows, where one is a short transfer: of a matmul's operands,
/// and then of its result too, if that is too large to stay in SBUF.
pub fn splits_for_runs(kernel: &Kernel, machine: Machine) -> Vec<AxisChange> {
    let graph = &kernel.graph;
    let summed: AxisSet = kernel.matmuls().flat_map(|(matmul, _)| graph[matmul].expr.binds()).copied().collect();
    let is_operand = |axes: AxisSet| axes.meets(summed) && graph.points(axes) >= SMALLEST_FOLDED_OPERAND;
    let loads = kernel.loads().filter(|&(load, ..)| is_operand(graph[load].axes));
    let mut streams = loads.map(|(load, _, address)| (address.linear.clone(), graph[load].dtype)).collect_vec();
    let mut splits = Vec::from_iter(split_for_runs(kernel, &streams, machine));
    let is_large = kernel.result_bytes() as f64 > RESIDENT_SHARE_OF_SBUF * machine.sbuf_bytes() as f64;
    if is_large && kernel.matmuls().count() == 1 && kernel.axes.len() > 2 {
        streams.push((kernel.written().linear, graph[kernel.results[0]].dtype));
        splits.extend(split_for_runs(kernel, &streams, machine));
    }
    splits.dedup();
    splits
}

fn split_for_runs(kernel: &Kernel, streams: &[(Linear, DType)], machine: Machine) -> Option<AxisChange> {
    let graph = &kernel.graph;
    let ns_per_byte = |bytes: i64| machine.target.timing.dma.descriptor_ns(bytes as f64) / bytes as f64;
    let is_slow = |bytes: i64| ns_per_byte(bytes) > SLOW_RUN_FACTOR * ns_per_byte(LONG_RUN_BYTES);
    // The strips must stay full, or be so many that a short last one does not matter.
    let most_rows = |extent: i64| {
        let strips = extent / machine.partitions();
        let to_fill = if extent % machine.partitions() == 0 { 1 << strips.trailing_zeros() } else { 1 };
        (1 << extent.trailing_zeros().min((strips / MANY_STRIPS).max(1).ilog2())).max(to_fill)
    };

    // Each stream's first axis that has a step for every partition, if the rows before it are dense and short.
    let mut rows = Vec::new();
    for (address, dtype) in streams {
        let mut run = 1;
        for &(axis, step) in address.terms().iter().sorted_by_key(|term| term.1) {
            let bytes = run * dtype.bytes() as i64;
            if step != run || !is_slow(bytes) {
                break;
            } else if run > 1 && most_rows(graph.extent(axis)) > 1 {
                rows.push((axis, bytes));
                break;
            }
            run *= graph.extent(axis);
        }
    }
    let most = |&(axis, bytes): &(Axis, i64)| most_rows(graph.extent(axis)).min(1 << (LONG_RUN_BYTES / bytes).ilog2());
    let inner = rows.iter().map(most).min().filter(|&inner| inner > 1)?;

    // If a local tensor has such an axis, those that walk it must follow.
    let mut axes: AxisSet = rows.iter().map(|row| row.0).collect();
    for (_, node) in graph.nodes() {
        if let Expr::Load(Source::Local(local), address) = &node.expr
            && AxisSet::of(graph[*local].expr.binds()).meets(axes)
            && let Some(walker) = address.linear.innermost().filter(|&walker| graph.extent(walker) % inner == 0)
        {
            axes = axes.with(walker);
        }
    }
    let change = AxisChange::SplitEach { axes, inner };
    kernel.with_axes(change).graph.local_obstacle().is_none().then_some(change)
}

/// The sizes of even blocks of `extent`, largest first, down to `least`. From `unit` up they are multiples of it,
/// but a ragged row of the result, for which `is_row` holds, is cut into equal parts where it can be.
pub fn ladder(extent: i64, unit: i64, least: i64, is_row: bool) -> Vec<i64> {
    let mut sizes = vec![extent];
    // 2, 3, 4, 6, 8, 12 blocks, and so on.
    let counts = (0..62).flat_map(|doublings| [2 << doublings, 3 << doublings]);
    for count in counts.take_while(|&count| count < 2 * extent) {
        let size = Integer::div_ceil(&extent, &count);
        let is_near_unit = 2 * size > unit && extent > unit;
        let is_even_row = is_row && extent % unit != 0 && extent % count == 0;
        sizes.push(if is_near_unit && !is_even_row { Integer::next_multiple_of(&size, &unit) } else { size });
    }
    sizes.push(least);
    sizes.retain(|size| (least.min(extent)..=extent).contains(size));
    sizes.dedup();
    sizes
}

/// The axes of the kernel's matmuls, by the part that they play.
#[derive(Default)]
pub struct Roles {
    pub summed: AxisSet,
    /// Those that only one factor has, along which the other is reused.
    pub reused: AxisSet,
    /// Those that both factors have.
    batch: AxisSet,
    pub has_locals: bool,
}

impl Roles {
    pub fn of(facts: &Facts) -> Self {
        let graph = &facts.kernel.graph;
        let mut roles = Self::default();
        for (_, node) in graph.nodes() {
            roles.has_locals |= matches!(node.expr, Expr::Local { .. });
            if let Expr::Reduce(reduction) = &node.expr
                && let Some([a, b]) = facts.kernel.factors(reduction)
            {
                let shared = graph[a].axes & graph[b].axes & node.axes;
                roles.summed = roles.summed | AxisSet::of(&reduction.axes);
                roles.batch = roles.batch | shared;
                roles.reused = roles.reused | (node.axes - shared);
            }
        }
        roles
    }

    pub fn has_matmul(&self) -> bool {
        !self.summed.is_empty()
    }
}

/// The most steps that a matmul's block has along the lanes, along its other reused axes together, and along each sum.
struct Sides {
    lanes: i64,
    columns: i64,
    summed: i64,
}

/// Blocks with no reuse to speak of: what the instructions themselves need.
pub fn least(facts: &Facts, roles: &Roles, lanes: Option<Axis>, target: &Target) -> Plan {
    let columns = target.matmul.moving.into();
    let rows = by_rows(facts, lanes, columns, target);
    if !roles.has_matmul() {
        return rows;
    }
    by_sides(facts, roles, &rows, Sides { lanes: target.partitions.into(), columns, summed: columns })
}

/// Guesses that are far enough apart that a descent from one would not reach another.
pub fn guesses(facts: &Facts, roles: &Roles, lanes: Option<Axis>, target: &Target) -> Vec<Plan> {
    let mut rows = by_rows(facts, lanes, FIRST_ROW_BLOCK, target);
    // Whatever does not vary along the lanes is loaded once if their loop is innermost.
    rows.order.sort_by_key(|&axis| Some(axis) == lanes);
    if !roles.has_matmul() {
        return vec![rows];
    }

    // Nothing is reused along a batch axis, so those loops go outermost.
    rows.order.sort_by_key(|&axis| !roles.batch.contains(axis));
    let square = |side: i64, summed: i64| by_sides(facts, roles, &rows, Sides { lanes: side, columns: side, summed });
    let whole_sums = square(FIRST_MATMUL_BLOCK / 2, i64::MAX);
    let mut lanes_outside = whole_sums.clone();
    lanes_outside.order.sort_by_key(|&axis| (!roles.batch.contains(axis), Some(axis) != lanes));
    let cubes = square(FIRST_MATMUL_BLOCK, FIRST_MATMUL_BLOCK);
    [whole_sums, lanes_outside, cubes, long_runs(facts, roles, &rows, target)].into_iter().unique().collect()
}

/// [`guesses`], and for attention those that take its transposes off Tensor. That pays only with a long block of lanes, so
/// that DMA loads little twice, and no single move would find both.
pub fn all_guesses(facts: &Facts, roles: &Roles, lanes: Option<Axis>, machine: Machine) -> Vec<Plan> {
    let mut plans = guesses(facts, roles, lanes, machine.target);
    let Some(lanes) = lanes.filter(|_| facts.chains_matmuls()) else { return plans };
    let mut long = plans[0].clone();
    if facts.shares_rows {
        long.blocks[lanes.index()] = facts.kernel.graph.extent(lanes).min(FIRST_MATMUL_BLOCK);
        plans.push(Plan { dma_share: FIRST_DMA_SHARE, ..long.clone() });
    }
    if machine.transposes_on_vector() {
        plans.push(Plan { vector_transposes: true, ..long });
    }
    plans
}

/// Blocks in which every load has long runs. Short ones are all about as slow, so no descent would find its way here.
fn long_runs(facts: &Facts, roles: &Roles, rows: &Plan, target: &Target) -> Plan {
    let graph = &facts.kernel.graph;
    let side = target.partitions.into();
    let mut plan = by_sides(facts, roles, rows, Sides { lanes: side, columns: side, summed: side });
    // One summed axis fills the rows of Tensor, and the others need be no longer than their runs ask.
    for (_, reduction) in facts.kernel.reductions().filter(|(_, sum)| roles.summed.meets(AxisSet::of(&sum.axes))) {
        for &axis in reduction.axes.iter().sorted_by_key(|&&axis| graph.extent(axis).min(side)).rev().skip(1) {
            plan.blocks[axis.index()] = 1;
        }
    }
    // The runs of a small operand cost little, and it would make long blocks of axes that a large one cannot afford.
    let size = |load| graph.points(graph[load].axes);
    let largest = facts.kernel.loads().map(|(load, ..)| size(load)).max().unwrap_or(0);
    for (load, _, address) in facts.kernel.loads().filter(|&(load, ..)| size(load) >= largest / MINOR_OPERAND_RATIO) {
        let (mut run, wanted) = (1, LONG_RUN_BYTES / graph[load].dtype.bytes() as i64);
        for &(axis, step) in address.linear.terms().iter().sorted_by_key(|term| term.1) {
            if step > run || step < 0 || facts.kernel.serial_axes().contains(axis) {
                break;
            }
            let steps = Integer::div_ceil(&wanted, &step);
            let steps = if Some(axis) == plan.lanes { Integer::next_multiple_of(&steps, &side) } else { steps };
            plan.blocks[axis.index()] = plan.block(axis).max(steps.min(graph.extent(axis)));
            run = run.max(step * graph.extent(axis));
        }
    }
    plan
}

/// `rows`, with blocks of about `sides` for the kernel's matmuls.
fn by_sides(facts: &Facts, roles: &Roles, rows: &Plan, sides: Sides) -> Plan {
    let mut plan = rows.clone();
    let mut room = sides.columns;
    for &axis in facts.order.iter().rev() {
        let extent = facts.kernel.graph.extent(axis);
        plan.blocks[axis.index()] = if Some(axis) == rows.lanes {
            // Such local tensors are on the chip for a whole block, so it stays one strip.
            let holds_locals = roles.has_locals && !facts.shares_rows;
            if holds_locals { rows.block(axis) } else { extent.min(sides.lanes) }
        } else if roles.summed.contains(axis) {
            extent.min(sides.summed)
        } else if roles.batch.contains(axis) {
            1
        } else if !facts.kernel.axes.contains(&axis) {
            extent
        } else {
            let block = extent.min(room);
            room = (room / extent).max(1);
            block
        };
    }
    plan
}

/// One strip of rows, each of about `elements`, taken from the innermost axes of every loop.
fn by_rows(facts: &Facts, lanes: Option<Axis>, elements: i64, target: &Target) -> Plan {
    let kernel = &facts.kernel;
    let graph = &kernel.graph;

    // The axes that vary together: in each inner loop, and in the kernel's own.
    let inner_loops = graph.nodes().map(|(_, node)| node).filter(|node| !node.expr.binds().is_empty());
    let loops = inner_loops.map(|node| node.axes | AxisSet::of(node.expr.binds())).chain([AxisSet::of(&kernel.axes)]);
    let mut blocks = graph.extents.clone();
    for axes in loops {
        let mut room = elements;
        for &axis in facts.order.iter().rev().filter(|&&axis| axes.contains(axis) && Some(axis) != lanes) {
            blocks[axis.index()] = blocks[axis.index()].min(room);
            room = (room / graph.extent(axis)).max(1);
        }
    }
    if let Some(lanes) = lanes {
        blocks[lanes.index()] = graph.extent(lanes).min(target.partitions.into());
    }

    // Stores that may overlap go one at a time, in the outermost loops.
    let serial = kernel.serial_axes();
    for axis in serial.iter() {
        blocks[axis.index()] = 1;
    }
    let order = kernel.axes.iter().copied().sorted_by_key(|&axis| !serial.contains(axis)).collect();
    Plan { lanes, order, blocks, ..Plan::default() }
}
