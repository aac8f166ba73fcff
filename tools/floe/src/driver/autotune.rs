//! TritiumFusion's autotuner: compiles the plans that its cost model ranks highest, and takes the fastest.
//!
//! The choice becomes a pass option, so the compile that follows is an ordinary one.

use floe_executable::Executable;
use floe_mlir::Result;
use floe_planes::{Level, Plan, Search, Tritium};
use floe_simulator::Simulator;

use super::Progress;
use crate::Model;

pub fn choose(model: &Model, plan: &Plan, progress: &dyn Progress) -> Result<Plan> {
    let search = plan.tensorizer.tritium.and_then(|tritium| tritium.search).filter(|_| model.level() <= Level::Penguin);
    let candidates = match search {
        None => return Ok(plan.clone()),
        Some(Search::Narrow) => 4,
        Some(Search::Wide) => 12,
    };
    let with_choice = |choice| {
        let mut plan = plan.clone();
        plan.tensorizer.tritium = Some(Tritium { search: None, choice });
        plan
    };
    let score = |choice| -> Result<(Executable, f64)> {
        let executable = model.reread()?.encode(&with_choice(choice))?;
        let latency = Simulator::new(&executable)?.profile()?.latency_us;
        progress.step(&format!("fusion plan {choice} has a simulated latency of {latency:.1} us"));
        Ok((executable, latency))
    };

    let (mut previous, first) = score(0)?;
    let (mut best, mut least) = (0, first);
    for choice in 1..candidates {
        // A plan that does not compile only loses.
        let Ok((executable, latency)) = score(choice) else { continue };
        // Past its last plan, the pass repeats that one.
        if executable == previous {
            break;
        }
        if latency < least {
            (best, least) = (choice, latency);
        }
        previous = executable;
    }
    progress.finding(&format!("the autotuner took fusion plan {best}: {least:.1} us simulated, against {first:.1} us"));
    Ok(with_choice(best))
}
