//! Reading inputs and writing outputs. The path `-` is the standard stream.

use std::{
    fmt::Display,
    fs::{self, File, Permissions},
    io::{self, BufWriter, ErrorKind, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use floe_executable::Executable;
use floe_mlir::{Error, Result};
use tempfile::NamedTempFile;

use crate::Source;

pub const STANDARD_STREAM: &str = "-";

pub fn read(path: &Path) -> Result<Source> {
    let (name, bytes) = if path == STANDARD_STREAM {
        let mut bytes = Vec::new();
        ("<stdin>".to_owned(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (path.display().to_string(), fs::read(path))
    };
    let bytes = bytes.map_err(|error| Error::unlocated(format!("cannot read {name}: {error}")))?;
    Ok(Source { name, bytes })
}

pub fn read_model(path: &Path) -> Result<Source> {
    read(path).map(|Source { name, bytes }| Source::new(name, bytes))
}

pub fn read_executable(path: &Path) -> Result<Executable> {
    let Source { name, bytes } = read(path)?;
    Executable::decode(&bytes).map_err(|error| {
        let error = Error::unlocated(format!("cannot load {name}: {error:#}"));
        if bytes.starts_with(&floe_executable::MAGIC) { error } else { error.help("`floe compile MODEL` makes one") }
    })
}

/// An output that has been written, and has not yet taken the place of the older file.
#[must_use]
pub struct Draft<'a> {
    path: &'a Path,
    /// The new file and where it belongs. A stream has none.
    replacement: Option<(NamedTempFile, PathBuf)>,
}

/// Writes what `fill` makes to `path`. A regular file is replaced whole or not at all.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    draft(path, fill)?.commit()
}

pub fn draft(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Draft<'_>> {
    let replacement = if path == STANDARD_STREAM {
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
        let Some((file, destination)) = self.replacement else { return Ok(()) };
        file.persist(destination).map(drop).map_err(|failure| cannot_write(self.path, &failure.error))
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

fn write_beside(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<(NamedTempFile, PathBuf)> {
    // Resolving links keeps them, and replaces the file that they lead to.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(directory);
    // The draft's random name would only confuse the message.
    let draft = draft.map_err(|error| error.kind())?;
    buffered(draft.as_file(), fill)?;
    Ok((draft, path))
}
