//! Reading inputs, and printing results. The path `-` is the standard stream.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use floe_compile::load;
use floe_executable::Executable;
use floe_io::STANDARD_STREAM;
use floe_isa::Target;
use floe_mlir::{Error, Result};
use floe_neff::Neff;
use floe_source::Source;

/// No program has more inputs than fit in HBM, even with the waste of a file format.
const MOST_TENSOR_FILE_BYTES: u64 = 2 * Target::DEFAULT.hbm_bytes;

/// Gives nothing if there are more than `most_bytes`.
fn read_at_most(path: &Path, most_bytes: u64) -> io::Result<Option<Vec<u8>>> {
    let (stream, length): (Box<dyn Read>, u64) = if path == STANDARD_STREAM {
        (Box::new(io::stdin()), 0)
    } else {
        (Box::new(File::open(path)?), fs::metadata(path)?.len())
    };
    if length > most_bytes {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize)?;
    // A pipe or a device does not tell its length.
    stream.take(most_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= most_bytes).then_some(bytes))
}

fn read(path: &Path, most_bytes: u64, remedy: &str) -> Result<Source> {
    let name = if path == STANDARD_STREAM { "<stdin>".to_owned() } else { path.display().to_string() };
    match read_at_most(path, most_bytes) {
        Ok(Some(bytes)) => Ok(Source { name, bytes }),
        Ok(None) => Err(Error::unlocated(format!("{name} is over the limit of {most_bytes} bytes")).help(remedy)),
        Err(error) => Err(Error::unlocated(format!("cannot read {name}: {error}"))),
    }
}

pub fn read_tensors(paths: &[PathBuf]) -> Result<Vec<Source>> {
    paths.iter().map(|path| read(path, MOST_TENSOR_FILE_BYTES, "a program's inputs must fit in HBM")).collect()
}

/// Reads models and executables, up to a limit that only guards memory.
#[derive(clap::Args)]
pub struct Reader {
    /// Refuse a model or an executable that is larger than this, or unpacks to more
    #[arg(long, value_name = "GIB", default_value_t = Self::DEFAULT_GIB)]
    pub max_file_size: f64,
}

impl Reader {
    pub const DEFAULT_GIB: f64 = 2.0;

    pub fn most_bytes(&self) -> u64 {
        (self.max_file_size * f64::from(1 << 30)) as u64
    }

    pub fn model(&self, path: &Path) -> Result<Source> {
        let remedy = "make the weights arguments and not constants, or raise --max-file-size";
        read(path, self.most_bytes(), remedy).map(|Source { name, bytes }| Source::new(name, bytes))
    }

    pub fn binary(&self, path: &Path) -> Result<Source> {
        read(path, self.most_bytes(), "raise --max-file-size")
    }

    pub fn executable(&self, path: &Path) -> Result<Executable> {
        let Source { name, bytes } = self.binary(path)?;
        load::executable(&name, &bytes, self.most_bytes())
    }

    pub fn neff(&self, Source { name, bytes }: &Source) -> Result<Neff> {
        Neff::read(bytes, self.most_bytes()).map_err(|error| load::refusal(name, &error))
    }
}

pub fn print(text: impl Display) -> Result<()> {
    floe_io::write(Path::new(STANDARD_STREAM), |out| write!(out, "{text}"))
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print(format_args!("{value:#}\n"))
}
