//! `floe check`.

use std::path::PathBuf;

use floe_mlir::Error;

use super::{
    console::{Console, Outcome},
    files,
    options::Simulation,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// An executable or a NEFF. `-` is standard input
    executable: PathBuf,

    #[command(flatten)]
    reader: files::Reader,

    #[command(flatten)]
    simulation: Simulation,
}

impl Arguments {
    pub fn execute(self, console: &Console) -> Outcome {
        console.attempt(None, || {
            let executable = console.during("loading", || self.reader.executable(&self.executable))?;
            let check = || Ok::<_, Error>(self.simulation.simulator(console, &executable)?.verify()?);
            console.during("checking", check)?;
            files::print("no races, deadlocks or unwritten reads\n")
        })
    }
}
