//! Access patterns: which elements an operand touches, relative to its first.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use crate::{DType, Space};

/// `count` elements, `stride` elements apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dim {
    pub stride: i64,
    pub count: u32,
}

impl Dim {
    pub const fn new(stride: i64, count: u32) -> Self {
        Self { stride, count }
    }
}

pub type Dims = SmallVec<[Dim; 3]>;

/// Dimensions come outermost first. On chip the first is the partitions, and the rest are the free dimensions.
///
/// Sizes saturate, so that the rules can refuse any pattern without overflowing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pattern {
    pub dtype: DType,
    pub dims: Dims,
}

impl Pattern {
    /// From `(stride, count)` pairs.
    pub fn new(dtype: DType, dims: impl IntoIterator<Item = (i64, u32)>) -> Self {
        Self { dtype, dims: dims.into_iter().map(|(stride, count)| Dim { stride, count }).collect() }
    }

    /// An on-chip tile of consecutive elements.
    pub fn tile(dtype: DType, partitions: u32, elements: u32) -> Self {
        Self::new(dtype, [(1, partitions), (1, elements)])
    }

    /// A whole row-major tensor in HBM.
    pub fn row_major(dtype: DType, shape: &[u32]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().map(|&count| i64::from(count)).product();
        let dims = shape.iter().enumerate().map(|(axis, &count)| (stride(axis), count));
        Self::new(dtype, dims.chain(shape.is_empty().then_some((1, 1))))
    }

    /// P: the count of the first dimension.
    pub fn partitions(&self) -> u32 {
        self.dims.first().map_or(1, |dim| dim.count)
    }

    pub fn free_dims(&self) -> &[Dim] {
        self.dims.get(1..).unwrap_or_default()
    }

    /// N: the elements for each index of the first dimension.
    pub fn free_elements(&self) -> u64 {
        count(self.free_dims())
    }

    pub fn elements(&self) -> u64 {
        count(&self.dims)
    }

    /// The bytes moved by visiting every element, repeated ones each time.
    pub fn bytes(&self) -> u64 {
        self.elements().saturating_mul(self.dtype.bytes())
    }

    /// The dimensions that move the address: all of them in HBM, and the free ones on chip.
    pub fn address_dims(&self, space: Space) -> &[Dim] {
        if space == Space::Hbm { &self.dims } else { self.free_dims() }
    }

    /// The smallest range of bytes that holds every element, relative to the address of the first.
    pub fn byte_span(&self, space: Space) -> Range<i64> {
        let (mut low, mut high) = (0i64, 1i64);
        for dim in self.address_dims(space) {
            let reach = dim.stride.saturating_mul(i64::from(dim.count.saturating_sub(1)));
            low = low.saturating_add(reach.min(0));
            high = high.saturating_add(reach.max(0));
        }
        let width = self.dtype.bytes() as i64;
        low.saturating_mul(width)..high.saturating_mul(width)
    }

    /// The length, in elements, of the runs of consecutive addresses in which it is walked.
    pub fn contiguous_run(&self, space: Space) -> u64 {
        let mut run = 1u64;
        for dim in self.address_dims(space).iter().rev().filter(|dim| dim.count != 1) {
            if u64::try_from(dim.stride) != Ok(run) {
                break;
            }
            run = run.saturating_mul(dim.count.into());
        }
        run
    }

    /// Whether it is walked as one run: in HBM altogether, and on chip within each partition.
    pub fn is_contiguous(&self, space: Space) -> bool {
        self.contiguous_run(space) == count(self.address_dims(space))
    }

    /// The elements from the first half of a partition's walk to the second, if that is the same for all of them.
    pub fn between_halves(&self) -> Option<i64> {
        let outermost = self.free_dims().iter().find(|dim| dim.count != 1)?;
        outermost.count.is_multiple_of(2).then(|| outermost.stride.saturating_mul((outermost.count / 2).into()))
    }

    /// The same walk in the fewest dimensions. The first dimension stays as it is.
    #[must_use]
    pub fn simplified(&self) -> Self {
        let mut dims: Dims = self.dims.iter().take(1).copied().collect();
        for &inner in self.free_dims().iter().filter(|dim| dim.count != 1) {
            let outer =
                dims[1..].last_mut().filter(|outer| inner.stride.checked_mul(inner.count.into()) == Some(outer.stride));
            match outer.and_then(|outer| Some((outer.count.checked_mul(inner.count)?, outer))) {
                Some((count, outer)) => *outer = Dim { stride: inner.stride, count },
                None => dims.push(inner),
            }
        }
        if dims.len() == 1 {
            dims.push(Dim::new(1, 1));
        }
        Self { dtype: self.dtype, dims }
    }
}

fn count(dims: &[Dim]) -> u64 {
    dims.iter().fold(1, |product, dim| product.saturating_mul(dim.count.into()))
}

impl fmt::Display for Pattern {
    /// Writes `f32[128, 4:512, 256]`: each dimension's count, and its stride unless that is 1.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}[", self.dtype)?;
        for (position, dim) in self.dims.iter().enumerate() {
            write!(f, "{}{}", if position == 0 { "" } else { ", " }, dim.count)?;
            if dim.stride != 1 {
                write!(f, ":{}", dim.stride)?;
            }
        }
        f.write_str("]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negative_stride_reaches_below_the_first_element() {
        let pattern = Pattern::new(DType::F32, [(1, 128), (-10, 3), (1, 4)]);
        assert_eq!(pattern.byte_span(Space::Sbuf), -80..16);
    }

    #[test]
    fn a_run_stops_at_a_partition_but_not_at_a_row_of_hbm() {
        assert_eq!(Pattern::row_major(DType::F32, &[4, 1, 8]).contiguous_run(Space::Hbm), 32);
        assert_eq!(Pattern::tile(DType::F32, 4, 1).contiguous_run(Space::Sbuf), 1);
        assert_eq!(Pattern::new(DType::F32, [(9, 4), (1, 8)]).contiguous_run(Space::Hbm), 8);
    }

    #[test]
    fn simplifying_merges_free_dimensions_only() {
        let pattern = Pattern::new(DType::U8, [(24, 2), (8, 3), (5, 1), (2, 4)]);
        assert_eq!(pattern.simplified(), Pattern::new(DType::U8, [(24, 2), (2, 12)]));
    }
}
