//! Copies between a strided pattern and consecutive elements.

use std::convert::identity;

use anyhow::Result;
use floe_isa::Dim;
use smallvec::SmallVec;

use super::vectorised;
use crate::NoRoom;

/// A pattern in a flat memory. Positions and strides count elements.
pub struct Walk {
    first: i64,
    outer: SmallVec<[Dim; 4]>,
    /// The innermost dimension, which has absorbed those that continue it.
    line: Dim,
    width: u64,
}

impl Walk {
    pub fn new(first: i64, dims: impl IntoIterator<Item = Dim>, width: u64) -> Self {
        let mut outer: SmallVec<[Dim; 4]> = dims.into_iter().filter(|dim| dim.count > 1).collect();
        let mut line = outer.pop().unwrap_or(Dim::new(1, 1));
        while let Some(next) = outer.last().filter(|next| next.stride == line.stride * i64::from(line.count))
            && let Some(count) = line.count.checked_mul(next.count)
        {
            line.count = count;
            outer.pop();
        }
        Self { first, outer, line, width }
    }

    /// A row-major array, with its first and last dimensions swapped.
    pub fn transposing(shape: &[u32], width: u64) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().map(|&count| i64::from(count)).product();
        let mut dims: SmallVec<[Dim; 4]> = (0..shape.len()).map(|axis| Dim::new(stride(axis), shape[axis])).collect();
        dims.swap(0, shape.len() - 1);
        Self::new(0, dims, width)
    }

    pub fn gather_bytes(&self, memory: &[u8]) -> Result<Vec<u8>> {
        match self.width {
            1 => self.gather::<1, _>(memory, identity).map(Vec::into_flattened),
            2 => self.gather::<2, _>(memory, identity).map(Vec::into_flattened),
            _ => self.gather::<4, _>(memory, identity).map(Vec::into_flattened),
        }
    }

    pub fn scatter_bytes(&self, memory: &mut [u8], bytes: &[u8]) {
        match self.width {
            1 => self.scatter::<1, _>(memory, bytes.as_chunks().0, identity),
            2 => self.scatter::<2, _>(memory, bytes.as_chunks().0, identity),
            _ => self.scatter::<4, _>(memory, bytes.as_chunks().0, identity),
        }
    }

    /// Converts each element on its way out, so that the data is passed over only once.
    pub fn gather<const WIDTH: usize, T>(&self, memory: &[u8], convert: impl Fn([u8; WIDTH]) -> T) -> Result<Vec<T>> {
        let (memory, Dim { stride, count }) = (memory.as_chunks::<WIDTH>().0, self.line);
        let total = self.outer.iter().fold(count as usize, |total, dim| total.saturating_mul(dim.count as usize));
        let mut elements = Vec::new();
        elements.try_reserve_exact(total).map_err(|_| NoRoom("the elements that it moves".to_owned()))?;
        for_each_line(self.first, &self.outer, &mut |start| match stride {
            1 => vectorised(
                #[inline(always)]
                || elements.extend(memory[start as usize..][..count as usize].iter().map(|&bytes| convert(bytes))),
            ),
            _ => elements.extend((0..i64::from(count)).map(|index| convert(memory[(start + index * stride) as usize]))),
        });
        Ok(elements)
    }

    pub fn scatter<const WIDTH: usize, T: Copy>(
        &self,
        memory: &mut [u8],
        elements: &[T],
        convert: impl Fn(T) -> [u8; WIDTH],
    ) {
        let (memory, Dim { stride, count }) = (memory.as_chunks_mut::<WIDTH>().0, self.line);
        let mut lines = elements.chunks_exact(count as usize);
        for_each_line(self.first, &self.outer, &mut |start| {
            let line = lines.next().expect("there is an element for each place in the pattern");
            match stride {
                1 => vectorised(
                    #[inline(always)]
                    || {
                        for (place, &element) in memory[start as usize..][..line.len()].iter_mut().zip(line) {
                            *place = convert(element);
                        }
                    },
                ),
                _ => (0..)
                    .zip(line)
                    .for_each(|(index, &element)| memory[(start + index * stride) as usize] = convert(element)),
            }
        });
    }
}

fn for_each_line(first: i64, outer: &[Dim], visit: &mut impl FnMut(i64)) {
    match outer {
        [] => visit(first),
        [dim] => (0..i64::from(dim.count)).for_each(|index| visit(first + index * dim.stride)),
        [dim, inner @ ..] => {
            (0..i64::from(dim.count)).for_each(|index| for_each_line(first + index * dim.stride, inner, visit));
        }
    }
}
