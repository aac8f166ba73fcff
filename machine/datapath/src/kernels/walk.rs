//! Copies between a strided pattern and consecutive elements.

use anyhow::{Context, Result};
use floe_isa::Dim;
use smallvec::SmallVec;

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

    pub fn gather(&self, memory: &[u8]) -> Result<Vec<u8>> {
        match self.width {
            1 => self.gather_elements::<1>(memory),
            2 => self.gather_elements::<2>(memory),
            _ => self.gather_elements::<4>(memory),
        }
    }

    pub fn scatter(&self, memory: &mut [u8], bytes: &[u8]) {
        match self.width {
            1 => self.scatter_elements::<1>(memory, bytes),
            2 => self.scatter_elements::<2>(memory, bytes),
            _ => self.scatter_elements::<4>(memory, bytes),
        }
    }

    fn gather_elements<const WIDTH: usize>(&self, memory: &[u8]) -> Result<Vec<u8>> {
        let (memory, Dim { stride, count }) = (memory.as_chunks::<WIDTH>().0, self.line);
        let total = self.outer.iter().fold(count as usize, |total, dim| total.saturating_mul(dim.count as usize));
        let mut elements = Vec::new();
        elements.try_reserve_exact(total).context("this machine has no room for the elements that it moves")?;
        for_each_line(self.first, &self.outer, &mut |start| match stride {
            1 => elements.extend_from_slice(&memory[start as usize..][..count as usize]),
            _ => elements.extend((0..i64::from(count)).map(|index| memory[(start + index * stride) as usize])),
        });
        Ok(elements.into_flattened())
    }

    fn scatter_elements<const WIDTH: usize>(&self, memory: &mut [u8], bytes: &[u8]) {
        let (memory, Dim { stride, count }) = (memory.as_chunks_mut::<WIDTH>().0, self.line);
        let mut lines = bytes.as_chunks::<WIDTH>().0.chunks_exact(count as usize);
        for_each_line(self.first, &self.outer, &mut |start| {
            let line = lines.next().expect("there is an element for each place in the pattern");
            match stride {
                1 => memory[start as usize..][..line.len()].copy_from_slice(line),
                _ => (0..).zip(line).for_each(|(index, element)| memory[(start + index * stride) as usize] = *element),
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

/// Swaps the first and last dimensions of a row-major array.
pub fn transpose(bytes: &[u8], shape: &[u32], width: u64) -> Result<Vec<u8>> {
    let stride = |axis: usize| shape[axis + 1..].iter().map(|&count| i64::from(count)).product();
    let mut dims: SmallVec<[Dim; 4]> = (0..shape.len()).map(|axis| Dim::new(stride(axis), shape[axis])).collect();
    dims.swap(0, shape.len() - 1);
    Walk::new(0, dims, width).gather(bytes)
}
