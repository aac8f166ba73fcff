//! Evaluates a node: finds the tile that holds it already, or has one made in the right loop.

use floe_isa::{DType, Immediate, Memset, Space};
use itertools::Itertools;
use num_integer::div_ceil;

use super::scope::{Grain, Visit};
use super::tile::Tile;
use super::{Emitter, Infeasible, Result};
use crate::heuristics::{FEW_PIECES, PIECE_ELEMENTS, SMALL_OPERAND_BYTES};
use crate::kernel::{Address, Axes, Axis, AxisSet, Expr, Linear, Node, NodeId, Source};
use crate::legalize::Native;

/// The free dimensions that every elementwise instruction can walk.
pub const PIECE_DIMENSIONS: usize = 3;

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "most values are tiles, so a box would only add to them")]
pub enum Value {
    Constant(f64, DType),
    Tile(Tile),
}

impl From<&Tile> for Value {
    fn from(tile: &Tile) -> Self {
        Self::Tile(tile.clone())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// A node's value, with these lanes.
    Node(NodeId, Option<Axis>),
    /// A node as a matmul takes it: whole in SBUF, in this type, with these lanes.
    Operand(NodeId, DType, Axis),
    /// A factor as the upper or the lower half of a product takes it, with these lanes.
    Half(NodeId, Axis, u8),
    /// A factor with pairs of this axis along the partitions.
    Pairs(NodeId, Axis),
    /// A column of one constant, by its bits.
    Constant(u64, DType),
    /// A tile of the one constant that the kernel stores.
    Filled { rows: i64, elements: i64 },
    /// The multiples of `step`, one for each of `trips`.
    Multiples { step: i64, trips: i64, dtype: DType },
}

/// A tile, which lasts as long as the scope in which it was made.
pub struct Remembered {
    depth: usize,
    scope: u32,
    tile: Tile,
}

impl<'a> Emitter<'a> {
    pub fn recall(&self, key: Key) -> Option<Tile> {
        let is_open = |found: &&Remembered| self.scopes.get(found.depth).is_some_and(|scope| scope.id == found.scope);
        self.remembered.get(&key).filter(is_open).map(|found| found.tile.clone())
    }

    pub fn remember(&mut self, key: Key, tile: &Tile) {
        let depth = self.scopes.len() - 1;
        self.remembered.insert(key, Remembered { depth, scope: self.scopes[depth].id, tile: tile.clone() });
    }

    /// Has the operators that vary along `axis` computed anew when they are next asked for.
    pub fn forget_along(&mut self, axis: Axis) {
        let graph = self.graph;
        self.remembered.retain(|key, _| match *key {
            Key::Node(node, _) => graph.as_apply(node).is_none() || !graph[node].axes.contains(axis),
            _ => true,
        });
    }

    /// The tile for `key`. If there is none, `make` runs in the scope at `depth`.
    pub fn once(&mut self, key: Key, depth: usize, make: impl FnOnce(&mut Self) -> Result<Tile>) -> Result<Tile> {
        if let Some(tile) = self.recall(key) {
            return Ok(tile);
        }
        let outlasts_a_loop = self.scopes[depth + 1..].iter().any(|scope| scope.trips > 1);
        self.hoisted(depth, |emitter| {
            let tile = make(emitter)?;
            let tile = if outlasts_a_loop { emitter.in_sbuf(tile) } else { tile };
            emitter.remember(key, &tile);
            Ok(tile)
        })
    }

    pub fn key(&self, node: NodeId) -> Key {
        Key::Node(node, self.lanes)
    }

    pub fn once_for(
        &mut self,
        node: NodeId,
        grain: Grain,
        make: impl FnOnce(&mut Self) -> Result<Tile>,
    ) -> Result<Tile> {
        let home = self.home_of(node, self.lanes, grain);
        self.once(self.key(node), home, |emitter| emitter.on_behalf_of(node, make))
    }

