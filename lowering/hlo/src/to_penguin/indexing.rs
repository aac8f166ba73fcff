//! Lowers the ops that move elements to places that depend on data.
//!
//! Reads and dynamic updates clamp their starts, and scatters mask the windows that do not fit. So every access that
//! happens is in bounds.

use floe_hlo::{
    Direction, Indexing,
    stablehlo::{DynamicSliceOp, DynamicUpdateSliceOp, GatherOp, ScatterOp, SortOp},
};
use floe_mlir::{Attribute, Builder, Type, Value};
use floe_penguin::{Build, Index, Store};
use itertools::izip;

use super::{
    body::{along, apply, convert, evaluate, is_empty, load, pick, point, tabulate, zeros},
    scalar::Scalar,
};
use crate::known::splat;

pub fn dynamic_slice<'c>(b: Builder<'c>, op: DynamicSliceOp<'c>) -> Value<'c> {
    tabulate(b, op.result().ty(), |b, axes| {
        load(b, op.operand(), &in_box(b, &op.start_indices(), [op.operand(), op.result()], axes))
    })
}

pub fn dynamic_update_slice<'c>(b: Builder<'c>, op: DynamicUpdateSliceOp<'c>) -> Value<'c> {
    if is_empty(op.update()) {
        return op.operand();
    }
    let update = b.update(op.operand(), &op.update().ty().shape(), |b, axes| Store {
        indices: in_box(b, &op.start_indices(), [op.operand(), op.update()], axes),
        value: load(b, op.update(), &point(axes)).value,
        mask: None,
    });
    update.with_unique(true).result()
}

/// The place in `whole` of the element of `part` at `axes`, when `part` begins at the scalar tensors `starts`.
fn in_box<'c>(
    b: Builder<'c>,
    starts: &[Value<'c>],
    [whole, part]: [Value<'c>; 2],
    axes: &[Value<'c>],
) -> Vec<Index<'c>> {
    izip!(starts, whole.ty().shape(), part.ty().shape(), axes)
        .map(|(&tensor, size, width, &axis)| Start { tensor, at: Vec::new(), last: size - width }.clamped(b) + axis)
        .collect()
}

pub fn gather<'c>(b: Builder<'c>, op: GatherOp<'c>) -> Value<'c> {
    // A collapsed dimension may have no element to read, and then the result is unspecified.
    if is_empty(op.operand()) {
        return zeros(b, op.result().ty());
    }
    let windows = Windows::new(op.indexing(), op.operand(), op.start_indices(), op.result());
    tabulate(b, op.result().ty(), |b, axes| {
        load(b, op.operand(), &windows.operand_indices(axes, |start| start.clamped(b)))
    })
}

/// Makes one update for each input. `hlo-decompose` has seen that the combiner keeps them apart.
pub fn scatter<'c>(b: Builder<'c>, op: ScatterOp<'c>) -> Vec<Value<'c>> {
    let windows = Windows::new(op.indexing(), op.operand(0), op.scatter_indices(), op.updates()[0]);
    let unique = op.unique_indices() == Some(true) || windows.one_per_batch();
    let (block, count) = (op.body_block(), op.result_count());

    let scatter_one = |(number, (input, updates)): (usize, (Value<'c>, Value<'c>))| {
        let element = op.result(number).ty().element();
        let dest = convert(b, input, element);
        if is_empty(updates) {
            return dest;
        }
        let update = b.update(dest, &updates.ty().shape(), |b, axes| {
            let mut fits = Vec::new();
            let indices = windows.operand_indices(axes, |start| start.tested(b, &mut fits));
            let mask = fits.into_iter().reduce(|all, one| all & one).map(|all| all.value);
            Store { value: load(b, updates, &point(axes)).convert(element).value, indices, mask }
        });
        let (arguments, combined) =
            ([number, count + number].map(|n| block.argument(n)), block.terminator().operand(number));
        if combined != arguments[1] {
            update.with_combiner(|b, old, new| {
                evaluate(b, block, izip!(arguments, [old, new]).collect(), &[combined])[0]
            });
        }
        update.with_unique(unique).result()
    };
    izip!(op.inputs(), op.updates()).enumerate().map(scatter_one).collect()
}

pub fn sort<'c>(b: Builder<'c>, op: SortOp<'c>) -> Vec<Value<'c>> {
    b.sort(&op.inputs(), op.sorted_dim(), |b, pairs| apply(b, op.body_block(), pairs)[0]).results().collect()
}

/// The windows of a gather or a scatter. [`Indexing`] explains the terms.
struct Windows<'c> {
    dims: Indexing,
    indices: Value<'c>,
    /// The dimension of the operand that each of `dims.window_dims` runs along.
    operand_dims: Vec<usize>,
    /// For each dimension of the operand, the last start at which a window fits.
    last_starts: Vec<i64>,
}

