//! A new file that takes the place of an older one in one step.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use tempfile::{Builder, TempPath};

pub struct Replacement {
    file: File,
    /// It has none where the file system allows that, so that a signal leaves nothing behind.
    hidden_name: Option<TempPath>,
    destination: PathBuf,
}

impl Replacement {
    /// An empty file beside `destination`, with the permissions of what is there.
    pub fn of(destination: PathBuf) -> io::Result<Self> {
        let directory = directory_of(&destination)?;
        let older = fs::metadata(&destination).ok().map(|older| older.permissions());
        let permissions = older.clone().unwrap_or(Permissions::from_mode(0o666));
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let (file, hidden_name) = match open(directory, flags, Mode::from_raw_mode(permissions.mode())) {
            Ok(nameless) => (File::from(nameless), None),
            // NFS, for one, has no files without names.
            Err(_) => {
                let named = Builder::new().permissions(permissions).tempfile_in(directory).map_err(without_name)?;
                let (file, name) = named.into_parts();
                (file, Some(name))
            }
        };
        // The umask has had its say, which is right only for a new file.
        if let Some(permissions) = older {
            file.set_permissions(permissions)?;
        }
        Ok(Self { file, hidden_name, destination })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn commit(self) -> io::Result<()> {
        let hidden_name = match self.hidden_name {
            Some(name) => name,
            // A link cannot replace a file, as a rename can.
            None => {
                let open_file = format!("/proc/self/fd/{}", self.file.as_raw_fd());
                let link = |name: &Path| Ok(linkat(CWD, &open_file, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                Builder::new().make_in(directory_of(&self.destination)?, link).map_err(without_name)?.into_temp_path()
            }
        };
        hidden_name.persist(self.destination).map_err(|failure| failure.error)
    }
}

fn directory_of(path: &Path) -> io::Result<&Path> {
    Ok(path.parent().ok_or(ErrorKind::IsADirectory)?)
}

/// The hidden file's random name would only confuse a message.
fn without_name(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::NotFound => io::Error::other("its directory does not exist"),
        kind => kind.into(),
    }
}
