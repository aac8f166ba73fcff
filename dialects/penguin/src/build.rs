//! Making penguin ops. Each body is a closure, which is given a builder inside the region and its arguments.

use floe_mlir::{Attribute, Builder, Op, Region, Type, Value};

use crate::{
    EmptyOp, Index, LoadOp, NestOp, RecurrenceOp, ReduceOp, ReshapeOp, ScalarCallOp, ScanOp, SortOp, StoreOp, UpdateOp,
    YieldOp,
};

/// What an update's body writes at one point.
pub struct Store<'c> {
    pub value: Value<'c>,
    pub indices: Vec<Index<'c>>,
    pub mask: Option<Value<'c>>,
}

/// The penguin ops, as methods of a builder.
pub trait Build<'c>: Copy + Into<Builder<'c>> {
    /// A nest with these result types, of which the first gives the axes. `body` takes the axes and gives the elements.
    fn nest(self, results: &[Type<'c>], body: impl FnOnce(Builder<'c>, &[Value<'c>]) -> Vec<Value<'c>>) -> Op<'c> {
        let b = self.into();
        let op = b.op(NestOp::NAME).results(results.iter().copied()).regions(1).build();
        fill(b, op.region(0), &axis_types(b, results[0].rank()), body);
        op
    }

    /// `body` takes the axes and gives the next values. `combine` takes the accumulated values and the next ones.
    fn reduce(
        self,
        extents: &[i64],
        inits: &[Value<'c>],
        body: impl FnOnce(Builder<'c>, &[Value<'c>]) -> Vec<Value<'c>>,
        combine: impl FnOnce(Builder<'c>, &[Value<'c>], &[Value<'c>]) -> Vec<Value<'c>>,
    ) -> Op<'c> {
        let b = self.into();
        let op = b.op(ReduceOp::NAME).operands(inits.iter().copied()).results(scalar_types(inits));
        let op = op.attribute("extents", Attribute::i64_array(b.context(), extents)).regions(2).build();
        fill(b, op.region(0), &axis_types(b, extents.len()), body);
        fill_combiner(b, op.region(1), &scalar_types(inits), combine);
        op
    }

    fn load(self, tensor: Value<'c>, indices: &[Index<'c>]) -> Value<'c> {
        let b = self.into();
        let (variables, coefficients) = Index::to_rows(indices);
        let op = b.op(LoadOp::NAME).operand(tensor).operands(variables).result(tensor.ty().element().signless());
        op.attribute("coefficients", Attribute::i64_array(b.context(), &coefficients)).value()
    }

    /// Applies the `arith` conversion `name` to a scalar, or in a nest to each element of a tensor.
    fn convert(self, name: &str, x: Value<'c>, element: Type<'c>) -> Value<'c> {
        let b = self.into();
        if !x.ty().is_tensor() {
            return b.op(name).operand(x).result(element).value();
        }
        let body = |b: Builder<'c>, axes: &[Value<'c>]| {
            let at: Vec<Index> = axes.iter().map(|&axis| axis.into()).collect();
            vec![b.convert(name, b.load(x, &at), element)]
        };
        b.nest(&[Type::tensor(&x.ty().shape(), element)], body).result(0)
    }

    /// An update that replaces elements. See [`UpdateOp::with_combiner`] and [`UpdateOp::with_unique`].
    fn update(
        self,
        dest: Value<'c>,
        extents: &[i64],
        body: impl FnOnce(Builder<'c>, &[Value<'c>]) -> Store<'c>,
    ) -> UpdateOp<'c> {
        let b = self.into();
        let op = b.op(UpdateOp::NAME).operand(dest).result(dest.ty());
        let op = op.attribute("extents", Attribute::i64_array(b.context(), extents)).regions(2).build();
        let inside = b.enter(op.region(0), &axis_types(b, extents.len()));
        inside.store(body(inside, &inside.block().arguments().collect::<Vec<_>>()));
        UpdateOp::cast(op).expect("an update was just built")
    }

    /// Ends an update's body.
    fn store(self, Store { value, indices, mask }: Store<'c>) -> Op<'c> {
        let b = self.into();
        let (variables, coefficients) = Index::to_rows(&indices);
        let op = b.op(StoreOp::NAME).operand_segments(&[&[value], &variables, mask.as_slice()]);
        op.attribute("coefficients", Attribute::i64_array(b.context(), &coefficients)).build()
    }

    /// `combine` takes the accumulated values and the next ones.
    fn scan(
        self,
        inputs: &[Value<'c>],
        dimension: usize,
        reverse: bool,
        combine: impl FnOnce(Builder<'c>, &[Value<'c>], &[Value<'c>]) -> Vec<Value<'c>>,
    ) -> Op<'c> {
        let b = self.into();
        let op = along(b, ScanOp::NAME, inputs, dimension).flag("reverse", reverse).build();
        fill_combiner(b, op.region(0), &scalar_types(inputs), combine);
        op
    }

    /// `steps` is a local nest of the gains and the inputs.
    fn recurrence(self, steps: Op<'c>, start: Value<'c>) -> Value<'c> {
        self.into().op(RecurrenceOp::NAME).operands(steps.results()).operand(start).result(steps.result(0).ty()).value()
    }

    /// `less` takes two elements of each input in turn.
    fn sort(
        self,
        inputs: &[Value<'c>],
        dimension: usize,
        less: impl FnOnce(Builder<'c>, &[Value<'c>]) -> Value<'c>,
    ) -> Op<'c> {
        let b = self.into();
        let op = along(b, SortOp::NAME, inputs, dimension).build();
        let pairs: Vec<_> = scalar_types(inputs).into_iter().flat_map(|ty| [ty, ty]).collect();
        fill(b, op.region(0), &pairs, |b, elements| vec![less(b, elements)]);
        op
    }

    /// Ends any region but an update's body.
    fn yield_values(self, values: &[Value<'c>]) -> Op<'c> {
        self.into().op(YieldOp::NAME).operands(values.iter().copied()).build()
    }

    fn empty(self, ty: Type<'c>) -> Value<'c> {
        self.into().op(EmptyOp::NAME).result(ty).value()
    }

    /// Builds nothing if `tensor` has the shape already.
    fn reshape(self, tensor: Value<'c>, shape: &[i64]) -> Value<'c> {
        let ty = Type::tensor(shape, tensor.ty().element());
        if ty == tensor.ty() { tensor } else { self.into().op(ReshapeOp::NAME).operand(tensor).result(ty).value() }
    }

    fn scalar_call(self, callee: &str, ins: &[Value<'c>], outs: &[Value<'c>]) -> Op<'c> {
        let b = self.into();
        let op = b.op(ScalarCallOp::NAME).operands([ins, outs].concat()).results(outs.iter().map(|out| out.ty()));
        op.attribute("callee", Attribute::symbol(b.context(), callee)).build()
    }
}

impl<'c> Build<'c> for Builder<'c> {}

impl<'c> UpdateOp<'c> {
    /// Makes each store write what `combine` gives for the old element and the new.
    pub fn with_combiner(self, combine: impl FnOnce(Builder<'c>, Value<'c>, Value<'c>) -> Value<'c>) -> Self {
        let element = scalar_types(&[self.dest()]);
        fill_combiner(Builder::before(*self), self.combiner(), &element, |b, old, new| {
            vec![combine(b, old[0], new[0])]
        });
        self
    }

    /// Promises, if `unique`, that no two points store to one element.
    pub fn with_unique(self, unique: bool) -> Self {
        if unique {
            self.set_attribute("unique", Attribute::unit(self.context()));
        }
        self
    }
}

fn along<'c, 'n>(
    b: Builder<'c>,
    name: &'n str,
    inputs: &[Value<'c>],
    dimension: usize,
) -> floe_mlir::OpBuilder<'c, 'n> {
    let op = b.op(name).operands(inputs.iter().copied()).results(inputs.iter().map(|input| input.ty()));
    op.attribute("dimension", Attribute::i64(b.context(), dimension as i64)).regions(1)
}

fn fill<'c>(
    b: Builder<'c>,
    region: Region<'c>,
    arguments: &[Type<'c>],
    body: impl FnOnce(Builder<'c>, &[Value<'c>]) -> Vec<Value<'c>>,
) {
    let inside = b.enter(region, arguments);
    inside.yield_values(&body(inside, &inside.block().arguments().collect::<Vec<_>>()));
}

fn fill_combiner<'c>(
    b: Builder<'c>,
    region: Region<'c>,
    types: &[Type<'c>],
    combine: impl FnOnce(Builder<'c>, &[Value<'c>], &[Value<'c>]) -> Vec<Value<'c>>,
) {
    fill(b, region, &types.repeat(2), |b, arguments| {
        let (accumulated, next) = arguments.split_at(types.len());
        combine(b, accumulated, next)
    });
}

fn axis_types(b: Builder<'_>, count: usize) -> Vec<Type<'_>> {
    vec![Type::index(b.context()); count]
}

/// The type of each scalar, or of each tensor's elements once they are loaded.
pub(crate) fn scalar_types<'c>(values: &[Value<'c>]) -> Vec<Type<'c>> {
    values.iter().map(|value| value.ty().element().signless()).collect()
}
