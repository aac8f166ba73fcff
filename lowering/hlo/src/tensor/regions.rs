//! The ops on a [`Tensor`] that have regions, and the use of a region as a formula.

use floe_hlo::{
    Direction, Padding, Slide, other_dims,
    stablehlo::{AnyOp, ConstantOp},
};
use floe_mlir::{Attribute, Block, Builder, Dense, Mapping, Op, Region, Result, Type, Value};
use itertools::izip;

use super::{Tensor, shape::numbers, values};
use crate::regions::{is_elementwise, is_formula, sole_op};

/// A way to fold elements that has an identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combiner {
    Add,
    Max,
    Min,
}

impl Combiner {
    /// The one that a region of one input applies, if that is all it does.
    pub fn of(block: Block<'_>) -> Option<Self> {
        match sole_op(block)? {
            AnyOp::Add(_) => Some(Self::Add),
            AnyOp::Maximum(_) => Some(Self::Max),
            AnyOp::Minimum(_) => Some(Self::Min),
            _ => None,
        }
    }

    /// `element` must be an integer, or a float that has infinities.
    pub fn identity(self, element: Type<'_>) -> Attribute<'_> {
        let ones = u64::MAX >> (64 - element.bit_width().expect("the elements are integers or floats"));
        let least = if element.is_unsigned() || element.is_bool() { 0 } else { ones ^ (ones >> 1) };
        match self {
            Self::Add => Attribute::from_bits(element, 0),
            Self::Max if element.is_float() => Attribute::float(element, f64::NEG_INFINITY),
            Self::Min if element.is_float() => Attribute::float(element, f64::INFINITY),
            Self::Max => Attribute::from_bits(element, least),
            Self::Min => Attribute::from_bits(element, ones ^ least),
        }
    }

    fn start(self, input: Tensor<'_>) -> Tensor<'_> {
        match self {
            Self::Add => Tensor::full(input.b, Type::tensor(&[], input.element()), 0.0),
            _ => Tensor::splat(input.b, &[], self.identity(input.element())),
        }
    }

    pub fn apply<'c>(self, pair: &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>> {
        Ok(vec![match self {
            Self::Add => pair[0] + pair[1],
            Self::Max => pair[0].max(pair[1]),
            Self::Min => pair[0].min(pair[1]),
        }])
    }
}

impl<'c> Tensor<'c> {
    pub fn reduce(self, combiner: Combiner, dims: &[usize]) -> Self {
        if dims.is_empty() {
            return self;
        }
        let ty = Type::tensor(&self.sizes(&other_dims(self.rank(), &[dims])), self.element());
        let dims = Attribute::i64_array(self.b.context(), &numbers(dims));
        let reduced = self
            .build("stablehlo.reduce", &[combiner.start(self)], ty, |op| op.attribute("dimensions", dims).regions(1));
        reduced.fill_region(&[self, self], |pair| combiner.apply(pair)).expect("a combiner cannot fail")
    }

    /// The reduction over `dims`, repeated along them.
    pub fn reduce_across(self, combiner: Combiner, dims: &[usize]) -> Self {
        self.reduce(combiner, dims).spread(&self.shape(), dims)
    }

    /// Each element combined with all that come before it along `dim`.
    pub fn scan(self, combiner: Combiner, dim: usize) -> Self {
        let still = Slide { padding: Padding::default(), size: 1, dilation: 1, stride: 1 };
        let mut slides = vec![still; self.rank()];
        slides[dim].size = self.size(dim);
        slides[dim].padding.low = self.size(dim) - 1;
        self.pool(combiner, &slides)
    }

    pub fn pool(self, combiner: Combiner, slides: &[Slide]) -> Self {
        let pooled = Self::reduce_window(&[self], &[combiner.start(self)], slides, |pair| combiner.apply(pair));
        pooled.expect("a combiner cannot fail")[0]
    }

