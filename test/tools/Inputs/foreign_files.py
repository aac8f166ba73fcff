"""Usage: foreign_files.py DIRECTORY MODEL. Fills DIRECTORY with files that people mistake for a model."""

import gzip
import pickle
import struct
import sys
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy

directory, model = map(Path, sys.argv[1:])
function, argument = jax.jit(jnp.tanh), np.ones(3, np.float32)
artifact = jax.export.export(function)(argument).mlir_module_serialized
files = {
    "artifact": artifact,
    "binary": bytes(range(256)),
    # A flatbuffer's tables, and then the artifact as one of its fields.
    "exported": struct.pack("<8I", *range(40, 48)) + artifact,
    "gzipped": gzip.compress(model.read_bytes()),
    "hlo": function.lower(argument).as_text(dialect="hlo").encode(),
    "neff": struct.pack("<3Q", 2, 1024, 0).ljust(1024, b"\0"),
    "onnx": b"\x08\x09\x12\x07pytorch\x1a\x032.1",
    "penguin.py": b"# generated\n",
    "pickle": pickle.dumps({"weight": argument}),
    "script": Path(__file__).read_bytes(),
    "tensors": safetensors.numpy.save({"weight": argument}),
}
for name, contents in files.items():
    (directory / name).write_bytes(contents)
with zipfile.ZipFile(directory / "checkpoint", "w") as archive:
    archive.writestr("model/data.pkl", files["pickle"])
