//! Reading inputs and writing outputs. The path `-` is the standard stream.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufWriter, ErrorKind, Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use floe_mlir::{Error, Result};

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

/// Writes what `fill` makes to `path`. A regular file is replaced whole or not at all.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let outcome = if path == STANDARD_STREAM {
        buffered(io::stdout().lock(), fill)
    } else if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        // A rename would replace a device or a pipe instead of writing to it.
        File::create(path).and_then(|device| buffered(device, fill))
    } else {
        replace(path, fill)
    };
    match outcome {
        // The reader has seen all that it wants, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.map_err(|error| Error::unlocated(format!("cannot write {}: {error}", path.display()))),
    }
}

pub fn print(text: impl std::fmt::Display) -> Result<()> {
    write(Path::new(STANDARD_STREAM), |out| write!(out, "{text}"))
}

fn buffered(sink: impl Write, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut sink = BufWriter::new(sink);
    fill(&mut sink)?;
    sink.flush()
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Resolving links keeps them, and replaces the file that they lead to.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(directory);
    // The draft's random name would only confuse the message.
    let draft = draft.map_err(|error| error.kind())?;
    buffered(draft.as_file(), fill)?;
    draft.persist(path)?;
    Ok(())
}
