//! Cuts the pages that a gather joins into one run of rows, so that there are enough of them for all the partitions.
//!
//! A transfer with offsets gives each partition one slice. A sequence of 64 pages of a cache would leave half of them idle,
//! there and in all that follows. As 128 half pages it leaves none.

use floe_hlo::stablehlo::{GatherOp, ReshapeOp, SelectOp};
use floe_mlir::{Op, Type};
use floe_module::target_of;

use crate::tensor::Tensor;

/// Longer slices are matrices, which are fetched one at a time and fill the partitions with their own rows.
const LONGEST_PAGE: i64 = 256;
/// A shorter piece would take longer to describe than to move.
const SHORTEST_PIECE_BYTES: i64 = 2048;
/// Pages that fill this share of their strips are left as they are.
const WELL_FILLED: f64 = 0.85;

pub fn in_pieces(gather: GatherOp<'_>) -> Option<Tensor<'_>> {
    // Match whole pages, picked by a table, whose rows are then numbered through.
    let ([pool, table], dims) = ([0, 1].map(|index| Tensor::operand(*gather, index)), gather.indexing());
    let shape = gather.result().ty().shape();
    let picked = shape.len().checked_sub(dims.window_dims.len())?;
    let takes_whole_pages = dims.index_map == [0]
        && dims.collapsed_dims == [0]
        && dims.window_dims.first() == Some(&picked)
        && shape[picked..] == pool.shape()[1..];
    if !takes_whole_pages || picked == 0 || pool.rank() < 3 || table.width() != 32 || shape.contains(&0) {
        return None;
    }
    let (pages, rows) = (shape[picked - 1], shape[picked]);
    let joined = [&shape[..picked - 1], &[pages * rows]].concat();
    let pool_rows = 1..=i64::from(i32::MAX);
    if rows > LONGEST_PAGE || !pool_rows.contains(&(pool.size(0) * rows)) || !is_reshaped_to(*gather, &joined) {
        return None;
    }

    // Find the fewest pieces that will do.
    let partitions = u64::from(target_of(*gather).ok()?.partitions);
    let page_bytes = shape[picked..].iter().product::<i64>() * pool.element().byte_width()? as i64;
    let fills = |slices: i64| slices as f64 >= WELL_FILLED * (slices as u64).next_multiple_of(partitions) as f64;
    let mut counts = (1..=rows).filter(|pieces| rows % pieces == 0 && page_bytes / pieces >= SHORTEST_PIECE_BYTES);
    let pieces = counts.find(|pieces| fills(pages * pieces)).filter(|&pieces| pieces > 1)?;

    let (places, word) = ([&shape[..picked], &[pieces]].concat(), table.signed(32));
    let first = table.reshape(&shape[..picked]).max(0).min(pool.size(0) - 1).convert(word) * pieces;
    let within = Tensor::iota(table.builder(), Type::tensor(&places, word), picked);
    let cut = pool.reshape(&[&[pool.size(0) * pieces, rows / pieces], &shape[picked + 1..]].concat());
    Some(cut.take(0, first.spread(&places, &[picked]) + within, 0).reshape(&shape))
}

/// Whether the result of `op` gets a shape that begins with `front`, perhaps after a fill for pages that are out of range.
fn is_reshaped_to(op: Op<'_>, front: &[i64]) -> bool {
    op.result(0).users().any(|user| match ReshapeOp::cast(user) {
        Some(reshape) => reshape.result().ty().shape().starts_with(front),
        None => SelectOp::cast(user).is_some() && is_reshaped_to(user, front),
    })
}
