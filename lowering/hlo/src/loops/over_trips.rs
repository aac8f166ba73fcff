//! The values of a loop's body over many trips at once, with the trips as one more dimension, which comes last.

use floe_hlo::{
    DotSide, Padding, Slide,
    stablehlo::{AnyOp, DotGeneralOp},
    to_dims,
};
use floe_mlir::{Attribute, Block, Builder, FloatKind, Mapping, Op, Type, TypeKind, Value};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::rows::Rows;
use crate::{
    known::{deep, splat},
    regions::is_elementwise,
    tensor::{Combiner, Tensor},
};

/// A body in which no trip depends on an earlier one, but through linear states.
pub struct Steps<'c> {
    body: Block<'c>,
    pub rows: Vec<Rows<'c>>,
    /// The slots of those states.
    pub states: Vec<usize>,
    kinds: FxHashMap<Value<'c>, Kind>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The same on every trip.
    Fixed,
    /// It can be computed for all trips at once.
    Parallel,
    /// The old state at this slot, times a gain, plus an input.
    Linear(usize),
}

impl<'c> Steps<'c> {
    pub fn of(body: Block<'c>, counter: usize, rows: Vec<Rows<'c>>) -> Option<Self> {
        let returned = body.terminator().operands().collect_vec();
        let mut steps = Self { body, rows, states: Vec::new(), kinds: FxHashMap::default() };
        for (slot, argument) in body.arguments().enumerate() {
            if argument == returned[slot] {
                steps.kinds.insert(argument, Kind::Fixed);
            } else if slot != counter && steps.rows.iter().all(|rows| rows.slot != Some(slot)) {
                steps.states.push(slot);
                steps.kinds.insert(argument, Kind::Linear(slot));
            }
        }

        // A value without a kind may still go into the index of a row, which is not computed.
        for op in body.ops().take_while(|&op| op != body.terminator()) {
            let kind = match steps.kind_of_op(op) {
                _ if !op.is_pure() => return None,
                Some(Kind::Linear(slot)) if op.result(0) == returned[slot] => Kind::Parallel,
                Some(kind) => kind,
                None => continue,
            };
            steps.kinds.extend(op.results().map(|result| (result, kind)));
        }

        // A narrower state is rounded on each trip.
        let is_f32 = |slot: usize| returned[slot].ty().element().kind() == TypeKind::Float(FloatKind::F32);
        let written = steps.rows.iter().filter(|rows| rows.slot.is_some()).map(|rows| rows.op.operand(1));
        let mut wanted = steps.states.iter().map(|&slot| returned[slot]).chain(written);
        let is_computable = wanted.all(|value| matches!(steps.kind(value), Some(Kind::Fixed | Kind::Parallel)));
        (is_computable && steps.states.iter().all(|&slot| is_f32(slot))).then_some(steps)
    }

    /// The most elements that one trip has of a value that changes.
    pub fn largest(&self) -> i64 {
        let changing = self.kinds.iter().filter(|&(_, &kind)| kind != Kind::Fixed);
        changing.map(|(value, _)| value.ty().element_count()).max().unwrap_or(0)
    }

    fn kind(&self, value: Value<'c>) -> Option<Kind> {
        if value.is_defined_inside(self.body.parent()) { self.kinds.get(&value).copied() } else { Some(Kind::Fixed) }
    }

    fn kind_of_op(&self, op: Op<'c>) -> Option<Kind> {
        use {AnyOp::*, Kind::*};
        if self.rows.iter().any(|rows| rows.op == op && rows.slot.is_none()) {
            return Some(Parallel);
        }
        let any = AnyOp::cast(op);
        let is_fold = matches!(any, Some(Reduce(_)))
            && op.operand_count() == 2
            && Combiner::of(op.body_block()).is_some_and(|combiner| starts_afresh(op, combiner));
        if op.region_count() > 0 && !is_fold {
            return None;
        }
        let kinds: Vec<Kind> = op.operands().map(|operand| self.kind(operand)).collect::<Option<_>>()?;
        let has_one_shape = op.operands().all(|operand| operand.ty().shape() == op.result(0).ty().shape());
        match (any, &kinds[..]) {
            _ if kinds.iter().all(|&kind| kind == Fixed) => Some(Fixed),
            (Some(Add(_) | Subtract(_)), &[Linear(a), Linear(b)]) => (a == b).then_some(Linear(a)),
            (_, [Linear(_), Linear(_)]) => None,
            (Some(Add(_) | Subtract(_) | Multiply(_)), &([Linear(slot), _] | [_, Linear(slot)])) => Some(Linear(slot)),
            (Some(Negate(_)), &[Linear(slot)]) => Some(Linear(slot)),
            _ if kinds.iter().any(|kind| matches!(kind, Linear(_))) => None,
            (Some(BroadcastInDim(_) | DotGeneral(_) | Reshape(_) | Slice(_) | Transpose(_)), _) => Some(Parallel),
            _ => (is_fold || (is_elementwise(op) && has_one_shape)).then_some(Parallel),
        }
    }
}

