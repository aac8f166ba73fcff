//! Scans a few long rows in pieces, one on each partition, and then combines each piece with all that came before it.
//!
//! The instruction that scans works along a partition, so a row on its own would leave all the others idle.

use floe_hlo::{Padding, stablehlo::ReduceWindowOp};
use floe_mlir::{FloatKind, TypeKind};
use floe_module::target_of;

use crate::{
    tensor::{Combiner, Tensor},
    to_penguin::as_scan,
};

/// A shorter row is done before the totals of its pieces would be.
const SHORTEST_ROW: i64 = 4096;
/// Fewer pieces would not repay the second pass.
const FEWEST_PIECES: i64 = 4;

pub fn in_pieces(scan: ReduceWindowOp<'_>) -> Option<Tensor<'_>> {
    let (x, combiner) = (Tensor::operand(*scan, 0), Combiner::of(scan.body_block())?);
    let dim = as_scan(scan).filter(|&(_, is_reversed)| !is_reversed)?.0;
    let fits_f32 = matches!(x.element().kind(), TypeKind::Float(FloatKind::BF16 | FloatKind::F16 | FloatKind::F32));
    let (length, count) = (x.size(dim), x.ty().element_count());
    if !fits_f32 || length < SHORTEST_ROW || count == 0 || x.shape()[dim + 1..].iter().any(|&size| size > 1) {
        return None;
    }
    let rows = count / length;
    let pieces = Some(i64::from(target_of(*scan).ok()?.partitions) / rows).filter(|&it| it >= FEWEST_PIECES)?;

    let piece = (length + pieces - 1) / pieces;
    let padding = |low, high| [Padding::default(), Padding { low, high, interior: 0 }];
    let identity = Tensor::splat(x.builder(), &[], combiner.identity(x.f32()));
    let padded = x.widen().reshape(&[rows, length]).pad_with(&padding(0, pieces * piece - length), identity);
    let within = padded.reshape(&[rows * pieces, piece]).scan(combiner, 1).reshape(&[rows, pieces, piece]);
    let totals = within.slice(2, piece - 1..piece).squeeze(2).scan(combiner, 1);
    let before = totals.slice(1, 0..pieces - 1).pad_with(&padding(1, 0), identity).spread(&within.shape(), &[2]);
    let whole = combiner.apply(&[before, within]).ok()?[0].reshape(&[rows, pieces * piece]).slice(1, 0..length);
    Some(whole.reshape(&x.shape()).convert(scan.result(0).ty().element()))
}
