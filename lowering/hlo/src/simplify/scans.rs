//! Lays scans out for their instruction, which works along a partition.
//!
//! A few long rows are cut into pieces, one on each partition, and each piece is then combined with all that came before
//! it. Columns are turned into rows.

use floe_hlo::{Padding, stablehlo::ReduceWindowOp};
use floe_mlir::{FloatKind, TypeKind};
use floe_module::target_of;

use crate::{
    regions::is_formula,
    tensor::{Combiner, Tensor, vectorize},
    to_penguin::as_scan,
};

/// A shorter row is done before the totals of its pieces would be.
const SHORTEST_ROW: i64 = 4096;
/// Fewer pieces would not repay the second pass.
const FEWEST_PIECES: i64 = 4;
/// Fewer elements are stored one by one sooner than they are transposed.
const FEWEST_TURNED_ELEMENTS: i64 = 1 << 14;

/// A scan down columns would store each element by itself.
pub fn along_rows(scan: ReduceWindowOp<'_>) -> Option<Tensor<'_>> {
    let (x, (dim, _)) = (Tensor::operand(*scan, 0), as_scan(scan)?);
    if x.ty().element_count() < FEWEST_TURNED_ELEMENTS || x.shape()[dim + 1..].iter().all(|&size| size == 1) {
        return None;
    }
    if !is_formula(scan.body_block()) || x.element() != scan.result(0).ty().element() {
        return None;
    }
    let (last, mut slides) = (x.rank() - 1, scan.slides().ok()?);
    slides.swap(dim, last);
    let init = Tensor::operand(*scan, 1);
    let rows = Tensor::reduce_window(&[x.swap(dim, last)], &[init], &slides, |pair| vectorize(scan.body_block(), pair));
    let rows = rows.expect("a formula applies to any shape")[0];
    Some(ReduceWindowOp::defining(rows.value).and_then(in_pieces).unwrap_or(rows).swap(dim, last))
}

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
