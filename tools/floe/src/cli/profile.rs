//! `floe profile`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use floe_compile::load;
use floe_executable::Executable;
use floe_mlir::{Error, Result};
use floe_ntff::{Ntff, is_ntff};
use floe_profile::{Beside, Profile, write_html, write_trace};
use floe_simulator::Timeline;
use floe_source::Source;

use super::{
    colour,
    console::{Console, Outcome},
    files,
    options::Simulation,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// An executable, a NEFF, or a device's trace (NTFF). `-` is standard input
    file: PathBuf,

    /// With a trace, its NEFF, to show the simulated times beside the measured ones
    neff: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// List this many of the model's ops, costliest first
    #[arg(long, value_name = "COUNT", default_value_t = Profile::OPS_SHOWN, conflicts_with = "json")]
    ops: usize,

    /// Also write a trace that Perfetto opens, with a track for each engine of each core
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Also write a page with a timeline, a roofline plot and a table of ops, which needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// For bench/clock.py: simulate with another value of a fitted parameter
    #[arg(long, hide = true, value_name = "NAME=VALUE", value_parser = parameter)]
    internal_parameter: Vec<(String, f64)>,

    #[command(flatten)]
    reader: files::Reader,

    #[command(flatten)]
    simulation: Simulation,
}

impl Arguments {
    pub fn execute(self, console: &Console) -> Outcome {
        floe_io::check_apart(self.trace.iter().chain(&self.html), [&self.file].into_iter().chain(&self.neff))
            .map_err(|refusal| console.refuse(refusal))?;
        console.attempt(None, || {
            let read = |path: &PathBuf| console.during("loading", || self.reader.binary(path));
            let first = read(&self.file)?;
            match self.neff.as_ref().map(read).transpose()? {
                Some(second) if is_ntff(&second.bytes) => self.measured(console, &second, Some(&first)),
                second if second.is_some() || is_ntff(&first.bytes) => self.measured(console, &first, second.as_ref()),
                _ => {
                    let load = || load::executable(&first.name, &first.bytes, self.reader.most_bytes());
                    let executable = console.during("loading", load)?;
                    drop(first);
                    self.report(console, &self.simulate(console, &executable)?, None)
                }
            }
        })
    }

    fn simulate<'a>(&self, console: &'a Console, executable: &'a Executable) -> Result<Timeline<'a>> {
        console.during("simulating", || {
            Ok(self.simulation.simulator(console, executable)?.with_parameters(&self.internal_parameter)?.timeline()?)
        })
    }

    fn measured(&self, console: &Console, trace: &Source, neff: Option<&Source>) -> Result<()> {
        let ntff = console.during("loading", || Ntff::read(&trace.bytes));
        let ntff = ntff.map_err(|error| load::refusal(&trace.name, &error))?;
        let timeline = ntff.timeline();
        let Some(file) = neff else { return self.report(console, &timeline, None) };

        let neff = console.during("loading", || self.reader.neff(file))?;
        if !ntff.is_of(&neff.id) {
            return Err(Error::unlocated(format!("{} is the trace of another NEFF than {}", trace.name, file.name)));
        }
        let executable = neff.into_executable().map_err(|error| load::refusal(&file.name, &error))?;
        let simulated = Beside::of(&timeline, &self.simulate(console, &executable)?);
        self.report(console, &timeline, Some(simulated))
    }

    fn report(&self, console: &Console, timeline: &Timeline, simulated: Option<Beside>) -> Result<()> {
        if let Some(path) = &self.trace {
            write(console, "writing the trace", path, |out| write_trace(timeline, out))?;
        }
        if let Some(path) = &self.html {
            write(console, "writing the page", path, |out| write_html(timeline, out))?;
        }
        // The report would spoil a trace or a page that has gone to the same stream.
        if self.trace.iter().chain(&self.html).any(|path| path.as_path() == floe_io::STANDARD_STREAM) {
            return Ok(());
        }
        let profile = Profile { simulated, ..console.during("adding up", || Profile::of(timeline)) };
        if self.json {
            files::print(serde_json::to_string_pretty(&profile).map_err(Error::unlocated)? + "\n")
        } else if colour::is_wanted(&io::stdout()) {
            files::print(format_args!("{profile:#.*}", self.ops))
        } else {
            files::print(format_args!("{profile:.*}", self.ops))
        }
    }
}

fn parameter(text: &str) -> Result<(String, f64), &'static str> {
    let parsed = text.split_once('=').and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)));
    parsed.filter(|(_, value)| (1e-3..1e9).contains(value)).ok_or("it must be a name, `=` and a positive number")
}

fn write(
    console: &Console,
    activity: &str,
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    if path == floe_io::STANDARD_STREAM {
        floe_io::write(path, fill)
    } else {
        console.during(activity, || floe_io::write(path, fill))
    }
}
