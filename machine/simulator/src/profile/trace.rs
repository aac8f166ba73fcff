//! A timeline in the JSON trace event format, which Perfetto and Chrome open.

use std::io::{self, BufWriter, Write};

use floe_isa::Engine;
use serde_json::json;

use super::ByEngine;
use crate::Timeline;

/// The track after those of the engines.
const DMA_TRACK: usize = Engine::COUNT;

impl Timeline<'_> {
    /// Writes a process for each core, with a track for each engine and one for the data that transfers move.
    pub fn write_trace(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let about = json!({"target": self.target.name, "times": "simulated"});
        write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#)?;
        let mut separator = "\n";
        for event in self.names().chain(self.slices()) {
            write!(out, "{separator}{event}")?;
            separator = ",\n";
        }
        writeln!(out, "\n]}}")?;
        out.flush()
    }

    fn names(&self) -> impl Iterator<Item = serde_json::Value> {
        let tracks = ByEngine::<()>::default().named().map(|(name, ())| name);
        (0..self.executable.cores.len()).flat_map(move |core| {
            let naming = move |kind: &str, track: usize, name: &str| {
                json!({"ph": "M", "name": kind, "pid": core + 1, "tid": thread(core, track), "args": {"name": name}})
            };
            let process = naming("process_name", 0, &format!("{} core {core} (simulated)", self.target.name));
            let threads = tracks.into_iter().enumerate().map(move |(track, name)| naming("thread_name", track, name));
            [process].into_iter().chain(threads)
        })
    }

    fn slices(&self) -> impl Iterator<Item = serde_json::Value> {
        self.bars().map(|(span, track, times)| {
            let (step, core) = (span.place.step(self.executable), span.place.core());
            let source = self.executable.source_of(step).map(ToString::to_string);
            // Whole nanoseconds, so that no rounding makes neighbours overlap.
            let (start, end) = (times.start.round(), times.end.round());
            json!({
                "ph": "X", "name": step.instruction.mnemonic(), "pid": core + 1, "tid": thread(core, track),
                "ts": start / 1e3, "dur": (end - start) / 1e3,
                "args": {"source": source, "position": span.place.position(), "instruction": step.to_string()},
            })
        })
    }

    /// Each stretch of a track that an instruction fills. Those of one track come in order, and do not overlap: a
    /// transfer that moves beside others shows only the part that outlasts them.
    pub(super) fn bars(&self) -> impl Iterator<Item = (&crate::Span, usize, std::ops::Range<f64>)> {
        let mut moved_until = vec![0.0f64; self.executable.cores.len()];
        self.spans.iter().flat_map(move |span| {
            let moving = span.movement.map(|movement| {
                let until = &mut moved_until[span.place.core()];
                let begin = movement.begin.max(*until);
                *until = movement.end.max(begin);
                (span, DMA_TRACK, begin..*until)
            });
            [(span, span.place.engine as usize, span.start..span.free())].into_iter().chain(moving)
        })
    }
}

/// Viewers want a thread's number to be unique across processes, and not 0.
fn thread(core: usize, track: usize) -> usize {
    10 * (core + 1) + track
}
