//! From a kernel to a penguin op. Each scalar goes in the outermost body that binds its axes.

use floe_isa::DType;
use floe_mlir::{Attribute, Builder, Op, Type, Value};
use floe_penguin::plan::{BLOCKS, DMA_SHARE, DMA_SUMS, DMA_TRANSPOSES, LANES, ORDER, SHARD, VECTOR_TRANSPOSES};
use floe_penguin::{Build, Index, UNIQUE_RUN, UpdateOp};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{ValueTable, scalar_type};
use crate::kernel::{Address, Axis, AxisSet, Expr, Kernel, Linear, NodeId, Operator, Source, Store, TensorId};
use crate::plan::Plan;

impl<'c> ValueTable<'c> {
    /// Puts `kernel` in the place of `op`, a nest or an update with results of the same sizes.
    pub fn replace(&self, op: Op<'c>, kernel: &Kernel, plan: Option<&Plan>) {
        let b = Builder::before(op);
        let written = match UpdateOp::cast(op) {
            Some(update) if kernel.store.is_some() => self.update(b, update.dest(), kernel, plan),
            _ => self.nest(b, &op.results().map(|result| result.ty().element()).collect_vec(), kernel, plan),
        };
        op.replace_with(written.results().zip(op.results()).map(|(new, old)| b.reshape(new, &old.ty().shape())));
    }

    /// Builds the nest `kernel` before `op`, and numbers its results.
    pub fn insert_before(&mut self, op: Op<'c>, kernel: &Kernel) -> Vec<TensorId> {
        let elements = kernel.results.iter().map(|&result| scalar_type(op.context(), kernel.graph[result].dtype));
        let nest = self.nest(Builder::before(op), &elements.collect_vec(), kernel, None);
        nest.results().map(|result| self.tensor(result)).collect()
    }

    /// Puts `tensor` in the place of `op`, which has one result of its size.
    pub fn stand_for(&self, op: Op<'c>, tensor: TensorId) {
        op.replace_with([Builder::before(op).reshape(self[tensor], &op.result(0).ty().shape())]);
    }

    /// Builds `kernel` before `op`, as an update of `dest`, and numbers its result.
    pub fn update_before(&mut self, op: Op<'c>, dest: TensorId, kernel: &Kernel) -> TensorId {
        let update = self.update(Builder::before(op), self[dest], kernel, None);
        self.tensor(update.result(0))
    }

    /// Builds the nest `kernel` before the op of `result`, and gives it the type of that.
    pub fn like(&self, result: Value<'c>, kernel: &Kernel) -> Value<'c> {
        self.like_all(&[result], result.defining_op().expect("it is a result"), kernel)[0]
    }

    /// Builds the nest `kernel` before `op`, and gives its results the types of `results`.
    fn like_all(&self, results: &[Value<'c>], op: Op<'c>, kernel: &Kernel) -> Vec<Value<'c>> {
        let b = Builder::before(op);
        let nest = self.nest(b, &results.iter().map(|result| result.ty().element()).collect_vec(), kernel, None);
        nest.results().zip(results).map(|(new, old)| b.reshape(new, &old.ty().shape())).collect()
    }

    /// Puts the nest `kernel` before `op`, in the place of the ops of `results`. No user that stays may come earlier.
    pub fn replace_all(&self, results: &[Value<'c>], op: Op<'c>, kernel: &Kernel) {
        let new = self.like_all(results, op, kernel);
        let is_above = |view: &Op<'c>| view.block() == op.block() && view.is_before(op);
        for view in results.iter().copied().flat_map(super::reshapes).filter(is_above).collect_vec() {
            Builder::before(op).move_op(view);
        }
        results.iter().zip(new).for_each(|(old, new)| old.replace_all_uses_with(new));
    }

    /// Builds `kernel` as a nest with results of these element types.
    fn nest(&self, b: Builder<'c>, elements: &[Type<'c>], kernel: &Kernel, plan: Option<&Plan>) -> Op<'c> {
        let mut writer = Writer::new(self, kernel, plan);
        let types =
            elements.iter().enumerate().map(|(at, &element)| Type::tensor(&kernel.shape_of_result(at), element));
        let types = types.collect_vec();
        let op =
            b.nest(&types, |b, values| writer.inside(b, &kernel.axes, values, |writer| writer.all(&kernel.results)));
        writer.mark_top(op)
    }