    /// The scope in which `node` is made with `lanes`.
    pub fn home_of(&self, node: NodeId, lanes: Option<Axis>, grain: Grain) -> usize {
        let home = self.home(self.graph[node].axes, grain);
        // Several columns, which one instruction can compute together.
        let is_table = || {
            let others = self.graph[node].axes.iter().filter(|&axis| Some(axis) != lanes).count();
            self.facts.nodes[node.index()].is_minor && self.graph.as_apply(node).is_some() && others == 1
        };
        if (self.is_plain_load(node) || is_table()) && self.stays_whole(node, lanes, home) { 0 } else { home }
    }

    /// Whether `node` loads from HBM, at an address that depends on no data.
    pub fn is_plain_load(&self, node: NodeId) -> bool {
        matches!(self.expr(node), Expr::Load(Source::Tensor(_), address) if address.data.is_empty())
    }

    /// Whether `node` is small, and a loop around `home` would repeat it.
    fn stays_whole(&self, node: NodeId, lanes: Option<Axis>, home: usize) -> bool {
        let Node { axes, dtype, .. } = &self.graph[node];
        let length = |axis| {
            if Some(axis) == lanes {
                div_ceil(self.graph.extent(axis), self.partitions())
            } else {
                self.graph.extent(axis)
            }
        };
        let bytes = axes.iter().map(length).fold(dtype.bytes() as i64, i64::saturating_mul);
        // Each block must find its rows on the first partitions.
        let is_in_strips =
            |axis| self.plan.block(axis) % self.partitions() == 0 || self.plan.block(axis) >= self.graph.extent(axis);
        let is_aligned = lanes.filter(|&axis| axes.contains(axis)).is_none_or(is_in_strips);
        bytes <= SMALL_OPERAND_BYTES && is_aligned && self.repeats_outside(home, *axes)
    }

    /// The value of `node` over the current spans. Unless it is a load, they must be those of one piece.
    pub fn value(&mut self, node: NodeId) -> Result<Value> {
        let dtype = self.graph[node].dtype;
        Ok(Value::Tile(match self.expr(node) {
            Expr::Constant(bits) => return Ok(Value::Constant(f64::from_bits(*bits), dtype)),
            Expr::Load(Source::Tensor(tensor), address) => {
                // A column takes little room, and one transfer can bring those of a whole block.
                let is_column = |axis| Some(axis) == self.lanes || self.plan.block(axis) == 1;
                let is_small = address.data.is_empty() && address.linear.axes().iter().all(is_column);
                let grain = if is_small { Grain::Block } else { Grain::Batch };
                self.once_for(node, grain, |emitter| match emitter.lanes_to_load_with(address, dtype) {
                    Some([from, to]) => emitter.transposed(node, dtype, from, to),
                    None => emitter.load(*tensor, address, node),
                })?
            }
            Expr::Load(Source::Local(local), address) => self.read_local(*local, address)?,
            Expr::Apply(Native::View, operands) => Tile { dtype, ..self.tile(operands[0])? },
            Expr::Apply(..) | Expr::Index(_) => self.once_for(node, Grain::Piece, |emitter| {
                let dst = emitter.allocate(Space::Sbuf, dtype, emitter.graph[node].axes);
                // A mask may have narrowed the lanes to one strip, of which there are more out here.
                match emitter.strips(dst.axes()).filter(|strips| emitter.len(strips.axis) > strips.len) {
                    Some(strips) => emitter.each(&[strips], &mut |emitter| emitter.compute(node, &dst))?,
                    None => emitter.compute(node, &dst)?,
                }
                Ok(dst)
            })?,
            Expr::Reduce(reduction) => self.reduce(node, reduction)?,
            Expr::Extract(reduction, _) => {
                self.value(*reduction)?;
                self.recall(self.key(node)).expect("a reduction makes all its results")
            }
            Expr::Local { .. } | Expr::Argument(_) => unreachable!("neither is a scalar of the body"),
        }))
    }

    pub fn tile(&mut self, node: NodeId) -> Result<Tile> {
        let value = self.value(node)?;
        Ok(self.as_tile(value))
    }

