"""Usage: foreign_files.py DIRECTORY MODEL. Fills DIRECTORY with files that people mistake for a model."""

import gzip
import pickle
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import safetensors.numpy

directory, model = map(Path, sys.argv[1:])
argument = np.ones(3, np.float32)
files = {
    "binary": bytes(range(256)),
    "gzipped": gzip.compress(model.read_bytes()),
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