impl<'c> Windows<'c> {
    fn new(dims: Indexing, operand: Value<'c>, indices: Value<'c>, slices: Value<'c>) -> Self {
        let operand_dims = dims.operand_window_dims(operand.ty().rank());
        let widths = dims.window_shape(operand.ty().rank(), &slices.ty().shape());
        let last_starts = izip!(operand.ty().shape(), widths).map(|(size, width)| size - width).collect();
        Self { dims, indices, operand_dims, last_starts }
    }

    /// The place in the operand of the element of the slices at `axes`. `resolve` reads each entry of the index vector.
    fn operand_indices(&self, axes: &[Value<'c>], mut resolve: impl FnMut(Start<'c>) -> Index<'c>) -> Vec<Index<'c>> {
        let (dims, rank) = (&self.dims, self.indices.ty().rank());
        let outer = pick(axes, &dims.slices_outer_dims(axes.len()));
        let mut at = along(rank, &[(&dims.indices_outer_dims(rank), &outer)]);

        let mut place = along(self.last_starts.len(), &[(&self.operand_dims, &pick(axes, &dims.window_dims))]);
        for (&dim, &batch) in izip!(&dims.operand_batching_dims, &dims.indices_batching_dims) {
            place[dim] = at[batch].clone();
        }
        for (entry, &dim) in dims.index_map.iter().enumerate() {
            if let Some(index) = at.get_mut(dims.index_vector_dim) {
                *index = (entry as i64).into();
            }
            let start = Start { tensor: self.indices, at: at.clone(), last: self.last_starts[dim] };
            place[dim] = resolve(start) + place[dim].clone();
        }
        place
    }

    /// Whether no two index vectors share their batch, so that their windows cannot meet.
    fn one_per_batch(&self) -> bool {
        let shape = self.indices.ty().shape();
        let mut outer = self.dims.indices_outer_dims(shape.len()).into_iter();
        outer.all(|dim| shape[dim] == 1 || self.dims.indices_batching_dims.contains(&dim))
    }
}

/// An element of an integer tensor that says where a window starts. The window fits if it is from 0 to `last`.
struct Start<'c> {
    tensor: Value<'c>,
    at: Vec<Index<'c>>,
    last: i64,
}

impl<'c> Start<'c> {
    fn clamped(&self, b: Builder<'c>) -> Index<'c> {
        if let Some(known) = self.constant().or((self.last == 0).then_some(0)) {
            return known.clamp(0, self.last).into();
        }
        let start = self.load(b);
        let floored = if start.is_unsigned() { start } else { start.max(start.int(0)) };
        floored.min(start.int(self.last)).to_index().into()
    }

    /// The start as it is. Adds to `fits` the conditions under which the window fits.
    fn tested(&self, b: Builder<'c>, fits: &mut Vec<Scalar<'c>>) -> Index<'c> {
        if let Some(known) = self.constant().filter(|known| (0..=self.last).contains(known)) {
            return known.into();
        }
        let start = self.load(b);
        fits.extend((!start.is_unsigned()).then(|| start.compare(Direction::Ge, start.int(0))));
        fits.push(start.compare(Direction::Le, start.int(self.last)));
        start.to_index().into()
    }

    fn constant(&self) -> Option<i64> {
        let value = splat(self.tensor).and_then(Attribute::as_int)?;
        Some(if value < 0 && self.tensor.ty().element().is_unsigned() { i64::MAX } else { value })
    }

    /// Loads the start in a type of at least 32 bits, in which `last` is positive.
    fn load(&self, b: Builder<'c>) -> Scalar<'c> {
        let start = load(b, self.tensor, &self.at);
        let width = if self.last > i32::MAX.into() { 64 } else { 32 };
        if start.width() < width { start.convert(Type::integer(b.context(), width)) } else { start }
    }
}
