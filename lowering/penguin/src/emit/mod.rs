//! Turns one kernel and a plan for it into a walrus function.
//!
//! Emission is evaluation. Loops narrow each axis to a *span*, from the whole tensor to a block, to a batch of rows,
//! to the piece that one instruction takes. Asking for a node's value yields a *tile* that holds it over the current
//! spans. The instructions that compute it go to the outermost loop that narrows its axes, and are not made again
//! while that loop's trip lasts. So hoisting, reuse of operands and rows that stay on the chip are one mechanism.
//!
//! The code is in plain program order. Overlap is the back end's job. The planner scores a plan by emitting it.

mod arithmetic;
mod balance;
mod borders;
mod combiner;
mod direct;
mod elementwise;
mod facts;
mod gains;
mod gather;
mod guard;
mod halves;
mod masks;
mod matmul;
mod on_scalar;
mod pairs;
mod positions;
mod ranges;
mod recurrence;
mod reduce;
mod scan;
mod scope;
mod sums;
mod tails;
mod temporaries;
mod tile;
mod transfer;
mod transpose;
mod trim;
mod unread;
mod value;
mod words;
mod zeros;

use std::cell::Cell;

use floe_isa::{DType, Instruction, Space, Target};
use floe_walrus::model::{Access, Buffer, BufferId, Function, LocId, Role, Statement};
use rustc_hash::FxHashMap;

pub use facts::Facts;
pub use scan::Scan;

use crate::kernel::{Axis, AxisSet, Expr, Graph, NodeId, TensorId};
use crate::legalize::Native;
use crate::plan::Plan;
use crate::reason::Infeasible;
use borders::Borders;
use scope::{Grain, Position, Scope, Span};
use value::{Key, Remembered};

type Result<T> = std::result::Result<T, Infeasible>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// One trip may stand for others that differ from it.
    Estimate,
}

/// The work of one core. The function's parameters are the kernel's operands and then its results. They have no shapes
/// yet.
pub fn emit(facts: &Facts, plan: &Plan, core: u8, target: &Target, purpose: Purpose) -> Result<Function> {
    let kernel = &facts.kernel;
    if plan.shard.is_some_and(|shard| !shard.suits(kernel)) {
        return Err(Infeasible::UnsafeShard);
    }
    let serial = kernel.axes.iter().filter(|&&axis| kernel.serial_axes().contains(axis));
    for (&axis, &placed) in serial.zip(&plan.order) {
        if axis != placed || plan.block(axis) != 1 || plan.lanes == Some(axis) {
            return Err(Infeasible::SerialStoresReordered);
        }
    }

    let mut emitter = Emitter::new(facts, plan, core, target, purpose);
    if let Some(source) = facts.direct_source(plan) {
        emitter.copy_directly(source)?;
        return Ok(emitter.finish());
    }
    emitter.each(&emitter.blocks(&plan.order), &mut |emitter| {
        emitter.skip_masked_products();
        let widest = kernel.results.iter().map(|&result| kernel.graph[result].dtype.bytes()).max().unwrap_or(1);
        let batch = emitter.batch(emitter.row_length(AxisSet::of(&kernel.axes)) * widest as i64);
        emitter.each(batch.as_slice(), &mut |emitter| {
            if plan.dma_sums > 0 {
                return emitter.store_summing();
            }
            let tail = emitter.trim_rows(AxisSet::of(&kernel.axes));
            if kernel.results.len() > 1 { emitter.store_all() } else { emitter.store(0, tail) }
        })
    })?;
    if emitter.reads_within_a_strip.get() { Err(Infeasible::BlockWithinStrip) } else { Ok(emitter.finish()) }
}

struct Emitter<'a> {
    facts: &'a Facts,
    graph: &'a Graph<Native>,
    plan: &'a Plan,
    target: &'a Target,
    purpose: Purpose,
    function: Function,
    borders: Option<Borders>,
    /// The axis that lies along the partitions. Inside a matmul's operand it is not the plan's.
    lanes: Option<Axis>,
    /// By axis.
    spans: Vec<Span>,
    /// The open loops, outermost first, under one that stands for the function.
    scopes: Vec<Scope>,
    scopes_opened: u32,
    remembered: FxHashMap<Key, Remembered>,
    /// Whether some span has begun on another partition of a tile than its first, where no access can.
    reads_within_a_strip: Cell<bool>,
    location: LocId,
}

impl<'a> Emitter<'a> {
    fn new(facts: &'a Facts, plan: &'a Plan, core: u8, target: &'a Target, purpose: Purpose) -> Self {
        let graph = &facts.kernel.graph;
        let mut function = Function { core, location: graph.here, ..Function::default() };
        let roles = facts.operands.iter().map(|_| Role::Input).chain(facts.kernel.results.iter().map(|_| Role::Output));
        for role in roles {
            function.add_parameter(Buffer::new(Space::Hbm, DType::U8, &[], graph.here).with_role(role));
        }
        let span = |axis: Axis| {
            let extent = graph.extent(axis);
            let shard = plan.shard.filter(|shard| shard.axis == axis);
            let steps = shard.map_or(0..extent, |shard| shard.steps(core, extent));
            Span { start: Position::constant(steps.start), len: steps.end - steps.start }
        };
        Self {
            facts,
            graph,
            plan,
            target,
            purpose,
            function,
            borders: facts.borders(plan),
            lanes: plan.lanes,
            spans: graph.axes().map(span).collect(),
            scopes: vec![Scope::new(0, Grain::Block, AxisSet::EMPTY, 1)],
            scopes_opened: 0,
            remembered: FxHashMap::default(),
            reads_within_a_strip: Cell::new(false),
            location: graph.here,
        }
    }

    fn finish(mut self) -> Function {
        self.function.body = std::mem::take(self.statements());
        words::widen_bitwise(&mut self.function.body);
        let leaves_psum_empty = self.function.buffers.iter().all(|buffer| buffer.space != Space::Psum);
        balance::balance(&mut self.function, self.target);
        if leaves_psum_empty {
            temporaries::move_to_psum(&mut self.function, self.target);
        }
        unread::shrink(&mut self.function, self.target);
        self.function
    }

    fn push(&mut self, instruction: impl Into<Instruction<Access>>) {
        let statement = Statement::Instruction(instruction.into(), self.location);
        self.statements().push(statement);
    }

    /// Attributes what `work` emits to the source of `node`.
    fn on_behalf_of<T>(&mut self, node: NodeId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.location, self.graph[node].location);
        let result = crate::deep(|| work(self));
        self.location = outer;
        result
    }

    fn with_lanes<T>(&mut self, lanes: Axis, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.lanes.replace(lanes);
        let result = work(self);
        self.lanes = outer;
        result
    }

    fn expr(&self, node: NodeId) -> &'a Expr<Native> {
        &self.graph[node].expr
    }

    /// The tensor that is being updated comes after the operands.
    fn operand_buffer(&self, tensor: TensorId) -> BufferId {
        self.function.parameters[self.facts.operands.iter().take_while(|&&operand| operand != tensor).count()]
    }

    fn output(&self, result: usize) -> BufferId {
        self.function.parameters[self.facts.operands.len() + result]
    }

    fn partitions(&self) -> i64 {
        self.target.partitions.into()
    }
}
