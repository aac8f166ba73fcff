//! Replaces each value of some types by several values, through functions, calls and regions.
//!
//! Flattening tuples, splitting wide numbers and emulating narrow ones are all this. They differ in the types, and in the
//! ops that compute on them. Any other op only passes values on, and is rebuilt with the parts in their place.

use floe_hlo::stablehlo::{AnyOp, SortOp};
use floe_mlir::{Block, Builder, FuncOp, Op, Region, Result, Type, Value};
use floe_module::{CallerType, Side};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::tensor::Tensor;

/// The parts of all results of an op, or `None` if the op only passes values on.
type Compute = for<'c> fn(Op<'c>, &Parts<'c>) -> Result<Option<Vec<Value<'c>>>>;

/// What the values so far have been replaced by. One that stays whole is its own only part.
#[derive(Default)]
pub struct Parts<'c>(FxHashMap<Value<'c>, Vec<Value<'c>>>);

impl<'c> Parts<'c> {
    pub fn of(&self, value: Value<'c>) -> Vec<Value<'c>> {
        self.0.get(&value).cloned().unwrap_or(vec![value])
    }

    pub fn tensors(&self, b: Builder<'c>, value: Value<'c>) -> Vec<Tensor<'c>> {
        self.of(value).into_iter().map(|part| Tensor::new(b, part)).collect()
    }

    /// The parts of each operand, to build the replacement of `op` from.
    pub fn of_operands(&self, op: Op<'c>) -> Vec<Vec<Tensor<'c>>> {
        op.operands().map(|operand| self.tensors(Builder::before(op), operand)).collect()
    }

    /// The parts of all operands, one after another.
    pub fn flattened(&self, op: Op<'c>) -> Vec<Value<'c>> {
        op.operands().flat_map(|operand| self.of(operand)).collect()
    }
}

pub struct Split {
    /// The types of a value's parts, or `None` if it stays whole.
    pub parts: for<'c> fn(Type<'c>) -> Option<Vec<Type<'c>>>,
    pub compute: Compute,
}

impl Split {
    pub fn run(&self, module: Op<'_>) -> Result<()> {
        let mut splitter = Splitter { split: self, parts: Parts::default(), replaced: Vec::new() };
        splitter.visit(module.body_block())?;
        splitter.replaced.into_iter().rev().for_each(Op::erase);
        Ok(())
    }

    pub fn flat_types<'c>(&self, types: impl IntoIterator<Item = Type<'c>>) -> Vec<Type<'c>> {
        types.into_iter().flat_map(|ty| (self.parts)(ty).unwrap_or(vec![ty])).collect()
    }
}

/// Whether the op puts its operands' elements in other places, whatever they mean.
pub fn moves_elements(op: Op<'_>) -> bool {
    use AnyOp::*;
    matches!(
        AnyOp::cast(op),
        Some(
            AllGather(_)
                | AllToAll(_)
                | BitcastConvert(_)
                | CollectivePermute(_)
                | BroadcastInDim(_)
                | Concatenate(_)
                | DynamicSlice(_)
                | DynamicUpdateSlice(_)
                | Gather(_)
                | Pad(_)
                | Reshape(_)
                | Reverse(_)
                | Select(_)
                | Slice(_)
                | Transpose(_)
        )
    )
}

/// Records on the module which inputs and outputs have the type `seen`, before they lose it.
pub fn record_boundary(entry: FuncOp<'_>, seen: CallerType, has_type: fn(Type<'_>) -> bool) {
    let (inputs, outputs) = entry.signature();
    seen.record(entry.module(), Side::Input, inputs.into_iter().positions(has_type));
    seen.record(entry.module(), Side::Output, outputs.into_iter().positions(has_type));
}

