//! Lowers the collectives that `hlo-expand-collectives` leaves.
//!
//! The hardware joins and divides only whole ranges of memory. Along an inner dimension, each index of the outer ones is
//! a range of its own. Where those are many, one nest brings the devices' parts together instead.

use floe_hlo::stablehlo::AnyOp;
use floe_isa::CollectiveKind;
use floe_mlir::{Builder, Op, Result, Type, Value};
use floe_penguin::{Build, Exchange, RankIdOp};

use super::body::{load, point, tabulate};
use crate::{
    devices::{Party, combiner_op},
    tensor::Combiner,
};

/// The most ranges that one tensor is exchanged as. It leaves room to combine it with others.
const MOST_RANGES: i64 = 16;

/// Whether `op` is a collective that the hardware has.
pub fn is_native(op: Op<'_>) -> bool {
    let is_even =
        |party: Party| !party.groups.is_empty() && party.groups.iter().all(|group| group.len() as i64 == party.size());
    op.operand_count() == 1 && op.result_count() == 1 && kind(op).is_some() && Party::of(op).is_ok_and(is_even)
}

fn kind(op: Op<'_>) -> Option<CollectiveKind> {
    let combiner =
        || Combiner::of(op.body_block()).filter(|_| Party::can_combine(op.operand(0).ty().element())).map(combiner_op);
    Some(match AnyOp::cast(op)? {
        AnyOp::AllReduce(_) => CollectiveKind::AllReduce(combiner()?),
        AnyOp::ReduceScatter(_) => CollectiveKind::ReduceScatter(combiner()?),
        AnyOp::AllGather(_) => CollectiveKind::AllGather,
        AnyOp::AllToAll(_) => CollectiveKind::AllToAll,
        AnyOp::CollectivePermute(_) => CollectiveKind::Permute,
        _ => return None,
    })
}

pub fn rank_id<'c>(b: Builder<'c>, ty: Type<'c>) -> Value<'c> {
    b.op(RankIdOp::NAME).result(ty).value()
}

pub fn collective<'c>(b: Builder<'c>, op: Op<'c>) -> Result<Value<'c>> {
    let (party, kind) = (Party::of(op)?, kind(op).expect("it is native"));
    let (size, mut x, shape) = (party.size(), op.operand(0), op.result(0).ty().shape());
    let exchange = Exchange { kind, devices: party.groups.concat(), group_size: size as usize };
    let outer = |shape: &[i64], dim: i64| shape[..dim as usize].iter().product::<i64>();
    // How many ranges lie before the dimension that is divided, and before the one that is joined.
    let (divided, joined) = match AnyOp::cast(op) {
        Some(AnyOp::AllGather(gather)) => (1, outer(&shape, gather.all_gather_dim())),
        Some(AnyOp::ReduceScatter(scatter)) => (outer(&shape, scatter.scatter_dimension()), 1),
        Some(AnyOp::AllToAll(op)) => {
            (outer(&x.ty().shape(), op.split_dimension()), outer(&shape, op.concat_dimension()))
        }
        _ => (1, 1),
    };
    let ranges = match kind {
        CollectiveKind::AllToAll if divided != joined => None,
        _ => Some(divided.max(joined)).filter(|&ranges| ranges <= MOST_RANGES),
    };
    if ranges.is_none() {
        x = swap_outer(b, x, [divided, size]);
    }
    let rows = ranges.unwrap_or(1);
    let mut result = exchange.build(b, &[b.reshape(x, &[rows, x.ty().element_count() / rows])]).result(0);
    if ranges.is_none() {
        result = swap_outer(b, result, [size, joined]);
    }
    Ok(b.reshape(result, &shape))
}

/// Reads `x` as having two outer dimensions of these sizes, and swaps them.
fn swap_outer<'c>(b: Builder<'c>, x: Value<'c>, [first, second]: [i64; 2]) -> Value<'c> {
    if first == 1 || second == 1 {
        return x;
    }
    let inner = x.ty().element_count() / (first * second);
    let x = b.reshape(x, &[first, second, inner]);
    tabulate(b, Type::tensor(&[second, first, inner], x.ty().element()), |b, axes| {
        load(b, x, &point(&[axes[1], axes[0], axes[2]]))
    })
}
