//! Making, moving and cloning ops at an insertion point.

use mlir_sys::*;
use rustc_hash::FxHashMap;

use crate::{
    Attribute, Block, Context, Location, Op, Region, Type, Value,
    glue::{ffi, string_ref},
    view::OPERAND_SEGMENTS,
};

/// An insertion point and the location to give new ops. Ops appear in the order in which they are built.
#[derive(Clone, Copy)]
pub struct Builder<'c> {
    block: Block<'c>,
    /// The op to insert before, or none for the block's end.
    anchor: Option<Op<'c>>,
    location: Location<'c>,
}

impl<'c> Builder<'c> {
    /// Builds before `op`, with its location.
    #[track_caller]
    pub fn before(op: Op<'c>) -> Self {
        Self { block: op.block().expect("the op is in a block"), anchor: Some(op), location: op.location() }
    }

    /// Builds after `op`, with its location.
    #[track_caller]
    pub fn after(op: Op<'c>) -> Self {
        Self { anchor: op.next(), ..Self::before(op) }
    }

    pub fn at_start(block: Block<'c>, location: Location<'c>) -> Self {
        Self { block, anchor: block.first_op(), location }
    }

    pub fn at_end(block: Block<'c>, location: Location<'c>) -> Self {
        Self { block, anchor: None, location }
    }

    /// The same insertion point with another location.
    pub fn at(self, location: Location<'c>) -> Self {
        Self { location, ..self }
    }

    /// Adds a block to `region`, and builds at its end with the same location.
    pub fn enter(self, region: Region<'c>, arguments: &[Type<'c>]) -> Self {
        Self::at_end(region.add_block(arguments, self.location), self.location)
    }

    pub fn block(self) -> Block<'c> {
        self.block
    }

    pub fn location(self) -> Location<'c> {
        self.location
    }

    pub fn context(self) -> Context<'c> {
        self.location.context()
    }

    /// Starts an op of any loaded dialect.
    pub fn op<'n>(self, name: &'n str) -> OpBuilder<'c, 'n> {
        OpBuilder { builder: self, name, operands: Vec::new(), results: Vec::new(), attributes: Vec::new(), regions: 0 }
    }

    /// An `arith.constant`.
    #[track_caller]
    pub fn constant(self, value: Attribute<'c>) -> Value<'c> {
        self.op("arith.constant").attribute("value", value).result(value.ty().expect("a constant has a type")).value()
    }

    #[track_caller]
    pub fn int(self, ty: Type<'c>, value: i64) -> Value<'c> {
        self.constant(Attribute::int(ty, value))
    }

    pub fn index(self, value: i64) -> Value<'c> {
        self.int(Type::index(self.context()), value)
    }

    #[track_caller]
    pub fn float(self, ty: Type<'c>, value: f64) -> Value<'c> {
        self.constant(Attribute::float(ty, value))
    }

    /// Moves `op` here from where it is.
    #[track_caller]
    pub fn move_op(self, op: Op<'c>) {
        assert!(!op.contains(self.block.parent()), "cannot move `{}` into itself", op.name());
        if self.anchor != Some(op) {
            op.unlink();
            // SAFETY: the op has just left its block.
            unsafe { self.insert_raw(op.0) };
        }
    }

    /// Copies `op` and its regions here, keeping their locations. Operands go through `mapping`, which learns the
    /// copy of each result.
    pub fn clone_op(self, op: Op<'c>, mapping: &mut Mapping<'c>) -> Op<'c> {
        // SAFETY: a clone is in no block.
        let copy = unsafe { self.insert_raw(mlirOperationClone(op.0)) };
        for user in copy.walk() {
            for (index, operand) in user.operands().enumerate() {
                if let Some(mapped) = mapping.get(operand) {
                    user.set_operand(index, mapped);
                }
            }
        }
        mapping.extend(op.results().zip(copy.results()));
        copy
    }

    /// Copies the ops of `block` here, but for its terminator, and gives the values that the copy would yield.
    /// `mapping` should hold the block's arguments.
    pub fn clone_body(self, block: Block<'c>, mapping: &mut Mapping<'c>) -> Vec<Value<'c>> {
        let terminator = block.terminator();
        for op in block.ops().take_while(|&op| op != terminator) {
            self.clone_op(op, mapping);
        }
        terminator.operands().map(|value| mapping.lookup(value)).collect()
    }

    /// Inserts an op that a dialect's own C++ has made.
    ///
    /// # Safety
    /// `op` must be a live op of this context that is in no block.
    #[track_caller]
    pub unsafe fn insert_raw(self, op: MlirOperation) -> Op<'c> {
        match self.anchor {
            Some(anchor) => {
                assert!(anchor.block() == Some(self.block), "the builder's `{}` was erased or moved", anchor.name());
                ffi!(mlirBlockInsertOwnedOperationBefore(self.block.0, anchor.0, op));
            }
            None => ffi!(mlirBlockAppendOwnedOperation(self.block.0, op)),
        }
        ffi!(Op::from_raw(op))
    }
}