fn starts_afresh(reduce: Op<'_>, combiner: Combiner) -> bool {
    let element = reduce.operand(1).ty().element();
    let has_identity = element.is_integer() || element.bit_width() >= Some(16);
    has_identity && splat(reduce.operand(1)).and_then(Attribute::as_bits) == combiner.identity(element).as_bits()
}

/// A state times `gain`, plus `input` if there is one.
#[derive(Clone, Copy)]
struct Step<'c> {
    gain: Tensor<'c>,
    input: Option<Tensor<'c>>,
}

pub struct OverTrips<'a, 'c> {
    steps: &'a Steps<'c>,
    /// The number of the first trip.
    from: Tensor<'c>,
    count: i64,
    before: &'a [Tensor<'c>],
    fixed: Mapping<'c>,
    copied: FxHashSet<Op<'c>>,
    parallel: FxHashMap<Value<'c>, Tensor<'c>>,
    linear: FxHashMap<Value<'c>, Step<'c>>,
}

impl<'a, 'c> OverTrips<'a, 'c> {
    pub fn new(steps: &'a Steps<'c>, from: Tensor<'c>, count: i64, before: &'a [Tensor<'c>]) -> Self {
        let fixed = steps.body.arguments().zip(before.iter().map(|tensor| tensor.value)).collect();
        let (copied, parallel, linear) = Default::default();
        Self { steps, from, count, before, fixed, copied, parallel, linear }
    }

    /// `value` on each trip.
    pub fn each(&mut self, value: Value<'c>) -> Tensor<'c> {
        if let Some(&known) = self.parallel.get(&value) {
            return known;
        }
        let all = match self.steps.kind(value) {
            Some(Kind::Fixed) => self.fixed(value).spread(&self.shape_of(value), &[value.ty().rank()]),
            _ => deep(|| self.computed(value.defining_op().expect("no argument is parallel"))),
        };
        *self.parallel.entry(value).or_insert(all)
    }

    fn shape_of(&self, value: Value<'c>) -> Vec<i64> {
        [value.ty().shape(), vec![self.count]].concat()
    }

    fn builder(&self, op: Op<'c>) -> Builder<'c> {
        self.from.builder().at(op.location())
    }

    fn fixed(&mut self, value: Value<'c>) -> Tensor<'c> {
        if let Some(op) =
            value.defining_op().filter(|&op| op.block() == Some(self.steps.body) && self.copied.insert(op))
        {
            op.operands().for_each(|operand| _ = deep(|| self.fixed(operand)));
            self.builder(op).clone_op(op, &mut self.fixed);
        }
        Tensor::new(self.from.builder(), self.fixed.lookup(value))
    }

    /// An operand of `op` on each trip, to build the copy of `op` from.
    fn operand(&mut self, op: Op<'c>, position: usize) -> Tensor<'c> {
        Tensor::new(self.builder(op), self.each(op.operand(position)).value)
    }

    fn computed(&mut self, op: Op<'c>) -> Tensor<'c> {
        if let Some(rows) = self.steps.rows.iter().find(|rows| rows.op == op) {
            let whole = Tensor::new(self.builder(op), self.fixed(op.operand(0)).value);
            let block = rows.in_order_of_trips(whole.rows_at(rows.dim, rows.start(self.from, self.count), self.count));
            return block.unsqueeze(block.rank()).swap(rows.dim, block.rank());
        }
        if let Some(Kind::Linear(slot)) = self.steps.kind_of_op(op) {
            let step = self.step_of(op);
            return scanned(step, Tensor::new(self.builder(op), self.before[slot].value));
        }

        let shape = self.shape_of(op.result(0));
        let and_trips = |dims: Vec<i64>| [to_dims(dims), vec![shape.len() - 1]].concat();
        match AnyOp::cast(op) {
            Some(AnyOp::BroadcastInDim(it)) => {
                self.operand(op, 0).broadcast(&shape, &and_trips(it.broadcast_dimensions()))
            }
            Some(AnyOp::Transpose(it)) => self.operand(op, 0).transpose(&and_trips(it.permutation())),
            Some(AnyOp::Reshape(_)) => self.operand(op, 0).reshape(&shape),
            Some(AnyOp::Slice(it)) => {
                let ranges = itertools::izip!(it.start_indices(), it.limit_indices(), it.strides()).enumerate();
                ranges.fold(self.operand(op, 0), |x, (dim, (start, end, step))| x.slice_by(dim, start..end, step))
            }
            Some(AnyOp::Reduce(it)) => {
                let combiner = Combiner::of(op.body_block()).expect("it is a fold");
                self.operand(op, 0).reduce(combiner, &to_dims(it.dimensions()))
            }
            Some(AnyOp::DotGeneral(product)) => self.product(product),
            _ => {
                let operands = (0..op.operand_count()).map(|position| self.operand(op, position)).collect_vec();
                Tensor::copy_op(op, &operands, Type::tensor(&shape, op.result(0).ty().element()))
            }
        }
    }

    /// The trips are a batch if both operands have them, and otherwise more rows of the one that does.
    fn product(&mut self, product: DotGeneralOp<'c>) -> Tensor<'c> {
        let has_trips = [0, 1].map(|side| self.steps.kind(product.operand(side)) != Some(Kind::Fixed));
        let operands = [0, 1].map(|side| match has_trips[side] {
            true => self.operand(*product, side),
            false => Tensor::new(self.builder(*product), self.fixed(product.operand(side)).value),
        });
        let mut sides: [DotSide; 2] = product.sides();
        for side in (0..2).filter(|&side| has_trips[side]) {
            let DotSide { batching, free, .. } = &mut sides[side];
            if has_trips == [true; 2] { batching } else { free }.push(operands[side].rank() - 1);
        }

        let all = operands[0].dot_general(operands[1], &sides, product.result().ty().element());
        let trips = match has_trips {
            [true, true] => sides[0].batching.len() - 1,
            [true, false] => sides[0].batching.len() + sides[0].free.len() - 1,
            _ => all.rank() - 1,
        };
        all.transpose(&(0..all.rank()).filter(|&dim| dim != trips).chain([trips]).collect_vec())
    }

    /// An operand of `op` as a step, unless it does not depend on the state.
    fn step(&mut self, op: Op<'c>, position: usize) -> Option<Step<'c>> {
        let value = op.operand(position);
        let Some(Kind::Linear(_)) = self.steps.kind(value) else { return None };
        if let Some(&known) = self.linear.get(&value) {
            return Some(known);
        }
        let step = match value.defining_op() {
            Some(earlier) => deep(|| self.step_of(earlier)),
            None => {
                let ty = Type::tensor(&self.shape_of(value), value.ty().element());
                Step { gain: Tensor::full(self.builder(op), ty, 1.0), input: None }
            }
        };
        Some(*self.linear.entry(value).or_insert(step))
    }

    fn step_of(&mut self, op: Op<'c>) -> Step<'c> {
        let negated = |step: Step<'c>| Step { gain: -step.gain, input: step.input.map(|input| -input) };
        let sum = |a: Option<Tensor<'c>>, b: Option<Tensor<'c>>| a.into_iter().chain(b).reduce(|a, b| a + b);
        let (any, left) = (AnyOp::cast(op), self.step(op, 0));
        if let (Some(AnyOp::Negate(_)), Some(step)) = (any, left) {
            return negated(step);
        }
        let subtracts = matches!(any, Some(AnyOp::Subtract(_)));
        let right = self.step(op, 1).map(|step| if subtracts { negated(step) } else { step });
        let (step, other) = match (left, right) {
            (Some(a), Some(b)) => return Step { gain: a.gain + b.gain, input: sum(a.input, b.input) },
            (Some(step), None) if subtracts => (step, -self.operand(op, 1)),
            (Some(step), None) => (step, self.operand(op, 1)),
            (None, step) => (step.expect("one side is linear"), self.operand(op, 0)),
        };
        match any {
            Some(AnyOp::Multiply(_)) => Step { gain: other * step.gain, input: step.input.map(|input| other * input) },
            _ => Step { input: sum(Some(other), step.input), ..step },
        }
    }
}

/// The state after each step. Two steps in a row are one, so the steps up to each trip are a scan.
fn scanned<'c>(step: Step<'c>, start: Tensor<'c>) -> Tensor<'c> {
    let gain = Tensor::new(start.builder(), step.gain.value);
    let (input, last) = (step.input.unwrap_or_else(|| gain.like(-0.0)), start.rank());
    let mut slides = vec![Slide { padding: Padding::default(), size: 1, dilation: 1, stride: 1 }; gain.rank()];
    slides[last].size = gain.size(last);
    slides[last].padding.low = gain.size(last) - 1;

    let inits = [1.0, 0.0].map(|value| Tensor::full(start.builder(), Type::tensor(&[], gain.element()), value));
    let compose = |steps: &[Tensor<'c>]| Ok(vec![steps[0] * steps[2], steps[1] * steps[2] + steps[3]]);
    let totals = Tensor::reduce_window(&[gain, input], &inits, &slides, compose).expect("composing cannot fail");
    totals[0] * start.spread(&gain.shape(), &[last]) + totals[1]
}
