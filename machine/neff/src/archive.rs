//! The container: a header, and then a tar archive in one gzip stream.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use serde::de::DeserializeOwned;

const HEADER_BYTES: usize = 1024;
const MAJOR_VERSION_AT: usize = 24;
const ID_AT: usize = 204;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Far more than any has, since each takes memory besides its bytes.
const MOST_MEMBERS: usize = 1 << 20;

/// It ties a device's trace to its NEFF.
pub type Id = [u8; 16];

/// A NEFF has no magic number. It begins with a small version and the size of its header.
pub fn is_neff(file: &[u8]) -> bool {
    matches!((number_at(file, 0), number_at(file, 8)), (Some(1..=255), Some(size)) if size == HEADER_BYTES as u64)
}

fn number_at(file: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*file.get(offset..)?.first_chunk()?))
}

pub struct Archive {
    pub id: Id,
    members: HashMap<String, Vec<u8>>,
}

impl Archive {
    pub fn unpack(file: &[u8], most_bytes: u64) -> Result<Self> {
        ensure!(is_neff(file), "the file is not a NEFF");
        let version = number_at(file, 0).unwrap_or_default();
        ensure!(version == 2, "the NEFF has package version {version}, but Floe reads version 2");
        let (found, expected) =
            (file.len() as u64, number_at(file, 16).unwrap_or(0).saturating_add(HEADER_BYTES as u64));
        ensure!(found >= expected, "the NEFF is cut short: it has {found} bytes of {expected}");
        let major = number_at(file, MAJOR_VERSION_AT).unwrap_or_default();
        ensure!(major <= 2, "the NEFF has major version {major}, but Floe reads up to 2");
        let (header, payload) = file.split_at(HEADER_BYTES);
        ensure!(payload.starts_with(&GZIP_MAGIC), "the NEFF is damaged: no gzip stream follows its header");

        let mut stream = GzDecoder::new(payload).take(most_bytes.saturating_add(1));
        let members = read_members(&mut stream, most_bytes);
        ensure!(stream.limit() > 0, too_large(most_bytes));
        Ok(Self { id: *header[ID_AT..].first_chunk().expect("the header is longer"), members: members? })
    }

    pub fn member(&self, name: &str) -> Result<&[u8]> {
        self.members.get(name).map(Vec::as_slice).with_context(|| format!("the NEFF has no member {name:?}"))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(self.member(name)?).with_context(|| name.escape_debug().to_string())
    }

    pub fn folder_of<'a>(&'a self, name: &'a str) -> Folder<'a> {
        Folder { archive: self, prefix: &name[..name.rfind('/').map_or(0, |slash| slash + 1)] }
    }
}

fn too_large(most_bytes: u64) -> String {
    format!("the NEFF unpacks to more than the limit of {most_bytes} bytes")
}

fn read_members(stream: &mut impl Read, most_bytes: u64) -> Result<HashMap<String, Vec<u8>>> {
    const DAMAGED: &str = "the NEFF is damaged";
    let mut members = HashMap::new();
    for entry in tar::Archive::new(&mut *stream).entries().context(DAMAGED)? {
        let mut entry = entry.context(DAMAGED)?;
        ensure!(entry.size() <= most_bytes, too_large(most_bytes));
        ensure!(members.len() < MOST_MEMBERS, "the NEFF has more than {MOST_MEMBERS} members");
        let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        // The compiler's debugging information is most of a NEFF.
        if entry.header().entry_type().is_file() && !name.ends_with(".dbg") {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).context(DAMAGED)?;
            members.insert(name, bytes);
        }
    }
    // The checksum is at the end of the stream.
    std::io::copy(stream, &mut std::io::sink()).context(DAMAGED)?;
    Ok(members)
}

/// The members of one core, which name each other without their folder.
pub struct Folder<'a> {
    archive: &'a Archive,
    prefix: &'a str,
}

impl<'a> Folder<'a> {
    pub fn path(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn member(&self, name: &str) -> Result<&'a [u8]> {
        self.archive.member(&self.path(name))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.archive.json(&self.path(name))
    }
}
