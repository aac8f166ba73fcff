//! How a kernel's points are divided between two cores.

use std::ops::Range;

use floe_isa::DMA_WORD;
use num_integer::Integer;

use crate::heuristics::MANY_STRIPS;
use crate::kernel::{Address, Axis, Kernel, Linear};
use crate::legalize::Native;

/// Transfers that write into one word corrupt each other, so the cores must not share one.
const WORD_BYTES: i64 = DMA_WORD as i64;

/// The first core has the steps of a parallel axis before `cut`, and the second has the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shard {
    pub axis: Axis,
    pub cut: i64,
}

impl Shard {
    /// The halves of `axis`, if the cores can store them at once.
    pub fn even(kernel: &Kernel<Native>, axis: Axis, partitions: i64) -> Option<Self> {
        let extent = kernel.graph.extent(axis);
        // A shorter axis takes as many strips either way, and its true halves are those of any axis that it is merged with.
        let units = if extent >= MANY_STRIPS * partitions { &[partitions][..] } else { &[1, 2, WORD_BYTES] };
        let half = Integer::div_ceil(&extent, &2);
        units.iter().map(|unit| Self { axis, cut: Integer::next_multiple_of(&half, unit) }).find(|it| it.suits(kernel))
    }

    /// Whether both cores have work, and no word of a result gets stores from both.
    pub fn suits(self, kernel: &Kernel<Native>) -> bool {
        let graph = &kernel.graph;
        let written = kernel.written();
        let linear = &written.linear;
        let step = linear.coefficient(self.axis);
        let both_have_work = (1..graph.extent(self.axis)).contains(&self.cut);
        let is_regular = step > 0
            && match written.data[..] {
                [] => linear.is_nested(&graph.extents),
                _ => self.divides_columns(kernel) || self.separating_limit(kernel).is_some(),
            };
        let mut summaries = kernel.results[kernel.first_summary()..].iter().zip(&kernel.summaries);
        let parts_summaries =
            summaries.all(|(&node, own)| own.contains(self.axis) && graph[node].dtype.bytes() as i64 >= WORD_BYTES);
        if !both_have_work || !is_regular || !parts_summaries {
            return false;
        }

        // The halves meet at the cut, and at each step of an axis that lies outside this one.
        let strides = || linear.terms().iter().map(|term| term.1).chain(written.data.iter().map(|term| term.1));
        let seams = || strides().filter(|stride| stride.abs() >= step);
        let narrowest = kernel.results.iter().map(|&result| graph[result].dtype.bytes()).min().unwrap_or(1) as i64;

        // Every seam must lie between two words, or else every seam in a gap that neither core stores to.
        let is_aligned = |elements: i64| elements * narrowest % WORD_BYTES == 0;
        let has_gap = |seam: i64| {
            let inner = linear.terms().iter().filter(|(_, stride)| stride.abs() < seam.abs());
            let reach: i64 = inner.map(|&(axis, stride)| stride.abs() * (graph.extent(axis) - 1)).sum();
            (seam.abs() - reach - 1) * narrowest >= 2 * WORD_BYTES
        };
        let is_cut_aligned = is_aligned(linear.constant + step * self.cut);
        (is_cut_aligned && seams().all(|seam| seam == step || is_aligned(seam)))
            || (written.data.is_empty() && seams().all(has_gap))
    }

    /// Whether data moves the kernel's store by whole rows of a table, of which each core has its own columns.
    fn divides_columns(self, kernel: &Kernel<Native>) -> bool {
        let Address { linear, data } = kernel.written();
        let [(_, row)] = data[..] else { return false };
        let between_rows = linear.terms().iter().filter(|&&(_, step)| step % row == 0);
        let within_row = between_rows.fold(linear.clone(), |within, &(axis, _)| within.without(axis));
        let span = span_of(&within_row, kernel);
        span < row && span_of(&within_row.clone().without(self.axis), kernel) < within_row.coefficient(self.axis)
    }

    /// The limit on the offsets of the kernel's store, if it keeps each core to a stretch of its own, as with a
    /// cache that is divided by its batch.
    pub fn separating_limit(self, kernel: &Kernel<Native>) -> Option<i64> {
        let store = kernel.store.as_ref()?;
        let (linear, limit) = (&store.address.linear, store.offset_limit?);
        let reach = span_of(&linear.clone().without(self.axis), kernel) + store.address.data[0].1.abs() * (limit - 1);
        (reach < linear.coefficient(self.axis)).then_some(limit)
    }

    /// The steps that `core` has, of an axis of `extent`.
    pub fn steps(self, core: u8, extent: i64) -> Range<i64> {
        if core == 0 { 0..self.cut } else { self.cut..extent }
    }
}

/// From its least value to its greatest.
fn span_of(linear: &Linear, kernel: &Kernel<Native>) -> i64 {
    let (low, high) = linear.bounds(&kernel.graph.extents);
    high - low
}
