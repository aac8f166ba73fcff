//! NumPy's `.npz`: a zip archive of `.npy` files, compressed or not.

use std::io::{self, Cursor, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{Stored, npy};
use crate::TensorType;

/// Room for a member's `.npy` header, beside its data.
const HEADER_BYTES: u64 = 1 << 16;

/// An archive starts with its first member, or with its end if it has none.
pub fn is_archive(file: &[u8]) -> bool {
    file.starts_with(b"PK\x03\x04") || file.starts_with(b"PK\x05\x06")
}

pub fn read(file: &[u8], most_bytes: u64) -> Result<Vec<Stored<'static>>> {
    const DAMAGED: &str = "the .npz file is cut or damaged";
    let mut archive = ZipArchive::new(Cursor::new(file)).context(DAMAGED)?;
    let (mut tensors, mut room) = (Vec::new(), most_bytes.saturating_add(HEADER_BYTES * archive.len() as u64));
    for index in 0..archive.len() {
        let member = archive.by_index(index).context(DAMAGED)?;
        let path = member.name().context(DAMAGED)?;
        let Some(name) = path.strip_suffix(".npy").map(str::to_owned) else {
            bail!("the archive is not a .npz file: it holds `{}`", path.escape_debug());
        };
        let mut bytes = Vec::new();
        member.take(room.saturating_add(1)).read_to_end(&mut bytes).context(DAMAGED)?;
        ensure!(bytes.len() as u64 <= room, "the archive expands to more than the limit of {most_bytes} bytes");
        room -= bytes.len() as u64;
        let Stored { shape, data, format, dtype, .. } = npy::read(&bytes).with_context(|| format!("in `{name}`"))?;
        tensors.push(Stored { name: Some(name), shape, data: data.into_owned().into(), format, dtype });
    }
    Ok(tensors)
}

pub fn write<'a>(
    tensors: impl Iterator<Item = (String, &'a TensorType, &'a [u8])>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, ty, data) in tensors {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        archive.start_file(format!("{name}.npy"), options)?;
        npy::write(ty, data, &mut archive)?;
    }
    out.write_all(archive.finish()?.get_ref())
}