/// Gives the program's inputs and outputs the types in which they are `stored`, where that has one.
///
/// `unpack` makes a value of the given type from what is stored, and `pack` does the reverse.
pub fn change_boundary<'c>(
    entry: FuncOp<'c>,
    stored: impl Fn(Type<'c>) -> Option<Type<'c>>,
    unpack: impl Fn(Tensor<'c>, Type<'c>) -> Tensor<'c>,
    pack: impl Fn(Tensor<'c>) -> Tensor<'c>,
) {
    let Some(body) = entry.body() else { return };
    for argument in body.arguments() {
        let (uses, ty) = (argument.uses(), argument.ty());
        let Some(packed) = stored(ty) else { continue };
        argument.set_type(packed);
        let whole = unpack(Tensor::new(Builder::at_start(body, argument.location()), argument), ty);
        uses.into_iter().for_each(|found| found.user.set_operand(found.index, whole.value));
    }
    let end = body.terminator();
    for index in (0..end.operand_count()).filter(|&index| stored(end.operand(index).ty()).is_some()) {
        end.set_operand(index, pack(Tensor::operand(end, index)).value);
    }
    entry.set_signature(&body.arguments().map(Value::ty).collect_vec(), &end.operands().map(Value::ty).collect_vec());
}

struct Splitter<'s, 'c> {
    split: &'s Split,
    parts: Parts<'c>,
    /// The old ops, each after those that it uses.
    replaced: Vec<Op<'c>>,
}

impl<'c> Splitter<'_, 'c> {
    fn visit(&mut self, block: Block<'c>) -> Result<()> {
        for op in block.ops() {
            if self.is_affected(op) {
                self.replace(op)?;
            } else {
                op.regions().flat_map(Region::blocks).try_for_each(|inner| self.visit(inner))?;
            }
        }
        Ok(())
    }

    fn is_affected(&self, op: Op<'c>) -> bool {
        let splits = |ty| (self.split.parts)(ty).is_some();
        match FuncOp::cast(op).map(FuncOp::signature) {
            Some((inputs, results)) => inputs.into_iter().chain(results).any(splits),
            None => op.operands().chain(op.results()).map(Value::ty).any(splits),
        }
    }

    fn replace(&mut self, op: Op<'c>) -> Result<()> {
        let mut results = match (self.split.compute)(op, &self.parts)? {
            Some(results) => results,
            None => self.rebuild(op, self.parts.flattened(op))?.results().collect(),
        }
        .into_iter();
        for result in op.results() {
            let count = self.split.flat_types([result.ty()]).len();
            self.bind(result, results.by_ref().take(count).collect());
        }
        self.replaced.push(op);
        Ok(())
    }

    fn bind(&mut self, whole: Value<'c>, parts: Vec<Value<'c>>) {
        match (self.split.parts)(whole.ty()) {
            Some(_) => drop(self.parts.0.insert(whole, parts)),
            None => whole.replace_all_uses_with(parts[0]),
        }
    }

    fn rebuild(&mut self, op: Op<'c>, operands: Vec<Value<'c>>) -> Result<Op<'c>> {
        // These say something of each argument or result by its position.
        let renumbers = FuncOp::cast(op).map(FuncOp::signature).is_some_and(|(inputs, results)| {
            inputs.into_iter().chain(results).any(|ty| self.split.flat_types([ty]).len() != 1)
        });
        let kept =
            op.attributes().into_iter().filter(|(name, _)| !renumbers || !matches!(*name, "arg_attrs" | "res_attrs"));
        let b = Builder::before(op);
        let rebuilt = b.op(op.name()).operands(operands).results(self.split.flat_types(op.results().map(Value::ty)));
        let rebuilt = rebuilt.attributes(kept).regions(op.region_count()).build();
        if let Some(function) = FuncOp::cast(rebuilt) {
            let (inputs, results) = function.signature();
            function.set_signature(&self.split.flat_types(inputs), &self.split.flat_types(results));
        }
        for (from, to) in op.regions().zip(rebuilt.regions()) {
            let Some(old) = from.first_block() else { continue };
            let inside = b.enter(to, &[]);
            // A comparator takes two elements of one input, and then two of the next.
            self.split_arguments(old, inside.block(), if SortOp::cast(op).is_some() { 2 } else { 1 });
            old.ops().for_each(|inner| inside.move_op(inner));
            self.visit(inside.block())?;
        }
        Ok(rebuilt)
    }

    /// The arguments of `old` come in groups of one type. `new` gets such a group for each part.
    fn split_arguments(&mut self, old: Block<'c>, new: Block<'c>, group_size: usize) {
        for group in Vec::from_iter(old.arguments()).chunks(group_size) {
            let mut parts = vec![Vec::new(); group.len()];
            for ty in self.split.flat_types([group[0].ty()]) {
                parts.iter_mut().zip(group).for_each(|(list, whole)| list.push(new.add_argument(ty, whole.location())));
            }
            group.iter().zip(parts).for_each(|(&whole, parts)| self.bind(whole, parts));
        }
    }
}
