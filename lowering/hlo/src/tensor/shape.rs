//! The ops on a [`Tensor`] that move its elements, and its matrix product. One that would change nothing is not built.

use std::ops::Range;

use floe_hlo::{DotSide, Indexing, Padding, other_dims};
use floe_mlir::{Attribute, Type};
use itertools::izip;

use super::Tensor;

impl<'c> Tensor<'c> {
    /// Dimension `i` becomes dimension `dims[i]` of `shape`.
    pub fn broadcast(self, shape: &[i64], dims: &[usize]) -> Self {
        if shape == self.shape() && dims.is_sorted() {
            return self;
        }
        self.moved("stablehlo.broadcast_in_dim", &[], shape, &[("broadcast_dimensions", numbers(dims))])
    }

    /// Repeats the dimensions of size 1.
    pub fn expand(self, shape: &[i64]) -> Self {
        self.broadcast(shape, &Vec::from_iter(0..self.rank()))
    }

    /// Undoes a reduction over `dims` of a tensor of `shape`.
    pub fn spread(self, shape: &[i64], dims: &[usize]) -> Self {
        self.broadcast(shape, &other_dims(shape.len(), &[dims]))
    }

    pub fn reshape(self, shape: &[i64]) -> Self {
        if shape == self.shape() { self } else { self.moved("stablehlo.reshape", &[], shape, &[]) }
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.ty().element_count()])
    }

    /// Dimension `i` of the result is dimension `dims[i]`.
    pub fn transpose(self, dims: &[usize]) -> Self {
        if dims.is_sorted() {
            return self;
        }
        self.moved("stablehlo.transpose", &[], &self.sizes(dims), &[("permutation", numbers(dims))])
    }

    pub fn swap(self, first: usize, second: usize) -> Self {
        let mut dims = Vec::from_iter(0..self.rank());
        dims.swap(first, second);
        self.transpose(&dims)
    }

    pub fn reverse(self, dims: &[usize]) -> Self {
        self.moved("stablehlo.reverse", &[], &self.shape(), &[("dimensions", numbers(dims))])
    }

    pub fn slice(self, dim: usize, range: Range<i64>) -> Self {
        self.slice_by(dim, range, 1)
    }

    pub fn slice_by(self, dim: usize, range: Range<i64>, step: i64) -> Self {
        let shape = replaced(self.shape(), dim, (range.end - range.start + step - 1) / step);
        if shape == self.shape() {
            return self;
        }
        let lists = [
            ("start_indices", replaced(vec![0; self.rank()], dim, range.start)),
            ("limit_indices", replaced(self.shape(), dim, range.end)),
            ("strides", replaced(vec![1; self.rank()], dim, step)),
        ];
        self.moved("stablehlo.slice", &[], &shape, &lists)
    }

    pub fn concatenate(parts: &[Self], dim: usize) -> Self {
        let first = parts[0];
        let shape = replaced(first.shape(), dim, parts.iter().map(|part| part.size(dim)).sum());
        first.build("stablehlo.concatenate", &parts[1..], Type::tensor(&shape, first.element()), |op| {
            op.attribute("dimension", Attribute::i64(first.b.context(), dim as i64))
        })
    }

    /// Joins tensors of one shape along a new dimension `dim`.
    pub fn stack(parts: &[Self], dim: usize) -> Self {
        Self::concatenate(&parts.iter().map(|part| part.unsqueeze(dim)).collect::<Vec<_>>(), dim)
    }

    pub fn unsqueeze(self, dim: usize) -> Self {
        let mut shape = self.shape();
        shape.insert(dim, 1);
        self.reshape(&shape)
    }

    pub fn squeeze(self, dim: usize) -> Self {
        self.reshape(&self.sizes(&other_dims(self.rank(), &[&[dim]])))
    }

    pub fn pad(self, paddings: &[Padding], filler: f64) -> Self {
        self.pad_with(paddings, Self::full(self.b, Type::tensor(&[], self.element()), filler))
    }

    pub fn pad_with(self, paddings: &[Padding], filler: Self) -> Self {
        if paddings.iter().all(|&padding| padding == Padding::default()) {
            return self;
        }
        let shape: Vec<i64> = izip!(paddings, self.shape()).map(|(padding, size)| padding.padded_size(size)).collect();
        let list = |field: fn(&Padding) -> i64| paddings.iter().map(field).collect();
        let lists = [
            ("edge_padding_low", list(|padding| padding.low)),
            ("edge_padding_high", list(|padding| padding.high)),
            ("interior_padding", list(|padding| padding.interior)),
        ];
        self.moved("stablehlo.pad", &[filler], &shape, &lists)
    }

    /// The slice of size 1 along `dim` at `index`, which has rank 0.
    pub fn at(self, dim: usize, index: Self) -> Self {
        self.rows_at(dim, index, 1)
    }

    /// The same for `count` slices, from `index` on.
    pub fn rows_at(self, dim: usize, index: Self, count: i64) -> Self {
        let shape = replaced(self.shape(), dim, count);
        let starts = replaced(vec![index.like(0.0); self.rank()], dim, index);
        self.moved("stablehlo.dynamic_slice", &starts, &shape, &[("slice_sizes", shape.clone())])
    }

    /// Replaces what [`Self::at`] or [`Self::rows_at`] would read.
    pub fn put(self, dim: usize, index: Self, slice: Self) -> Self {
        let starts = replaced(vec![index.like(0.0); self.rank()], dim, index);
        self.moved("stablehlo.dynamic_update_slice", &[&[slice], &starts[..]].concat(), &self.shape(), &[])
    }

    /// The slices along `dim` at `indices`, whose dimensions take its place. The first `batch` dimensions are shared.
    pub fn take(self, dim: usize, indices: Self, batch: usize) -> Self {
        let (own, picked) = (self.shape(), &indices.shape()[batch..]);
        let shape = [&own[..dim], picked, &own[dim + 1..]].concat();
        let dims = Indexing {
            window_dims: (batch..dim).chain(dim + picked.len()..shape.len()).collect(),
            collapsed_dims: vec![dim],
            operand_batching_dims: (0..batch).collect(),
            indices_batching_dims: (0..batch).collect(),
            index_map: vec![dim],
            index_vector_dim: indices.rank(),
        };
        self.gather(indices, &dims, &shape)
    }

    /// A `gather` whose result has `shape`.
    pub fn gather(self, indices: Self, dims: &Indexing, shape: &[i64]) -> Self {
        let Indexing { window_dims, collapsed_dims, operand_batching_dims, indices_batching_dims, index_map, .. } =
            dims;
        let numbers = self.parse(&format!(
            "#stablehlo.gather<offset_dims = {window_dims:?}, collapsed_slice_dims = {collapsed_dims:?}, \
             operand_batching_dims = {operand_batching_dims:?}, start_indices_batching_dims = {indices_batching_dims:?}, \
             start_index_map = {index_map:?}, index_vector_dim = {}>",
            dims.index_vector_dim
        ));
        let window = izip!(dims.window_shape(self.rank(), shape), self.shape()).map(|(size, full)| size.min(full));
        let window = Attribute::i64_array(self.b.context(), &window.collect::<Vec<_>>());
        self.build("stablehlo.gather", &[indices], Type::tensor(shape, self.element()), |op| {
            op.attribute("dimension_numbers", numbers).attribute("slice_sizes", window)
        })
    }

    pub fn dot_general(self, other: Self, [left, right]: &[DotSide; 2], element: Type<'c>) -> Self {
        let numbers = self.parse(&format!(
            "#stablehlo.dot<lhs_batching_dimensions = {:?}, rhs_batching_dimensions = {:?}, \
             lhs_contracting_dimensions = {:?}, rhs_contracting_dimensions = {:?}>",
            left.batching, right.batching, left.contracting, right.contracting
        ));
        let shape = [self.sizes(&left.batching), self.sizes(&left.free), other.sizes(&right.free)].concat();
        self.build("stablehlo.dot_general", &[other], Type::tensor(&shape, element), |op| {
            op.attribute("dot_dimension_numbers", numbers)
        })
    }

    /// Contracts the last dimension with the first of `other`.
    pub fn dot(self, other: Self, element: Type<'c>) -> Self {
        let sides =
            [DotSide::new(self.rank(), vec![], vec![self.rank() - 1]), DotSide::new(other.rank(), vec![], vec![0])];
        self.dot_general(other, &sides, element)
    }

    pub fn sizes(self, dims: &[usize]) -> Vec<i64> {
        let shape = self.shape();
        dims.iter().map(|&dim| shape[dim]).collect()
    }

    fn moved(self, name: &str, others: &[Self], shape: &[i64], lists: &[(&str, Vec<i64>)]) -> Self {
        let lists = lists.iter().map(|(name, list)| (*name, Attribute::i64_array(self.b.context(), list)));
        self.build(name, others, Type::tensor(shape, self.element()), |op| op.attributes(lists))
    }
}

pub(super) fn numbers(dims: &[usize]) -> Vec<i64> {
    dims.iter().map(|&dim| dim as i64).collect()
}

fn replaced<T>(mut items: Vec<T>, index: usize, item: T) -> Vec<T> {
    items[index] = item;
    items
}
