//! Sums of products on the Tensor engine: matmuls, convolutions, and sums down a column.
//!
//! The factor that has the lanes axis is stationary, and the other moves. One summed axis lies along the partitions
//! of both, and any others, such as a convolution's window, accumulate into the same part of PSUM.

use floe_isa::{AluOp, DType, Matmul, Space, rules::PAIR_ALIGNMENT};
use floe_walrus::model::Access;
use smallvec::SmallVec;

use super::reduce::Fold;
use super::scope::{Grain, Steps};
use super::tile::{Tile, on_chip};
use super::trim::Remainder;
use super::value::{Key, PIECE_DIMENSIONS, Value};
use super::{Emitter, Result};
use crate::heuristics::{LONG_CONTRACTION, LONGEST_EPILOGUE_ON_PSUM, SHORTEST_COLUMN_ON_TENSOR};
use crate::kernel::{Axes, Axis, AxisSet, BOOL, Expr, NodeId, Reduction, Source};
use crate::legalize::Native;

pub struct Contraction {
    node: NodeId,
    /// Stationary, then moving. One that is absent is all `constant`.
    factors: [Option<NodeId>; 2],
    constant: f64,
    /// The summed axes. The last lies along the partitions.
    summed: Axes,
    /// If the factors are integers: how many terms one sum in PSUM may have.
    exact_terms: Option<i64>,
}

