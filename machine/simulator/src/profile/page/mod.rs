//! A profile as one HTML page that needs no network.
//!
//! The timeline travels as packed arrays and is drawn a pixel at a time, so a million instructions stay usable.
//! Names from the model travel only as JSON, and the script only ever shows them as text.

use std::io::{self, BufWriter, Write};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use floe_isa::{Opcode, Space};
use serde_json::{Map, Value, json};

use super::ByEngine;
use crate::Timeline;

const OCCUPANCY_BINS: usize = 1 << 14;

/// The little-endian columns of a track, with a row for each bar.
#[derive(Default)]
struct Track {
    starts: Vec<u8>,
    durations: Vec<u8>,
    ops: Vec<u8>,
    opcodes: Vec<u8>,
}

impl Timeline<'_> {
    pub fn write_html(&self, out: impl Write) -> io::Result<()> {
        // No `<` is left to end the element that holds the data.
        let data = self.page_data().to_string().replace('<', "\\u003c");
        let (style, body, script) = (include_str!("page.css"), include_str!("page.html"), include_str!("page.js"));
        let mut out = BufWriter::new(out);
        writeln!(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Floe profile</title>")?;
        writeln!(out, "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n{style}</style>\n{body}")?;
        writeln!(out, "<script id=\"data\" type=\"application/json\">{data}</script>")?;
        writeln!(out, "<script>\n{script}</script>\n</html>")?;
        out.flush()
    }

    fn page_data(&self) -> Value {
        let (profile, target) = (self.profile(), self.target);
        let mut rows = vec![0; self.executable.sources.len() + 1];
        let slot = |source: Option<u32>| source.map_or(0, |source| source as usize + 1);
        (0u32..).zip(&profile.ops).for_each(|(row, op)| rows[slot(op.source)] = row);

        let names = ByEngine::<()>::default().named().map(|(name, ())| name);
        let mut cores: Vec<_> = (0..profile.cores).map(|_| names.map(|name| (name, Track::default()))).collect();
        for (span, track, times) in self.bars() {
            let (step, (_, track)) = (span.place.step(self.executable), &mut cores[span.place.core()][track]);
            track.starts.extend(times.start.to_le_bytes());
            track.durations.extend(((times.end - times.start) as f32).to_le_bytes());
            track.ops.extend(rows[slot(step.source)].to_le_bytes());
            track.opcodes.push(step.instruction.opcode() as u8);
        }
        let core = |(number, tracks): (usize, [(&str, Track); 6])| {
            let memories = [Space::Sbuf, Space::Psum].map(|space| self.memory_data(number, space));
            json!({"tracks": tracks.map(|(name, track)| track.data(name)), "memories": memories})
        };
        let mnemonic = |opcode: &Opcode| ((*opcode as u8).to_string(), opcode.info().mnemonic.into());
        json!({
            "cores": cores.into_iter().enumerate().map(core).collect::<Vec<_>>(),
            "mnemonics": Opcode::ALL.iter().map(mnemonic).collect::<Map<_, _>>(),
            "bound": profile.bound(),
            "peak_flops_per_ns": profile.cores as f64 * target.peak_flops_per_ns(),
            "peak_bytes_per_ns": profile.cores as f64 * target.peak_dma_bytes_per_ns(),
            "profile": profile,
        })
    }

    fn memory_data(&self, core: usize, space: Space) -> Value {
        let live: Vec<u8> =
            self.occupancy(core, space, OCCUPANCY_BINS).into_iter().flat_map(f32::to_le_bytes).collect();
        let (name, capacity) = (space.name().to_uppercase(), self.target.capacity(space));
        json!({"name": name, "capacity": capacity, "live": BASE64_STANDARD.encode(live)})
    }
}

impl Track {
    fn data(&self, name: &str) -> Value {
        let [starts, durations, ops, opcodes] =
            [&self.starts, &self.durations, &self.ops, &self.opcodes].map(|column| BASE64_STANDARD.encode(column));
        json!({"name": name, "starts": starts, "durations": durations, "ops": ops, "opcodes": opcodes})
    }
}
