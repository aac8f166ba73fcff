//! The files that hold tensors. One that is read is known by its contents, and one that is written by its name.

mod npy;
mod npz;
mod safetensors;

use std::{
    borrow::Cow,
    fmt,
    io::{self, Write},
    path::Path,
};

use anyhow::{Result, ensure};
use floe_isa::ElementType;

use crate::{Port, TensorType};

pub use self::npy::read as read_npy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Safetensors,
    Npz,
    /// Holds exactly one tensor.
    Npy,
}

/// A tensor from a file, with its data already row-major and little-endian.
#[derive(Clone, Debug)]
pub struct Stored<'a> {
    pub name: Option<String>,
    pub shape: Vec<u64>,
    pub data: Cow<'a, [u8]>,
    format: Format,
    /// The element type, as the format spells it.
    dtype: String,
}

/// The tensors in a file of any of the formats. A compressed one may expand to `most_bytes`.
pub fn read(file: &[u8], most_bytes: u64) -> Result<Vec<Stored<'_>>> {
    ensure!(!file.is_empty(), "the file is empty");
    if file.starts_with(npy::MAGIC) {
        Ok(vec![npy::read(file)?])
    } else if npz::is_archive(file) {
        npz::read(file, most_bytes)
    } else {
        // A safetensors file has no magic number, but its header is a JSON object after eight bytes of length.
        ensure!(file.get(8) == Some(&b'{'), "the file is not safetensors, .npz or .npy");
        safetensors::read(file)
    }
}

impl Format {
    /// Safetensors, unless the extension says otherwise.
    pub fn for_path(path: &Path) -> Self {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npz" => Self::Npz,
            Some(extension) if extension == "npy" => Self::Npy,
            _ => Self::Safetensors,
        }
    }

    /// Writes a program's outputs, under their names.
    pub fn write(self, outputs: &[(&Port, &[u8])], out: &mut dyn Write) -> io::Result<()> {
        if let Some((Port { name, .. }, _)) = outputs.iter().find(|(port, _)| !self.can_name(&port.name)) {
            return Err(io::Error::other(format!("a tensor cannot be called {name:?} in this format; use .npy files")));
        }
        let named = outputs.iter().map(|&(port, data)| (port.name.clone(), &port.ty, data));
        match (self, outputs) {
            (Self::Safetensors, _) => safetensors::write(named, out),
            (Self::Npz, _) => npz::write(named, out),
            (Self::Npy, &[(port, data)]) => npy::write(&port.ty, data, out),
            (Self::Npy, _) => Err(io::Error::other(format!("a .npy file holds one tensor, not {}", outputs.len()))),
        }
    }

    /// Safetensors keeps one name for itself. In an archive a name is a path, which must not lead out of its folder.
    fn can_name(self, name: &str) -> bool {
        match self {
            Self::Safetensors => name != "__metadata__",
            Self::Npz => name.split(['/', '\\']).all(|part| !matches!(part, "" | "..")),
            Self::Npy => true,
        }
    }

    /// Where a format lacks a type, several elements share one spelling.
    fn spelling(self, element: ElementType) -> String {
        match self {
            Self::Safetensors => safetensors::dtype(element).to_string(),
            Self::Npz | Self::Npy => npy::dtype(element).to_owned(),
        }
    }
}

impl Stored<'_> {
    pub fn holds(&self, ty: &TensorType) -> bool {
        match self.format {
            Format::Safetensors => {
                let (dtype, shape) = safetensors::stored(ty);
                self.dtype == dtype.to_string() && self.shape == shape
            }
            Format::Npz | Format::Npy => npy::can_be(&self.dtype, ty) && self.shape == ty.stored_shape(),
        }
    }
}

/// Its type, in Floe's spelling if Floe has it.
impl fmt::Display for Stored<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let candidates: Vec<_> =
            ElementType::all().filter(|&known| self.format.spelling(known) == self.dtype).collect();
        let namesake = candidates.iter().find(|known| known.name().eq_ignore_ascii_case(&self.dtype));
        match (namesake, &candidates[..]) {
            (Some(element), _) | (None, [element]) => write!(f, "{element}{:?}", self.shape),
            _ => write!(f, "{}{:?}", npy::plain_name(&self.dtype), self.shape),
        }
    }
}
