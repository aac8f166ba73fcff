//! Finds what sets the latency, by following each instruction's cause back from the last one to the launch.
//!
//! Busy engines overlap, so their times say little about what to fix. Each moment of the latency belongs to exactly
//! one instruction on this path.

use super::Profile;
use crate::Timeline;
use crate::timeline::{Cause, SpanId};

pub fn trace(timeline: &Timeline, profile: &mut Profile) {
    let spans = &timeline.spans;
    let Some((last, span)) = (0..).zip(spans).max_by(|(_, a), (_, b)| a.done.total_cmp(&b.done)) else { return };
    let mut walk = Walk { timeline, profile, now: span.done };
    let mut cause = Cause::Done(last);
    loop {
        let id = match cause {
            Cause::Launch => return,
            Cause::Done(id) if spans[id as usize].movement.is_some() => walk.through_transfers(id),
            Cause::Done(id) | Cause::Free(id) => walk.through_engine(id),
        };
        cause = spans[id as usize].cause;
    }
}

struct Walk<'a> {
    timeline: &'a Timeline<'a>,
    profile: &'a mut Profile,
    /// All the time after this has been accounted for.
    now: f64,
}

impl Walk<'_> {
    /// Charges the time since `time` to the op of instruction `id`, and returns it in microseconds.
    fn back_to(&mut self, time: f64, id: SpanId) -> f64 {
        let us = (self.now - time) / 1e3;
        self.now = time;
        let step = self.timeline.spans[id as usize].place.step(self.timeline.executable);
        self.profile.op_of(step).critical_us += us;
        us
    }

    fn through_engine(&mut self, id: SpanId) -> SpanId {
        let span = &self.timeline.spans[id as usize];
        self.profile.critical_path_us.handover += self.back_to(span.free(), id);
        *self.profile.critical_path_us.engines.of(span.place.engine) += self.back_to(span.start, id);
        id
    }

    /// Goes back through the transfers that were queued one behind another, and returns the first.
    fn through_transfers(&mut self, mut id: SpanId) -> SpanId {
        let spans = &self.timeline.spans;
        let movement = |id: SpanId| spans[id as usize].movement.expect("it is a transfer");
        self.profile.critical_path_us.dma_latency += self.back_to(movement(id).end, id);
        loop {
            self.profile.critical_path_us.engines.dma += self.back_to(movement(id).begin.min(self.now), id);
            let Some(earlier) = movement(id).behind else { break };
            id = earlier;
        }
        self.profile.critical_path_us.dma_latency += self.back_to(spans[id as usize].start, id);
        id
    }
}
