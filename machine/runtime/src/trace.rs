//! The simulated time of many runs, by program.

use std::fmt;
use std::sync::Arc;

use floe_profile::units::{counted, grouped, time};
use indexmap::IndexMap;

use crate::Program;

/// Its `Display` takes the number of programs to list as its precision.
#[derive(Clone, Default)]
pub struct Trace {
    /// By the address of the program, which each entry keeps alive.
    calls: IndexMap<usize, Calls>,
}

/// All runs of one program.
#[derive(Clone)]
pub struct Calls {
    pub program: Arc<Program>,
    pub count: u64,
    /// Their sum, without the launches.
    pub latency_ns: f64,
}

impl Calls {
    pub fn launch_ns(&self) -> f64 {
        self.program.launch_ns() * self.count as f64
    }

    fn total_ns(&self) -> f64 {
        self.latency_ns + self.launch_ns()
    }
}

impl Trace {
    pub fn record(&mut self, program: &Arc<Program>, latency_ns: f64) {
        let unused = || Calls { program: program.clone(), count: 0, latency_ns: 0.0 };
        let calls = self.calls.entry(Arc::as_ptr(program).addr()).or_insert_with(unused);
        calls.count += 1;
        calls.latency_ns += latency_ns;
    }

    /// The costliest first.
    pub fn by_program(&self) -> Vec<&Calls> {
        let mut all: Vec<&Calls> = self.calls.values().collect();
        all.sort_by(|a, b| b.total_ns().total_cmp(&a.total_ns()));
        all
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.by_program();
        if all.is_empty() {
            return f.write_str("Nothing ran on the simulator");
        }
        let sum = |calls: &[&Calls], of: fn(&Calls) -> f64| time(calls.iter().map(|it| of(it)).sum::<f64>() / 1e3);
        let runs = counted(all.iter().map(|calls| calls.count).sum(), "run");
        let (total, launches) = (sum(&all, Calls::total_ns), sum(&all, Calls::launch_ns));
        let programs = counted(all.len() as u64, "executable");
        writeln!(f, "{total} simulated, in {runs} of {programs}; {launches} of it is launch and teardown\n")?;
        write!(f, "{:>10}  {:>8}  {:>10}  executable", "total", "runs", "a run")?;
        let (listed, rest) = all.split_at(f.precision().map_or(all.len(), |most| most.min(all.len())));
        for calls in listed {
            let (total, each) = (time(calls.total_ns() / 1e3), time(calls.total_ns() / 1e3 / calls.count as f64));
            write!(f, "\n{total:>10}  {:>8}  {each:>10}  {}", grouped(calls.count), calls.program.name())?;
        }
        if !rest.is_empty() {
            let (total, runs) = (sum(rest, Calls::total_ns), grouped(rest.iter().map(|calls| calls.count).sum()));
            write!(f, "\n{total:>10}  {runs:>8}  {:>10}  {}", "", counted(rest.len() as u64, "other"))?;
        }
        Ok(())
    }
}
