//! A profile for the terminal.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use anstyle::{AnsiColor, Style};

use floe_isa::Opcode;

use crate::units::{bytes, counted, digits, flops, grouped, time};
use crate::{Advice, Collectives, OpProfile, Profile, SharedAdvice, Use};

/// The DMA engines are well below their peak rate on runs that are shorter than this.
const SHORT_RUN_BYTES: u64 = 2048;
const ALWAYS_ADVISED: usize = 3;
const BAR_WIDTH: usize = 20;
/// A longer name loses its start, since a framework puts the op itself last.
const NAME_WIDTH: usize = 48;

impl Display for Profile {
    /// The precision, if there is one, is the number of ops to show. The alternate form has colour.
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let style = |style| if f.alternate() { style } else { Style::new() };
        let [bold, used, slow] =
            [Style::new().bold(), AnsiColor::Cyan.on_default(), AnsiColor::Yellow.on_default()].map(style);
        let report = Report { profile: self, bold, used, slow };
        report.summary(f)?;
        report.engines(f)?;
        report.overheads(f)?;
        report.ops(f, f.precision().unwrap_or(Self::OPS_SHOWN))?;
        report.fallbacks(f)?;
        report.advice(f, f.precision().unwrap_or(Self::OPS_SHOWN))?;
        self.simulated.iter().try_for_each(|simulated| write!(f, "\n{}", simulated.table(self.latency_us)))
    }
}

impl Profile {
    pub const OPS_SHOWN: usize = 10;

    /// The part of the machine that takes most of the critical path, and its time there.
    pub fn bound(&self) -> (&'static str, f64) {
        self.critical_path_us.bound()
    }

    /// How many of `ops` are worth advice: the first few, and any other that takes a good part of the latency.
    pub(super) fn advised(&self) -> usize {
        let is_worth_it = |(rank, op): &(usize, &OpProfile)| {
            let least = if *rank < ALWAYS_ADVISED { self.ops[0].critical_us / 10.0 } else { self.latency_us / 20.0 };
            !op.advice.is_empty() && op.critical_us >= least
        };
        self.ops.iter().enumerate().take_while(is_worth_it).count()
    }

    /// What to call each of `ops`, and where it is. The names lack the `jit(f)/` that JAX puts before them.
    pub(super) fn labels(&self) -> Vec<(String, String)> {
        let mut ops: Vec<_> = self.ops.iter().map(|op| (op.name(), &op.file, op.line)).collect();
        ops.sort_unstable();
        let label = |op: &OpProfile| {
            let key = (op.name(), &op.file, op.line);
            let has_twin = ops.get(ops.partition_point(|other| *other < key) + 1) == Some(&key);
            let column = if has_twin { format!(":{}", op.column) } else { String::new() };
            let place = |file: &std::ffi::OsStr| format!("{}:{}{column}", file.display(), op.line);
            (op.name().to_owned(), Path::new(&op.file).file_name().map_or(String::new(), place))
        };
        self.ops.iter().map(label).collect()
    }
}

struct Report<'a> {
    profile: &'a Profile,
    bold: Style,
    used: Style,
    slow: Style,
}

