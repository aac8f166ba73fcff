//! Lowers what has axes: nests, reduces and updates, and the scalar code inside every op.

use floe_mlir::{Block, Builder, Mapping, Op, Type, Value};
use floe_penguin::PARALLEL;
use floe_penguin::{AnyOp, Index, NestOp, RecurrenceOp, ReduceOp, UpdateOp};
use floe_scalar::{PROCESSORS, Predicate};
use rustc_hash::FxHashMap;

use super::loops::{Loops, Storage, as_indices};

/// The rounding error of a running total grows with its length, so a longer reduction of floats is done in chunks.
const LONGEST_RUNNING_TOTAL: i64 = 4096;

/// The state of writing one scalar program.
pub struct Lowering<'c> {
    entry: Block<'c>,
    tensors: FxHashMap<Value<'c>, Storage<'c>>,
    scalars: Mapping<'c>,
    /// The types of the tensors that the caller must add to the `outs`.
    scratch: Vec<Type<'c>>,
    /// The index of the parallel loop and its trips, once inside it.
    parallel: Option<(Value<'c>, i64)>,
}

impl<'c> Lowering<'c> {
    /// Gives the function that `b` builds in a parameter for each tensor.
    pub fn new(b: Builder<'c>, tensors: impl Iterator<Item = Value<'c>>) -> Self {
        let parameter = |tensor: Value<'c>| {
            let ty = tensor.ty();
            let memref = Type::memref(&[ty.element_count()], ty.element().signless(), None);
            (
                tensor,
                Storage { memref: b.block().add_argument(memref, b.location()), start: 0.into(), shape: ty.shape() },
            )
        };
        let tensors = tensors.map(parameter).collect();
        Self { entry: b.block(), tensors, scalars: Mapping::new(), scratch: Vec::new(), parallel: None }
    }

    pub fn into_scratch(self) -> Vec<Type<'c>> {
        self.scratch
    }

    pub fn storage(&self, tensor: Value<'c>) -> Storage<'c> {
        self.tensors[&tensor].clone()
    }

    /// Room for a tensor of type `ty`. In a parallel loop, each processor has its own.
    pub fn scratch(&mut self, b: Builder<'c>, ty: Type<'c>) -> Storage<'c> {
        let (element, count) = (ty.element().signless(), ty.element_count());
        let (copies, start) = match self.parallel {
            Some((index, trips)) => {
                let processor = b.binary("arith.andi", index, b.index(PROCESSORS as i64 - 1));
                (trips.min(PROCESSORS as i64), Index::from(processor) * count)
            }
            None => (1, 0.into()),
        };
        self.scratch.push(Type::tensor(&[copies * count], element));
        let memref = self.entry.add_argument(Type::memref(&[copies * count], element, None), b.location());
        Storage { memref, start, shape: ty.shape() }
    }

    /// Visits independent points, with one axis spread over the processors.
    pub fn in_parallel(
        &mut self,
        b: Builder<'c>,
        extents: &[i64],
        mut visit: impl FnMut(&mut Self, Builder<'c>, &[Value<'c>]),
    ) {
        let Some(axis) = parallel_axis(extents) else { return self.in_order(b, extents, visit) };
        let others = [&extents[..axis], &extents[axis + 1..]].concat();
        let outer = b.repeat(extents[axis], &[], |b, index, _| {
            self.parallel = Some((index, extents[axis]));
            self.in_order(b, &others, |this, b, point| {
                visit(this, b, &[&point[..axis], &[index], &point[axis..]].concat())
            });
            Vec::new()
        });
        PARALLEL.mark(outer);
    }

    /// Visits points in row-major order.
    pub fn in_order(
        &mut self,
        b: Builder<'c>,
        extents: &[i64],
        mut visit: impl FnMut(&mut Self, Builder<'c>, &[Value<'c>]),
    ) {
        b.repeat_nested(extents, &[], &mut |b, point, _| {
            visit(self, b, point);
            Vec::new()
        });
    }

    pub fn outer_nest(&mut self, b: Builder<'c>, nest: NestOp<'c>) {
        self.in_parallel(b, &nest.extents(), |this, b, point| this.nest_point(b, nest, point));
    }

    fn local_nest(&mut self, b: Builder<'c>, nest: NestOp<'c>) {
        for result in nest.results() {
            let storage = self.scratch(b, result.ty());
            self.tensors.insert(result, storage);
        }
        self.in_order(b, &nest.extents(), |this, b, point| this.nest_point(b, nest, point));
    }

    fn recurrence(&mut self, b: Builder<'c>, op: RecurrenceOp<'c>) {
        let states = self.scratch(b, op.result().ty());
        b.repeat_nested(&states.shape, &[self.scalars.lookup(op.start())], &mut |b, point, before| {
            let [gain, input] = [op.gains(), op.inputs()].map(|row| self.tensors[&row].read(b, &as_indices(point)));
            let state = b.binary("arith.addf", b.binary("arith.mulf", gain, before[0]), input);
            states.write(b, &as_indices(point), state);
            vec![state]
        });
        self.tensors.insert(op.result(), states);
    }

    fn nest_point(&mut self, b: Builder<'c>, nest: NestOp<'c>, point: &[Value<'c>]) {
        for (result, element) in nest.results().into_iter().zip(self.inline(b, nest.body_block(), point)) {
            let write = |b| self.tensors[&result].write(b, &as_indices(point), element);
            let lacked = result.ty().shape().into_iter().zip(nest.extents()).map(|(own, whole)| own != whole);
            let steps = point.iter().zip(lacked).filter_map(|(&step, is_lacked)| is_lacked.then_some(step));
            match steps.reduce(|sum, step| b.binary("arith.addi", sum, step)) {
                Some(steps) => b.when(b.compare(Predicate::Eq, steps, b.index(0)), write),
                None => write(b),
            }
        }
    }

    pub fn update(&mut self, b: Builder<'c>, update: UpdateOp<'c>) {
        let visit = |this: &mut Self, b, point: &[Value<'c>]| this.update_point(b, update, point);
        if update.unique() {
            self.in_parallel(b, &update.extents(), visit);
        } else {
            self.in_order(b, &update.extents(), visit);
        }
    }

    fn update_point(&mut self, b: Builder<'c>, update: UpdateOp<'c>, point: &[Value<'c>]) {
        self.inline(b, update.body_block(), point);
        let store = update.store();
        let (dest, at) = (self.storage(update.result()), self.indices(store.indices()));
        let (new, mask) = (self.scalars.lookup(store.value()), store.mask().map(|mask| self.scalars.lookup(mask)));
        let mut write = |b| {
            let combined = |combiner| self.inline(b, combiner, &[dest.read(b, &at), new])[0];
            dest.write(b, &at, update.combiner().first_block().map_or(new, combined));
        };
        match mask {
            Some(mask) => b.when(mask, write),
            None => write(b),
        }
    }

    fn reduce(&mut self, b: Builder<'c>, reduce: ReduceOp<'c>) -> Vec<Value<'c>> {
        let inits: Vec<_> = reduce.operands().map(|init| self.scalars.lookup(init)).collect();
        let extents = reduce.extents();
        let points = extents.iter().copied().fold(1, i64::saturating_mul);
        if points > LONGEST_RUNNING_TOTAL && inits.iter().any(|init| init.ty().is_float()) {
            return self.reduce_in_chunks(b, reduce, &inits, points);
        }
        b.repeat_nested(&extents, &inits, &mut |b, point, totals| {
            let next = self.inline(b, reduce.body_block(), point);
            self.inline(b, reduce.combiner().block(), &[totals, &next].concat())
        })
    }

    /// Carries the totals and those of the current chunk. A chunk starts from its first element, since the inits need
    /// not be neutral, and holds about the square root of the points.
    fn reduce_in_chunks(
        &mut self,
        b: Builder<'c>,
        reduce: ReduceOp<'c>,
        inits: &[Value<'c>],
        points: i64,
    ) -> Vec<Value<'c>> {
        let (extents, combiner) = (reduce.extents(), reduce.combiner().block());
        let last_in_chunk = (1 << (points.ilog2() / 2)) - 1;
        let select = |b: Builder<'c>, condition, on_true: &[Value<'c>], on_false: &[Value<'c>]| -> Vec<_> {
            on_true.iter().zip(on_false).map(|(&on_true, &on_false)| b.select(condition, on_true, on_false)).collect()
        };
        let carried = b.repeat_nested(&extents, &inits.repeat(2), &mut |b, point, carried| {
            let (totals, chunk) = carried.split_at(inits.len());
            let position = b.evaluate(Index::flatten(&as_indices(point), &extents));
            let in_chunk = b.binary("arith.andi", position, b.index(last_in_chunk));
            let is = |value, constant| b.compare(Predicate::Eq, value, b.index(constant));
            let (starts, ends) =
                (is(in_chunk, 0), b.binary("arith.ori", is(in_chunk, last_in_chunk), is(position, points - 1)));

            let next = self.inline(b, reduce.body_block(), point);
            let chunk = select(b, starts, &next, &self.inline(b, combiner, &[chunk, &next].concat()));
            [select(b, ends, &self.inline(b, combiner, &[totals, &chunk].concat()), totals), chunk].concat()
        });
        carried[..inits.len()].to_vec()
    }

    /// Emits a region's ops for these arguments, and gives the operands of its terminator.
    pub fn inline(&mut self, b: Builder<'c>, block: Block<'c>, arguments: &[Value<'c>]) -> Vec<Value<'c>> {
        self.scalars.extend(block.arguments().zip(arguments.iter().copied()));
        let terminator = block.terminator();
        block.ops().take_while(|&op| op != terminator).for_each(|op| self.op(b, op));
        terminator.operands().map(|value| self.scalars.lookup(value)).collect()
    }

    /// Emits an op that may stand in a body.
    pub fn op(&mut self, b: Builder<'c>, op: Op<'c>) {
        let b = b.at(op.location());
        match AnyOp::cast(op) {
            Some(AnyOp::Load(load)) => {
                let element = self.tensors[&load.tensor()].read(b, &self.indices(load.indices()));
                self.scalars.insert(load.result(), element);
            }
            Some(AnyOp::Reduce(reduce)) => {
                let totals = self.reduce(b, reduce);
                self.scalars.extend(op.results().zip(totals));
            }
            Some(AnyOp::Nest(nest)) => self.local_nest(b, nest),
            Some(AnyOp::Recurrence(recurrence)) => self.recurrence(b, recurrence),
            _ => drop(b.clone_op(op, &mut self.scalars)),
        }
    }

    fn indices(&self, indices: Vec<Index<'c>>) -> Vec<Index<'c>> {
        indices.iter().map(|index| index.substitute(|variable| self.scalars.lookup(variable).into())).collect()
    }
}

/// The axis to spread over the processors: the outermost that keeps them three quarters busy, which leaves accesses
/// in the order of memory where it can, or else the one that keeps them busiest.
fn parallel_axis(extents: &[i64]) -> Option<usize> {
    let percent_busy = |extent: u64| 100.0 * extent as f64 / extent.next_multiple_of(PROCESSORS) as f64;
    let candidates = extents.iter().enumerate().filter(|&(_, &extent)| extent > 1);
    candidates.rev().max_by_key(|&(_, &extent)| (percent_busy(extent as u64) as u32).min(75)).map(|(axis, _)| axis)
}
