//! Files that users bring and Floe cannot read. Each is named, with the way to one that it can.

use floe_mlir::Error;

use super::Source;

pub const FROM_JAX: &str = "in JAX, `jax.jit(f).lower(*inputs).as_text()` gives the text of a model";
const FROM_TORCH: &str = "`forward, weights = floe.from_torch(torch.export.export(model, inputs))` makes a JAX function \
                          of a PyTorch model, and `jax.jit(forward).lower(weights, *arrays).as_text(debug_info=True)` \
                          gives its text";
const FROM_ORIGIN: &str = "compile the StableHLO or the HLO proto that it was made from";

struct Kind {
    what: &'static str,
    way_out: &'static str,
    matches: fn(&[u8]) -> bool,
}

/// How much of a file's start is searched for a telling string.
const HEAD_BYTES: usize = 4096;

const KINDS: &[Kind] = &[
    Kind {
        what: "a Floe executable",
        way_out: "it is compiled already, so give it to `floe run`, `floe profile` or `floe disasm`",
        matches: |file| file.starts_with(&floe_executable::MAGIC),
    },
    Kind {
        what: "a NEFF, the output of neuronx-cc",
        way_out: FROM_ORIGIN,
        // Its header opens with a small version and its own length.
        matches: |file| matches!(file, [1..=2, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, ..]),
    },
    Kind {
        what: "an ONNX model",
        way_out: "export StableHLO from the framework that it came from, such as JAX or PyTorch/XLA",
        // Its first field is the number of its IR version. An HLO proto's is a string or a message.
        matches: |file| matches!(file, [0x08, 1..=63, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..]),
    },
    Kind { what: "a Python pickle", way_out: FROM_TORCH, matches: |file| matches!(file, [0x80, 2..=5, ..]) },
    Kind {
        what: "a file of tensors",
        way_out: "tensors go to `floe run --inputs`; a model is the program that takes them",
        matches: |file| {
            file.starts_with(b"\x93NUMPY")
                || file.starts_with(b"PK") && contains(head(file), b".npy")
                || file.get(5..10) == Some(b"\0\0\0{\"")
        },
    },
    Kind {
        what: "a zip archive, such as PyTorch saves",
        way_out: FROM_TORCH,
        matches: |file| file.starts_with(b"PK\x03\x04"),
    },
    Kind {
        what: "compressed",
        way_out: "decompress it, or pipe it in: `-` is standard input",
        matches: |file| {
            [&b"\x1f\x8b"[..], b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"].iter().any(|magic| file.starts_with(magic))
        },
    },
    Kind {
        what: "a `penguin.py`, neuronx-cc's own form of a program",
        way_out: "compile the StableHLO or the HLO proto that it was made from, or write the kernel in `walrus`",
        matches: |file| is_python(file) && contains(head(file), b"starfish.penguin"),
    },
    Kind { what: "Python source", way_out: FROM_JAX, matches: is_python },
];

pub fn recognise(Source { name, bytes }: &Source) -> Option<Error> {
    let named_penguin = |kind: &Kind| name.ends_with("penguin.py") && kind.what.contains("penguin.py");
    let kind = KINDS.iter().find(|kind| (kind.matches)(bytes) || named_penguin(kind))?;
    Some(Error::unlocated(format!("the file is {}, which Floe cannot compile", kind.what)).help(kind.way_out))
}

fn head(file: &[u8]) -> &[u8] {
    &file[..file.len().min(HEAD_BYTES)]
}

fn contains(haystack: &[u8], needle: &[u8]) -> bool {
    memchr::memmem::find(haystack, needle).is_some()
}

fn is_python(file: &[u8]) -> bool {
    let imports =
        |line: &[u8]| line.starts_with(b"import ") || line.starts_with(b"from ") && contains(line, b" import ");
    head(file).split(|&byte| byte == b'\n').any(imports)
}
