//! Finds what sets the latency, by following each instruction's cause back from the last one to the launch.
//!
//! Busy engines overlap, so their times say little about what to fix. Each moment of the latency belongs to exactly
//! one instruction on this path.

use std::ops::Range;

use floe_simulator::{Cause, Span, SpanId, Timeline};

use crate::collectives::is_collective;

/// A part of the latency, and the instruction that it belongs to.
pub struct Stretch<'a> {
    pub id: SpanId,
    pub span: &'a Span,
    pub phase: Phase,
    pub times: Range<f64>,
}

/// What an instruction is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Holding its engine.
    Engine,
    /// Moving data.
    Dma,
    DmaLatency,
    Handover,
    Collective,
}

/// The stretches in order. Each begins where the one before ends.
pub fn critical_path<'a>(timeline: &'a Timeline) -> Vec<Stretch<'a>> {
    let spans = &timeline.spans;
    let Some((last, span)) = (0..).zip(spans).max_by(|(_, a), (_, b)| a.done.total_cmp(&b.done)) else {
        return Vec::new();
    };
    let mut walk = Walk { timeline, spans, stretches: Vec::new(), now: span.done };
    let mut cause = Cause::Done(last);
    loop {
        let id = match cause {
            Cause::Launch => break,
            Cause::Done(id) if spans[id as usize].movement.is_some() => walk.through_transfers(id),
            Cause::Done(id) | Cause::Free(id) => walk.through_engine(id),
        };
        cause = spans[id as usize].cause;
    }
    walk.stretches.reverse();
    walk.stretches
}

struct Walk<'a> {
    timeline: &'a Timeline<'a>,
    spans: &'a [Span],
    stretches: Vec<Stretch<'a>>,
    /// All the time after this has been accounted for.
    now: f64,
}

impl Walk<'_> {
    /// Gives the time since `time` to instruction `id`.
    fn back_to(&mut self, time: f64, id: SpanId, phase: Phase) {
        if time < self.now {
            let span = &self.spans[id as usize];
            let phase =
                if phase != Phase::Engine && is_collective(self.timeline, span) { Phase::Collective } else { phase };
            self.stretches.push(Stretch { id, span, phase, times: time..self.now });
            self.now = time;
        }
    }

    fn through_engine(&mut self, id: SpanId) -> SpanId {
        let span = &self.spans[id as usize];
        self.back_to(span.free(), id, Phase::Handover);
        self.back_to(span.start, id, Phase::Engine);
        id
    }

    /// Goes back through the transfers that were queued one behind another, and returns the first.
    fn through_transfers(&mut self, mut id: SpanId) -> SpanId {
        let spans = self.spans;
        let movement = |id: SpanId| spans[id as usize].movement.expect("it is a transfer");
        self.back_to(movement(id).end, id, Phase::DmaLatency);
        loop {
            self.back_to(movement(id).begin, id, Phase::Dma);
            let Some(earlier) = movement(id).behind else { break };
            id = earlier;
        }
        self.back_to(spans[id as usize].start, id, Phase::DmaLatency);
        id
    }
}
