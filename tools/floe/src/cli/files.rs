//! Reading inputs and writing outputs. The path `-` is the standard stream.

use std::{
    collections::BTreeSet,
    fmt::Display,
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use floe_executable::Executable;
use floe_isa::Target;
use floe_mlir::{Error, Result};

use super::replacement::Replacement;
use crate::Source;

pub const STANDARD_STREAM: &str = "-";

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
    /// Refuse a model or an executable that is larger than this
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

    pub fn executable(&self, path: &Path) -> Result<Executable> {
        let Source { name, bytes } = read(path, self.most_bytes(), "raise --max-file-size")?;
        Executable::decode(&bytes).map_err(|error| {
            let error = Error::unlocated(format!("cannot load {name}: {error:#}"));
            if bytes.starts_with(&floe_executable::MAGIC) {
                error
            } else {
                error.help("`floe compile MODEL` makes one")
            }
        })
    }
}

/// Refuses to write over a file that the command reads, or twice to one place, under whatever name.
pub fn check_apart<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), String> {
    let identity = |path: &PathBuf| {
        let file = fs::metadata(path).ok().filter(|file| file.is_file() && path.as_path() != STANDARD_STREAM)?;
        Some((file.dev(), file.ino()))
    };
    let read: Vec<_> = inputs.into_iter().filter_map(identity).collect();
    let mut written = BTreeSet::new();
    for output in outputs {
        if identity(output).is_some_and(|file| read.contains(&file)) {
            return Err(format!("{} is an input, and writing to it would destroy it", output.display()));
        }
        let place = if output.as_path() == STANDARD_STREAM { Ok(output.clone()) } else { destination(output) };
        // Any number of outputs may be thrown away.
        if place.is_ok_and(|place| place.as_path() != "/dev/null" && !written.insert(place)) {
            return Err(format!("two outputs go to {}, and each needs a file of its own", output.display()));
        }
    }
    Ok(())
}

/// The file that writing to `path` makes or replaces. Resolving links keeps them.
fn destination(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| {
        let path = std::path::absolute(path)?;
        // A slash at the end asks for a directory, and `file_name` would drop it.
        let name = path.file_name().filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
        let resolved = name.and_then(|name| Some(fs::canonicalize(path.parent()?).ok()?.join(name)));
        Ok(resolved.unwrap_or(path))
    })
}

/// An output that has been written, and has not yet taken the place of the older file.
#[must_use]
pub struct Draft<'a> {
    path: &'a Path,
    /// A stream has none.
    replacement: Option<Replacement>,
}

/// Writes what `fill` makes to `path`. A regular file is replaced whole or not at all.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    draft(path, fill)?.commit()
}

pub fn draft(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Draft<'_>> {
    let replacement = if path == STANDARD_STREAM || path == "/dev/stdout" || path == "/dev/fd/1" {
        buffered(io::stdout().lock(), fill).map(|()| None)
    } else if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        // A rename would replace a device or a pipe instead of writing to it.
        File::create(path).and_then(|device| buffered(device, fill)).map(|()| None)
    } else {
        write_beside(path, fill).map(Some)
    };
    match replacement {
        Ok(replacement) => Ok(Draft { path, replacement }),
        // The reader has seen all that it wants, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Draft { path, replacement: None }),
        Err(error) => Err(cannot_write(path, &error)),
    }
}

impl Draft<'_> {
    pub fn commit(self) -> Result<()> {
        self.replacement.map_or(Ok(()), Replacement::commit).map_err(|error| cannot_write(self.path, &error))
    }
}

pub fn print(text: impl Display) -> Result<()> {
    write(Path::new(STANDARD_STREAM), |out| write!(out, "{text}"))
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print(format_args!("{value:#}\n"))
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::unlocated(format!("cannot write {}: {error}", path.display()))
}

fn buffered(sink: impl Write, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut sink = BufWriter::new(sink);
    fill(&mut sink)?;
    sink.flush()
}

fn write_beside(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Replacement> {
    let replacement = Replacement::of(destination(path)?)?;
    buffered(replacement.file(), fill)?;
    Ok(replacement)
}
