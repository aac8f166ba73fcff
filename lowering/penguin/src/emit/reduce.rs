//! Reductions along the partitions' rows by one operator, and the choice of how to do any reduction.

use floe_isa::{AluOp, Column, DType, Instruction, ReduceCmd, Space, TensorReduce, TensorScalarReduce};
use floe_walrus::model::{Access, Statement};

use super::scope::Grain;
use super::tile::{Tile, strided};
use super::trim::Remainder;
use super::value::Value;
use super::{Emitter, Infeasible, Result};
use crate::heuristics::{PIECE_ELEMENTS, SHORTEST_TAP};
use crate::kernel::{Axes, Axis, AxisSet, Expr, NodeId, Reduction, Source};
use crate::legalize::Native;

/// `tensor_reduce` walks one more free dimension than the instructions that might feed it: enough for a pooling window.
const REDUCE_DIMENSIONS: usize = 4;

/// How the pieces of a row are folded.
#[derive(Clone, Copy)]
pub struct Fold {
    op: AluOp,
    /// Whether a sum may take the elements before they are rounded to their type.
    takes_unrounded: bool,
}

impl Fold {
    pub fn of(op: AluOp) -> Self {
        Self { op, takes_unrounded: false }
    }
}

/// A reduction of a local tensor's rows, which is computed while that tensor is.
pub struct FusedReduction {
    pub node: NodeId,
    pub fold: Fold,
    pub total: Tile,
}

