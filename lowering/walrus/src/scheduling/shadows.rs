//! Which loads should move in the shadow of a collective.
//!
//! The weights of the work after a collective could be loaded at any time before it. Loaded early, they hold up the
//! transfers that lead to the collective, and fill SBUF so that the DMA engines idle while it runs. So as many of them
//! as it has time for wait until it starts.

use floe_dependence::Graph;

use super::{Task, Time};

/// For each collective of `tasks`, its position and those of the loads that wait for its start. They all come after it.
pub fn shadows(tasks: &[Task], graph: &Graph) -> Vec<(u32, Vec<u32>)> {
    let length = |task: &Task| task.timing.collective_time;
    let collectives: Vec<(usize, Time)> =
        tasks.iter().enumerate().filter_map(|(at, task)| Some((at, length(task)?))).collect();
    if collectives.is_empty() {
        return Vec::new();
    }

    // For each task, how many of the collectives there are up to the last that it depends on.
    let mut depths = vec![0; tasks.len()];
    (1..).zip(&collectives).for_each(|(depth, &(at, _))| depths[at] = depth);
    for at in 0..tasks.len() {
        for &(successor, _) in graph.successors(at) {
            depths[successor as usize] = depths[successor as usize].max(depths[at]);
        }
    }

    let mut left: Vec<Time> = collectives.iter().map(|&(_, time)| time).collect();
    let mut held = vec![Vec::new(); collectives.len()];
    // The earliest are needed first, so it is they that go ahead if there is not time for all.
    for (at, task) in tasks.iter().enumerate().rev() {
        if !task.needs.is_transfer() || length(task).is_some() {
            continue;
        }
        let needed = graph.successors(at).iter().map(|&(successor, _)| depths[successor as usize]).min().unwrap_or(0);
        let passed = collectives.partition_point(|&(collective, _)| collective < at);
        let mut choices = depths[at]..needed.min(passed);
        if let Some(shadow) = choices.next_back().filter(|&last| left[last] > 0).or_else(|| choices.next_back()) {
            left[shadow] = left[shadow].saturating_sub(task.timing.transfer_time());
            held[shadow].push(at as u32);
        }
    }
    collectives.iter().map(|&(at, _)| at as u32).zip(held).collect()
}