    /// `slides` must have no dilations. `combine` takes the accumulators and then the next elements.
    pub fn reduce_window(
        inputs: &[Self],
        inits: &[Self],
        slides: &[Slide],
        combine: impl FnOnce(&[Self]) -> Result<Vec<Self>>,
    ) -> Result<Vec<Self>> {
        let b = inputs[0].innermost(inputs);
        let shape: Vec<i64> = izip!(slides, inputs[0].shape()).map(|(slide, size)| slide.positions(size)).collect();
        let list =
            |field: fn(&Slide) -> i64| Attribute::i64_array(b.context(), &Vec::from_iter(slides.iter().map(field)));
        let edges = slides.iter().map(|slide| [slide.padding.low, slide.padding.high]);
        let op = b
            .op("stablehlo.reduce_window")
            .operands(values(&[inputs, inits].concat()))
            .results(inputs.iter().map(|input| Type::tensor(&shape, input.element())))
            .attribute("window_dimensions", list(|slide| slide.size))
            .attribute("window_strides", list(|slide| slide.stride))
            .attribute("padding", padding_attribute(b, edges))
            .regions(1)
            .build();
        fill(b, op.region(0), &scalar_types(&inputs.repeat(2)), combine)?;
        Ok(results(b, op))
    }

    /// `less` takes two elements of each input in turn.
    pub fn sort(inputs: &[Self], dim: usize, less: impl FnOnce(&[Self]) -> Self) -> Vec<Self> {
        let b = inputs[0].innermost(inputs);
        let op = b.op("stablehlo.sort").operands(values(inputs)).results(inputs.iter().map(|input| input.ty()));
        let op = op.attribute("dimension", Attribute::i64(b.context(), dim as i64)).regions(1).build();
        let pairs: Vec<Self> = inputs.iter().flat_map(|&input| [input; 2]).collect();
        fill(b, op.region(0), &scalar_types(&pairs), |pairs| Ok(vec![less(pairs)])).expect("`less` cannot fail");
        results(b, op)
    }

    /// Replaces the elements of this vector at `indices`, which must differ.
    pub fn scatter(self, indices: Self, updates: Self) -> Self {
        let dims =
            "#stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>";
        let scattered = self.build("stablehlo.scatter", &[indices, updates], self.ty(), |op| {
            let unique = Attribute::bool(self.b.context(), true);
            op.attribute("scatter_dimension_numbers", self.parse(dims)).attribute("unique_indices", unique).regions(1)
        });
        scattered.fill_region(&[self, self], |pair| Ok(vec![pair[1]])).expect("replacing cannot fail")
    }

    /// Fills the region of the op that defines this, which takes an element of each of `arguments`.
    pub fn fill_region(self, arguments: &[Self], body: impl FnOnce(&[Self]) -> Result<Vec<Self>>) -> Result<Self> {
        let op = self.value.defining_op().expect("the op was just built");
        fill(self.b, op.region(0), &scalar_types(arguments), body).map(|()| self)
    }
}

fn scalar_types<'c>(tensors: &[Tensor<'c>]) -> Vec<Type<'c>> {
    tensors.iter().map(|tensor| Type::tensor(&[], tensor.element())).collect()
}

fn results<'c>(b: Builder<'c>, op: Op<'c>) -> Vec<Tensor<'c>> {
    op.results().map(|result| Tensor::new(b, result)).collect()
}

