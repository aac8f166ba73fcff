//! Imports StableHLO's portable artifacts, and the files of `jax.export`, which hold one.
//!
//! An artifact is MLIR bytecode in the dialect VHLO, in which each op has a version and never changes. Shardy's ops and
//! attributes may lie among them. The result is StableHLO text in generic form, with the locations of the original.
//!
//! Nothing in the file is trusted: its text may be only so much longer than it is, and nest only so deep.

mod attributes;
mod builtin;
mod container;
mod cursor;
mod export;
mod ops;
mod shardy;
mod stablehlo;
mod tables;
mod types;
mod writer;

use floe_import::{Fault, Origin};
use itertools::Itertools;

pub use container::{Container, MAGIC};
pub use export::is_export;

/// The newest version of StableHLO whose ops are all known here.
pub const NEWEST: [u32; 2] = [1, 27];

const EXPORT_AGAIN: &str = "export the model again, and write the file in binary mode";

/// Whether the bytes start as a portable artifact does. They may still be cut or damaged.
pub fn is_artifact(file: &[u8]) -> bool {
    let by_its_dialects = || Container::open(file).is_ok_and(|container| container.dialects.contains(&&b"vhlo"[..]));
    version(file).is_some() || by_its_dialects()
}

/// The major and the minor version of StableHLO that an artifact was written for.
fn version(file: &[u8]) -> Option<[u32; 2]> {
    let number = str::from_utf8(container::producer(file)?).ok()?.strip_prefix("StableHLO_v")?;
    number.split('.').map_while(|part| part.parse().ok()).next_array()
}

pub fn import_artifact(file: &[u8]) -> Result<String, Fault> {
    import(file, None)
}

pub fn import_export(file: &[u8]) -> Result<String, Fault> {
    let exported = export::read(file).map_err(|error| Fault {
        origin: Origin::default(),
        message: format!("the file of `jax.export` is cut short or damaged: {error}"),
        help: EXPORT_AGAIN,
    })?;
    import(exported.artifact, exported.platform_index)
}

fn import(file: &[u8], platform_index: Option<usize>) -> Result<String, Fault> {
    let mut origin = Origin::default();
    let text = Container::open(file).and_then(|container| writer::write(&container, platform_index, &mut origin));
    text.map_err(|error| {
        let (message, help) = match (error.downcast_ref(), version(file)) {
            (Some(Refusal::PastLimit(what)), _) => (what.clone(), "export the model as text"),
            (Some(Refusal::Unknown(what)), Some([major, minor])) if [major, minor] > NEWEST => (
                format!(
                    "{what} is new to Floe: the file is of StableHLO {major}.{minor}, and Floe knows all up to {}",
                    NEWEST.iter().format(".")
                ),
                "export the model as text, or for an older version of StableHLO",
            ),
            (Some(Refusal::Unknown(what)), _) => {
                (format!("{what} is not one that Floe supports"), "`floe list-operators` prints the ops that it does")
            }
            (None, _) => (format!("the portable artifact is cut short or damaged: {error:#}"), EXPORT_AGAIN),
        };
        Fault { origin, message, help }
    })
}

/// Why a file is not read, though it may be sound. Any other error means damage.
#[derive(Debug)]
enum Refusal {
    /// Names an op, an attribute or a type.
    Unknown(String),
    PastLimit(String),
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Unknown(what) | Self::PastLimit(what)) = self;
        f.write_str(what)
    }
}

impl std::error::Error for Refusal {}
