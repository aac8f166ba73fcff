//! `floe profile`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use floe_mlir::{Error, Result};
use floe_profile::{Profile, write_html, write_trace};

use super::{
    colour,
    console::{Console, Outcome},
    files,
    options::Simulation,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// What `floe compile` wrote. `-` is standard input
    executable: PathBuf,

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

    #[command(flatten)]
    reader: files::Reader,

    #[command(flatten)]
    simulation: Simulation,
}

impl Arguments {
    pub fn execute(self, console: &Console) -> Outcome {
        floe_io::check_apart(self.trace.iter().chain(&self.html), [&self.executable])
            .map_err(|refusal| console.refuse(refusal))?;
        console.attempt(None, || {
            let executable = console.during("loading", || self.reader.executable(&self.executable))?;
            let simulate = || Ok::<_, Error>(self.simulation.simulator(console, &executable)?.timeline()?);
            let timeline = console.during("simulating", simulate)?;
            if let Some(path) = &self.trace {
                write(console, "writing the trace", path, |out| write_trace(&timeline, out))?;
            }
            if let Some(path) = &self.html {
                write(console, "writing the page", path, |out| write_html(&timeline, out))?;
            }
            // The report would spoil a trace or a page that has gone to the same stream.
            if self.trace.iter().chain(&self.html).any(|path| path.as_path() == floe_io::STANDARD_STREAM) {
                return Ok(());
            }
            let profile = console.during("adding up", || Profile::of(&timeline));
            if self.json {
                files::print(serde_json::to_string_pretty(&profile).map_err(Error::unlocated)? + "\n")
            } else if colour::is_wanted(&io::stdout()) {
                files::print(format_args!("{profile:#.*}", self.ops))
            } else {
                files::print(format_args!("{profile:.*}", self.ops))
            }
        })
    }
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
