"""Writes a model as an NKI kernel, and runs that on the NumPy model in nki/."""

import os
import runpy
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from floe_command import floe

LACKED = ("int64", "uint64", "float64", "float8_e4m3fn")


def emit(model: Path, *flags: str) -> Path:
    kernel = model.with_name("kernel.py")
    floe("compile", model, "--emit", "nki", "--output", kernel, *flags)
    return kernel


def run(kernel: Path, inputs: Sequence[np.ndarray], like: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Calls the kernel as its docstring and docs/nki.md say. `like` has the types and shapes of its results."""
    module = runpy.run_path(str(kernel))
    target = module["__doc__"].removeprefix("An NKI kernel for ").partition(",")[0]
    cores = 2 if "kernel[2]" in module["__doc__"] else 1

    with mock.patch.dict(os.environ, NEURON_PLATFORM_TARGET_OVERRIDE=target, NEURON_LOGICAL_NC_CONFIG=str(cores)):
        returned = module["kernel"][cores](*map(_carried, inputs), *module["CONSTANTS"])
    results = returned if isinstance(returned, tuple) else [returned]
    assert [(got.dtype, got.shape) for got in results] == [(it.dtype, it.shape) for it in map(_carried, like)]
    return [got.view(model.dtype).reshape(model.shape) for got, model in zip(results, like, strict=True)]


def _carried(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.complex64:
        return np.stack([array.real, array.imag], axis=-1)
    array = np.ascontiguousarray(array)
    return array.view(np.uint8) if array.dtype.name in LACKED else array
