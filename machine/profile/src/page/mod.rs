//! A profile as one HTML page that needs no network.
//!
//! The timeline travels as packed numbers and is drawn a pixel at a time, so a million instructions stay usable.
//! Names from the model travel only as JSON, and the script only ever shows them as text.

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use floe_isa::{Opcode, Space};
use floe_simulator::{Span, Timeline};
use serde_json::{Map, Value, json};

use crate::critical_path::{Phase, critical_path};
use crate::trace::bars;
use crate::{ByEngine, Profile, occupancy};

/// The browser itself then refuses to fetch anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A bar's kind is its opcode, or one of these.
const DMA_LATENCY: u64 = 256;
const HANDOVER: u64 = 257;

/// Four LEB128 numbers for each bar: the nanoseconds since the one before ended, its own, its op's row, and its kind.
#[derive(Default)]
struct Track {
    packed: Vec<u8>,
    bars: usize,
    end: u64,
}

impl Track {
    fn push(&mut self, times: Range<f64>, row: u64, kind: u64) {
        let start = self.end.max(times.start.round() as u64);
        let end = start.max(times.end.round() as u64);
        for number in [start - self.end, end - start, row, kind] {
            leb128::write::unsigned(&mut self.packed, number).expect("a vector takes every write");
        }
        (self.bars, self.end) = (self.bars + 1, end);
    }

    fn data(&self) -> Value {
        json!({"bars": self.bars, "packed": BASE64_STANDARD.encode(&self.packed)})
    }
}

pub fn write_html(timeline: &Timeline, out: impl Write) -> io::Result<()> {
    // No `<` is left to end the element that holds the data.
    let data = page_data(timeline).to_string().replace('<', "\\u003c");
    let script = concat!(include_str!("common.js"), include_str!("timeline.js"), include_str!("panels.js"));
    let (style, body) = (include_str!("page.css"), include_str!("page.html"));
    let mut out = BufWriter::new(out);
    writeln!(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Floe profile</title>")?;
    writeln!(out, "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">")?;
    writeln!(out, "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n{style}</style>\n{body}")?;
    writeln!(out, "<script id=\"data\" type=\"application/json\">{data}</script>")?;
    writeln!(out, "<script>\n{script}</script>\n</html>")?;
    out.flush()
}

fn page_data(timeline: &Timeline) -> Value {
    let (profile, target) = (Profile::of(timeline), timeline.target);
    let mut rows = vec![0; timeline.executable.sources.len() + 1];
    let slot = |source: Option<u32>| source.map_or(0, |source| source as usize + 1);
    (0..).zip(&profile.ops).for_each(|(row, op)| rows[slot(op.source)] = row);
    let row_of = |span: &Span| rows[slot(span.place.step(timeline.executable).source)];
    let opcode_of = |span: &Span| span.place.step(timeline.executable).instruction.opcode() as u64;

    let mut path = Track::default();
    for stretch in critical_path(timeline) {
        let kind = match stretch.phase {
            Phase::Engine | Phase::Dma => opcode_of(stretch.span),
            Phase::DmaLatency => DMA_LATENCY,
            Phase::Handover => HANDOVER,
        };
        path.push(stretch.times, row_of(stretch.span), kind);
    }
    let mut cores: Vec<_> = (0..profile.cores).map(|_| ByEngine::NAMES.map(|_| Track::default())).collect();
    for (span, track, times) in bars(timeline) {
        cores[span.place.core()][track].push(times, row_of(span), opcode_of(span));
    }
    let core = |(number, tracks): (usize, &[Track; 6])| {
        let memories = [Space::Sbuf, Space::Psum].map(|space| memory_data(timeline, number, space));
        json!({"tracks": tracks.each_ref().map(Track::data), "memories": memories})
    };
    let kinds = Opcode::ALL.iter().map(|&opcode| (opcode as u64, opcode.info().mnemonic));
    let kinds = kinds.chain([(DMA_LATENCY, "DMA latency"), (HANDOVER, "handover")]);
    json!({
        "path": path.data(),
        "cores": cores.iter().enumerate().map(core).collect::<Vec<_>>(),
        "kinds": kinds.map(|(kind, name)| (kind.to_string(), name.into())).collect::<Map<_, _>>(),
        "labels": profile.labels(),
        "bound": profile.bound().0,
        "peak_flops_per_ns": profile.cores as f64 * target.peak_flops_per_ns(),
        "peak_bytes_per_ns": profile.cores as f64 * target.peak_dma_bytes_per_ns(),
        "profile": profile,
    })
}

/// A byte for each of some equal parts of the latency, in which 255 is full.
fn memory_data(timeline: &Timeline, core: usize, space: Space) -> Value {
    let (bins, capacity) = ((timeline.spans.len() / 4).clamp(1 << 13, 1 << 20), timeline.target.size(space));
    let level = |bytes: f32| (255.0 * bytes / capacity as f32).round() as u8;
    let levels: Vec<u8> = occupancy(timeline, core, space, bins).into_iter().map(level).collect();
    json!({"name": space.name().to_uppercase(), "capacity": capacity, "levels": BASE64_STANDARD.encode(levels)})
}
