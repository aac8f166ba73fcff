//! The collectives of a timeline, and how much of their time the engines fail to hide.

use std::ops::Range;

use floe_isa::{Engine, Operand, Unit};
use floe_simulator::{Span, Timeline};
use serde::Serialize;

/// Those of one device. One that several cores trigger together counts once.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Collectives {
    pub count: u64,
    /// Of the whole tensors: what a gather gives, and what any other takes.
    pub bytes: u64,
    /// The time for which one is running.
    pub busy_us: f64,
    /// The part of that in which no engine of any core computes.
    pub exposed_us: f64,
}

impl Collectives {
    pub(crate) fn of(timeline: &Timeline) -> Self {
        let running = Vec::from_iter(running(timeline));
        let bytes = |(span, _): &(&Span, _)| {
            let views = span.place.step(timeline.executable).instruction.map(Operand::view);
            views.collective().map_or(0, |collective| collective.bytes())
        };
        let busy_ns = running.iter().fold(0.0, |sum, (_, times)| sum + times.end - times.start);
        Self {
            count: running.len() as u64,
            bytes: running.iter().map(bytes).fold(0, u64::saturating_add),
            busy_us: busy_ns / 1e3,
            exposed_us: (busy_ns - hidden_ns(timeline, &running)).max(0.0) / 1e3,
        }
    }
}

pub fn is_collective(timeline: &Timeline, span: &Span) -> bool {
    span.place.step(timeline.executable).instruction.is_collective()
}

/// Each collective and when it runs, in order. The first core triggers them all.
pub fn running<'a>(timeline: &'a Timeline) -> impl Iterator<Item = (&'a Span, Range<f64>)> {
    let triggers = timeline.spans.iter().filter(|span| span.place.core() == 0 && span.place.engine == Engine::GpSimd);
    triggers
        .filter(|span| is_collective(timeline, span))
        .filter_map(|span| Some((span, span.movement?.begin..span.done)))
}

/// For how long some engine computes while one of `running` runs.
fn hidden_ns(timeline: &Timeline, running: &[(&Span, Range<f64>)]) -> f64 {
    let mut overlaps = Vec::new();
    for span in timeline.spans.iter().filter(|span| span.movement.is_none() && !running.is_empty()) {
        let met = running[running.partition_point(|(_, times)| times.end <= span.start)..].iter();
        let met = met.take_while(|(_, times)| times.start < span.free());
        if span.place.step(timeline.executable).instruction.info().unit == Unit::Compute {
            overlaps.extend(met.map(|(_, times)| times.start.max(span.start)..times.end.min(span.free())));
        }
    }
    overlaps.sort_by(|a, b| a.start.total_cmp(&b.start));
    let (mut total, mut until) = (0.0, 0.0f64);
    for overlap in overlaps {
        total += (overlap.end - overlap.start.max(until)).max(0.0);
        until = until.max(overlap.end);
    }
    total
}
