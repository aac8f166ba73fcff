"""Runs the `floe` command that $FLOE names, as a user's script would."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy

FLOE = os.path.abspath(os.environ["FLOE"]) if "FLOE" in os.environ else "floe"
SECONDS = 300

DTYPES = {
    "BOOL": np.bool_,
    **{f"{kind}{bits}": np.dtype(f"{kind.lower()}{bits // 8}") for kind in "IU" for bits in (8, 16, 32, 64)},
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "BF16": ml_dtypes.bfloat16,
    "F16": np.float16,
    "F32": np.float32,
    "F64": np.float64,
    "C64": np.complex64,
}
# Safetensors has no name for the chip's own fp8 or for 4-bit integers, which are stored as `U8`.
UNNAMED = [ml_dtypes.float8_e4m3, ml_dtypes.int4, ml_dtypes.uint4]


class FloeError(Exception):
    """The command failed. `status` is negative if a signal ended it."""

    def __init__(self, arguments: Sequence[str], status: int, stderr: str) -> None:
        super().__init__(f"floe {' '.join(arguments)} exited with {status}:\n{stderr}")
        self.status, self.stderr = status, stderr


def finished(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    words = [str(argument) for argument in arguments]
    done = subprocess.run([FLOE, *words], capture_output=True, text=True, timeout=SECONDS, check=False)
    if done.returncode != 0:
        raise FloeError(words, done.returncode, done.stderr)
    return done


def floe(*arguments: str | Path) -> str:
    """Gives what the command prints on standard output."""
    return finished(*arguments).stdout


def remarks(model: Path, *flags: str) -> str:
    return finished("compile", model, "--output", model.with_suffix(".floe"), "--remarks", *flags).stderr


def compile_model(model: Path, *flags: str) -> Path:
    executable = model.with_suffix(".floe")
    floe("compile", model, "--output", executable, "--internal-verify-each", "--verify=static", *flags)
    return executable


def run(program: Path, inputs: Sequence[np.ndarray], *flags: str) -> list[np.ndarray]:
    """Runs an executable, or with `--reference` a model. The tensor files stay beside it."""
    given, produced = program.with_name("inputs.safetensors"), program.with_name("outputs.safetensors")
    stored = (array.view(np.uint8) if array.dtype in UNNAMED else array for array in map(np.asarray, inputs))
    safetensors.numpy.save_file({f"input{n}": np.array(array, order="C") for n, array in enumerate(stored)}, given)
    floe("run", program, "--inputs", given, "--outputs", produced, *flags)
    # The library's own reader for NumPy lacks bf16 and fp8.
    tensors = dict(safetensors.deserialize(produced.read_bytes()))
    outputs = [tensors[f"output{n}"] for n in range(len(tensors))]
    return [np.frombuffer(output["data"], DTYPES[output["dtype"]]).reshape(output["shape"]) for output in outputs]


def retyped(outputs: Sequence[np.ndarray], dtypes: Sequence[np.dtype[Any]]) -> list[np.ndarray]:
    """Gives back their type to the outputs that the file could only hold as bytes."""
    return [output.view(dtype) if dtype in UNNAMED else output for output, dtype in zip(outputs, dtypes, strict=True)]


def profile(executable: Path, *flags: str) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(floe("profile", executable, "--json", *flags))
    return report
