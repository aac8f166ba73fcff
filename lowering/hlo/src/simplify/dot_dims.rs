//! Follows a dimension between the operands and the result of a `dot_general`.

use floe_hlo::DotSide;
use itertools::izip;

/// The dimension of the operand on one `side` of a product that gives the dimension `place` of its result.
pub fn in_operand(sides: &[DotSide; 2], side: usize, place: usize) -> Option<usize> {
    let own = &sides[side];
    own.batching.iter().chain(&own.free).copied().find(|&dim| in_result(sides, side, dim) == Some(place))
}

/// The dimension of the other operand that a product pairs with `dim` of the one on `side`.
pub fn partner(sides: &[DotSide; 2], side: usize, dim: usize) -> Option<usize> {
    let paired = |side: usize| sides[side].batching.iter().chain(&sides[side].contracting).copied();
    izip!(paired(side), paired(1 - side)).find(|pair| pair.0 == dim).map(|pair| pair.1)
}

/// The dimension of the result that `dim` of the operand on one `side` gives, unless it is summed.
pub fn in_result(sides: &[DotSide; 2], side: usize, dim: usize) -> Option<usize> {
    let first_free = sides[0].batching.len() + side * sides[0].free.len();
    let among = |dims: &[usize]| dims.iter().position(|&other| other == dim);
    among(&sides[side].batching).or(among(&sides[side].free).map(|at| first_free + at))
}
