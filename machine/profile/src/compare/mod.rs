//! Two profiles side by side. Serialised, a [`Comparison`] is the output of `floe compare --json`.

mod matching;
mod report;

use serde::Serialize;

use self::matching::OpChange;
use crate::units::time;
use crate::{ByEngine, Profile};

/// One of the two programs.
#[derive(Clone, Debug, Serialize)]
pub struct Contender {
    pub name: String,
    #[serde(flatten)]
    pub profile: Profile,
}

/// Every change is from `a` to `b`.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// Absent if only `a` takes no time.
    pub latency_change_percent: Option<f64>,
    /// What makes the two less alike than they look.
    pub notes: Vec<String>,
    pub figures: Vec<Figure>,
    /// Those whose share of the critical path has changed most come first. The changes add up to the latency's.
    pub ops: Vec<OpChange>,
    pub a: Contender,
    pub b: Contender,
}

#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    /// The path to it in a profile's JSON.
    pub key: String,
    pub group: &'static str,
    pub name: &'static str,
    pub unit: Unit,
    /// Absent where a device's trace does not tell.
    pub a: Option<f64>,
    pub b: Option<f64>,
    pub change_percent: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Us,
    Bytes,
    Flops,
    Count,
}

impl Comparison {
    pub fn new(a: Contender, b: Contender) -> Self {
        let profiles = [&a.profile, &b.profile];
        Self {
            latency_change_percent: change_percent(a.profile.latency_us, b.profile.latency_us),
            notes: notes(profiles),
            figures: figures(profiles),
            ops: matching::changes(profiles),
            a,
            b,
        }
    }

    /// Refuses a limit that no gate could use. One below zero asks for a gain.
    pub fn check_limit(percent: f64) -> Result<f64, &'static str> {
        if percent.is_finite() && percent > -100.0 { Ok(percent) } else { Err("it must be a percentage above -100") }
    }

    /// Why the gate fails, if the latency of `b` is over that of `a` by more than `percent`.
    pub fn failure_over(&self, percent: f64) -> Option<String> {
        let (before, after) = (self.a.profile.latency_us, self.b.profile.latency_us);
        let change = self.latency_change_percent.map_or(String::new(), |change| format!(" ({change:+.2}%)"));
        let (from, to) = (time(before), time(after));
        (after > before * (1.0 + percent / 100.0))
            .then(|| format!("the latency went from {from} to {to}{change}, which is over the limit of {percent:+}%"))
    }
}

fn change_percent(before: f64, after: f64) -> Option<f64> {
    match before {
        _ if before == after => Some(0.0),
        0.0 => None,
        _ => Some(100.0 * (after / before - 1.0)),
    }
}

fn notes([a, b]: [&Profile; 2]) -> Vec<String> {
    let mut notes = Vec::new();
    if a.times != b.times {
        notes.push(format!(
            "A is {} and B is {}, so a change includes the error of the simulator's clock.",
            a.times, b.times
        ));
    }
    if a.cores.max(b.cores) > 1 {
        notes.push("An engine's busy time is the mean over a program's cores.".into());
    }
    for (side, profile) in [("A", a), ("B", b)] {
        if profile.data_dependent {
            notes.push(format!("{side} has a loop or a branch that depends on data, which is counted once."));
        }
        if profile.untimed_transfers > 0 {
            notes.push(format!(
                "The trace {side} does not tell the end of every transfer, so its critical path is a guess."
            ));
        }
    }
    notes
}

fn figures(profiles: [&Profile; 2]) -> Vec<Figure> {
    let mut figures = Vec::new();
    let mut add = |group, name, key: &str, unit, of: &dyn Fn(&Profile) -> Option<f64>| {
        let [a, b] = profiles.map(of);
        let change_percent = a.zip(b).and_then(|(a, b)| change_percent(a, b));
        figures.push(Figure { key: key.into(), group, name, unit, a, b, change_percent });
    };
    let count = |count: u64| Some(count as f64);
    add("Time", "Latency", "latency_us", Unit::Us, &|it| Some(it.latency_us));
    add("Time", "Launch and teardown", "launch_us", Unit::Us, &|it| Some(it.launch_us));
    add("Time", "Roofline", "roofline", Unit::Us, &|it| it.hbm_read_bytes.and(Some(it.roofline.us())));
    add("HBM", "Read", "hbm_read_bytes", Unit::Bytes, &|it| count(it.hbm_read_bytes?));
    add("HBM", "Written", "hbm_write_bytes", Unit::Bytes, &|it| count(it.hbm_write_bytes?));
    add("HBM", "Spills", "spill_bytes", Unit::Bytes, &|it| it.hbm_read_bytes.and(count(it.spill_bytes)));
    add("HBM", "Held", "peak_hbm_bytes", Unit::Bytes, &|it| count(it.peak_hbm_bytes?));
    for (index, name) in ByEngine::NAMES.into_iter().enumerate() {
        let key = format!("engines.{}.busy_us", name.to_lowercase());
        add("Busy", name, &key, Unit::Us, &|it| Some(it.engines.named()[index].1.busy_us / it.cores as f64));
    }
    for (index, name) in ByEngine::NAMES.into_iter().enumerate() {
        let key = format!("critical_path_us.{}", name.to_lowercase());
        add("Critical path", name, &key, Unit::Us, &|it| Some(*it.critical_path_us.engines.named()[index].1));
    }
    add("Critical path", "DMA latency", "critical_path_us.dma_latency", Unit::Us, &|it| {
        Some(it.critical_path_us.dma_latency)
    });
    if profiles.iter().any(|it| it.collectives.count > 0) {
        add("Critical path", "Collectives", "critical_path_us.collectives", Unit::Us, &|it| {
            Some(it.critical_path_us.collectives)
        });
    }
    add("Critical path", "Handovers", "critical_path_us.handover", Unit::Us, &|it| Some(it.critical_path_us.handover));
    add("Work", "Moved by DMA", "dma_bytes", Unit::Bytes, &|it| count(it.dma_bytes));
    add("Work", "Matmuls and transposes", "matmul_flops", Unit::Flops, &|it| count(it.matmul_flops));
    add("Work", "Instructions", "executed_instructions", Unit::Count, &|it| count(it.executed_instructions));
    add("Work", "Scalar programs", "scalar_programs", Unit::Count, &|it| count(it.scalar_programs as u64));
    figures
}
