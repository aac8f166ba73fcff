//! Writing outputs, so that a command that fails leaves the older file as it was.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use floe_mlir::{Error, Result};

use crate::replacement::Replacement;

/// The path that stands for standard input or output.
pub const STANDARD_STREAM: &str = "-";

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
