//! Works out what each instruction had been waiting for, so that a trace has a critical path.

use std::collections::HashMap;

use floe_executable::{Change, Condition, Core, Threshold};
use floe_isa::Engine;
use floe_simulator::{Cause, Span, SpanId};

/// For each semaphore, the counts that it reached, and the position of the span that took it to each.
pub type Completions = HashMap<u16, Vec<(u32, usize)>>;

/// `completions` has those of the transfers. `first` is the id of the first of `spans`.
pub fn find(spans: &mut [Span], core: &Core, mut completions: Completions, first: SpanId) {
    let mut latest = [None::<usize>; Engine::COUNT];
    for index in 0..spans.len() {
        let place = spans[index].place;
        let step = &core.stream(place.engine)[place.position()];
        let releaser = |Condition { semaphore, threshold }| {
            let (Threshold::Constant(count), counts) = (threshold, completions.get(&semaphore)?) else { return None };
            let &(_, releaser) = counts.get(counts.partition_point(|&(reached, _)| reached < count))?;
            (releaser < index).then_some(releaser)
        };
        let releaser = step.conditions().filter_map(releaser).max_by(|&a, &b| spans[a].done.total_cmp(&spans[b].done));
        let holder = &mut latest[place.engine as usize];
        let before = *holder;
        if before.is_none_or(|before| spans[before].free() <= spans[index].free()) {
            *holder = Some(index);
        }
        spans[index].cause = match (releaser, before) {
            (Some(releaser), _) if before.is_none_or(|before| spans[releaser].done > spans[before].free()) => {
                Cause::Done(first + releaser as SpanId)
            }
            (_, Some(before)) => Cause::Free(first + before as SpanId),
            (_, None) => Cause::Launch,
        };
        if let Some(update) = step.update.filter(|update| update.change == Change::Add) {
            let counts = completions.entry(update.semaphore).or_default();
            counts.push((update.applied_to(counts.last().map_or(0, |&(count, _)| count)), index));
        }
    }
}
