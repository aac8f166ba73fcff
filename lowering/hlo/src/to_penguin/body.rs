//! What the bodies of all nests are built from: loads, and the ops of a combiner or a comparator.

use floe_mlir::{Attribute, Block, Builder, Mapping, Type, Value};
use floe_penguin::{Build, Index};

use super::scalar::{Scalar, compute};
use crate::{known::splat, regions::sources};

pub fn is_empty(tensor: Value<'_>) -> bool {
    tensor.ty().element_count() == 0
}

pub fn load<'c>(b: Builder<'c>, tensor: Value<'c>, indices: &[Index<'c>]) -> Scalar<'c> {
    let ty = tensor.ty().element();
    match splat(tensor).and_then(Attribute::as_bits) {
        Some(bits) => Scalar::from_bits(b, ty, bits),
        None => Scalar::new(b, b.load(tensor, indices), ty),
    }
}

/// The indices of the point that a body runs for.
pub fn point<'c>(axes: &[Value<'c>]) -> Vec<Index<'c>> {
    axes.iter().copied().map(Index::from).collect()
}

/// Indices into a tensor, given which axis runs along each of its dimensions: `axes[i]` along `dims[i]`.
/// Axes along the same dimension add up, and a dimension with none is at 0.
pub fn along<'c>(rank: usize, groups: &[(&[usize], &[Value<'c>])]) -> Vec<Index<'c>> {
    let mut indices = vec![Index::default(); rank];
    for (&dim, &axis) in groups.iter().flat_map(|&(dims, axes)| dims.iter().zip(axes)) {
        indices[dim] = indices[dim].clone() + axis;
    }
    indices
}

pub fn pick<T: Copy>(items: &[T], dims: &[usize]) -> Vec<T> {
    dims.iter().map(|&dim| items[dim]).collect()
}

/// A nest with one result.
pub fn tabulate<'c>(
    b: Builder<'c>,
    ty: Type<'c>,
    element: impl FnOnce(Builder<'c>, &[Value<'c>]) -> Scalar<'c>,
) -> Value<'c> {
    b.nest(&[ty], |b, axes| vec![element(b, axes).value]).result(0)
}

pub fn zeros<'c>(b: Builder<'c>, ty: Type<'c>) -> Value<'c> {
    tabulate(b, ty, |b, _| Scalar::from_bits(b, ty.element(), 0))
}

/// Builds nothing if the elements have the type already.
pub fn convert<'c>(b: Builder<'c>, tensor: Value<'c>, element: Type<'c>) -> Value<'c> {
    let ty = Type::tensor(&tensor.ty().shape(), element);
    if ty == tensor.ty() { tensor } else { tabulate(b, ty, |b, axes| load(b, tensor, &point(axes)).convert(element)) }
}

/// Computes what a combiner or a comparator returns for these arguments.
pub fn apply<'c>(b: Builder<'c>, block: Block<'c>, arguments: &[Value<'c>]) -> Vec<Value<'c>> {
    let known = block.arguments().zip(arguments.iter().copied()).collect();
    evaluate(b, block, known, &block.terminator().operands().collect::<Vec<_>>())
}

/// Computes `wanted`, which are scalar tensors of `block`, from the scalars that are `known` for the arguments they need.
pub fn evaluate<'c>(b: Builder<'c>, block: Block<'c>, mut known: Mapping<'c>, wanted: &[Value<'c>]) -> Vec<Value<'c>> {
    // Constants, and tensors from outside the block, are loaded where they are used.
    let read = |b: Builder<'c>, known: &Mapping<'c>, tensor: Value<'c>| match known.get(tensor) {
        Some(value) => Scalar::new(b, value, tensor.ty().element()),
        None => load(b, tensor, &[]),
    };
    let needed = sources(block, wanted);
    for op in block.ops().filter(|op| op.operand_count() > 0 && op.results().any(|result| needed.contains(&result))) {
        let operands: Vec<Scalar> = op.operands().map(|operand| read(b.at(op.location()), &known, operand)).collect();
        known.insert(op.result(0), compute(op, &operands).value);
    }
    wanted.iter().map(|&tensor| read(b, &known, tensor).value).collect()
}
