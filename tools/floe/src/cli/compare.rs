//! `floe compare`.

use std::{
    io,
    path::{Path, PathBuf},
};

use floe_compile::load::{self, Recording};
use floe_mlir::{Error, Result};
use floe_profile::{Comparison, Contender, Profile, write_comparison_html};

use super::{
    colour,
    console::{Console, Outcome},
    files,
    options::Simulation,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The one to start from: an executable, a NEFF, or a device's trace (NTFF). `-` is standard input
    a: PathBuf,

    /// The one to compare with it, of any of those kinds
    b: PathBuf,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// List this many ops, those that changed most first
    #[arg(long, value_name = "COUNT", default_value_t = Profile::OPS_SHOWN as u16, conflicts_with = "json")]
    ops: u16,

    /// Also write a page with both side by side, which needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Exit with 1 if B's latency is over A's by more than this. Below zero, it asks for a gain
    #[arg(long, value_name = "PERCENT", value_parser = limit, allow_hyphen_values = true)]
    fail_over: Option<f64>,

    #[command(flatten)]
    reader: files::Reader,

    #[command(flatten)]
    simulation: Simulation,
}

impl Arguments {
    pub fn execute(self, console: &Console) -> Outcome {
        floe_io::check_apart(&self.html, [&self.a, &self.b]).map_err(|refusal| console.refuse(refusal))?;
        if [&self.a, &self.b].iter().all(|path| path.as_path() == floe_io::STANDARD_STREAM) {
            return Err(console.refuse("only one of the two can be standard input"));
        }
        console.attempt(None, || {
            let comparison = Comparison::new(self.contender(console, &self.a)?, self.contender(console, &self.b)?);
            self.report(&comparison)?;
            match self.fail_over.and_then(|percent| comparison.failure_over(percent)) {
                Some(failure) => Err(Error::unlocated(failure)),
                None => Ok(()),
            }
        })
    }

    fn contender(&self, console: &Console, path: &Path) -> Result<Contender> {
        let file = console.during("loading", || self.reader.binary(path))?;
        let profile =
            match console.during("loading", || load::recording(&file.name, &file.bytes, self.reader.most_bytes()))? {
                Recording::Trace(ntff) => Profile::of(&ntff.timeline()),
                Recording::Program(executable) => {
                    let simulate = || Ok(Profile::of(&self.simulation.simulator(console, &executable)?.timeline()?));
                    console
                        .during("simulating", simulate)
                        .map_err(|error: Error| error.note(format!("in {}", file.name)))?
                }
            };
        Ok(Contender { name: file.name, profile })
    }

    fn report(&self, comparison: &Comparison) -> Result<()> {
        if let Some(path) = &self.html {
            floe_io::write(path, |out| write_comparison_html(comparison, out))?;
            // The report would spoil a page that has gone to the same stream.
            if path.as_path() == floe_io::STANDARD_STREAM {
                return Ok(());
            }
        }
        if self.json {
            files::print(serde_json::to_string_pretty(comparison).map_err(Error::unlocated)? + "\n")
        } else if colour::is_wanted(&io::stdout()) {
            files::print(format_args!("{comparison:#.*}", self.ops.into()))
        } else {
            files::print(format_args!("{comparison:.*}", self.ops.into()))
        }
    }
}

fn limit(text: &str) -> Result<f64, &'static str> {
    Comparison::check_limit(text.strip_suffix('%').unwrap_or(text).parse().unwrap_or(f64::NAN))
}
