//! Lowers the ops that move elements to places that depend on data.
//!
//! Reads and dynamic updates clamp their starts, and scatters mask the windows that do not fit. So every access that
//! happens is in bounds. A start that follows from its position, and always fits, is an index like any other.

use floe_hlo::{
    Direction, Indexing,
    stablehlo::{DynamicSliceOp, DynamicUpdateSliceOp, GatherOp, ScatterOp, SortOp},
};
use floe_mlir::{Attribute, Builder, Op, Type, Value};
use floe_penguin::{Build, Index, Store};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;

use super::{
    body::{apply, convert, evaluate, is_empty, load, point, tabulate, zeros},
    scalar::Scalar,
};
use crate::known::{Affine, Known, Starts, indices_of, source_of_entry, splat};

/// What is known of the indices of each gather and scatter.
pub struct KnownStarts<'c>(FxHashMap<Op<'c>, Starts>);

impl<'c> KnownStarts<'c> {
    pub fn of(module: Op<'c>) -> Self {
        let mut known = Known::of(module);
        let starts = |op: Op<'c>| {
            let (indices, dims) = indices_of(op)?;
            Some((op, known.starts(indices, dims.index_vector_dim, dims.index_map.len())))
        };
        Self(module.walk().filter_map(starts).collect())
    }
}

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

pub fn gather<'c>(b: Builder<'c>, op: GatherOp<'c>, known: &KnownStarts<'c>) -> Value<'c> {
    // A collapsed dimension may have no element to read, and then the result is unspecified.
    if is_empty(op.operand()) {
        return zeros(b, op.result().ty());
    }
    let mut windows = Windows::new(op.indexing(), op.operand(), op.start_indices(), op.result());
    windows.follow(&known.0[&*op]);
    let slices = tabulate(b, Type::tensor(&windows.extents(), op.result().ty().element()), |b, axes| {
        load(b, op.operand(), &windows.operand_indices(axes, |start| start.clamped(b)))
    });
    b.reshape(slices, &op.result().ty().shape())
}

