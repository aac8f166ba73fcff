//! The files beside `-o` that upstream writes in place. It is given temporary ones, which then replace the user's.

use std::{ffi::OsString, fs, path::PathBuf};

use anyhow::Context;
use floe_io::STANDARD_STREAM;
use floe_mlir::Result;
use tempfile::TempDir;

use super::arguments::take_last;

/// A crash's reproducer is not among them, since upstream's message says where that is.
const OPTIONS: [&str; 3] = ["--log-actions-to", "--mlir-generate-reproducer", "--remarks-output-file"];

pub struct SideFile {
    temporary: PathBuf,
    destination: PathBuf,
    _directory: TempDir,
}

impl SideFile {
    /// Points each such option in `arguments` to a temporary file.
    pub fn divert(arguments: &mut Vec<OsString>) -> Result<Vec<Self>> {
        let mut diverted = Vec::new();
        for option in OPTIONS {
            let Some(mut path) = take_last::<PathBuf>(arguments, option).map_err(anyhow::Error::msg)? else { continue };
            if path.as_path() != STANDARD_STREAM {
                let directory = TempDir::new().context("cannot make a temporary directory")?;
                let destination = std::mem::replace(&mut path, directory.path().join("file"));
                diverted.push(Self { temporary: path.clone(), destination, _directory: directory });
            }
            arguments.splice(1..1, [option.into(), path.into()]);
        }
        Ok(diverted)
    }

    pub fn deliver(self) -> Result<()> {
        if !self.temporary.exists() {
            return Ok(());
        }
        floe_io::write(&self.destination, |out| out.write_all(&fs::read(&self.temporary)?))
    }
}
