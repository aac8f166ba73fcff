//! The FlatBuffer that `jax.export.Exported.serialize` writes around an artifact.

use anyhow::{Result, anyhow, ensure};
use planus::{SliceWithStartOffset, Vector, table_reader::Table};

use crate::MAGIC;

/// The fields of the table `Exported` that are read. The rest repeat what the module says, or are for Python.
const PLATFORMS: usize = 9;
const ARTIFACT: usize = 13;

/// The platforms whose code is plain ops, where those of the CPU and of GPUs call libraries.
const PREFERRED: [&str; 3] = ["floe", "neuron", "tpu"];

pub struct Exported<'f> {
    pub artifact: &'f [u8],
    /// A function for several platforms takes the index of one as its first argument. This is the one to compile.
    pub platform_index: Option<usize>,
}

/// Whether the bytes hold an artifact as such a file does. They may still be cut or damaged.
pub fn is_export(file: &[u8]) -> bool {
    // A FlatBuffer has no magic number. It starts with the offset of its root, which JAX puts after a short table.
    matches!(file, [_, 0, 0, 0, ..]) && memchr::memmem::find(file, MAGIC).is_some()
}

pub fn read(file: &[u8]) -> Result<Exported<'_>> {
    let root = Table::from_buffer(SliceWithStartOffset { buffer: file, offset_from_start: 0 }, 0)
        .map_err(|reason| anyhow!("{reason}"))?;
    let artifact: &[u8] = root.access_required(ARTIFACT, "Exported", "mlir_module_serialized")?;
    ensure!(artifact.starts_with(MAGIC), "its module is no bytecode");
    let platforms: Vector<planus::Result<&str>> = root.access_required(PLATFORMS, "Exported", "platforms")?;
    ensure!(platforms.len() <= 64, "it lists {} platforms", platforms.len());
    let platforms = platforms.iter().collect::<Result<Vec<_>, _>>()?;
    let preferred = PREFERRED.iter().find_map(|name| platforms.iter().position(|platform| platform == name));
    Ok(Exported { artifact, platform_index: (platforms.len() > 1).then(|| preferred.unwrap_or(0)) })
}