    fn update(&self, b: Builder<'c>, dest: Value<'c>, kernel: &Kernel, plan: Option<&Plan>) -> Op<'c> {
        let Some(Store { address, mask, combined, unique, unique_run, .. }) = &kernel.store else {
            unreachable!("an update stores")
        };
        let mut writer = Writer::new(self, kernel, plan);
        let shape = writer.shape_for(address, dest.ty().shape());
        let update = b.update(b.reshape(dest, &shape), &kernel.shape(), |b, values| {
            writer.inside(b, &kernel.axes, values, |writer| floe_penguin::Store {
                value: writer.value(kernel.results[0]),
                mask: mask.map(|mask| writer.value(mask)),
                indices: writer.indices(address, &shape),
            })
        });
        if let Some(combined) = combined {
            update.with_combiner(|b, old, new| writer.combine(b, &[*combined], &[old, new])[0]);
        }
        if *unique_run > 1 {
            UNIQUE_RUN.set(*update, Attribute::i64(b.context(), *unique_run));
        }
        writer.mark_top(*update.with_unique(*unique))
    }
}

struct Writer<'a, 'c> {
    table: &'a ValueTable<'c>,
    kernel: &'a Kernel,
    plan: Option<&'a Plan>,
    /// The open bodies, outermost first: the axes that each binds, and where its next op goes.
    bodies: Vec<(AxisSet, Builder<'c>)>,
    axes: FxHashMap<Axis, Value<'c>>,
    values: FxHashMap<NodeId, Value<'c>>,
}

impl<'a, 'c> Writer<'a, 'c> {
    fn new(table: &'a ValueTable<'c>, kernel: &'a Kernel, plan: Option<&'a Plan>) -> Self {
        Self { table, kernel, plan, bodies: Vec::new(), axes: FxHashMap::default(), values: FxHashMap::default() }
    }