/// `b` is where the region's op was built.
fn fill<'c>(
    b: Builder<'c>,
    region: Region<'c>,
    arguments: &[Type<'c>],
    body: impl FnOnce(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<()> {
    let inside = b.enter(region, arguments);
    let returned = body(&inside.block().arguments().map(|argument| Tensor::new(inside, argument)).collect::<Vec<_>>())?;
    inside.op("stablehlo.return").operands(values(&returned)).build();
    // The body may have built ops outside, which must come before their users.
    b.move_op(inside.block().parent());
    Ok(())
}

/// The tensor of the first of `arms` if `holds`, which has rank 0, and otherwise that of the second.
pub fn branch<'c>(holds: Tensor<'c>, ty: Type<'c>, arms: [&dyn Fn(Builder<'c>) -> Tensor<'c>; 2]) -> Tensor<'c> {
    let op = holds.b.op("stablehlo.if").operand(holds.value).result(ty).regions(2).build();
    for (region, arm) in op.regions().zip(arms) {
        let inside = holds.b.enter(region, &[]);
        inside.op("stablehlo.return").operand(arm(inside).value).build();
    }
    // An arm may have built ops outside, which must come before their users.
    holds.b.move_op(op);
    Tensor::new(holds.b, op.result(0))
}

/// Runs `step` on the carried tensors `count` times, with the number of each step as an `i32` of rank 0.
/// Up to `unrolled` steps are spelled out, and more are a loop.
pub fn repeat<'c>(
    count: i64,
    unrolled: i64,
    carried: &[Tensor<'c>],
    step: impl Fn(Tensor<'c>, &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'c>>> {
    let Some(first) = carried.first() else { return Ok(Vec::new()) };
    let b = first.innermost(carried);
    let number = |value| Tensor::splat(b, &[], Attribute::int(first.signed(32), value));
    if count <= unrolled {
        return (0..count).try_fold(carried.to_vec(), |carried, index| step(number(index), &carried));
    }
    let mut state = repeat_while(
        &[&[number(0)], carried].concat(),
        |state| state[0].compare(Direction::Lt, count),
        |state| Ok([vec![state[0] + 1], step(state[0], &state[1..])?].concat()),
    )?;
    Ok(state.split_off(1))
}

/// Runs `step` on the carried tensors, of which there must be some, for as long as `holds` of them, at rank 0.
pub fn repeat_while<'c>(
    carried: &[Tensor<'c>],
    holds: impl FnOnce(&[Tensor<'c>]) -> Tensor<'c>,
    step: impl FnOnce(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'c>>> {
    let b = carried[0].innermost(carried);
    let types: Vec<Type> = carried.iter().map(|input| input.ty()).collect();
    let op = b.op("stablehlo.while").operands(values(carried)).results(types.clone()).regions(2).build();
    fill(b, op.region(0), &types, |state| Ok(vec![holds(state)]))?;
    fill(b, op.region(1), &types, step)?;
    Ok(results(b, op))
}

/// Applies `block`, which works on scalars, at each place of `arguments`, which have one shape.
pub fn vectorize<'c>(block: Block<'c>, arguments: &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>> {
    if !is_formula(block) {
        return one_by_one(block, arguments);
    }
    let (b, shape) = (arguments[0].innermost(arguments), arguments[0].shape());
    let mut copies: Mapping = izip!(block.arguments(), values(arguments)).collect();
    let read = |copies: &Mapping<'c>, value: Value<'c>| match copies.get(value) {
        Some(copy) => Tensor::new(b, copy),
        None => Tensor::new(b, value).broadcast(&shape, &[]),
    };
    let end = block.terminator();
    for op in block.ops().take_while(|&op| op != end) {
        let operands: Vec<Tensor> = op.operands().map(|operand| read(&copies, operand)).collect();
        let copy = if ConstantOp::cast(op).is_some() {
            Tensor::new(b, b.clone_op(op, &mut Mapping::new()).result(0)).broadcast(&shape, &[])
        } else if is_elementwise(op) {
            Tensor::copy_op(op, &operands, Type::tensor(&shape, op.result(0).ty().element()))
        } else {
            operands[0]
        };
        copies.insert(op.result(0), copy.value);
    }
    Ok(end.operands().map(|value| read(&copies, value)).collect())
}

/// Runs a block that holds anything, such as a loop or a table, once for each place.
fn one_by_one<'c>(block: Block<'c>, arguments: &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>> {
    let (b, count) = (arguments[0].innermost(arguments), arguments[0].ty().element_count());
    let blank = |like: Value<'c>| Tensor::full(b, Type::tensor(&[count], like.ty().element()), 0.0);
    let results = repeat(count, 0, &Vec::from_iter(block.terminator().operands().map(blank)), |place, results| {
        let elements = arguments.iter().map(|argument| argument.flatten().at(0, place).reshape(&[]).value);
        let computed = place.b.clone_body(block, &mut izip!(block.arguments(), elements).collect());
        Ok(izip!(results, computed)
            .map(|(result, one)| result.put(0, place, Tensor::new(place.b, one).flatten()))
            .collect())
    })?;
    Ok(results.into_iter().map(|result| result.reshape(&arguments[0].shape())).collect())
}

/// The `padding` of an op with windows: the low and the high edge of each dimension.
pub fn padding_attribute<'c>(b: Builder<'c>, edges: impl ExactSizeIterator<Item = [i64; 2]>) -> Attribute<'c> {
    let ty = Type::tensor(&[edges.len() as i64, 2], Type::integer(b.context(), 64));
    Dense::new(ty, &Vec::from_iter(edges.flatten().flat_map(i64::to_le_bytes))).attribute()
}
