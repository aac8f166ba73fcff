//! Rebuilds a stretch on each device's own rows.

use floe_hlo::{DotSide, Padding, stablehlo::AnyOp};
use floe_mlir::{Attribute, Builder, Mapping, Op, Type, Value};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{
    Stretch,
    rows::{Division, long_dims},
};
use crate::{
    devices::by_device,
    known::{deep, splat},
    regions::is_elementwise,
    tensor::{Combiner, Tensor},
};

pub fn apply(stretch: &Stretch<'_>, division: Division, devices: usize) {
    let positions = stretch.party.positions(devices).into_iter().flatten().collect();
    let mut rewriter = Rewriter { stretch, division, positions, own: FxHashMap::default() };
    for &op in &stretch.ops {
        let (result, own) = (op.result(0), rewriter.rebuild(op, Builder::before(op)));
        rewriter.own.insert(result, own.value);
        if stretch.gives(result) {
            let (uses, whole) = (result.uses(), rewriter.gather(own, result));
            let is_outside =
                |user: Op| !stretch.ops.contains(&user) || matches!(AnyOp::cast(user), Some(AnyOp::AllReduce(_)));
            uses.into_iter().filter(|it| is_outside(it.user)).for_each(|it| it.user.set_operand(it.index, whole.value));
        }
    }
    stretch.ops.iter().rev().for_each(|op| op.erase());
}

struct Rewriter<'s, 'c> {
    stretch: &'s Stretch<'c>,
    division: Division,
    /// Of each device in its group.
    positions: Vec<i64>,
    /// For each tensor, a device's rows of it.
    own: FxHashMap<Value<'c>, Value<'c>>,
}

