//! Stores the padding around an update together with it, so that nothing need fill the tensor first.
//!
//! Each block at an edge grows to the tensor's own. Its tile then holds whole padded rows, which move in long runs, and
//! which the next kernel can read where they are.

use floe_isa::DMA_WORD;
use floe_isa::{Memset, Space};
use itertools::Itertools;

use super::scope::Position;
use super::tile::{Tile, on_chip};
use super::transfer::Footprint;
use super::value::immediate;
use super::{Emitter, Facts, Result};
use crate::heuristics::MOST_PADDING;
use crate::kernel::{Axis, AxisSet, Linear};
use crate::plan::Plan;

/// A tensor that holds one constant, but for the box that an update stores.
pub struct Borders {
    value: f64,
    /// The innermost first.
    dimensions: Vec<Dimension>,
}

#[derive(Clone, Copy)]
struct Dimension {
    axis: Axis,
    stride: i64,
    /// The steps before the axis starts, and after it ends.
    low: i64,
    high: i64,
}

impl Facts {
    /// The borders, if the kernel stores them under this plan.
    pub fn borders(&self, plan: &Plan) -> Option<Borders> {
        let (kernel, store) = (&self.kernel, self.kernel.store.as_ref()?);
        let linear = &store.address.linear;
        let is_box = store.address.data.is_empty() && linear.axes() == AxisSet::of(&kernel.axes);
        if !is_box
            || store.mask.is_some()
            || self.direct_source(plan).is_some()
            || store.size / MOST_PADDING > kernel.points()
        {
            return None;
        }

        // Read the strides as the dimensions of the whole tensor.
        let terms = linear.terms().iter().copied().sorted_by_key(|term| term.1).collect_vec();
        let outer_strides = terms.iter().skip(1).map(|term| term.1).chain([store.size]);
        let dimension = |(&(axis, stride), outer): (&(Axis, i64), i64)| {
            let low = (stride > 0 && outer % stride == 0).then(|| linear.constant % outer / stride)?;
            let high = outer / stride - low - kernel.graph.extent(axis);
            let suits_lanes = Some(axis) != plan.lanes || low + high == 0;
            (high >= 0 && suits_lanes).then_some(Dimension { axis, stride, low, high })
        };
        let dimensions: Vec<Dimension> = terms.iter().zip(outer_strides).map(dimension).collect::<Option<_>>()?;

        // No gap is left between the cores' halves, so each seam must lie between two words.
        let bytes = kernel.graph[kernel.results[0]].dtype.bytes() as i64;
        let has_clean_seams = plan.shard.is_none_or(|shard| {
            let from_cut = dimensions.iter().skip_while(|dimension| dimension.axis != shard.axis);
            let mut seams = from_cut.map(|it| it.stride * if it.axis == shard.axis { it.low + shard.cut } else { 1 });
            seams.all(|seam| seam * bytes % DMA_WORD as i64 == 0)
        });
        let value = f64::from_bits(store.background?);
        (dimensions.first()?.stride == 1 && has_clean_seams).then_some(Borders { value, dimensions })
    }
}

impl Emitter<'_> {
    /// The padding that lies before and after the current span of `axis`.
    pub fn border(&self, axis: Axis) -> [i64; 2] {
        let dimension = self.borders.iter().flat_map(|it| &it.dimensions).find(|dimension| dimension.axis == axis);
        let (Some(dimension), Some(start)) = (dimension, self.span(axis).start.as_constant()) else { return [0; 2] };
        let is_last = start + self.len(axis) == self.graph.extent(axis);
        [if start == 0 { dimension.low } else { 0 }, if is_last { dimension.high } else { 0 }]
    }

    /// Stores the current spans with their borders. `fill` writes the inside.
    pub fn store_bordered(&mut self, fill: impl FnOnce(&mut Self, &Tile) -> Result<()>) -> Result<()> {
        let kernel = &self.facts.kernel;
        let borders = self.borders.as_ref().expect("the kernel has borders");
        let value = borders.value;

        // Lay the grown box out densely, and note each run of border in it.
        let mut address = kernel.written();
        let mut footprint = Footprint::point();
        let mut inside = 0;
        let mut runs = Vec::new();
        for &Dimension { axis, stride, .. } in borders.dimensions.iter().filter(|it| Some(it.axis) != self.lanes) {
            let ([low, high], len, inner) = (self.border(axis), self.len(axis), footprint.length);
            footprint.grow(axis, stride, low + len + high);
            address.linear.constant -= low * stride;
            inside += low * inner;
            runs.extend([(0, low), (low + len, high)].map(|(at, steps)| (at * inner, steps * inner, footprint.length)));
        }

        let (dtype, axes) = (self.graph[kernel.results[0]].dtype, AxisSet::of(&kernel.axes));
        let strides: Linear = footprint.strides.clone();
        let tile = self.allocate_strided(Space::Sbuf, dtype, axes, strides, footprint.length);
        let (rows, total) = (self.rows(&tile), self.function[tile.buffer].shape[1] as i64);
        let fold = tile.lanes.as_ref().map_or(total, |lanes| lanes.fold);
        for (start, length, pitch) in runs.into_iter().filter(|run| run.1 > 0) {
            let walk = [(fold, total / fold), (pitch, footprint.length / pitch), (1, length)];
            self.push(Memset::new(on_chip(&tile, &Position::constant(start), rows, walk), immediate(value, dtype)));
        }
        fill(self, &Tile { base: tile.base.clone().plus(inside), ..tile.clone() })?;
        self.store_tile(0, &address, &footprint, &tile)
    }
}
