//! Rewrites a kernel for tensors that are stored otherwise: with their innermost dimension outermost, or padded.

use super::{Address, AxisChange, Expr, Kernel, Linear, Source, TensorId};

/// A tensor seen as a matrix, of which the transpose is to be stored.
pub type Matrix = [i64; 2];

fn transposed(linear: &Linear, matrix: Matrix, extents: &[i64]) -> Linear {
    let indices = linear.delinearize(&matrix, extents).expect("the kernel was aligned");
    indices[0].clone().plus_scaled(&indices[1], matrix[0])
}

impl Kernel {
    /// This kernel reading the transpose of `tensor`. `None` if an index would not be linear.
    pub fn reading_transposed(&self, tensor: TensorId, matrix: Matrix) -> Option<Self> {
        let is_static = self.addresses_of(tensor).iter().all(|address| address.data.is_empty());
        if !is_static {
            return None;
        }
        let aligned = self.aligned_with(tensor, &matrix)?;
        let copy = aligned.copied(AxisChange::None, &mut |_, graph, source, address, dtype| {
            (source == Source::Tensor(tensor)).then(|| {
                graph.add(Expr::Load(source, transposed(&address.linear, matrix, &graph.extents).into()), dtype)
            })
        });
        Some(copy.canonical())
    }

    /// The tensor that this update copies in its order into a constant one, if that is all it does.
    pub fn padded_tensor(&self) -> Option<TensorId> {
        let store = self.store.as_ref().filter(|store| store.background.is_some() && store.unique)?;
        let Expr::Load(Source::Tensor(tensor), address) = &self.graph[self.results[0]].expr else { return None };
        let is_plain = store.address.data.is_empty() && store.mask.is_none() && store.combined.is_none();
        (is_plain && *address == Linear::row_major(&self.axes, &self.graph.extents).into()).then_some(*tensor)
    }

    /// This kernel reading `tensor` from `copy`, the result of `padding`. `None` if an index would not be linear.
    pub fn reading_copy(&self, tensor: TensorId, padding: &Self, copy: TensorId) -> Option<Self> {
        if self.addresses_of(tensor).iter().any(|address| !address.data.is_empty()) {
            return None;
        }
        let (shape, written) = (padding.shape(), padding.written().linear);
        let moved = self.aligned_with(tensor, &shape)?.copied(AxisChange::None, &mut |_, graph, source, at, dtype| {
            (source == Source::Tensor(tensor)).then(|| {
                let indices = at.linear.delinearize(&shape, &graph.extents).expect("the kernel was aligned");
                let step = |sum: Linear, (index, &axis)| sum.plus_scaled(index, written.coefficient(axis));
                graph.load(
                    copy,
                    indices.iter().zip(&padding.axes).fold(Linear::constant(written.constant), step),
                    dtype,
                )
            })
        });
        Some(moved.canonical())
    }

    /// This kernel writing the transpose of its result.
    pub fn writing_transposed(&self, matrix: Matrix) -> Option<Self> {
        if !self.written().data.is_empty() {
            return None;
        }
        let mut kernel = self.aligned(&matrix, |kernel| vec![kernel.written()])?;
        let linear = transposed(&kernel.written().linear, matrix, &kernel.graph.extents);
        if kernel.store.as_ref().is_none_or(|store| store.unique) {
            kernel.axes.sort_by_key(|&axis| -linear.coefficient(axis).abs());
        }
        kernel.store.iter_mut().for_each(|store| store.address = Address::from(linear.clone()));
        Some(kernel.canonical())
    }
}
