//! Dimensions that ops pair up without listing them: by einsum's letters, and by CHLO's implicit broadcasts.
//!
//! The readers here check what they read, so verifiers and lowerings share them.

use floe_mlir::{Attribute, Op, Result, bail, ensure};
use itertools::{Itertools, izip};

use crate::{to_dims, window::per_dim};

/// The letter of each dimension of an `einsum` or a `unary_einsum`.
pub struct Subscripts {
    pub operands: Vec<Vec<char>>,
    pub result: Vec<char>,
}

impl Subscripts {
    pub fn read(op: Op<'_>) -> Result<Self> {
        let config = op.attribute("einsum_config").and_then(Attribute::as_str).expect("ODS requires the config");
        let letters = |word: &str| word.trim().chars().collect::<Vec<_>>();
        let Some((operands, result)) = config.split_once("->") else { bail!(op, "has no `->` in \"{config}\"") };
        let operands = per_dim(op, "config", operands.split(',').map(letters).collect(), op.operand_count())?;
        let result = letters(result);

        let mut sizes: Vec<(char, i64)> = Vec::new();
        for (word, value) in izip!(operands.iter().chain([&result]), op.operands().chain(op.results())) {
            let ty = value.ty();
            let fits = word.len() == ty.rank() && word.iter().all(|c| c.is_alphabetic()) && word.iter().all_unique();
            ensure!(fits, op, "needs a different letter for each dimension of {ty} in \"{config}\"");
            sizes.extend(izip!(word.iter().copied(), ty.shape()));
        }
        if let Some(letter) = sizes.into_iter().unique().map(|(letter, _)| letter).duplicates().next() {
            bail!(op, "has dimensions of different sizes under the letter `{letter}`");
        }
        if let Some(letter) = result.iter().find(|letter| !operands.concat().contains(letter)) {
            bail!(op, "has the letter `{letter}` only in its result");
        }
        Ok(Self { operands, result })
    }
}

/// For each operand of a `chlo.broadcast_*` op, the dimensions of the result that it lies along.
pub fn implicit_broadcasts(op: Op<'_>) -> Result<Vec<Vec<usize>>> {
    let rank = op.operands().map(|operand| operand.ty().rank()).max().unwrap_or(0);
    let written = op.attribute("broadcast_dimensions").and_then(Attribute::as_ints).filter(|dims| !dims.is_empty());
    op.operands()
        .map(|operand| match (operand.ty().rank(), &written) {
            (own, Some(dims)) if own < rank => per_dim(op, "broadcast_dimensions", to_dims(dims.clone()), own),
            (own, _) => Ok((rank - own..rank).collect()),
        })
        .collect()
}