    fn inside<T>(
        &mut self,
        b: Builder<'c>,
        axes: &[Axis],
        values: &[Value<'c>],
        fill: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.axes.extend(axes.iter().copied().zip(values.iter().copied()));
        let around =
            self.bodies.last_mut().map(|body| std::mem::replace(&mut body.1, Builder::before(b.block().parent())));
        self.bodies.push((AxisSet::of(axes), b));
        let filled = fill(self);
        self.bodies.pop();
        self.bodies.last_mut().zip(around).into_iter().for_each(|(body, around)| body.1 = around);
        filled
    }

    fn mark(&self, op: Op<'c>, axes: &[Axis]) -> Op<'c> {
        if let Some(plan) = self.plan {
            let blocks = axes.iter().map(|&axis| plan.block(axis)).collect_vec();
            BLOCKS.set(op, Attribute::i64_array(op.context(), &blocks));
        }
        op
    }

    /// Writes the plan on the outermost op. What has its default is left out.
    fn mark_top(&self, op: Op<'c>) -> Op<'c> {
        let Some(plan) = self.plan else { return op };
        let context = op.context();
        let axes = &self.kernel.axes;
        let position = |axis: &Axis| axes.iter().take_while(|&other| other != axis).count() as i64;
        if let Some(lanes) = plan.lanes {
            LANES.set(op, Attribute::i64(context, position(&lanes)));
        }
        if plan.order != *axes {
            ORDER.set(op, Attribute::i64_array(context, &plan.order.iter().map(position).collect_vec()));
        }
        if let Some(shard) = plan.shard {
            SHARD.set(op, Attribute::i64_array(context, &[position(&shard.axis), shard.cut]));
        }
        if plan.vector_transposes {
            VECTOR_TRANSPOSES.mark(op);
        }
        if plan.dma_transposes {
            DMA_TRANSPOSES.mark(op);
        }
        for (attribute, value) in [(&DMA_SHARE, plan.dma_share), (&DMA_SUMS, plan.dma_sums)] {
            if value > 0 {
                attribute.set(op, Attribute::i64(context, value));
            }
        }
        self.mark(op, axes)
    }

    fn all(&mut self, nodes: &[NodeId]) -> Vec<Value<'c>> {
        nodes.iter().map(|&node| self.value(node)).collect()
    }

    fn value(&mut self, id: NodeId) -> Value<'c> {
        if let Some(&value) = self.values.get(&id) {
            return value;
        }
        let node = &self.kernel.graph[id];
        let depth = self.bodies.iter().rposition(|body| body.0.meets(node.axes)).unwrap_or(0);
        let inner = self.bodies.split_off(depth + 1);
        let value = crate::deep(|| self.build(self.bodies[depth].1.at(self.table.locations[node.location]), id));
        self.bodies.extend(inner);
        self.values.insert(id, value);
        value
    }

    fn build(&mut self, b: Builder<'c>, id: NodeId) -> Value<'c> {
        let graph = &self.kernel.graph;
        let extents = |axes: &[Axis]| axes.iter().map(|&axis| graph.extent(axis)).collect_vec();
        match &graph[id].expr {
            Expr::Constant(_) | Expr::Apply(..) => {
                let operands = self.all(&graph[id].expr.operands());
                self.scalar(b, id, &operands)
            }
            Expr::Index(linear) => self.position(b, linear),
            Expr::Load(source, address) => {
                let tensor = match *source {
                    Source::Local(local) => self.value(local),
                    Source::Tensor(tensor) => {
                        let shape = self.shape_for(address, self.table[tensor].ty().shape());
                        Builder::before(self.bodies[0].1.block().parent()).reshape(self.table[tensor], &shape)
                    }
                };
                b.load(tensor, &self.indices(address, &tensor.ty().shape()))
            }
            Expr::Local { axes, body } => {
                let ty = Type::tensor(&extents(axes), scalar_type(b.context(), graph[id].dtype));
                let (elements, start) = match graph.as_apply(*body) {
                    Some((Operator::Recurrence, operands)) => (&operands[..2], Some(self.value(operands[2]))),
                    _ => (std::slice::from_ref(body), None),
                };
                let types = vec![ty; elements.len()];
                let op = b.nest(&types, |b, values| self.inside(b, axes, values, |writer| writer.all(elements)));
                let op = self.mark(op, axes);
                start.map_or(op.result(0), |start| b.recurrence(op, start))
            }
            Expr::Reduce(reduction) => {
                let inits = self.all(&reduction.inits);
                let combiner = Writer::new(self.table, self.kernel, None);
                let op = b.reduce(
                    &extents(&reduction.axes),
                    &inits,
                    |b, values| self.inside(b, &reduction.axes, values, |writer| writer.all(&reduction.bodies)),
                    |b, old, new| combiner.combine(b, &reduction.combined, &[old, new].concat()),
                );
                self.mark(op, &reduction.axes).result(0)
            }
            Expr::Extract(reduction, position) => {
                self.value(*reduction).defining_op().expect("a reduction is an op").result(*position)
            }
            Expr::Argument(_) => unreachable!("only a combiner has arguments"),
        }
    }

    /// A constant, or an operator on `operands`.
    fn scalar(&self, b: Builder<'c>, id: NodeId, operands: &[Value<'c>]) -> Value<'c> {
        let graph = &self.kernel.graph;
        let ty = scalar_type(b.context(), graph[id].dtype);
        match (graph.as_constant(id), graph.as_apply(id)) {
            (Some(value), _) if ty.is_float() => b.float(ty, value),
            (Some(value), _) => b.int(ty, value as i64),
            (_, Some((operator, _))) => {
                let value = apply(b, operator, operands, ty);
                self.table.fast_math.write(value.defining_op().expect("it was just built"), graph[id].fast_math);
                value
            }
            _ => unreachable!("a combiner holds only constants and operators"),
        }
    }