/// The parts of an op that is about to be built.
#[must_use = "nothing is built until `build` or `value` is called"]
pub struct OpBuilder<'c, 'n> {
    builder: Builder<'c>,
    name: &'n str,
    operands: Vec<Value<'c>>,
    results: Vec<Type<'c>>,
    attributes: Vec<(&'n str, Attribute<'c>)>,
    regions: usize,
}

impl<'c, 'n> OpBuilder<'c, 'n> {
    pub fn operand(self, value: Value<'c>) -> Self {
        self.operands([value])
    }

    pub fn operands(mut self, values: impl IntoIterator<Item = Value<'c>>) -> Self {
        self.operands.extend(values);
        self
    }

    /// Sets all operands of an op with `AttrSizedOperandSegments`, one slice for each that ODS names.
    pub fn operand_segments(self, segments: &[&[Value<'c>]]) -> Self {
        let sizes: Vec<i32> = segments.iter().map(|segment| segment.len() as i32).collect();
        let sizes = Attribute::i32_array(self.builder.context(), &sizes);
        self.operands(segments.concat()).attribute(OPERAND_SEGMENTS, sizes)
    }

    pub fn result(self, ty: Type<'c>) -> Self {
        self.results([ty])
    }

    pub fn results(mut self, types: impl IntoIterator<Item = Type<'c>>) -> Self {
        self.results.extend(types);
        self
    }

    pub fn attribute(self, name: &'n str, value: Attribute<'c>) -> Self {
        self.attributes([(name, value)])
    }

    pub fn attributes(mut self, attributes: impl IntoIterator<Item = (&'n str, Attribute<'c>)>) -> Self {
        self.attributes.extend(attributes);
        self
    }

    /// Sets the unit attribute `name` if `present`.
    pub fn flag(self, name: &'n str, present: bool) -> Self {
        let unit = present.then(|| (name, Attribute::unit(self.builder.context())));
        self.attributes(unit)
    }

    /// Gives the op this many regions, without blocks. Fill them afterwards: see [`Builder::enter`].
    pub fn regions(self, regions: usize) -> Self {
        Self { regions, ..self }
    }

    #[track_caller]
    pub fn build(self) -> Op<'c> {
        assert!(self.builder.context().has_op(self.name), "no loaded dialect has an op `{}`", self.name);
        // SAFETY: the state copies the arrays of live handles, and creation frees it while the name is still borrowed.
        let op = unsafe {
            let regions: Vec<_> = (0..self.regions).map(|_| mlirRegionCreate()).collect();
            let mut state = mlirOperationStateGet(string_ref(self.name), self.builder.location.0);
            mlirOperationStateAddOperands(&mut state, self.operands.len() as isize, self.operands.as_ptr().cast());
            mlirOperationStateAddResults(&mut state, self.results.len() as isize, self.results.as_ptr().cast());
            mlirOperationStateAddOwnedRegions(&mut state, regions.len() as isize, regions.as_ptr());
            self.builder.insert_raw(mlirOperationCreate(&mut state))
        };
        for (name, value) in self.attributes {
            op.set_attribute(name, value);
        }
        op
    }

    /// Builds the op and gives its first result.
    #[track_caller]
    pub fn value(self) -> Value<'c> {
        self.build().result(0)
    }
}

/// What stands for each value in a copy.
#[derive(Clone, Default)]
pub struct Mapping<'c>(FxHashMap<Value<'c>, Value<'c>>);

impl<'c> Mapping<'c> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn insert(&mut self, from: Value<'c>, to: Value<'c>) {
        self.0.insert(from, to);
    }

    pub fn get(&self, value: Value<'c>) -> Option<Value<'c>> {
        self.0.get(&value).copied()
    }

    /// What `value` maps to, or else `value` itself.
    pub fn lookup(&self, value: Value<'c>) -> Value<'c> {
        self.get(value).unwrap_or(value)
    }
}

impl<'c> Extend<(Value<'c>, Value<'c>)> for Mapping<'c> {
    fn extend<I: IntoIterator<Item = (Value<'c>, Value<'c>)>>(&mut self, pairs: I) {
        self.0.extend(pairs);
    }
}

impl<'c> FromIterator<(Value<'c>, Value<'c>)> for Mapping<'c> {
    fn from_iter<I: IntoIterator<Item = (Value<'c>, Value<'c>)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}
