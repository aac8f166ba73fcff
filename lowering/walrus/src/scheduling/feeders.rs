//! Finds the work that gives other instructions far more to do than it takes itself.
//!
//! Attention's scores are such work, and the matmul that uses them is not. In program order Tensor would finish all of the
//! latter first, while Vector and Scalar have nothing to do. PSUM's few banks keep a feeder from running far ahead.
//!
//! So is the arithmetic on a row's statistics. Each of its steps would wait for a long instruction of an earlier row.
//! And so are the first rows of a layer, which can be normalised while its weights arrive.

use floe_dependence::{Graph, Kind};
use floe_isa::Engine;

use super::{Task, Time, time};
use crate::heuristics::{FED_WORK_RATIO, FEEDER_LEAD_NS, FIRST_ROWS_LEAD_NS, LONGEST_FEEDING_STEP_NS};

/// A task of Tensor, with those that accumulate after it.
#[derive(Clone, Copy, Default)]
struct Chain {
    work: Time,
    /// That of the longest task which takes its result.
    fed: Time,
}

/// How much earlier work each task may pass. The loads among the `first` tasks are what a region waits for as it starts.
pub fn leads(tasks: &[Task], graph: &Graph, first: usize) -> Vec<Time> {
    let computes = |&(next, _): &(u32, Kind)| {
        let needs = tasks[next as usize].needs;
        !needs.is_transfer() && matches!(needs.engine, Engine::Vector | Engine::Scalar)
    };
    let loads_rows = |at: usize| {
        tasks[at].needs.is_transfer()
            && graph.predecessor_counts()[at] == 0
            && graph.successors(at).iter().any(computes)
    };
    let lead = |(at, feeds)| match feeds {
        true => time(FEEDER_LEAD_NS),
        false if at < first && loads_rows(at) => time(FIRST_ROWS_LEAD_NS),
        false => 0,
    };
    feeders(tasks, graph).into_iter().enumerate().map(lead).collect()
}

fn feeders(tasks: &[Task], graph: &Graph) -> Vec<bool> {
    let mut feeds = matmuls_that_feed(tasks, graph);
    let is_short = |task: &Task| {
        let computes = matches!(task.needs.engine, Engine::Vector | Engine::Scalar | Engine::GpSimd);
        computes
            && !task.needs.is_transfer()
            && !task.needs.other_core
            && task.timing.work <= time(LONGEST_FEEDING_STEP_NS)
    };
    for at in (0..tasks.len()).rev().filter(|&at| is_short(&tasks[at])) {
        let is_fed = |next: usize| match &tasks[next] {
            task if is_short(task) => feeds[next],
            task => !task.needs.is_transfer() && task.timing.work > FED_WORK_RATIO * tasks[at].timing.work,
        };
        feeds[at] = graph.successors(at).iter().any(|&(next, _)| is_fed(next as usize));
    }
    feeds
}

fn matmuls_that_feed(tasks: &[Task], graph: &Graph) -> Vec<bool> {
    let engine = |at: usize| tasks[at].needs.engine;
    let successors = |at: usize| graph.successors(at).iter().map(|&(next, kind)| (next as usize, kind));
    let links = |at| successors(at).filter(|&(next, kind)| engine(next) == Engine::Tensor && kind == Kind::InOrder);
    let on_tensor = || (0..tasks.len()).filter(|&at| engine(at) == Engine::Tensor);

    let mut chains = vec![Chain::default(); tasks.len()];
    for at in on_tensor().rev() {
        let readers = successors(at).filter(|&(next, _)| matches!(engine(next), Engine::Vector | Engine::Scalar));
        let fed = readers.map(|(next, _)| tasks[next].timing.work).chain(links(at).map(|(next, _)| chains[next].fed));
        let rest = links(at).map(|(next, _)| chains[next].work).max().unwrap_or(0);
        chains[at] = Chain { work: tasks[at].timing.work + rest, fed: fed.max().unwrap_or(0) };
    }

    // The first task of a chain decides for all of it.
    let mut feeds: Vec<Option<bool>> = vec![None; tasks.len()];
    for at in on_tensor() {
        let is_feeder = *feeds[at].get_or_insert(chains[at].fed >= chains[at].work);
        links(at).for_each(|(next, _)| *feeds[next].get_or_insert(false) |= is_feeder);
    }
    feeds.into_iter().map(|feeds| feeds == Some(true)).collect()
}