impl<'c> Rewriter<'_, 'c> {
    fn own_type(&self, whole: Value<'c>) -> Type<'c> {
        Type::tensor(&self.stretch.rows.shape_of(self.division.own(), whole), whole.ty().element())
    }

    /// `op`, which is an all-reduce or keeps rows apart, on a device's own rows.
    fn rebuild(&mut self, op: Op<'c>, b: Builder<'c>) -> Tensor<'c> {
        let (ty, Stretch { rows, party, .. }) = (self.own_type(op.result(0)), self.stretch);
        match AnyOp::cast(op) {
            Some(AnyOp::AllReduce(_)) => {
                let all = self.padded(b, op.operand(0));
                let segments =
                    all.reshape(&[self.division.segments, all.ty().element_count() / self.division.segments]);
                party
                    .reduce_scatter(segments, 1, Combiner::of(op.body_block()).expect("it has been expanded"))
                    .reshape(&ty.shape())
            }
            Some(AnyOp::Reshape(_)) => self.own_rows(b, op.operand(0)).reshape(&ty.shape()),
            Some(AnyOp::BroadcastInDim(_)) => {
                let own = self.own_rows(b, op.operand(0));
                self.spread(op, own, &[self.division.own()])
            }
            Some(AnyOp::Reduce(reduce)) => {
                let merged = rows.dims_in(op.operand(0)).expect("it has rows") as i64 - 1;
                let dims = reduce.dimensions().iter().map(|dim| dim - merged).collect_vec();
                let own = self.own_rows(b, op.operand(0));
                let copy = b.clone_op(op, &mut Mapping::new());
                copy.set_operand(0, own.value);
                copy.set_attribute("dimensions", Attribute::i64_array(b.context(), &dims));
                copy.result(0).set_type(ty);
                Tensor::new(b, copy.result(0))
            }
            _ => {
                let own = |x: Value<'c>| if x.ty().rank() == 0 { Tensor::new(b, x) } else { self.own_rows(b, x) };
                Tensor::copy_op(op, &op.operands().map(own).collect_vec(), ty)
            }
        }
    }

    /// The `broadcast` of `x`, whose first dimensions are `leading`: its rows, or none if all rows are the same.
    fn spread(&self, broadcast: Op<'c>, x: Tensor<'c>, leading: &[i64]) -> Tensor<'c> {
        let made = self.stretch.rows.dims_in(broadcast.result(0)).expect("it has rows");
        let within = long_dims(broadcast).into_iter().filter(|dim| dim.to >= made).collect_vec();
        let shape = leading.iter().copied().chain(within.iter().map(|dim| dim.size)).collect_vec();
        let dims = (0..leading.len()).chain(within.iter().map(|dim| dim.to + 1 - made)).collect_vec();
        x.reshape(&shape).broadcast(&self.own_type(broadcast.result(0)).shape(), &dims)
    }

    fn own_rows(&mut self, b: Builder<'c>, whole: Value<'c>) -> Tensor<'c> {
        if let Some(&own) = self.own.get(&whole) {
            return Tensor::new(b, own);
        }
        let own = deep(|| self.take_rows(b, whole));
        self.own.insert(whole, own.value);
        own
    }

    /// A device's rows of a tensor from outside the stretch. What is cheap is made again, and not made whole and cut.
    fn take_rows(&mut self, b: Builder<'c>, whole: Value<'c>) -> Tensor<'c> {
        let (rows, Division { segments, devices, part }) = (self.stretch.rows, self.division);
        if let Some(number) = splat(whole) {
            return Tensor::splat(b, &self.own_type(whole).shape(), number);
        }
        if let Some(op) = whole.defining_op() {
            let is_broadcast = matches!(AnyOp::cast(op), Some(AnyOp::BroadcastInDim(_)));
            if is_broadcast && long_dims(op).iter().all(|dim| Some(dim.to) >= rows.dims_in(whole)) {
                return self.spread(op, Tensor::new(b, op.operand(0)), &[]);
            } else if rows.are_apart_in(op) && (is_broadcast || is_elementwise(op) && whole.uses().len() == 1) {
                return self.rebuild(op, b);
            }
        }
        let position = by_device(b, &self.positions);
        let [segment, row] =
            [0, 1].map(|dim| Tensor::iota(b, Type::tensor(&[segments, part], position.element()), dim));
        let numbers = (segment * (devices * part) + row + position * part).min(rows.count() - 1).flatten();
        Tensor::new(b, whole).reshape(&rows.shape_of(rows.count(), whole)).take(0, numbers, 0)
    }

    /// `whole`, with as many rows as the devices have together.
    fn padded(&self, b: Builder<'c>, whole: Value<'c>) -> Tensor<'c> {
        let (rows, count) = (self.stretch.rows, self.division.padded());
        let shape = rows.shape_of(count, whole);
        let Some(maker) = rows.maker_of(whole).filter(|_| count > rows.count()) else {
            let mut paddings = vec![Padding::default(); shape.len()];
            paddings[0].high = count - rows.count();
            return Tensor::new(b, whole).reshape(&rows.shape_of(rows.count(), whole)).pad(&paddings, 0.0);
        };
        let x = deep(|| self.padded(b, maker.operand(0)));
        let Some(AnyOp::DotGeneral(dot)) = AnyOp::cast(maker) else {
            return x.convert(whole.ty().element()).reshape(&shape);
        };
        let ([left, right], merged) = (dot.sides(), dot.lhs().ty().rank() - x.rank());
        let left = DotSide::new(x.rank(), Vec::new(), left.contracting.iter().map(|dim| dim - merged).collect());
        let product = x.dot_general(Tensor::new(b, dot.rhs()), &[left, right], whole.ty().element());
        let copy = product.value.defining_op().expect("it was just built");
        for (name, value) in maker.attributes().into_iter().filter(|(name, _)| copy.attribute(name).is_none()) {
            copy.set_attribute(name, value);
        }
        product.reshape(&shape)
    }

    /// All the rows of `whole`, from each device's `own`.
    fn gather(&self, own: Tensor<'c>, whole: Value<'c>) -> Tensor<'c> {
        let (Stretch { rows, party, .. }, segments) = (self.stretch, self.division.segments);
        let all = party.all_gather(own.reshape(&[segments, own.ty().element_count() / segments]), 1);
        all.reshape(&rows.shape_of(self.division.padded(), whole))
            .slice(0, 0..rows.count())
            .reshape(&whole.ty().shape())
    }
}