/// Makes one update for each input. `hlo-decompose` has seen that the combiner keeps them apart.
pub fn scatter<'c>(b: Builder<'c>, op: ScatterOp<'c>, known: &KnownStarts<'c>) -> Vec<Value<'c>> {
    let by_data = Windows::new(op.indexing(), op.operand(0), op.scatter_indices(), op.updates()[0]);
    let mut by_position = by_data.clone();
    by_position.follow(&known.0[&*op]);
    // Transfers can put windows that meet in order only if offsets place them.
    let windows = if by_position.never_meet() { by_position } else { by_data };
    let unique = op.unique_indices() == Some(true) || windows.never_meet();
    let (block, count) = (op.body_block(), op.result_count());

    let scatter_one = |(number, (input, updates)): (usize, (Value<'c>, Value<'c>))| {
        let element = op.result(number).ty().element();
        let dest = convert(b, input, element);
        if is_empty(updates) {
            return dest;
        }
        let update = b.update(dest, &windows.extents(), |b, axes| {
            let mut fits = Vec::new();
            let indices = windows.operand_indices(axes, |start| start.tested(b, &mut fits));
            let mask = fits.into_iter().reduce(|all, one| all & one).map(|all| all.value);
            Store { value: load(b, updates, &windows.point(axes)).convert(element).value, indices, mask }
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
#[derive(Clone)]
struct Windows<'c> {
    dims: Indexing,
    indices: Value<'c>,
    /// The dimension of the operand that each of `dims.window_dims` runs along.
    operand_dims: Vec<usize>,
    /// For each dimension of the operand, the width of a window and the last start at which one fits.
    widths: Vec<i64>,
    last_starts: Vec<i64>,
    /// For each dimension of the slices, the extents of its axes: one, or an outer and an inner digit.
    axes: Vec<Vec<i64>>,
    /// For each entry of an index vector that is known: its value, as a function of all those axes.
    known: Vec<Option<Affine>>,
}

impl<'c> Windows<'c> {
    fn new(dims: Indexing, operand: Value<'c>, indices: Value<'c>, slices: Value<'c>) -> Self {
        let operand_dims = dims.operand_window_dims(operand.ty().rank());
        let widths = dims.window_shape(operand.ty().rank(), &slices.ty().shape());
        let last_starts = izip!(operand.ty().shape(), &widths).map(|(size, width)| size - width).collect();
        let axes = slices.ty().shape().into_iter().map(|size| vec![size]).collect();
        Self { known: vec![None; dims.index_map.len()], dims, indices, operand_dims, widths, last_starts, axes }
    }

    /// Each dimension of the slices that runs over the index vectors, with the same dimension of the indices.
    fn outer_dims(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        izip!(self.dims.slices_outer_dims(self.axes.len()), self.dims.indices_outer_dims(self.indices.ty().rank()))
    }

    /// Takes over the entries of `starts` at which every window fits.
    fn follow(&mut self, starts: &Starts) {
        let digits = starts.digits(&self.indices.ty().shape());
        let fitting = izip!(&starts.entries, &self.dims.index_map).map(|(entry, &dim)| {
            let fits = |(low, high)| low >= 0 && high <= self.last_starts[dim];
            entry.as_ref().filter(|entry| fits(entry.bounds(&digits)))
        });
        let fitting = fitting.collect_vec();
        if fitting.iter().all(Option::is_none) {
            return;
        }

        // The digit of the indices that each axis is, unless it runs over a window.
        let mut sources = vec![vec![None]; self.axes.len()];
        for (own, theirs) in self.outer_dims() {
            let own_digits = 2 * theirs..2 * theirs + if digits[2 * theirs + 1] > 1 { 2 } else { 1 };
            self.axes[own] = digits[own_digits.clone()].to_vec();
            sources[own] = own_digits.map(Some).collect();
        }
        let by_axis = |entry: &Affine| Affine {
            constant: entry.constant,
            steps: sources.iter().flatten().map(|digit| digit.map_or(0, |digit| entry.steps[digit])).collect(),
        };
        self.known = fitting.into_iter().map(|entry| entry.map(by_axis)).collect();
    }

    fn extents(&self) -> Vec<i64> {
        self.axes.concat()
    }

    /// The indices of the element of the slices at `axes`.
    fn point(&self, axes: &[Value<'c>]) -> Vec<Index<'c>> {
        let mut axes = axes.iter();
        let index = |extents: &Vec<i64>| {
            izip!(extents, &mut axes).fold(Index::from(0), |outer, (&extent, &axis)| outer * extent + axis)
        };
        self.axes.iter().map(index).collect()
    }

    /// The place in the operand of the element of the slices at `axes`. `resolve` reads each entry that is not known.
    fn operand_indices(&self, axes: &[Value<'c>], mut resolve: impl FnMut(Start<'c>) -> Index<'c>) -> Vec<Index<'c>> {
        let (dims, point) = (&self.dims, self.point(axes));
        let mut at = vec![Index::default(); self.indices.ty().rank()];
        self.outer_dims().for_each(|(own, theirs)| at[theirs] = point[own].clone());

        let mut place = vec![Index::default(); self.last_starts.len()];
        izip!(&self.operand_dims, &dims.window_dims).for_each(|(&dim, &own)| place[dim] = point[own].clone());
        for (&dim, &batch) in izip!(&dims.operand_batching_dims, &dims.indices_batching_dims) {
            place[dim] = at[batch].clone();
        }
        for (entry, &dim, known) in izip!(0.., &dims.index_map, &self.known) {
            let (tensor, entry) = source_of_entry(self.indices, dims.index_vector_dim, entry);
            if let Some(index) = at.get_mut(dims.index_vector_dim) {
                *index = entry.into();
            }
            let start = match known {
                Some(known) => izip!(axes, &known.steps)
                    .fold(Index::from(known.constant), |sum, (&axis, &step)| sum + Index::from(axis) * step),
                None => resolve(Start { tensor, at: at.clone(), last: self.last_starts[dim] }),
            };
            place[dim] = start + place[dim].clone();
        }
        place
    }

    /// Whether any two index vectors differ in their batch, or in a known entry by at least a window's width.
    fn never_meet(&self) -> bool {
        let extents = self.extents();
        let mut told_apart = vec![false; extents.len()];
        for (known, &dim) in izip!(&self.known, &self.dims.index_map) {
            let Some(known) = known else { continue };
            let moving = known.steps.iter().positions(|&step| step != 0).sorted_by_key(|&axis| known.steps[axis].abs());
            let widened = |reach: i64, axis: usize| {
                let step = known.steps[axis].abs();
                (step >= reach).then_some(reach + step * (extents[axis] - 1))
            };
            if moving.clone().try_fold(self.widths[dim], widened).is_some() {
                moving.for_each(|axis| told_apart[axis] = true);
            }
        }
        self.outer_dims().all(|(own, theirs)| {
            let first: usize = self.axes[..own].iter().map(Vec::len).sum();
            let mut axes = first..first + self.axes[own].len();
            self.dims.indices_batching_dims.contains(&theirs) || axes.all(|axis| extents[axis] == 1 || told_apart[axis])
        })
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
