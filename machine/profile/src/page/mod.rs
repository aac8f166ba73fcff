//! A profile, or a comparison, as one HTML page that needs no network.
//!
//! The timeline travels as packed numbers and is drawn a pixel at a time, so a million instructions stay usable.
//! Names from the model travel only as JSON, and the script only ever shows them as text.

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use floe_isa::{Opcode, Space};
use floe_simulator::{Span, Timeline};
use serde_json::{Map, Value, json};

use crate::collectives::running;
use crate::count::slot_of;
use crate::critical_path::{Phase, critical_path};
use crate::trace::{DMA_TRACK, bars};
use crate::{ByEngine, Comparison, Contender, MatmulRate, Profile, occupancy};

/// The browser itself then refuses to fetch anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A bar's kind is its opcode, or one of these.
const DMA_LATENCY: u64 = 256;
const HANDOVER: u64 = 257;
/// On the critical path, a bar's kind also has this many times the number of its own track, counted over the cores.
const KINDS: u64 = 512;
/// The unit of a memory's level, in which 16 bits hold a partition.
const LEVEL_BYTES: f32 = 4.0;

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
    let script = concat!(
        include_str!("common.js"),
        include_str!("ops.js"),
        include_str!("timeline.js"),
        include_str!("reading.js"),
        include_str!("panels.js"),
        include_str!("table.js"),
        include_str!("roofline.js"),
    );
    write_page("Floe profile", include_str!("page.html"), script, &page_data(timeline), out)
}

pub fn write_comparison_html(comparison: &Comparison, out: impl Write) -> io::Result<()> {
    let Comparison { a, b, figures, ops, notes, .. } = comparison;
    let sides = [a, b].map(|Contender { name, profile }| {
        let Profile { target, cores, times, latency_us, .. } = profile;
        json!({"name": name, "target": target, "cores": cores, "times": times, "latency_us": latency_us, "bound": profile.bound().0})
    });
    let data = json!({"sides": sides, "verdict": comparison.verdict(), "notes": notes, "figures": figures, "ops": ops});
    let script = concat!(include_str!("common.js"), include_str!("comparison.js"));
    write_page("Floe comparison", include_str!("comparison.html"), script, &data, out)
}

fn write_page(title: &str, body: &str, script: &str, data: &Value, out: impl Write) -> io::Result<()> {
    // No `<` is left to end the element that holds the data.
    let (data, style) = (data.to_string().replace('<', "\\u003c"), include_str!("page.css"));
    let mut out = BufWriter::new(out);
    writeln!(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{title}</title>")?;
    writeln!(out, "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">")?;
    writeln!(out, "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n{style}</style>\n{body}")?;
    writeln!(out, "<script id=\"data\" type=\"application/json\">{data}</script>")?;
    writeln!(out, "<script>\n{script}</script>\n</html>")?;
    out.flush()
}

fn page_data(timeline: &Timeline) -> Value {
    let (profile, target) = (Profile::of(timeline), timeline.target);
    let mut rows = vec![0; timeline.executable.sources.len() + 1];
    (0..).zip(&profile.ops).for_each(|(row, op)| rows[slot_of(op.source)] = row);
    let row_of = |span: &Span| rows[slot_of(span.place.step(timeline.executable).source)];
    let opcode_of = |span: &Span| span.place.step(timeline.executable).instruction.opcode() as u64;

    let mut path = Track::default();
    for stretch in critical_path(timeline) {
        let kind = match stretch.phase {
            Phase::Engine | Phase::Dma | Phase::Collective => opcode_of(stretch.span),
            Phase::DmaLatency => DMA_LATENCY,
            Phase::Handover => HANDOVER,
        };
        let is_in_flight = matches!(stretch.phase, Phase::Dma | Phase::DmaLatency | Phase::Collective);
        let place = stretch.span.place;
        let track = place.core() * ByEngine::NAMES.len() + if is_in_flight { DMA_TRACK } else { place.engine as usize };
        path.push(stretch.times, row_of(stretch.span), kind + KINDS * track as u64);
    }
    let mut links = Track::default();
    running(timeline).for_each(|(span, times)| links.push(times, row_of(span), opcode_of(span)));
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
    let roof = |rate: MatmulRate| json!({"name": rate.name(), "flops_per_ns": profile.cores as f64 * target.peak_flops_per_ns() / rate.passes()});
    let roofs = profile
        .matmul_rates
        .iter()
        .copied()
        .chain(profile.matmul_rates.is_empty().then_some(MatmulRate::Plain))
        .map(roof);
    json!({
        "path": path.data(),
        "collectives": links.data(),
        "cores": cores.iter().enumerate().map(core).collect::<Vec<_>>(),
        "kinds": kinds.map(|(kind, name)| (kind.to_string(), name.into())).collect::<Map<_, _>>(),
        "labels": profile.labels(),
        "bound": profile.bound().0,
        "advised": profile.advised(),
        "roofs": roofs.collect::<Vec<_>>(),
        "peak_bytes_per_ns": profile.cores as f64 * target.peak_dma_bytes_per_ns(),
        "profile": profile,
    })
}

/// Two bytes for each of some equal parts of the latency.
fn memory_data(timeline: &Timeline, core: usize, space: Space) -> Value {
    let (bins, capacity) = ((timeline.spans.len() / 4).clamp(1 << 13, 1 << 20), timeline.target.size(space));
    let level = |bytes: f32| ((bytes / LEVEL_BYTES).round() as u16).to_le_bytes();
    let levels: Vec<u8> = occupancy(timeline, core, space, bins).into_iter().flat_map(level).collect();
    let (name, levels) = (space.name().to_uppercase(), BASE64_STANDARD.encode(levels));
    json!({"name": name, "capacity": capacity, "unit": LEVEL_BYTES, "levels": levels})
}