    pub fn as_tile(&mut self, value: Value) -> Tile {
        let (value, dtype) = match value {
            Value::Tile(tile) => return tile,
            Value::Constant(value, dtype) => (value, dtype),
        };
        let column = self.once(Key::Constant(value.to_bits(), dtype), 0, |emitter| {
            let column = Tile::fixed(emitter.new_buffer(Space::Sbuf, dtype, emitter.partitions(), 1), dtype);
            emitter.push(Memset::new(emitter.column_access(&column, emitter.partitions()), immediate(value, dtype)));
            Ok(column)
        });
        column.expect("any constant can be set")
    }

    /// All of `node` that the spans cover, in SBUF and as a `dtype`.
    pub fn resident(&mut self, node: NodeId, dtype: DType) -> Result<Tile> {
        if matches!(self.expr(node), Expr::Load(..) | Expr::Constant(_)) && self.graph[node].dtype == dtype {
            return self.tile(node);
        }
        let dst = self.allocate(Space::Sbuf, dtype, self.graph[node].axes);
        self.fill(node, &dst).map(|()| dst)
    }

    /// Writes `node` to all of `dst` that the spans cover.
    pub fn fill(&mut self, node: NodeId, dst: &Tile) -> Result<()> {
        self.each_strip(dst, &mut |emitter| {
            emitter.each_piece(node, dst.axes(), AxisSet::EMPTY, false, &mut |emitter, _| emitter.write(node, dst))
        })
    }

    /// Writes each node to its tile, which all have the same axes. A piece of one is at hand while the next is computed.
    /// The `summaries` of each strip follow it, while they are at hand too.
    pub fn fill_all(&mut self, results: &[(NodeId, Tile)], summaries: &[(NodeId, Tile)]) -> Result<()> {
        let in_order = results.iter().sorted_by_key(|result| result.0).collect_vec();
        let Some((_, like)) = results.first().or(summaries.first()) else { return Ok(()) };
        self.each_strip(like, &mut |emitter| {
            if let Some((last, _)) = in_order.last() {
                emitter.each_piece(*last, like.axes(), AxisSet::EMPTY, false, &mut |emitter, _| {
                    in_order.iter().try_for_each(|(node, dst)| emitter.write_and_remember(*node, dst))
                })?;
            }
            summaries.iter().try_for_each(|(node, dst)| emitter.fill(*node, dst))
        })
    }

    fn write_and_remember(&mut self, node: NodeId, dst: &Tile) -> Result<()> {
        let is_computed = self.graph.as_apply(node).is_some_and(|found| found.0 != Native::View);
        let fills_dst = self.graph[node].axes == AxisSet::of(&self.facts.kernel.axes);
        if !is_computed || !fills_dst || self.recall(self.key(node)).is_some() {
            return self.write(node, dst);
        }
        self.on_behalf_of(node, |emitter| emitter.compute(node, dst))?;
        self.remember(self.key(node), dst);
        Ok(())
    }

    pub fn copy_all(&mut self, value: &Value, dst: &Tile) -> Result<()> {
        let pieces = self.pieces(dst.axes(), PIECE_ELEMENTS, PIECE_DIMENSIONS);
        self.each_strip(dst, &mut |emitter| {
            emitter.each(&pieces, &mut |emitter| {
                emitter.copy(value, dst);
                Ok(())
            })
        })
    }

    pub fn each_strip(&mut self, dst: &Tile, visit: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let Some(strips) = self.strips(dst.axes()) else { return visit(self) };
        let batch = self.batch(self.row_length(dst.axes()).saturating_mul(dst.dtype.bytes() as i64));
        self.each(&[batch.unwrap_or(strips), strips], visit)
    }

