//! A timeline in the JSON trace event format, which Perfetto and Chrome open.

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use floe_isa::{Engine, Space};
use floe_simulator::{Span, Timeline};
use serde_json::{Value, json};

use crate::collectives::{is_collective, running};
use crate::{ByEngine, occupancy};

/// The track after those of the engines.
pub const DMA_TRACK: usize = Engine::COUNT;
/// The first core has one more, if there are collectives.
const COLLECTIVES_TRACK: usize = DMA_TRACK + 1;
const OCCUPANCY_BINS: usize = 1 << 12;

/// Writes a process for each core, with a track for each engine, one for the data that transfers move, and a
/// counter each for SBUF and PSUM.
pub fn write_trace(timeline: &Timeline, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    let about = json!({"target": timeline.target.name, "times": timeline.times()});
    write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#)?;
    let mut separator = "\n";
    for event in names(timeline).chain(levels(timeline)) {
        write!(out, "{separator}{event}")?;
        separator = ",\n";
    }
    // There may be millions of these, so each source is made JSON only once.
    let sources: Vec<String> =
        timeline.executable.sources.iter().map(|source| json!(source.to_string()).to_string()).collect();
    for (span, track, times) in
        bars(timeline).chain(running(timeline).map(|(span, times)| (span, COLLECTIVES_TRACK, times)))
    {
        let (step, core) = (span.place.step(timeline.executable), span.place.core());
        // A device's trace holds transfers in the runtime's own form, which is not decoded.
        let name = if span.movement.is_some() && !step.instruction.is_dma() {
            "transfer"
        } else {
            step.instruction.mnemonic()
        };
        let (pid, tid) = (core + 1, thread(core, track));
        let lasts = (span.done - span.start).round();
        // Whole nanoseconds, so that no rounding makes neighbours overlap.
        let (start, end) = (times.start.round(), times.end.round());
        let (ts, dur) = (start / 1e3, (end - start) / 1e3);
        write!(out, r#"{separator}{{"ph":"X","name":"{name}","pid":{pid},"tid":{tid},"ts":{ts},"dur":{dur},"#)?;
        let source = step.source.map_or("null", |source| &sources[source as usize]);
        let (position, text) = (span.place.position(), json!(step.to_string()));
        write!(out, r#""args":{{"source":{source},"position":{position},"lasts_ns":{lasts},"instruction":{text}}}}}"#)?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}

fn names(timeline: &Timeline) -> impl Iterator<Item = Value> {
    (0..timeline.executable.cores.len()).flat_map(move |core| {
        let about = move |kind: &str, track: usize, what: Value| {
            json!({"ph": "M", "name": kind, "pid": core + 1, "tid": thread(core, track), "args": what})
        };
        let name = format!("{} core {core} ({})", timeline.target.name, timeline.times());
        let links = (core == 0 && running(timeline).next().is_some()).then_some("Collectives");
        let threads = ByEngine::NAMES.into_iter().chain(links).enumerate();
        let threads = threads.map(move |(track, name)| about("thread_name", track, json!({"name": name})));
        [about("process_name", 0, json!({"name": name}))].into_iter().chain(threads)
    })
}

fn levels(timeline: &Timeline) -> impl Iterator<Item = Value> {
    let memories = (0..timeline.executable.cores.len()).flat_map(|core| [(core, Space::Sbuf), (core, Space::Psum)]);
    let (bins, latency) = (timeline.spans.len().min(OCCUPANCY_BINS), timeline.latency_ns());
    memories.flat_map(move |(core, space)| {
        occupancy(timeline, core, space, bins).into_iter().enumerate().map(move |(bin, bytes)| {
            let (name, ts) = (space.name().to_uppercase(), (latency * bin as f64 / bins as f64).round() / 1e3);
            let level = json!({"bytes on a partition": bytes.round()});
            json!({"ph": "C", "name": name, "pid": core + 1, "ts": ts, "args": level})
        })
    })
}

/// Each stretch of a track that an instruction fills. Those of one track come in order, and do not overlap: a
/// transfer that moves beside others shows only the part that outlasts them.
pub fn bars<'a>(timeline: &'a Timeline) -> impl Iterator<Item = (&'a Span, usize, Range<f64>)> {
    let mut moved_until = vec![0.0f64; timeline.executable.cores.len()];
    timeline.spans.iter().flat_map(move |span| {
        let moving = span.movement.filter(|_| !is_collective(timeline, span)).map(|movement| {
            let until = &mut moved_until[span.place.core()];
            let begin = movement.begin.max(*until);
            *until = movement.end.max(begin);
            (span, DMA_TRACK, begin..*until)
        });
        [(span, span.place.engine as usize, span.start..span.free())].into_iter().chain(moving)
    })
}

/// Viewers want a thread's number to be unique across processes, and not 0.
fn thread(core: usize, track: usize) -> usize {
    10 * (core + 1) + track
}
