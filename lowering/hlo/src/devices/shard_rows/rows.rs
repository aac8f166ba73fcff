//! The rows of tensors, the ops that keep them apart, and which of them each device gets.

use floe_hlo::{stablehlo::AnyOp, to_dims};
use floe_mlir::{Op, Type, Value};
use itertools::{Itertools, izip};

use crate::regions::is_elementwise;

/// More segments only let a collective be cut into pieces that are too small to pay.
const MOST_SEGMENTS: i64 = 8;
const LEAST_SEGMENT_BYTES: u64 = 1 << 20;
/// What padding may add to the rows for the sake of more segments.
const MOST_PADDING: f64 = 0.025;

/// A tensor has so many rows if that is the product of its first few dimensions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rows(i64);

impl Rows {
    /// Those that lie along the last dimension of `ty`.
    pub fn of(ty: Type<'_>) -> Self {
        Self(ty.shape().iter().rev().skip(1).product())
    }

    pub fn count(self) -> i64 {
        self.0
    }

    /// How many of the dimensions of `tensor` count them.
    pub fn dims_in(self, tensor: Value<'_>) -> Option<usize> {
        let shape = tensor.ty().shape();
        (1..=shape.len()).find(|&count| shape[..count].iter().product::<i64>() == self.0)
    }

    /// The shape of `count` rows of `tensor`, which must have rows.
    pub fn shape_of(self, count: i64, tensor: Value<'_>) -> Vec<i64> {
        [&[count], &tensor.ty().shape()[self.dims_in(tensor).expect("it has rows")..]].concat()
    }

    /// Whether each row of the result of `op` comes from the same row of its operands.
    pub fn are_apart_in(self, op: Op<'_>) -> bool {
        let Some(made) = op.results().exactly_one().ok().and_then(|result| self.dims_in(result)) else { return false };
        let taken = op.operands().next().and_then(|operand| self.dims_in(operand));
        match (AnyOp::cast(op), taken) {
            (Some(AnyOp::Reshape(_)), Some(_)) => true,
            (Some(AnyOp::Reduce(reduce)), Some(taken)) => reduce.dimensions().iter().all(|&dim| dim as usize >= taken),
            (Some(AnyOp::BroadcastInDim(_)), Some(taken)) => {
                let (counting, within): (Vec<_>, Vec<_>) = long_dims(op).into_iter().partition(|dim| dim.from < taken);
                counting.is_sorted_by_key(|dim| dim.to)
                    && counting.iter().all(|dim| dim.to < made)
                    && within.iter().all(|dim| dim.to >= made)
            }
            _ => is_elementwise(op),
        }
    }

    /// The op that makes `tensor` and may as well make more rows, from more of its first operand's.
    pub fn maker_of(self, tensor: Value<'_>) -> Option<Op<'_>> {
        let op = tensor.defining_op().filter(|_| tensor.uses().len() == 1)?;
        let taken = self.dims_in(op.operands().next()?)?;
        let is_by_rows = match AnyOp::cast(op)? {
            AnyOp::Convert(_) | AnyOp::Reshape(_) => true,
            AnyOp::DotGeneral(dot) => {
                let [left, _] = dot.sides();
                left.batching.is_empty() && left.contracting.iter().all(|&dim| dim >= taken)
            }
            _ => false,
        };
        is_by_rows.then_some(op)
    }

    /// What is copied to give `tensor` more rows.
    pub fn to_pad(self, tensor: Value<'_>) -> Value<'_> {
        std::iter::successors(Some(tensor), |&made| Some(self.maker_of(made)?.operand(0))).last().unwrap_or(tensor)
    }
}

/// A dimension of a broadcast's operand that has several elements.
pub struct LongDim {
    pub from: usize,
    pub to: usize,
    pub size: i64,
}

pub fn long_dims(broadcast: Op<'_>) -> Vec<LongDim> {
    let Some(AnyOp::BroadcastInDim(op)) = AnyOp::cast(broadcast) else { unreachable!("it is a broadcast") };
    let dims = izip!(0.., to_dims(op.broadcast_dimensions()), op.operand().ty().shape());
    dims.map(|(from, to, size)| LongDim { from, to, size }).filter(|dim| dim.size != 1).collect()
}

/// The rows are cut into segments, and each device has an equal part of each. So a segment can be exchanged as soon as
/// it is computed, and used as soon as it has been.
#[derive(Clone, Copy)]
pub struct Division {
    pub segments: i64,
    pub devices: i64,
    /// The rows of one segment that a device has.
    pub part: i64,
}

impl Division {
    /// For a tensor of `bytes`.
    pub fn of(rows: Rows, devices: i64, bytes: u64) -> Self {
        let with =
            |segments: i64| Self { segments, devices, part: (rows.0 + segments * devices - 1) / (segments * devices) };
        let finer = std::iter::successors(Some(2), |count| Some(count * 2)).take_while(|&count| count <= MOST_SEGMENTS);
        let is_good = |finer: &Self| {
            bytes / finer.segments as u64 >= LEAST_SEGMENT_BYTES
                && finer.padded() as f64 <= (1.0 + MOST_PADDING) * rows.0 as f64
        };
        finer.map(with).take_while(is_good).last().unwrap_or(with(1))
    }

    pub fn own(self) -> i64 {
        self.segments * self.part
    }

    pub fn padded(self) -> i64 {
        self.own() * self.devices
    }
}