impl Emitter<'_> {
    pub fn reduce(&mut self, node: NodeId, reduction: &Reduction) -> Result<Tile> {
        let kernel = &self.facts.kernel;
        if let Some(producer) = kernel.producer_of(reduction) {
            self.local(producer)?;
        }
        if let Some(done) = self.recall(self.key(node)) {
            return Ok(done);
        }
        let contraction = self.contraction(node, reduction);
        let has_copies = kernel.factors(reduction).is_some()
            && self.graph.is_short_sum(reduction)
            && !self.graph[reduction.bodies[0]].fast_math.contract;
        let is_one_instruction =
            contraction.is_some() && self.plan.block(reduction.axes[0]) >= self.len(reduction.axes[0]);
        // A product without `contract` may be computed elsewhere too, and every copy must add in the same order.
        if has_copies && !is_one_instruction {
            return Err(Infeasible::RecomputedSumInParts);
        }
        match (contraction, kernel.folding_operator(reduction)) {
            (Some(contraction), _) => self.contract(&contraction),
            (None, Some(op)) => self.once_for(node, Grain::Piece, |emitter| emitter.fold(node, reduction, op)),
            (None, None) if kernel.exact_terms(reduction).is_some() => Err(Infeasible::IntegerSumOffTensor),
            (None, None) => {
                // The operands of a matmul in the body are loaded once for all the strips of a block.
                let grain = if self.facts.shares_rows { Grain::Block } else { Grain::Piece };
                self.once_for(node, grain, |emitter| emitter.combine(node, reduction))
            }
        }
    }

    fn fold(&mut self, node: NodeId, reduction: &Reduction, op: AluOp) -> Result<Tile> {
        let kept = self.graph[node].axes;
        let summed = AxisSet::of(&reduction.axes);
        let body = reduction.bodies[0];
        if op == AluOp::Add && self.has_taps(kept, body) && self.remainder(node, reduction.axes[0]).is_none() {
            return self.add_taps(node, reduction);
        }
        let total = self.allocate(Space::Sbuf, self.graph[node].dtype, kept);
        let fold = Fold { op, takes_unrounded: self.has_one_use(body) && self.graph[body].fast_math.contract };
        let mut add_block = |emitter: &mut Self, first| {
            let mut add = |emitter: &mut Self, first| {
                let data = emitter.tile(body)?;
                emitter.accumulate(fold, &data, &reduction.axes, &total, first);
                Ok(())
            };
            if matches!(emitter.expr(body), Expr::Load(..)) && emitter.row_length(kept) > 1 {
                emitter.accumulating(
                    &emitter.pieces(kept | summed, PIECE_ELEMENTS, REDUCE_DIMENSIONS),
                    summed,
                    first,
                    &mut add,
                )
            } else {
                emitter.each_piece(body, kept | summed, summed, first, &mut add)
            }
        };
        let blocks = self.blocks(&reduction.axes);
        let mut add_all = |emitter: &mut Self| emitter.accumulating(&blocks, summed, true, &mut add_block);
        match self.unmasked_terms(node, reduction) {
            Some((axis, span)) => self.within_blocks(axis, span, add_all)?,
            None => add_all(self)?,
        }
        match self.remainder(node, reduction.axes[0]) {
            Some(Remainder::Repeats) => self.add_repeats(reduction.axes[0], &total, |emitter| emitter.tile(body))?,
            Some(Remainder::Weighted { .. }) => return Err(Infeasible::TrimmedSumOffTensor),
            None => {}
        }
        Ok(total)
    }

    /// Whether each term is a long row of a tensor times a column, as in a depthwise convolution.
    fn has_taps(&self, kept: AxisSet, term: NodeId) -> bool {
        let Some((Native::Alu(AluOp::Multiply), &[a, b])) = self.graph.as_apply(term) else { return false };
        let row = AxisSet::of(&self.free_axes(kept));
        let is_tap = |(data, weight): (NodeId, NodeId)| {
            matches!(self.expr(data), Expr::Load(Source::Tensor(_), _)) && !self.graph[weight].axes.meets(row)
        };
        let taps = self.graph.points(self.graph[term].axes - kept);
        self.graph[term].dtype == DType::F32
            && self.row_length(kept) >= SHORTEST_TAP
            && taps <= self.partitions()
            && [(a, b), (b, a)].into_iter().any(is_tap)
    }

    /// Adds one term at a time. Scalar can then multiply while Vector adds, and nothing is read a third time.
    fn add_taps(&mut self, node: NodeId, reduction: &Reduction) -> Result<Tile> {
        // Without its fast modes, Vector reads two operands at once only if one is in PSUM.
        let fits_psum = self.row_length(self.graph[node].axes) <= 4 * i64::from(self.target.matmul.moving);
        let space = if fits_psum && !self.target.features.vector_fast_modes { Space::Psum } else { Space::Sbuf };
        let total = self.allocate(space, DType::F32, self.graph[node].axes);
        let mut steps = self.blocks(&reduction.axes);
        steps.extend(reduction.axes.iter().map(|&axis| self.piece(axis, 1)));
        self.accumulating(&steps, AxisSet::of(&reduction.axes), true, &mut |emitter, first| {
            let term = emitter.value(reduction.bodies[0])?;
            // A sum starts from +0, which a first term of -0 does not change.
            let so_far = if first { Value::Constant(0.0, DType::F32) } else { (&total).into() };
            emitter.alu(AluOp::Add, &term, &so_far, &total);
            Ok(())
        })?;
        Ok(total)
    }

    /// Makes the totals of the reductions that are computed along with `local`.
    pub fn start_fused_reductions(&mut self, local: NodeId) -> Vec<FusedReduction> {
        let fused = &self.facts.nodes[local.index()].fused_reductions;
        let takes_unrounded = self.graph[self.expr(local).operands()[0]].fast_math.is_softmax_weight;
        let start = |&node: &NodeId| {
            let Expr::Reduce(reduction) = self.expr(node) else { unreachable!("only reductions are fused") };
            let total = self.allocate(Space::Sbuf, self.graph[node].dtype, self.graph[node].axes);
            self.remember(self.key(node), &total);
            let op = self.facts.kernel.folding_operator(reduction).expect("a fused reduction has one operator");
            FusedReduction { node, fold: Fold { op, takes_unrounded }, total }
        };
        fused.iter().map(start).collect()
    }

    /// Folds the current piece of `data` along `summed` into `total`, which on the `first` visit holds nothing yet.
    pub fn accumulate(&mut self, fold: Fold, data: &Tile, summed: &[Axis], total: &Tile, first: bool) {
        let op = fold.op;
        let frame = self.frame(total);
        let inner = self.free_axes(AxisSet::of(summed));
        if inner.is_empty() {
            return if first {
                self.copy(&data.into(), total)
            } else {
                self.alu(op, &total.into(), &data.into(), total)
            };
        }
        let axes: Axes = frame.free.iter().chain(&inner).copied().collect();
        let dimensions = [(1, frame.rows)].into_iter().chain(self.dimensions(data, &axes));
        let rows = strided(data.buffer, data.dtype, &self.offset(data), dimensions);
        let producer = if frame.free.is_empty() { self.take_producer(&rows, fold, total.dtype) } else { None };

        // A sum that went on from the total would be one long chain of additions.
        let goes_on =
            !first && producer.is_some() && matches!(op, AluOp::Maximum | AluOp::Minimum) && total.dtype == DType::F32;
        let partial =
            if first || goes_on { total.clone() } else { self.allocate(Space::Sbuf, total.dtype, total.axes()) };
        let result = self.access(&partial, &frame);
        match producer {
            Some(Statement::Instruction(instruction, location)) => {
                let reducing = match also_reducing(instruction, op, result.clone()) {
                    Instruction::TensorScalarReduce(i) if goes_on => {
                        i.reduce_cmd(ReduceCmd::LoadReduce).reduce_init(Column::Tile(result)).into()
                    }
                    reducing => reducing,
                };
                self.statements().push(Statement::Instruction(reducing, location));
            }
            _ => self.push(TensorReduce::new(result, op, rows)),
        }
        if !first && !goes_on {
            self.alu(op, &total.into(), &(&partial).into(), total);
        }
    }

    /// Takes back the last instruction, if it wrote `rows` and could have reduced them too.
    fn take_producer(&mut self, rows: &Access, Fold { op, takes_unrounded }: Fold, total: DType) -> Option<Statement> {
        // The instruction reduces before it rounds. A maximum must equal an element, and does if both round alike.
        let rounds_alike = op == AluOp::Maximum && total == rows.pattern.dtype;
        if rows.pattern.dtype != DType::F32 && !(takes_unrounded && op == AluOp::Add) && !rounds_alike {
            return None;
        }
        let is_rows = |dst: &Access| {
            (dst.buffer, &dst.offset, &dst.pattern) == (rows.buffer, &rows.offset, &rows.pattern.simplified())
        };
        self.statements().pop_if(|last| match last {
            Statement::Instruction(Instruction::Activation(i), _) => {
                op == AluOp::Add && i.reduce_res.is_none() && is_rows(&i.dst)
            }
            Statement::Instruction(Instruction::TensorScalar(i), _) => i.op1.is_none() && is_rows(&i.dst),
            Statement::Instruction(Instruction::TensorCopy(i), _) => {
                rows.pattern.dtype == DType::F32 && is_rows(&i.dst)
            }
            _ => false,
        })
    }
}

fn also_reducing(instruction: Instruction<Access>, op: AluOp, result: Access) -> Instruction<Access> {
    match instruction {
        Instruction::Activation(i) => i.reduce_cmd(ReduceCmd::ResetReduce).reduce_res(result).into(),
        Instruction::TensorScalar(i) => {
            TensorScalarReduce::new(i.dst, i.data, i.op0, i.operand0, op).reverse0(i.reverse0).reduce_res(result).into()
        }
        Instruction::TensorCopy(i) => {
            TensorScalarReduce::new(i.dst, i.src, AluOp::Multiply, Column::float(1.0), op).reduce_res(result).into()
        }
        _ => unreachable!("no other instruction is taken back"),
    }
}
