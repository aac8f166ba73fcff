//! TritiumFusion's autotuner: compiles plans that fuse more and less than its cost model's, and takes the fastest.
//!
//! The choice becomes a pass option, so the compile that follows is an ordinary one.

use std::collections::HashSet;

use floe_mlir::Result;
use floe_planes::{Level, Plan, Search, Tritium};

use super::Progress;
use crate::Model;

pub fn choose(model: &Model, plan: &Plan, progress: &dyn Progress) -> Result<Plan> {
    let search = plan.tensorizer.tritium.and_then(|tritium| tritium.search).filter(|_| model.level() <= Level::Penguin);
    let candidates = match search {
        None => return Ok(plan.clone()),
        Some(Search::Narrow) => 4,
        Some(Search::Wide) => 8,
    };
    let with_choice = |choice| {
        let mut plan = plan.clone();
        plan.tensorizer.tritium = Some(Tritium { search: None, choice });
        plan
    };
    // Most plans select the same kernels as an earlier one, and then the back end need not run.
    let mut selections = HashSet::new();
    let mut score = |choice| -> Result<Option<f64>> {
        progress.activity(&format!("trying fusion plan {choice}"));
        let (plan, mut candidate) = (with_choice(choice), model.reread()?);
        candidate.lower(&plan, Level::Walrus)?;
        if !selections.insert(candidate.to_text()) {
            return Ok(None);
        }
        let latency = model.compiler().simulator(&candidate.encode(&plan)?)?.timeline()?.latency_ns() / 1e3;
        progress.step(&format!("fusion plan {choice} has a simulated latency of {latency:.1} us"));
        Ok(Some(latency))
    };

    let first = score(0)?.expect("nothing was selected before the first plan");
    // A later plan that does not compile only loses.
    let others = (1..candidates).filter_map(|choice| Some((choice, score(choice).ok()??)));
    let (best, least) = others.fold((0, first), |best, other| if other.1 < best.1 { other } else { best });
    progress.finding(&format!("the autotuner took fusion plan {best}: {least:.1} us simulated, against {first:.1} us"));
    Ok(with_choice(best))
}
