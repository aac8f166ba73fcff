//! A profile for the terminal.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use super::{OpProfile, Profile};

/// The DMA engines are well below their peak rate on runs that are shorter than this.
const SHORT_RUN_BYTES: u64 = 2048;
const BAR_WIDTH: usize = 20;

impl Display for Profile {
    /// The precision, if there is one, is the number of ops to show.
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.write_summary(f)?;
        self.write_engines(f)?;
        self.write_ops(f, f.precision().unwrap_or(Self::OPS_SHOWN))
    }
}

impl Profile {
    pub const OPS_SHOWN: usize = 10;

    /// The part of the machine that takes most of the critical path, and its time there.
    pub fn bound(&self) -> (&'static str, f64) {
        let path = &self.critical_path_us;
        let engines = path.engines.named().map(|(name, &us)| (name, us));
        let parts = engines.into_iter().chain([("DMA latency", path.dma_latency), ("handovers", path.handover)]);
        parts.fold(("nothing", 0.0), |most, part| if part.1 > most.1 { part } else { most })
    }

    fn share(&self, us: f64) -> f64 {
        if self.latency_us > 0.0 { us / self.latency_us } else { 0.0 }
    }

    fn percent(&self, us: f64) -> String {
        format!("{:.0}%", 100.0 * self.share(us))
    }

    fn write_summary(&self, f: &mut Formatter) -> fmt::Result {
        let Self { target, cores, roofline, .. } = self;
        let (latency, launch) = (time(self.latency_us), time(self.launch_us));
        let machine = format!("{} of {target}", counted(*cores as u64, "core"));
        writeln!(f, "Latency    {latency}, simulated on {machine}; launch and teardown add {launch}")?;
        if roofline.us() > 0.0 {
            let (matmul, hbm, ratio) =
                (time(roofline.matmul_us), time(roofline.hbm_us), self.latency_us / roofline.us());
            let least = time(roofline.us());
            writeln!(f, "Roofline   {least} (matmuls {matmul}, HBM {hbm}); the latency is {ratio:.2} times that")?;
        }
        let (bound, us) = self.bound();
        writeln!(f, "Bound by   {bound}, with {} of the critical path", self.percent(us))?;
        let (read, written, spilled) =
            (bytes(self.hbm_read_bytes), bytes(self.hbm_write_bytes), bytes(self.spill_bytes));
        writeln!(f, "HBM        {read} read and {written} written, of which spills are {spilled}")?;
        let executed = counted(self.executed_instructions, "instruction");
        let flops = scaled(self.matmul_flops as f64, &["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
        writeln!(f, "Work       {executed} executed and {} stored; {flops} on Tensor", self.stored_instructions)?;
        if self.data_dependent {
            writeln!(f, "Note       Control flow depends on data. Each such loop is counted once.")?;
        }
        Ok(())
    }

    fn write_engines(&self, f: &mut Formatter) -> fmt::Result {
        let path = &self.critical_path_us;
        writeln!(
            f,
            "\n{:<14}{:>10}{:w$}{:>14}{:>15}",
            "Engine",
            "Busy",
            "",
            "Instructions",
            "Critical path",
            w = BAR_WIDTH + 8
        )?;
        for (index, (name, &critical)) in path.engines.named().into_iter().enumerate() {
            for (core, engines) in self.engines_by_core.iter().enumerate() {
                let used = engines.named()[index].1;
                let name = if self.cores > 1 { format!("{name} {core}") } else { name.into() };
                let bar = "#".repeat((self.share(used.busy_us) * BAR_WIDTH as f64).round() as usize);
                let (busy, percent, count) = (time(used.busy_us), self.percent(used.busy_us), used.instructions);
                write!(f, "{name:<14}{busy:>10}{percent:>6}  {bar:.<BAR_WIDTH$}{count:>14}")?;
                if core == 0 { writeln!(f, "{:>15}", self.percent(critical))? } else { writeln!(f)? }
            }
        }
        for (name, us) in [("DMA latency", path.dma_latency), ("Handovers", path.handover)] {
            writeln!(f, "{name:<14}{:>w$}", self.percent(us), w = BAR_WIDTH + 47)?;
        }
        Ok(())
    }

    fn write_ops(&self, f: &mut Formatter, most: usize) -> fmt::Result {
        let shown = &self.ops[..self.ops.len().min(most)];
        let names: Vec<_> = shown.iter().map(|op| (op.name(), op.place())).collect();
        let name_width = names.iter().map(|(name, _)| name.chars().count()).fold(2, usize::max);
        let place_width = names.iter().map(|(_, place)| place.chars().count()).fold(6, usize::max);
        writeln!(f, "\n{:>15}  {:name_width$}  {:place_width$}  Work", "Critical path", "Op", "Source")?;
        for (op, (name, place)) in shown.iter().zip(&names) {
            let (critical, percent) = (time(op.critical_us), self.percent(op.critical_us));
            writeln!(f, "{critical:>10}{percent:>5}  {name:name_width$}  {place:place_width$}  {}", op.work())?;
        }
        let rest = &self.ops[shown.len()..];
        if !rest.is_empty() {
            let us = rest.iter().map(|op| op.critical_us).sum();
            writeln!(f, "{:>10}{:>5}  {}", time(us), self.percent(us), counted(rest.len() as u64, "other op"))?;
        }
        let slow: Vec<_> = self.ops.iter().filter(|op| op.scalar_programs > 0).collect();
        if !slow.is_empty() {
            writeln!(
                f,
                "\nNo instruction computes these ops, so they run as scalar programs on GpSimd, which is slow:"
            )?;
        }
        slow.iter().try_for_each(|op| writeln!(f, "{:>10}  {}  {}", time(op.busy_us.gpsimd), op.name(), op.place()))
    }
}

impl OpProfile {
    fn name(&self) -> String {
        if self.op.is_empty() { "(unnamed)".into() } else { printable(&self.op) }
    }

    fn place(&self) -> String {
        let file = Path::new(&self.file).file_name();
        file.map_or(String::new(), |file| format!("{}:{}", printable(&file.to_string_lossy()), self.line))
    }

    /// The engines that it keeps busiest, and the work that the user did not ask for.
    fn work(&self) -> String {
        let mut engines = self.busy_us.named();
        engines.sort_by(|a, b| b.1.total_cmp(a.1));
        let busiest = engines.iter().take(3).filter(|(_, us)| **us > engines[0].1 / 10.0);
        let mut parts: Vec<_> = busiest.map(|(name, us)| format!("{name} {}", time(**us))).collect();
        let run = self.dma_bytes.checked_div(self.dma_descriptors).filter(|&run| run < SHORT_RUN_BYTES);
        parts.extend(
            run.filter(|_| self.busy_us.dma > engines[0].1 / 2.0).map(|run| format!("DMA runs of only {run} B")),
        );
        parts.extend((self.spill_bytes > 0).then(|| format!("{} of spills", bytes(self.spill_bytes))));
        let extras = [
            (self.transposes, "transpose"),
            (self.table_loads, "table load"),
            (self.scalar_programs, "scalar program"),
        ];
        parts.extend(extras.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| counted(count, what)));
        parts.join(", ")
    }
}

/// Names come from the model, and must not drive the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn time(us: f64) -> String {
    scaled(us * 1e3, &["ns", "us", "ms", "s"])
}

fn bytes(count: u64) -> String {
    scaled(count as f64, &["B", "kB", "MB", "GB", "TB"])
}

/// Three digits, in the largest of `units` that fits. Each is a thousand of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1e3, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}
