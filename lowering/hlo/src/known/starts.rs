//! The indices of a gather or a scatter that follow from their positions.
//!
//! `x[arange(n), labels]` has a linear first index. A repeat, a tiling and a nearest resize have one that is linear once
//! a dimension is read as two: an outer digit and an inner one.

use floe_hlo::{
    Indexing,
    stablehlo::{AnyOp, ConcatenateOp},
};
use floe_mlir::{Op, Value};
use itertools::{Itertools, izip};

use super::{Affine, Known, Pattern, table::Table};

/// What is known of a tensor of index vectors.
pub struct Starts {
    /// For each of its dimensions, the size of the inner digit.
    pub inner_sizes: Vec<i64>,
    /// For each entry of a vector: a function of the outer and the inner digit of each dimension in turn.
    pub entries: Vec<Option<Affine>>,
}

impl Starts {
    /// The sizes of the digits in a tensor of `shape`.
    pub fn digits(&self, shape: &[i64]) -> Vec<i64> {
        izip!(shape, &self.inner_sizes).flat_map(|(size, &inner)| [size / inner, inner]).collect()
    }
}

enum Entry {
    Linear(Affine),
    Listed(Table),
}

impl<'c> Known<'c> {
    /// `indices` has vectors of `length` along `vector_dim`, which may be one past its last dimension.
    pub fn starts(&mut self, indices: Value<'c>, vector_dim: usize, length: usize) -> Starts {
        let mut shape = indices.ty().shape();
        if let Some(size) = shape.get_mut(vector_dim) {
            *size = 1;
        }
        let entries = (0..length as i64).map(|entry| self.entry(indices, vector_dim, entry)).collect_vec();

        let inner_size = |dim: usize| {
            let listed =
                entries.iter().filter_map(|it| if let Some(Entry::Listed(table)) = it { Some(table) } else { None });
            listed.filter_map(|table| period(table, &shape, dim)).next().unwrap_or(1)
        };
        let mut starts = Starts { inner_sizes: (0..shape.len()).map(inner_size).collect(), entries: Vec::new() };
        let digits = starts.digits(&shape);
        let in_digits = |entry: Option<Entry>| match entry? {
            Entry::Linear(affine) => affine.reshaped(&shape, &digits),
            Entry::Listed(mut table) => {
                table.places = table.places.reshaped(&shape, &digits)?;
                table.as_affine(&digits)
            }
        };
        starts.entries = entries.into_iter().map(in_digits).collect();
        starts
    }

    /// One entry of each vector, as a tensor that has the size 1 along `vector_dim`.
    fn entry(&mut self, indices: Value<'c>, vector_dim: usize, entry: i64) -> Option<Entry> {
        let (indices, entry) = source_of_entry(indices, vector_dim, entry);
        let picked = |mut affine: Affine| {
            let step = affine.steps.get_mut(vector_dim).map_or(0, std::mem::take);
            affine.plus(step * entry)
        };
        if let Some(Pattern::Affine(affine)) = self.pattern(indices) {
            return Some(Entry::Linear(picked(affine)));
        }
        let mut table = self.table(indices)?;
        table.places = picked(table.places);
        Some(Entry::Listed(table))
    }
}

/// The indices of `op` and how it reads them, if it is a gather or a scatter.
pub fn indices_of(op: Op<'_>) -> Option<(Value<'_>, Indexing)> {
    match AnyOp::cast(op)? {
        AnyOp::Gather(gather) => Some((gather.start_indices(), gather.indexing())),
        AnyOp::Scatter(scatter) => Some((scatter.scatter_indices(), scatter.indexing())),
        _ => None,
    }
}

/// The tensor that an `entry` of each index vector comes from, if `indices` joins several, and its place in that.
pub fn source_of_entry(indices: Value<'_>, vector_dim: usize, mut entry: i64) -> (Value<'_>, i64) {
    let joined = ConcatenateOp::defining(indices).filter(|op| op.dimension() as usize == vector_dim);
    for part in joined.into_iter().flat_map(|op| op.operands()) {
        match part.ty().shape()[vector_dim] {
            length if entry < length => return source_of_entry(part, vector_dim, entry),
            length => entry -= length,
        }
    }
    (indices, entry)
}

/// After how many steps along `dim` the elements first change their pace, if that divides the dimension.
fn period(table: &Table, shape: &[i64], dim: usize) -> Option<i64> {
    if table.places.steps[dim] == 0 {
        return None;
    }
    let at = |index: i64| table.at(&Affine::index(shape, dim).scaled(index).steps).as_whole();
    let pace = |index: i64| Some(at(index)? - at(index - 1)?);
    (2..shape[dim]).find(|&index| pace(index) != pace(1)).filter(|period| shape[dim] % period == 0)
}
