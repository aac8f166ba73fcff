//! Writes a concatenation of short, equal pieces as a choice by position.
//!
//! Stored one by one, such pieces would take a descriptor for each few bytes. As a choice they are joined on the chip,
//! and fuse with what makes them and with what reads them: unpacked nibbles, rotary embeddings, complex pairs.

use floe_hlo::{Direction, stablehlo::ConcatenateOp};
use itertools::Itertools;

use crate::{
    known::{Known, indices_of},
    tensor::Tensor,
};

/// A longer run of one piece is stored at a fair rate as it is.
const LONGEST_RUN_BYTES: i64 = 256;
/// With fewer runs than this, their descriptors take no time to speak of.
const FEWEST_RUNS: i64 = 512;
/// Each piece is an instruction, and a select in the kernel.
const MOST_PIECES: usize = 4;

pub fn by_position<'c>(join: ConcatenateOp<'c>, known: &mut Known<'c>) -> Option<Tensor<'c>> {
    let (dim, pieces) = (join.dimension() as usize, Tensor::operands(*join));
    let mut shape = pieces.iter().map(|piece| piece.shape()).all_equal_value().ok()?;
    let width = pieces[0].element().byte_width().filter(|&bytes| bytes <= 4)? as i64;
    let (runs, run) = (shape[..dim].iter().product::<i64>(), shape[dim..].iter().product::<i64>());
    let is_worthwhile = runs >= FEWEST_RUNS && (1..=LONGEST_RUN_BYTES).contains(&(run * width));
    // A choice of a constant is a mask, which goes through fp32 and so would not keep the bits of a NaN.
    let has_constant = pieces.iter().any(|piece| known.splat(piece.value).is_some());
    if !is_worthwhile || has_constant || makes_index_vectors(join) || !(2..=MOST_PIECES).contains(&pieces.len()) {
        return None;
    }

    shape.insert(dim, pieces.len() as i64);
    let repeated = pieces.iter().map(|piece| piece.spread(&shape, &[dim])).collect_vec();
    let position = repeated[0].indices(dim, repeated[0].signed(32));
    let from = |earlier, (number, piece)| position.compare(Direction::Ge, number).select(piece, earlier);
    Some((0i64..).zip(repeated.clone()).skip(1).fold(repeated[0], from).reshape(&join.result().ty().shape()))
}

/// Gathers and scatters read such pieces where they are, and could not tell from a choice which follow from positions.
fn makes_index_vectors(join: ConcatenateOp<'_>) -> bool {
    let mut readers = join.result().users().filter_map(indices_of);
    readers.any(|(indices, dims)| indices == join.result() && dims.index_vector_dim == join.dimension() as usize)
}
