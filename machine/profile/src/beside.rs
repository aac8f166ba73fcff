//! The simulator's times beside a device's, for each kind of instruction.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use floe_isa::Engine;
use floe_simulator::Timeline;
use serde::Serialize;

use crate::units::{grouped, time};

#[derive(Clone, Debug, Serialize)]
pub struct Beside {
    pub latency_us: f64,
    /// Those that take the device longest in all come first.
    pub kinds: Vec<Kind>,
}

/// An instruction lasts until its results have landed, and a transfer until its semaphore has counted it.
#[derive(Clone, Debug, Serialize)]
pub struct Kind {
    pub kind: String,
    /// How many the trace has a time for.
    pub instructions: u64,
    /// The medians of how long they last.
    pub measured_ns: f64,
    pub simulated_ns: f64,
}

impl Beside {
    pub fn of(measured: &Timeline, simulated: &Timeline) -> Self {
        let (mut kinds, simulated_durations) = (Vec::new(), durations(simulated));
        for (kind, own) in durations(measured) {
            if let Some(other) = simulated_durations.get(kind) {
                let (measured_ns, simulated_ns) = (own[own.len() / 2], other[other.len() / 2]);
                kinds.push(Kind { kind: kind.to_owned(), instructions: own.len() as u64, measured_ns, simulated_ns });
            }
        }
        let total = |kind: &Kind| kind.instructions as f64 * kind.measured_ns;
        kinds.sort_by(|a, b| total(b).total_cmp(&total(a)));
        Self { latency_us: simulated.latency_ns() / 1e3, kinds }
    }

    /// A table with a row for the whole program, which took the device `measured_us`, and one for each kind.
    pub(crate) fn table(&self, measured_us: f64) -> impl Display {
        fmt::from_fn(move |f| {
            writeln!(f, "{:36}{:>8}{:>11}{:>11}{:>12}", "Median time", "Count", "Measured", "Simulated", "Difference")?;
            row(f, "The whole program", 1, measured_us, self.latency_us)?;
            let kind = |it: &Kind| row(f, &it.kind, it.instructions, it.measured_ns / 1e3, it.simulated_ns / 1e3);
            self.kinds.iter().try_for_each(kind)
        })
    }
}

fn row(f: &mut Formatter, name: &str, count: u64, measured_us: f64, simulated_us: f64) -> fmt::Result {
    let difference =
        if measured_us > 0.0 { format!("{:+.1}%", 100.0 * (simulated_us / measured_us - 1.0)) } else { String::new() };
    writeln!(f, "{name:36}{:>8}{:>11}{:>11}{difference:>12}", grouped(count), time(measured_us), time(simulated_us))
}

/// For each source, how long its instructions last, shortest first. Chained steps are one instruction.
fn durations<'a>(timeline: &Timeline<'a>) -> BTreeMap<&'a str, Vec<f64>> {
    let executable = timeline.executable;
    let (mut durations, mut starts) =
        (BTreeMap::<_, Vec<f64>>::new(), vec![[0.0; Engine::COUNT]; executable.cores.len()]);
    let untimed = timeline.measured.as_ref().map_or(&[][..], |measured| &measured.untimed);
    for (_, span) in (0..).zip(&timeline.spans).filter(|(id, _)| untimed.binary_search(id).is_err()) {
        let (place, start) = (span.place, &mut starts[span.place.core()][span.place.engine as usize]);
        let step = place.step(executable);
        if !step.chained {
            *start = span.start;
        }
        let next = executable.cores[place.core()].stream(place.engine).get(place.position() + 1);
        if let Some(source) = executable.source_of(step).filter(|_| next.is_none_or(|next| !next.chained)) {
            durations.entry(source.op.as_str()).or_default().push(span.done - *start);
        }
    }
    durations.values_mut().for_each(|times| times.sort_by(f64::total_cmp));
    durations
}
