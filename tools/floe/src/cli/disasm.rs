//! `floe disasm`.

use std::path::PathBuf;

use super::{
    console::{Console, Outcome},
    files,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// What `floe compile` wrote. `-` is standard input
    executable: PathBuf,

    #[command(flatten)]
    reader: files::Reader,
}

impl Arguments {
    pub fn execute(self, console: &Console) -> Outcome {
        console.attempt(None, || files::print(console.during("loading", || self.reader.executable(&self.executable))?))
    }
}
