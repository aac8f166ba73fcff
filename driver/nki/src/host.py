"""What every kernel's file has around the kernel. It runs on the host, so NKI's subset of Python does not bind it."""

import argparse
import io
import json
import os
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

# The kernel comes here.
kernel, CONSTANTS, TARGET, CORES, INPUTS, OUTPUTS = nki, (nisa, nl), "", 1, (), ()
# The kernel ends here.


def _dtype(name: str) -> np.dtype:
    return np.dtype(getattr(ml_dtypes, name, name))


def _viewed(array: np.ndarray, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).view(_dtype(dtype)).reshape(shape)


def run(*inputs: np.ndarray) -> list[np.ndarray]:
    """Launches the kernel on arrays of the model's types, and gives the model's results."""
    cores = os.environ.get("NEURON_LOGICAL_NC_CONFIG", "1" if TARGET == "trn1" else "2")
    if cores != str(CORES):
        raise RuntimeError(f"this kernel needs NEURON_LOGICAL_NC_CONFIG={CORES}, but the runtime would take {cores}")
    inputs = tuple(map(np.asarray, inputs))
    given, wanted = [(array.dtype.name, array.shape) for array in inputs], [port[:2] for port in INPUTS]
    if given != wanted:
        raise ValueError(f"the kernel takes {wanted}, but is given {given}")
    carried = [_viewed(array, *port[2:]) for array, port in zip(inputs, INPUTS, strict=True)]
    results = kernel[CORES](*carried, *CONSTANTS)
    results = [results] if len(OUTPUTS) == 1 else results
    return [_viewed(array, *port[:2]) for array, port in zip(results, OUTPUTS, strict=True)]


def _array(npy: bytes) -> np.ndarray:
    # NumPy saves float8_e5m2 under a type that it then cannot read.
    array = np.load(io.BytesIO(npy[:64].replace(b"'<f1'", b"'|V1'") + npy[64:]))
    return array.astype(array.dtype.newbyteorder("="))


def _stored(path: Path) -> dict[str, np.ndarray]:
    """The tensors of an .npz or a safetensors file. Those of a type that NumPy lacks come as raw elements."""
    data = path.read_bytes()
    if data.startswith(b"PK\3\4"):
        with zipfile.ZipFile(path) as archive:
            return {name.removesuffix(".npy"): _array(archive.read(name)) for name in archive.namelist()}
    start = 8 + int.from_bytes(data[:8], "little")
    if not data.startswith(b"{", 8) or start > len(data):
        raise ValueError(f"{path} is neither a safetensors nor an .npz file")
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        if name != "__metadata__":
            (first, end), kind = entry["data_offsets"], entry["dtype"]
            plain = kind[0] in "FIU" and kind[1:].isdigit() and kind != "U8"
            raw = f"V{max((end - first) // max(int(np.prod(entry['shape'])), 1), 1)}"
            dtype = f"{kind[0].lower()}{int(kind[1:]) // 8}" if plain else raw
            tensors[name] = np.frombuffer(data[start + first : start + end], dtype).reshape(entry["shape"])
    return tensors


def _load(path: Path, stem: str, ports: tuple) -> list[np.ndarray]:
    stored, arrays = _stored(path), []
    for number, (dtype, shape, *_) in enumerate(ports):
        array = stored.get(f"{stem}{number}", stored.get(f"arr_{number}"))
        if array is None:
            raise ValueError(f"{path} has no {stem}{number}")
        if dtype == "complex128" and array.shape == (*shape, 2):
            array = _viewed(array, dtype, shape)
        is_raw = array.dtype.kind == "V" and array.itemsize == _dtype(dtype).itemsize
        if array.shape != shape or not (is_raw or array.dtype.name == dtype):
            raise ValueError(f"{stem}{number} of {path} must be {dtype}{shape}, but is {array.dtype}{array.shape}")
        arrays.append(_viewed(array, dtype, shape))
    return arrays


def _verdict(got: np.ndarray, expected: np.ndarray, tolerance: float | None) -> tuple[bool, str]:
    """Integers, infinities and NaNs must be equal. The other floats are compared in norm."""
    if "float" not in got.dtype.name and "complex" not in got.dtype.name:
        wrong = np.count_nonzero(got != expected)
        return wrong == 0, f"{wrong} of {got.size} elements differ"
    limit = {1: 0.25, 2: 0.02}.get(got.itemsize, 0.001) if tolerance is None else tolerance
    got, expected = (
        array.astype(np.complex128 if array.dtype.kind == "c" else np.float64) for array in (got, expected)
    )
    finite = np.isfinite(got) & np.isfinite(expected)
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return False, "the infinities and NaNs differ"
    got, expected = got[finite], expected[finite]
    # Elements that are huge and far above all the smaller ones, as a mask's fill is, would hide any error in those.
    sizes = np.unique(np.abs(expected[expected != 0]))
    floors = sizes[1:][(sizes[1:] > 1e3) & (sizes[1:] / 256 > sizes[:-1])]
    error = max(
        np.linalg.norm((got - expected)[below]) / max(np.linalg.norm(expected[below]), sys.float_info.min)
        for below in (np.abs(expected) < floor for floor in (*floors, np.inf))
    )
    return error <= limit, f"the relative error is {error:.2g}, and the limit {limit:g}"


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Run the kernel on saved inputs, and compare with saved results.")
    parser.add_argument("--inputs", type=Path, required=bool(INPUTS), help="a safetensors or .npz file of input0, ...")
    parser.add_argument("--expected", type=Path, required=True, help="the same of output0, ..., as `floe run` writes")
    parser.add_argument("--tolerance", type=float, help="the relative error in norm that floats may have")
    arguments = parser.parse_args(words)
    os.environ.setdefault("NEURON_PLATFORM_TARGET_OVERRIDE", TARGET)
    if os.environ.setdefault("NEURON_LOGICAL_NC_CONFIG", str(CORES)) != str(CORES):
        parser.exit(1, f"error: this kernel needs NEURON_LOGICAL_NC_CONFIG={CORES}\n")
    try:
        inputs = _load(arguments.inputs, "input", INPUTS) if INPUTS else []
        expected = _load(arguments.expected, "output", OUTPUTS)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        parser.exit(1, f"error: {error}\n")
    verdicts = [_verdict(*pair, arguments.tolerance) for pair in zip(run(*inputs), expected, strict=True)]
    for number, (is_right, why) in enumerate(verdicts):
        print(f"output{number} {'matches' if is_right else 'is WRONG'}: {why}")
    return 0 if all(is_right for is_right, _ in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
