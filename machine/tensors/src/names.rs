//! Finds the input that a tensor's name stands for, where a file of weights and a model spell one path differently.
//!
//! A file says `h.0.attn.weight`, and JAX `params['h'][0]['attn']['weight']`, which HLO text makes
//! `params__h___0___attn____weight__`. So only the words count, and a file may leave out a path's first steps.

use std::collections::HashMap;

/// The argument's own name, and a few levels of a container.
const MOST_STEPS_LEFT_OUT: usize = 4;

/// For each of `given`, the position in `inputs` of the one that it names best, if one is best. An empty name is none.
pub fn match_names(given: &[&str], inputs: &[String]) -> Vec<Option<usize>> {
    // A rank is 0 for the name itself, and rises with the steps that are left out.
    let mut ranked: HashMap<String, Vec<(usize, usize)>> = HashMap::new();
    for (position, name) in inputs.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        let steps = Vec::from_iter(steps(name));
        for left_out in 0..steps.len().min(MOST_STEPS_LEFT_OUT + 1) {
            ranked.entry(words(steps[left_out..].iter().copied())).or_default().push((1 + left_out, position));
        }
    }
    let exact: HashMap<&str, usize> = inputs.iter().map(String::as_str).zip(0..).collect();
    let best = |name: &&str| match exact.get(name).filter(|_| !name.is_empty()) {
        Some(&position) => Some((0, position)),
        None => only_least(ranked.get(&words(steps(name)))?),
    };
    let claims = Vec::from_iter(given.iter().map(best));
    // A spare tensor `bias` does not take the place of `dense.bias`.
    let mut best_ranks = vec![usize::MAX; inputs.len()];
    claims.iter().flatten().for_each(|&(rank, position)| best_ranks[position] = rank.min(best_ranks[position]));
    claims.into_iter().map(|claim| claim.filter(|&(rank, at)| rank == best_ranks[at]).map(|(_, at)| at)).collect()
}

fn only_least(candidates: &[(usize, usize)]) -> Option<(usize, usize)> {
    let least = *candidates.iter().min()?;
    (candidates.iter().filter(|(rank, _)| *rank == least.0).count() == 1).then_some(least)
}

/// One underscore joins the words of a step, and two part steps.
fn steps(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    parts.flat_map(|part| part.split("__")).map(|step| step.trim_matches('_')).filter(|step| !step.is_empty())
}

fn words<'a>(steps: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(steps).join("_")
}
