//! MLIR bytecode that is no portable artifact. Only Floe's own can be read, within limits that a sound file is far below.

use floe_mlir::{Allowance, Error, Registry, Result, bytecode_to_text};
use floe_vhlo::Container;

use super::Source;

/// Data is only copied. In the other sections, a few bytes can stand for a line of text.
const DATA_BYTES_PER_SECOND: u64 = 5_000_000;
const OTHER_BYTES_PER_SECOND: u64 = 50_000;

/// These store their ops and attributes in one way upstream, with no promise to keep it, and in another here.
const OPENXLA_DIALECTS: [&[u8]; 4] = [b"stablehlo", b"chlo", b"mhlo", b"sdy"];

const WAY_OUT: &str = "save models as text or with `jax.export`; the jaxlib that wrote these bytes gives their text with \
                       `str(jaxlib.mlir.ir.Module.parse(data, jax.interpreters.mlir.make_ir_context()))`";

pub fn to_text(source: &Source, registry: &Registry) -> Result<Vec<u8>> {
    let container = Container::open(&source.bytes).ok();
    if container.as_ref().is_some_and(is_unversioned) {
        let message = "the file is StableHLO's unversioned bytecode, which only the build that wrote it can read";
        return Err(Error::unlocated(message).help(WAY_OUT));
    }
    let data = container.map_or(source.bytes.len(), |container| container.data_bytes) as u64;
    let other = source.bytes.len() as u64 - data;
    let allowance = Allowance {
        seconds: 1 + data / DATA_BYTES_PER_SECOND + other / OTHER_BYTES_PER_SECOND,
        bytes: (1 << 30) + 32 * data + 2048 * other,
    };
    bytecode_to_text(registry, &source.bytes, &source.name, allowance)
}

/// OpenXLA builds on LLVM's main branch, whose versions end in `git`, and Floe on a release.
fn is_unversioned(container: &Container) -> bool {
    let is_from_a_release = container.producer.starts_with(b"MLIR") && !container.producer.ends_with(b"git");
    !is_from_a_release && container.dialects.iter().any(|dialect| OPENXLA_DIALECTS.contains(dialect))
}
