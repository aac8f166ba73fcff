//! `floe disasm`.

use std::path::PathBuf;

use floe_compile::load;

use super::{
    console::{Console, Outcome},
    files,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// An executable or a NEFF. `-` is standard input
    executable: PathBuf,

    #[command(flatten)]
    reader: files::Reader,
}

impl Arguments {
    pub fn execute(self, console: &Console) -> Outcome {
        console.attempt(None, || {
            let file = console.during("loading", || self.reader.binary(&self.executable))?;
            if !floe_neff::is_neff(&file.bytes) {
                let load = || load::executable(&file.name, &file.bytes, self.reader.most_bytes());
                return files::print(console.during("loading", load)?);
            }
            // What cannot be decoded is refused only once the rest has been printed.
            let neff = console.during("loading", || self.reader.neff(&file))?;
            files::print(&neff.executable)?;
            neff.check_decoded().map_err(|error| file.error(error.to_string()))
        })
    }
}