impl Emitter<'_> {
    /// How Tensor computes `reduction` with the current lanes, if it should.
    pub fn contraction(&self, node: NodeId, reduction: &Reduction) -> Option<Contraction> {
        let kernel = &self.facts.kernel;
        let body = reduction.bodies[0];
        let has_lanes = |factor: NodeId| self.lanes.is_some_and(|lanes| self.graph[factor].axes.contains(lanes));
        let mut summed = reduction.axes.clone();
        summed.sort_by_key(|&axis| self.graph.extent(axis).min(self.partitions()));
        let depth = *summed.last()?;

        let factors = match kernel.factors(reduction) {
            Some([a, b]) if !(has_lanes(a) && has_lanes(b)) => {
                let moves = |factor: NodeId| (!has_lanes(factor), self.graph.points(self.graph[factor].axes));
                if moves(a) <= moves(b) { [Some(a), Some(b)] } else { [Some(b), Some(a)] }
            }
            // Any other sum is a matmul with ones, if its terms lie across the partitions.
            _ => {
                let facts = &self.facts.nodes[body.index()];
                let is_sum =
                    kernel.folding_operator(reduction) == Some(AluOp::Add) && self.graph[body].dtype.is_float();
                let lies_across =
                    !facts.contiguous.is_empty() && !facts.contiguous.contains(depth) && !facts.reads_local;
                let rows_would_do =
                    self.lanes.is_some_and(|lanes| has_lanes(body) && !facts.contiguous.contains(lanes));
                if !is_sum || !lies_across || rows_would_do || self.graph.extent(depth) < SHORTEST_COLUMN_ON_TENSOR {
                    return None;
                }
                if has_lanes(body) { [Some(body), None] } else { [None, Some(body)] }
            }
        };
        Some(Contraction { node, factors, constant: 1.0, summed, exact_terms: kernel.exact_terms(reduction) })
    }

    /// How much of a value over `axes` is taken at a time, if `node` reads it from PSUM.
    pub fn psum_elements(&self, node: NodeId, axes: AxisSet) -> Option<i64> {
        let facts = &self.facts.nodes[node.index()];
        let length = facts.contraction?;
        if facts.chain > LONGEST_EPILOGUE_ON_PSUM {
            return None;
        }
        // Only within one row is it certain that no matmul straddles two banks, so two banks never hold several rows.
        let bank = i64::from(self.target.matmul.moving);
        match self.free_axes(axes)[..] {
            [_] if length < LONG_CONTRACTION => Some(2 * bank),
            [.., row] if length < LONG_CONTRACTION && self.target.features.shared_psum_port => {
                Some(self.len(row).clamp(bank, 2 * bank))
            }
            _ => Some(bank),
        }
    }

    pub fn contract(&mut self, contraction: &Contraction) -> Result<Tile> {
        let node = contraction.node;
        let axes = self.graph[contraction.node].axes;
        // A trimmed sum goes the same way in every trip, since an estimate sees only some.
        let is_trimmed = |axis| self.facts.trims.iter().any(|trim| trim.contracted.contains(axis));
        let length = |axis| if is_trimmed(axis) { self.graph.extent(axis) } else { self.len(axis) };
        let is_in_blocks = contraction.summed.iter().any(|&axis| self.plan.block(axis) < length(axis));
        self.once_for(node, if is_in_blocks { Grain::Block } else { Grain::Piece }, |emitter| {
            let elements = emitter.psum_elements(node, axes).unwrap_or(emitter.target.matmul.moving.into());
            if let Some(terms) = contraction.exact_terms {
                return emitter.whole_sum(contraction, elements, terms);
            }
            let depth = contraction.summed[0];
            let remainder = emitter.remainder(node, depth);
            // A sum that fits stays in PSUM. Any other is gathered in SBUF, a block and a piece at a time.
            let mut sum = if !is_in_blocks && emitter.row_length(axes) <= elements {
                emitter.product(contraction)?
            } else {
                let total = emitter.allocate(Space::Sbuf, DType::F32, axes);
                emitter.each_product(contraction, elements, &mut |emitter, part, first| {
                    emitter.accumulate(Fold::of(AluOp::Add), part, &[], &total, first);
                    Ok(())
                })?;
                total
            };

            // A mask has cut the sum short. Add the other factor's sum over the rest, times the weight that is there.
            if let Some(Remainder::Weighted { weight, .. }) = remainder {
                let factors = contraction.factors.map(|factor| factor.filter(|&factor| factor != weight));
                // The weight may be zero, so the sum is scaled down until finite terms cannot overflow it.
                let scale = (emitter.graph.extent(depth) as u64).next_power_of_two() as f64;
                let summed = contraction.summed.clone();
                let unweighted = Contraction { factors, constant: scale.recip(), node, summed, exact_terms: None };
                let start = emitter.len(depth);
                let total = if sum.space == Space::Sbuf {
                    sum.clone()
                } else {
                    emitter.allocate(Space::Sbuf, DType::F32, axes)
                };
                emitter.part(depth, start, emitter.graph.extent(depth) - start, |emitter| {
                    emitter.each_product(&unweighted, elements, &mut |emitter, sums, first| {
                        let rest = emitter.weighted(sums, weight, depth, start)?;
                        emitter.add_multiple(&rest, scale, if first { &sum } else { &total }, &total);
                        Ok(())
                    })
                })?;
                sum = total;
            }
            Ok(sum)
        })
    }

    /// A sum of integers. It leaves PSUM after at most `terms` products, and is added up exactly in SBUF.
    fn whole_sum(&mut self, contraction: &Contraction, elements: i64, terms: i64) -> Result<Tile> {
        let axes = self.graph[contraction.node].axes;
        let total = self.allocate(Space::Sbuf, DType::I32, axes);
        let mut steps = self.blocks(&contraction.summed);
        steps.extend(self.strips(axes).into_iter().chain(self.pieces(axes, elements, PIECE_DIMENSIONS)));
        let mut room = terms;
        for &axis in contraction.summed.iter().rev() {
            steps.push(self.piece(axis, room));
            room = (room / self.len(axis).min(self.plan.block(axis))).max(1);
        }
        self.accumulating(&steps, AxisSet::of(&contraction.summed), true, &mut |emitter, first| {
            let part = Value::Tile(emitter.product(contraction)?);
            if first {
                emitter.copy(&part, &total);
            } else {
                let whole = emitter.allocate(Space::Sbuf, DType::I32, axes);
                emitter.copy(&part, &whole);
                emitter.operate(Native::Simd(AluOp::Add), &[(&total).into(), Value::Tile(whole)], &total);
            }
            Ok(())
        })?;
        Ok(total)
    }

    /// Visits the sum over each block, for each piece of `elements` of the result, and says if the block is the first.
    fn each_product(
        &mut self,
        contraction: &Contraction,
        elements: i64,
        visit: &mut dyn FnMut(&mut Self, &Tile, bool) -> Result<()>,
    ) -> Result<()> {
        let axes = self.graph[contraction.node].axes;
        let summed = AxisSet::of(&contraction.summed);
        self.accumulating(&self.blocks(&contraction.summed), summed, true, &mut |emitter, first| {
            let pieces: Steps =
                emitter.strips(axes).into_iter().chain(emitter.pieces(axes, elements, PIECE_DIMENSIONS)).collect();
            emitter.each(&pieces, &mut |emitter| {
                let part = emitter.product(contraction)?;
                visit(emitter, &part, first)
            })
        })
    }

    /// The sum over the current spans, for one piece of the result.
    fn product(&mut self, contraction: &Contraction) -> Result<Tile> {
        let Contraction { node, factors, constant, summed, .. } = contraction;
        let (&depth, window) = summed.split_last().expect("a contraction has an axis");
        let axes = self.graph[*node].axes;
        let fixed = axes & factors[0].map_or(AxisSet::EMPTY, |stationary| self.graph[stationary].axes);
        let dst = self.allocate(Space::Psum, DType::F32, axes);

        let (dtypes, halved) = (self.operand_types(*factors), self.halved_side(*node, *factors, summed));
        let sizes = factors.map(|factor| factor.map_or(1, |factor| self.block_points(self.graph[factor].axes)));
        let is_loaded = |factor: &NodeId| matches!(self.expr(*factor), Expr::Load(Source::Tensor(_), _));
        let is_moving_smaller = sizes[1] < sizes[0] && factors.iter().flatten().all(is_loaded);
        let side = self.partitions();
        let may_double = self.target.features.double_row && dtypes.iter().all(|dtype| dtype.bytes() == 1);
        let one_by_one = self.free_axes(fixed).into_iter().map(|axis| self.piece(axis, 1));
        // Two rows on each partition take a dimension.
        let dimensions = PIECE_DIMENSIONS - usize::from(may_double);
        let columns = self.pieces(axes - fixed, self.target.matmul.moving.into(), dimensions);
        let paired = self.paired_factors(*factors, depth);
        let chunks = paired.map(|_| self.chunks_of_pairs(depth));
        let pairs = if may_double || paired.is_some() { Some(self.piece(depth, 2 * side)) } else { None };
        let steps: Steps = one_by_one
            .chain(columns)
            .chain(window.iter().map(|&axis| self.piece(axis, 1)))
            .chain(chunks)
            .chain(pairs)
            .collect();
        let summed = AxisSet::of(summed);
        self.accumulating(&steps, summed, true, &mut |emitter, first| {
            if let Some(factors) = paired {
                return emitter.product_of_pairs(&dst, factors, depth, first);
            }
            let rows = if may_double && emitter.len(depth) == 2 * side { 2 * side } else { side };
            emitter.accumulating(&[emitter.piece(depth, rows)], summed, first, &mut |emitter, first| {
                if let Some(wide) = halved {
                    return emitter.product_of_halves(
                        &dst,
                        factors.map(|factor| factor.expect("a constant is not halved")),
                        wide,
                        depth,
                        first,
                    );
                }
                let mut operand = |side: usize| match factors[side] {
                    Some(factor) => emitter.factor(factor, dtypes[side], depth),
                    None => Ok(emitter.as_tile(Value::Constant(*constant, dtypes[side]))),
                };
                // The smaller goes first, or its transfer could end up behind the next block's larger one.
                let (stationary, moving) = if is_moving_smaller {
                    let moving = operand(1)?;
                    (operand(0)?, moving)
                } else {
                    (operand(0)?, operand(1)?)
                };
                let matmuls = emitter.matmuls(&dst, [&stationary, &moving], depth);
                let [is_stationary_onezero, is_moving_onezero] =
                    factors.map(|factor| factor.map_or(*constant == 1.0, |factor| emitter.is_one_or_zero(factor)));
                for (number, matmul) in matmuls.into_iter().enumerate() {
                    let accumulate = !first || number > 0;
                    emitter.push(Matmul { accumulate, is_stationary_onezero, is_moving_onezero, ..matmul });
                }
                Ok(())
            })
        })?;
        Ok(dst)
    }

    fn product_of_halves(
        &mut self,
        dst: &Tile,
        factors: [NodeId; 2],
        wide: usize,
        depth: Axis,
        first: bool,
    ) -> Result<()> {
        let (halves, narrow) = (self.halves(factors[wide], depth)?, self.partner(factors[1 - wide], depth)?);
        for (half, tile) in halves.iter().enumerate() {
            let sides = if wide == 0 { [tile, &narrow] } else { [&narrow, tile] };
            for matmul in self.matmuls(dst, sides, depth) {
                self.push(Matmul { accumulate: !first || half > 0, ..matmul });
            }
        }
        Ok(())
    }

    /// The instructions over the current spans. If `depth` has two strips, each partition has a row of both, and one
    /// instruction takes them together where they lie as `double_row` needs.
    fn matmuls(&self, dst: &Tile, factors: [&Tile; 2], depth: Axis) -> SmallVec<[Matmul<Access>; 2]> {
        let frame = self.frame(dst);
        let rows = self.len(depth).min(self.partitions());
        let fold = |tile: &Tile| tile.lanes.as_ref().map_or(0, |lanes| lanes.fold);
        let strips = self.len(depth) / rows;
        let together = if factors.iter().all(|tile| fold(tile) % PAIR_ALIGNMENT == 0) { strips } else { 1 };
        let [stationary, moving] = factors;
        let across = self.lanes.map_or(0, |lanes| stationary.strides.coefficient(lanes));
        let matmul = |strip: i64| {
            let operand = |tile: &Tile, columns: Vec<(i64, i64)>| {
                let offset = self.offset(tile).plus(strip * fold(tile));
                on_chip(tile, &offset, rows, [(fold(tile), together)].into_iter().chain(columns))
            };
            let stationary = operand(stationary, vec![(across, frame.rows)]);
            let moving = operand(moving, self.dimensions(moving, &frame.free).collect());
            Matmul { double_row: together == 2, ..Matmul::new(self.access(dst, &frame), stationary, moving) }
        };
        (0..strips / together).map(matmul).collect()
    }

    /// The types in which Tensor takes the factors. If one has four bytes, the other must too.
    fn operand_types(&self, factors: [Option<NodeId>; 2]) -> [DType; 2] {
        let own = factors.map(|factor| factor.map_or(DType::BF16, |factor| self.graph[factor].dtype));
        let is_wide = own.iter().any(|dtype| dtype.bytes() == 4);
        own.map(|dtype| if is_wide && dtype.bytes() < 4 { DType::F32 } else { dtype })
    }

    fn is_one_or_zero(&self, factor: NodeId) -> bool {
        let Some((Native::Cast, &[x])) = self.graph.as_apply(factor) else { return false };
        self.graph[x].dtype == BOOL
            && matches!(self.graph.as_apply(x), Some((Native::Alu(op), _)) if op.is_comparison())
    }

    /// The current block of a factor, with `depth` along the partitions.
    pub fn factor(&mut self, node: NodeId, dtype: DType, depth: Axis) -> Result<Tile> {
        let home = self.home_of_factor(node, depth);
        self.once(Key::Operand(node, dtype, depth), home, |emitter| match emitter.natural_lanes(node, depth) {
            Some(lanes) => emitter.transposed_with_gains(node, dtype, lanes, depth),
            None => emitter.with_lanes(depth, |emitter| emitter.resident(node, dtype)),
        })
    }

    pub fn home_of_factor(&self, node: NodeId, depth: Axis) -> usize {
        let is_shared = self.facts.shares_rows && self.facts.nodes[node.index()].reads_local;
        self.home_of(node, Some(depth), if is_shared { Grain::Batch } else { Grain::Block })
    }

    /// The axis to have along the partitions while `node` is computed, if `depth` is a poor one.
    pub fn natural_lanes(&self, node: NodeId, depth: Axis) -> Option<Axis> {
        let facts = &self.facts.nodes[node.index()];
        let axes = self.graph[node].axes;
        if let [first, _, ..] = facts.repeats[..]
            && facts.repeats.iter().all(|along| along.contains(depth))
            && let Some(rows) = self.lanes.filter(|&lanes| (axes - first).contains(lanes))
        {
            return Some(rows);
        }
        if !facts.contiguous.contains(depth) || (self.is_plain_load(node) && self.plan.dma_transposes) {
            return None;
        }
        // The rest of the kernel shares a local tensor only if it has the same lanes.
        let shared = self.lanes.filter(|&lanes| facts.reads_local && axes.contains(lanes));
        let others = self.facts.order.iter().copied().filter(|&axis| (axes - facts.contiguous).contains(axis));
        shared.or(others.max_by_key(|&axis| self.len(axis).min(self.partitions())))
    }
}
