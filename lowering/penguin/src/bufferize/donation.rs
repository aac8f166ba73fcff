//! Chooses the donated input whose buffer each result takes over. None is chosen where that would need a copy.

use floe_mlir::{Block, Value};
use itertools::Itertools;

use super::body::Body;
use super::liveness::owner;

/// For each result of `block`, the position of its donor among the arguments.
pub fn donors(block: Block<'_>, donated: &[usize]) -> Vec<Option<usize>> {
    let mut free = block.arguments().enumerate().filter(|(position, _)| donated.contains(position)).collect_vec();
    let body = Body::new(block, free.iter().map(|&(_, argument)| argument).collect());
    let results = block.terminator().operands().collect_vec();
    let mut donors = vec![None; results.len()];

    // A result that updates an input needs that very one. Any other takes the last to die, and leaves more for the rest.
    for updates_only in [true, false] {
        for (&result, donor) in results.iter().zip(&mut donors).unique_by(|(result, _)| owner(**result)) {
            let start = body.start_of_chain(result);
            let suits = |&(_, input): &(usize, Value)| {
                has_like_elements(input, result)
                    && if updates_only { input == start } else { body.is_free_for(input, start) }
            };
            let suitable = free.iter().positions(suits).max_by_key(|&at| body.liveness.last_position(free[at].1));
            if let Some(at) = suitable.filter(|_| donor.is_none()) {
                *donor = Some(free.remove(at).0);
            }
        }
    }
    donors
}

fn has_like_elements(a: Value<'_>, b: Value<'_>) -> bool {
    a.ty().element() == b.ty().element()
        && a.ty().element_count() == b.ty().element_count()
        && a.ty().element_count() > 0
}
