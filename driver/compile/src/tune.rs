//! Searches the planes' settings for the lowest simulated latency.
//!
//! It changes one dial at a time, starting from the flags given, and keeps each change that helps. The caller compiles
//! and measures each candidate, so it can do that in another process, and stop when it likes.

use std::ops::ControlFlow;

use floe_planes::{Flags, Inherited, Plan};

/// The other settings of each dial, those that help most often first. None changes a precision.
const DIALS: &[&[&[&str]]] = &[
    &[&["--internal-autotune"], &["--no-enable-tritium-loopfusion"]],
    &[
        &["--allocator=lsa"],
        &["--internal-smt-allocation"],
        &["--internal-backend-options=--loops-in-backend"],
        &["--internal-backend-options=--optlevel 8"],
    ],
    &[&["--internal-disable-dge-levels=io"], &["-O0"]],
    &[&["--internal-tensorizer-opt-level=nki", "--internal-disable-birsim-validation"]],
    &[&["--layer-unroll-factor=1"], &["--layer-unroll-factor=4"]],
    &[&["--internal-autotune", "--internal-autotune-tritium-use-more-tripcounts"]],
];

/// Has `measure` try other flags than `given`, whose latency is `least`, until it breaks or none are left.
///
/// `measure` gives the latency with those flags, unless the model does not compile. It never gets flags that are
/// refused, or that resolve to a plan that has been tried.
pub fn search(
    given: &[String],
    mut least: f64,
    inherited: Inherited,
    mut measure: impl FnMut(&[String]) -> ControlFlow<(), Option<f64>>,
) -> ControlFlow<()> {
    let mut tried = Vec::from_iter(plan_of(given, inherited));
    let mut best = given.to_vec();
    for settings in DIALS {
        let base = best.clone();
        for setting in *settings {
            let words: Vec<String> = base.iter().cloned().chain(setting.iter().map(|&word| word.into())).collect();
            match plan_of(&words, inherited) {
                Some(plan) if !tried.contains(&plan) => tried.push(plan),
                _ => continue,
            }
            if let Some(latency) = measure(&words)?
                && latency < least
            {
                least = latency;
                best = words;
            }
        }
    }
    ControlFlow::Continue(())
}

fn plan_of(words: &[String], inherited: Inherited) -> Option<Plan> {
    Some(Flags::from_words(words).ok()?.resolve(inherited).ok()?.plan)
}