    fn combine(&self, b: Builder<'c>, results: &[NodeId], arguments: &[Value<'c>]) -> Vec<Value<'c>> {
        let graph = &self.kernel.graph;
        let mut values = FxHashMap::<NodeId, Value>::default();
        let uses = graph.use_counts(results);
        for (id, node) in graph.nodes().filter(|(id, _)| uses[id.index()] > 0) {
            let value = match node.expr {
                Expr::Argument(position) => arguments[position],
                _ => self.scalar(b, id, &node.expr.operands().iter().map(|operand| values[operand]).collect_vec()),
            };
            values.insert(id, value);
        }
        results.iter().map(|result| values[result]).collect()
    }

    /// `linear` as an `i32`.
    fn position(&self, b: Builder<'c>, linear: &Linear) -> Value<'c> {
        let ty = scalar_type(b.context(), DType::I32);
        let terms = linear.terms().iter().map(|(axis, factor)| {
            let step = b.op("arith.index_cast").operand(self.axes[axis]).result(ty).value();
            if *factor == 1 { step } else { apply(b, Operator::MulI, &[step, b.int(ty, *factor)], ty) }
        });
        let constant = if linear.constant == 0 { None } else { Some(b.int(ty, linear.constant)) };
        let sum = terms.chain(constant).reduce(|sum, term| apply(b, Operator::AddI, &[sum, term], ty));
        sum.expect("an index has a term")
    }

    /// A shape in which `address` has an index for each dimension: the tensor's `own` if that will do.
    fn shape_for(&self, address: &Address, own: Vec<i64>) -> Vec<i64> {
        let size: i64 = own.iter().product();
        let steps = address.linear.terms().iter().map(|term| term.1).chain(address.data.iter().map(|term| term.1));
        let mut strides = vec![size];
        for stride in steps.map(i64::abs).chain([1]).sorted().rev().dedup() {
            strides.extend(strides.last().filter(|&&outer| outer > stride && outer % stride == 0).map(|_| stride));
        }
        let by_strides = strides.iter().tuple_windows().map(|(outer, inner)| outer / inner).collect();
        let fits = |shape: &Vec<i64>| {
            let has_dimension = |term: &(NodeId, i64)| dimension_with_stride(shape, term.1).is_some();
            address.linear.delinearize(shape, &self.kernel.graph.extents).is_ok()
                && address.data.iter().all(has_dimension)
        };
        if fits(&own) {
            return own;
        }
        // A start that depends on data may carry from one dimension into the next, unless the tensor has them itself.
        if address.data.is_empty() && fits(&by_strides) { by_strides } else { vec![size] }
    }

    /// For a `shape` from [`Self::shape_for`].
    fn indices(&mut self, address: &Address, shape: &[i64]) -> Vec<Index<'c>> {
        let parts =
            address.linear.delinearize(shape, &self.kernel.graph.extents).unwrap_or(vec![address.linear.clone()]);
        let index = |part: &Linear| {
            let term = |sum, (axis, factor): &(Axis, i64)| sum + Index::from(self.axes[axis]) * *factor;
            part.terms().iter().fold(Index::from(part.constant), term)
        };
        let mut indices = parts.iter().map(index).collect_vec();
        for &(node, stride) in &address.data {
            let value = self.value(node);
            let b = self.bodies.last().expect("a body is open").1;
            let start = Index::from(b.op("arith.index_cast").operand(value).result(Type::index(b.context())).value());
            let (dimension, factor) = dimension_with_stride(shape, stride).map_or((0, stride), |found| (found, 1));
            indices[dimension] = start * factor + indices[dimension].clone();
        }
        indices
    }
}

fn dimension_with_stride(shape: &[i64], stride: i64) -> Option<usize> {
    (0..shape.len()).find(|&dimension| shape[dimension] > 1 && shape[dimension + 1..].iter().product::<i64>() == stride)
}

fn apply<'c>(b: Builder<'c>, operator: Operator, operands: &[Value<'c>], ty: Type<'c>) -> Value<'c> {
    let predicate = operator.predicate().map(|number| ("predicate", Attribute::i64(b.context(), number)));
    b.op(operator.name()).operands(operands.iter().copied()).attributes(predicate).result(ty).value()
}