    /// Visits `axes` in pieces that suit `node`. See [`Self::accumulating`] for `summed` and `first`.
    pub fn each_piece(
        &mut self,
        node: NodeId,
        axes: AxisSet,
        summed: AxisSet,
        first: bool,
        visit: &mut Visit<'_, 'a>,
    ) -> Result<()> {
        let mut in_pieces = |emitter: &mut Self, first: bool| {
            let elements = emitter.psum_elements(node, axes).unwrap_or(emitter.piece_elements(axes));
            let elements = emitter.row_with_own_columns(node, axes, summed).map_or(elements, |row| row.min(elements));
            emitter.accumulating(&emitter.pieces(axes, elements, PIECE_DIMENSIONS), summed, first, visit)
        };
        let Some((axis, [start, end])) = self.mask_edge(node) else { return in_pieces(self, first) };
        [0, start, end, self.len(axis)].into_iter().tuple_windows().try_for_each(|(from, to)| {
            self.part(axis, from, to - from, |emitter| {
                in_pieces(emitter, first && (from == 0 || !summed.contains(axis)))
            })
        })
    }

    /// A value that is only a few pieces long has shorter ones, so that the engines still work on it side by side.
    fn piece_elements(&self, axes: AxisSet) -> i64 {
        let is_short = self.graph.points(axes) / self.partitions() <= FEW_PIECES * PIECE_ELEMENTS;
        if is_short { PIECE_ELEMENTS / 2 } else { PIECE_ELEMENTS }
    }

    /// The whole of a local tensor. Its own axes are dense and come last, unless it is a tuple.
    pub fn local(&mut self, local: NodeId) -> Result<Tile> {
        let Expr::Local { axes: own, body } = self.expr(local) else { unreachable!("a local tensor is read") };
        self.once_for(local, Grain::Batch, |emitter| {
            if let (Expr::Load(..), [_]) = (emitter.expr(*body), &own[..]) {
                return emitter.tile(*body);
            }
            if let Some((Native::Recurrence, &[gain, input, start, _])) = emitter.graph.as_apply(*body) {
                return emitter.recurrence(local, own, [gain, input, start]);
            }
            let around = emitter.graph[local].axes;
            let inside = AxisSet::of(own);
            let free: Axes = if emitter.facts.kernel.is_tuple(local) {
                emitter.free_axes(around | inside)
            } else {
                emitter.free_axes(around).into_iter().chain(own.iter().copied()).collect()
            };
            let dst = emitter.allocate_in_order(Space::Sbuf, emitter.graph[local].dtype, around, &free);
            let fused = emitter.start_fused_reductions(local);
            let summed = if fused.is_empty() { AxisSet::EMPTY } else { inside };
            emitter.each_strip(&dst, &mut |emitter| {
                emitter.accumulating(&emitter.blocks(own), summed, true, &mut |emitter, first| {
                    emitter.each_piece(*body, around | inside, summed, first, &mut |emitter, first| {
                        emitter.write(*body, &dst)?;
                        for reduction in &fused {
                            emitter.accumulate(reduction.fold, &dst, own, &reduction.total, first);
                        }
                        Ok(())
                    })
                })?;
                for reduction in &fused {
                    if emitter.remainder(reduction.node, own[0]).is_some() {
                        emitter.add_repeats(own[0], &reduction.total, |_| Ok(dst.clone()))?;
                    }
                }
                Ok(())
            })?;
            Ok(dst)
        })
    }

    fn read_local(&mut self, local: NodeId, address: &Address) -> Result<Tile> {
        if self.lanes.is_some_and(|lanes| address.linear.axes().contains(lanes)) {
            return Err(Infeasible::LocalAlongLanes);
        }
        let tile = self.local(local)?;
        let own = self.expr(local).binds();
        let step = own.last().map_or(0, |&axis| tile.strides.coefficient(axis));
        let around: Linear = own.iter().fold(tile.strides.clone(), |strides, &axis| strides.without(axis));
        let strides = around.plus_scaled(&address.linear.clone().plus(-address.linear.constant), step);
        Ok(Tile { base: tile.base.clone().plus(address.linear.constant * step), strides, ..tile })
    }
}

pub fn immediate(value: f64, dtype: DType) -> Immediate {
    if dtype.is_integer() { Immediate::Integer(value as i64) } else { Immediate::Float(value as f32) }
}
