//! `floe profile`.

use std::path::PathBuf;

use floe_mlir::Error;

use super::{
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
    #[arg(long, value_name = "COUNT", default_value_t = 10, conflicts_with = "json")]
    ops: usize,

    /// Also write a trace that Perfetto opens, with a track for each engine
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
        files::check_apart(self.trace.iter().chain(&self.html), [&self.executable])
            .map_err(|refusal| console.refuse(refusal))?;
        console.attempt(None, || {
            let executable = self.reader.executable(&self.executable)?;
            let timeline = self.simulation.simulator(&executable)?.timeline()?;
            if let Some(path) = &self.trace {
                files::write(path, |out| timeline.write_trace(out))?;
            }
            if let Some(path) = &self.html {
                files::write(path, |out| timeline.write_html(out))?;
            }
            let profile = timeline.profile();
            if self.json {
                files::print(serde_json::to_string_pretty(&profile).map_err(Error::unlocated)? + "\n")
            } else {
                files::print(format_args!("{profile:.*}", self.ops))
            }
        })
    }
}
