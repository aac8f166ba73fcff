//! Short ways to write loops, index arithmetic and memory accesses.

use floe_mlir::{Attribute, Builder, Op, Type, Value};
use floe_penguin::Index;
use floe_scalar::Predicate;

/// A row-major tensor inside a flat memref.
#[derive(Clone)]
pub struct Storage<'c> {
    pub memref: Value<'c>,
    pub start: Index<'c>,
    pub shape: Vec<i64>,
}

impl<'c> Storage<'c> {
    pub fn read(&self, b: Builder<'c>, indices: &[Index<'c>]) -> Value<'c> {
        b.op("memref.load")
            .operands([self.memref, self.position(b, indices)])
            .result(self.memref.ty().element())
            .value()
    }

    pub fn write(&self, b: Builder<'c>, indices: &[Index<'c>], value: Value<'c>) {
        b.op("memref.store").operands([value, self.memref, self.position(b, indices)]).build();
    }

    fn position(&self, b: Builder<'c>, indices: &[Index<'c>]) -> Value<'c> {
        b.evaluate(Index::flatten(indices, &self.shape) + self.start.clone())
    }
}

/// Takes the loops' indices and the carried values, and gives the values to carry on.
pub type LoopBody<'a, 'c> = &'a mut dyn FnMut(Builder<'c>, &[Value<'c>], &[Value<'c>]) -> Vec<Value<'c>>;

pub trait Loops<'c>: Copy + Into<Builder<'c>> {
    /// An `scf.for` over `0..trips`. `body` takes the index and the carried values.
    fn repeat(
        self,
        trips: i64,
        inits: &[Value<'c>],
        body: impl FnOnce(Builder<'c>, Value<'c>, &[Value<'c>]) -> Vec<Value<'c>>,
    ) -> Op<'c> {
        let b = self.into();
        let types: Vec<_> = inits.iter().map(|init| init.ty()).collect();
        let bounds = [0, trips, 1].map(|bound| b.index(bound));
        let op = b.op("scf.for").operands(bounds).operands(inits.iter().copied()).results(types.clone());
        let op = op.regions(1).build();
        let inside = b.enter(op.region(0), &[vec![Type::index(b.context())], types].concat());
        let arguments: Vec<_> = inside.block().arguments().collect();
        let carried = body(inside, arguments[0], &arguments[1..]);
        inside.op("scf.yield").operands(carried).build();
        op
    }

    /// One loop for each extent, outermost first. Gives the values that the last iteration carried.
    fn repeat_nested(self, extents: &[i64], inits: &[Value<'c>], body: LoopBody<'_, 'c>) -> Vec<Value<'c>> {
        let Some((&trips, inner)) = extents.split_first() else { return body(self.into(), &[], inits) };
        let outer = self.repeat(trips, inits, |b, index, carried| {
            b.repeat_nested(inner, carried, &mut |b, indices, carried| body(b, &[&[index], indices].concat(), carried))
        });
        outer.results().collect()
    }

    /// An `scf.if` with no results.
    fn when(self, condition: Value<'c>, body: impl FnOnce(Builder<'c>)) {
        let b = self.into();
        let inside = b.enter(b.op("scf.if").operand(condition).regions(2).build().region(0), &[]);
        body(inside);
        inside.op("scf.yield").build();
    }

    fn evaluate(self, index: impl Into<Index<'c>>) -> Value<'c> {
        let (b, Index { constant, terms }) = (self.into(), index.into());
        let scale = |(variable, by)| if by == 1 { variable } else { b.binary("arith.muli", variable, b.index(by)) };
        let addends = terms.into_iter().map(scale).chain((constant != 0).then(|| b.index(constant)));
        addends.reduce(|sum, addend| b.binary("arith.addi", sum, addend)).unwrap_or_else(|| b.index(0))
    }

    fn binary(self, name: &str, lhs: Value<'c>, rhs: Value<'c>) -> Value<'c> {
        self.into().op(name).operands([lhs, rhs]).result(lhs.ty()).value()
    }

    fn compare(self, predicate: Predicate, lhs: Value<'c>, rhs: Value<'c>) -> Value<'c> {
        let b = self.into();
        let number = Predicate::INTEGER.iter().position(|&found| found == predicate).expect("it compares integers");
        let op = b.op("arith.cmpi").operands([lhs, rhs]).result(Type::integer(b.context(), 1));
        op.attribute("predicate", Attribute::i64(b.context(), number as i64)).value()
    }

    fn select(self, condition: Value<'c>, on_true: Value<'c>, on_false: Value<'c>) -> Value<'c> {
        self.into().op("arith.select").operands([condition, on_true, on_false]).result(on_true.ty()).value()
    }

    fn index_cast(self, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        self.into().op("arith.index_cast").operand(value).result(to).value()
    }
}

impl<'c> Loops<'c> for Builder<'c> {}

pub fn as_indices<'c>(values: &[Value<'c>]) -> Vec<Index<'c>> {
    values.iter().map(|&value| value.into()).collect()
}