impl Report<'_> {
    fn share(&self, us: f64) -> f64 {
        if self.profile.latency_us > 0.0 { us / self.profile.latency_us } else { 0.0 }
    }

    fn percent(&self, us: f64) -> String {
        format!("{:.0}%", 100.0 * self.share(us))
    }

    fn summary(&self, f: &mut Formatter) -> fmt::Result {
        let (profile @ Profile { target, roofline, times, .. }, bold) = (self.profile, self.bold);
        let mut line = |label: &str, text: String| writeln!(f, "{bold}{label:11}{bold:#}{text}");
        let (latency, launch) = (time(profile.latency_us), time(profile.launch_us));
        let mut cores = counted(profile.cores as u64, "core");
        if profile.devices > 1 {
            cores = format!("{} devices, each {cores}", profile.devices);
        }
        line("Latency", format!("{latency}, {times} on {cores} of {target}; launch and teardown add {launch}"))?;
        if roofline.us() > 0.0 {
            let [least, matmul, hbm] = [roofline.us(), roofline.matmul_us, roofline.hbm_us].map(time);
            let ratio = digits(profile.latency_us / roofline.us());
            let parts = if profile.hbm_read_bytes.is_some() {
                format!("matmuls {matmul}, HBM {hbm}")
            } else {
                "matmuls alone".into()
            };
            line("Roofline", format!("{least} ({parts}); the latency is {ratio} times that"))?;
        }
        let (bound, us) = profile.bound();
        line("Bound by", format!("{bound}, with {} of the critical path", self.percent(us)))?;
        if let (Some(read), Some(written)) = (profile.hbm_read_bytes.map(bytes), profile.hbm_write_bytes.map(bytes)) {
            let spills =
                if profile.spill_bytes > 0 { format!("{} of", bytes(profile.spill_bytes)) } else { "no".into() };
            let peak = bytes(profile.peak_hbm_bytes.unwrap_or_default());
            line("HBM", format!("{read} read and {written} written, with {spills} spills; it holds {peak}"))?;
        } else {
            line("DMA", format!("{} moved; a trace does not say from where to where", bytes(profile.dma_bytes)))?;
        }
        if let Collectives { count: count @ 1.., bytes: size, busy_us, exposed_us } = profile.collectives {
            let (count, size, busy, exposed) =
                (counted(count, "collective"), bytes(size), time(busy_us), time(exposed_us));
            line("Links", format!("{count} of {size} in all run for {busy}, of which {exposed} is exposed"))?;
        }
        let (executed, stored) = (counted(profile.executed_instructions, "instruction"), profile.stored_instructions);
        let work = flops(profile.matmul_flops - profile.transpose_flops);
        line("Work", format!("{executed} executed and {} stored; {work} in matmuls", grouped(stored)))?;
        if profile.untimed_transfers > 0 {
            let transfers = counted(profile.untimed_transfers as u64, "transfer");
            line("Note", format!("The trace does not tell the end of {transfers}, so the critical path is a guess."))?;
        }
        if profile.data_dependent {
            line(
                "Note",
                "A loop that depends on data or is too long to follow is counted once, and a branch by one arm.".into(),
            )?;
        }
        Ok(())
    }

    fn heading(&self, f: &mut Formatter, title: &str) -> fmt::Result {
        let (bold, gap) = (self.bold, BAR_WIDTH + 8);
        writeln!(f, "\n{bold}{title:16}{:>8}{:gap$}{:>14}{:>15}{bold:#}", "Busy", "", "Instructions", "Critical path")
    }

    /// `cores` is the number that share the work.
    fn row(&self, f: &mut Formatter, name: &str, work: &Use, cores: usize, style: Style) -> fmt::Result {
        let us = work.busy_us / cores as f64;
        let filled = ((self.share(us) * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
        let bar = format!("{style}{}{style:#}{}", "#".repeat(filled), ".".repeat(BAR_WIDTH - filled));
        let (count, critical) = (grouped(work.instructions), self.percent(work.critical_us));
        writeln!(f, "{name:16}{:>8}{:>6}  {bar}{count:>14}{critical:>15}", time(us), self.percent(us))
    }

    fn engines(&self, f: &mut Formatter) -> fmt::Result {
        let Profile { cores, engines, engines_by_core, critical_path_us: path, .. } = self.profile;
        self.heading(f, "Engine")?;
        for (index, (name, _)) in engines.named().into_iter().enumerate() {
            for (core, engines) in engines_by_core.iter().enumerate() {
                let name = if *cores > 1 { format!("{name}, core {core}") } else { name.into() };
                self.row(f, &name, engines.named()[index].1, 1, self.used)?;
            }
        }
        if let Collectives { count: instructions @ 1.., busy_us, .. } = self.profile.collectives {
            self.row(f, "Collectives", &Use { busy_us, instructions, critical_us: path.collectives }, 1, self.used)?;
        }
        for (name, us) in [("DMA latency", path.dma_latency), ("Handovers", path.handover)] {
            writeln!(f, "{name:16}{:>w$}", self.percent(us), w = BAR_WIDTH + 45)?;
        }
        Ok(())
    }

    fn overheads(&self, f: &mut Formatter) -> fmt::Result {
        let mut overheads =
            self.profile.overheads.named().into_iter().filter(|(_, work)| work.instructions > 0).peekable();
        if overheads.peek().is_some() {
            self.heading(f, "Overhead")?;
        }
        overheads.try_for_each(|(name, work)| self.row(f, name, work, self.profile.cores, self.slow))
    }

    fn ops(&self, f: &mut Formatter, most: usize) -> fmt::Result {
        let (shown, rest) = self.profile.ops.split_at(self.profile.ops.len().min(most));
        let labels: Vec<_> = self.labels().take(most).collect();
        let name_width = labels.iter().map(|(name, _)| name.chars().count()).fold(2, usize::max);
        let place_width = labels.iter().map(|(_, place)| place.chars().count()).fold(6, usize::max);
        let bold = self.bold;
        writeln!(f, "\n{bold}Critical path  {:name_width$}  {:place_width$}  Work{bold:#}", "Op", "Source")?;
        for (op, (name, place)) in shown.iter().zip(&labels) {
            let (critical, percent, work) = (time(op.critical_us), self.percent(op.critical_us), self.work(op));
            writeln!(f, "{critical:>8}{percent:>5}  {name:name_width$}  {place:place_width$}  {work}")?;
        }
        if !rest.is_empty() {
            let us = rest.iter().map(|op| op.critical_us).sum();
            writeln!(f, "{:>8}{:>5}  {}", time(us), self.percent(us), counted(rest.len() as u64, "other op"))?;
        }
        // A kernel that was written by hand has no names, and is its own source.
        if shown.iter().any(|op| !op.op.is_empty() && !op.is_of_a_kernel())
            && shown.iter().all(|op| op.file.ends_with(".mlir"))
        {
            writeln!(f, "\nFor lines of Python, export the model with `as_text(debug_info=True)`.")?;
        }
        Ok(())
    }

    fn fallbacks(&self, f: &mut Formatter) -> fmt::Result {
        let ops = self.profile.ops.iter().zip(self.labels());
        let mut ops = ops.filter(|(op, _)| op.scalar_programs > 0).peekable();
        let Self { slow, .. } = self;
        if ops.peek().is_some() {
            let warning = "No instruction computes these ops, so they run as scalar programs on GpSimd, which is slow:";
            writeln!(f, "\n{slow}{warning}{slow:#}")?;
        }
        for (op, (name, place)) in ops {
            write!(f, "{:>8}  {name}  {place}", time(op.busy_us.gpsimd))?;
            for reason in &op.fallback_reasons {
                write!(f, "  ({})", reason.replace(char::is_control, " "))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn advice(&self, f: &mut Formatter, most: usize) -> fmt::Result {
        let (count, bold) = (self.profile.advised().min(most), self.bold);
        if count == 0 {
            return Ok(());
        }
        writeln!(f, "\n{bold}Advice{bold:#}")?;
        let placed =
            |(name, place): (String, String)| if place.is_empty() { name } else { format!("{name} at {place}") };
        let labels: Vec<_> = self.labels().map(placed).collect();
        for SharedAdvice { ops, costliest, advice } in &self.profile.shared_advice {
            writeln!(f, "{}, such as {}", counted(*ops as u64, "op"), labels[*costliest])?;
            self.point(f, advice)?;
        }
        for (op, label) in self.profile.ops.iter().zip(&labels).take(count) {
            writeln!(f, "{label} is bound by {}", op.bound)?;
            op.advice.iter().try_for_each(|advice| self.point(f, advice))?;
        }
        Ok(())
    }

    fn point(&self, f: &mut Formatter, Advice { critical_us, finding, remedy, .. }: &Advice) -> fmt::Result {
        let (used, line) = (self.used, |text: &str| text.replace(char::is_control, " "));
        writeln!(f, "{:>8}  {}", time(*critical_us), line(finding))?;
        remedy.iter().try_for_each(|remedy| writeln!(f, "{:>8}  {used}{}{used:#}", "->", line(remedy)))
    }

    fn labels(&self) -> impl Iterator<Item = (String, String)> {
        self.profile.labels().into_iter().map(|(name, place)| (printable(&name), printable(&place)))
    }

    /// The engines that an op keeps busiest, and the work that the user did not ask for.
    fn work(&self, op: &OpProfile) -> String {
        let mut engines = op.busy_us.named().map(|(name, us)| (name, us / self.profile.cores as f64));
        engines.sort_by(|a, b| b.1.total_cmp(&a.1));
        let busiest = engines.iter().take(3).filter(|(_, us)| *us > engines[0].1 / 10.0);
        let busiest = busiest.map(|(name, us)| format!("{name} {}", time(*us)));
        let moves_much = engines.iter().any(|&(name, us)| name == "DMA" && us > engines[0].1 / 2.0);
        let run = op.dma_bytes.checked_div(op.dma_descriptors).filter(|&run| moves_much && run < SHORT_RUN_BYTES);
        let count = |count: u64, noun| (count > 0).then(|| counted(count, noun));
        let extras = [
            run.map(|run| format!("DMA runs of only {run} B")),
            (op.spill_bytes > 0).then(|| format!("{} of spills", bytes(op.spill_bytes))),
            count(op.transposes, "transpose"),
            count(op.table_loads, "table load"),
            count(op.scalar_programs, "scalar program"),
        ];
        let slow = self.slow;
        let extras = extras.into_iter().flatten().map(|extra| format!("{slow}{extra}{slow:#}"));
        busiest.chain(extras).collect::<Vec<_>>().join(", ")
    }
}

impl OpProfile {
    /// The end of its name, such as `sort`.
    pub(super) fn primitive(&self) -> &str {
        self.op.rsplit(['/', '.']).next().unwrap_or_default()
    }

    /// Whether the model asks it for sums of products, and nothing else.
    pub(super) fn is_product(&self) -> bool {
        matches!(self.primitive(), "dot_general" | "dot" | "conv_general_dilated" | "convolution")
    }

    pub(super) fn is_conversion(&self) -> bool {
        matches!(self.primitive(), "convert_element_type" | "convert")
    }

    /// Whether it is an instruction of a kernel that was written by hand, and that a model calls.
    pub(super) fn is_of_a_kernel(&self) -> bool {
        self.op.rsplit('/').next().and_then(Opcode::from_mnemonic).is_some() && !self.file.ends_with(".py")
    }

    pub(super) fn name(&self) -> &str {
        match self.op.split_once(")/") {
            Some((function, name)) if function.starts_with("jit(") && !function.contains('/') => name,
            _ if self.op.is_empty() => "(unnamed)",
            _ => &self.op,
        }
    }
}

/// Names come from the model, and must neither drive the terminal nor flood it.
pub fn printable(text: &str) -> String {
    let tail = text.char_indices().nth_back(NAME_WIDTH - 4).filter(|_| text.chars().nth(NAME_WIDTH).is_some());
    tail.map_or(text.to_owned(), |(start, _)| format!("...{}", &text[start..])).replace(char::is_control, " ")
}
