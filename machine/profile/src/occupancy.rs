//! How much of SBUF or PSUM holds data that is still needed, over time.
//!
//! The executable has no buffers, so this goes by accesses: an address is live from the start of a write until its
//! last read before the next write is done. An address counts if it is live on any partition.

use std::ops::Range;

use floe_isa::{Role, Space};
use floe_simulator::Timeline;

/// Addresses are followed in pieces of this many bytes.
const GRAIN: u64 = 64;

/// The mean number of live bytes on a partition, in each of `bins` equal parts of the latency.
pub fn occupancy(timeline: &Timeline, core: usize, space: Space, bins: usize) -> Vec<f32> {
    let mut histogram = Histogram { per_ns: bins as f64 / timeline.latency_ns(), slopes: vec![0.0; bins + 2] };
    let mut lives = vec![0.0..0.0; timeline.target.size(space).div_ceil(GRAIN) as usize];
    for span in timeline.spans.iter().filter(|span| span.place.core() == core) {
        let mut operands = span.place.step(timeline.executable).instruction.operands();
        operands.retain(|(operand, _)| operand.space == space && operand.is_fixed());
        operands.sort_by_key(|(_, role)| role.writes());
        for (operand, role) in operands {
            let bytes = operand.pattern.byte_span(space);
            let [start, end] = [bytes.start, bytes.end].map(|offset| operand.address.saturating_add_signed(offset));
            // Writing part of the partitions, or some of the elements, leaves the rest alive.
            let replaces = role == Role::Write && operand.partition == 0 && operand.pattern.is_contiguous(space);
            for life in &mut lives[(start / GRAIN) as usize..end.div_ceil(GRAIN) as usize] {
                if (replaces || life.is_empty()) && span.start >= life.end {
                    histogram.add(life);
                    life.start = span.start;
                }
                life.end = life.end.max(span.done);
            }
        }
    }
    lives.iter().for_each(|life| histogram.add(life));
    let mut live = 0.0;
    let integrate = |slope: &f64| {
        live += slope;
        (live * GRAIN as f64).max(0.0) as f32
    };
    histogram.slopes[..bins].iter().map(integrate).collect()
}

struct Histogram {
    per_ns: f64,
    /// How much each bin has more than the one before.
    slopes: Vec<f64>,
}

impl Histogram {
    fn add(&mut self, life: &Range<f64>) {
        for (time, sign) in [(life.start, 1.0), (life.end, -1.0)] {
            let (bin, part) = ((time * self.per_ns) as usize, (time * self.per_ns).fract());
            self.slopes[bin] += sign * (1.0 - part);
            self.slopes[bin + 1] += sign * part;
        }
    }
}
