"""Writes a model as an NKI kernel, and runs that on the NumPy model in nki/."""

import os
import runpy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from floe_command import floe
from nki import collectives

LACKED = ("int64", "uint64", "float64", "float8_e4m3fn")


def emit(model: Path, *flags: str) -> Path:
    kernel = model.with_name("kernel.py")
    floe("compile", model, "--emit", "nki", "--output", kernel, *flags)
    return kernel


def run(kernel: Path, inputs: Sequence[np.ndarray], like: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Calls the kernel as its docstring and docs/nki.md say. `like` has the types and shapes of its results."""
    with _loaded(kernel) as module:
        return _launch(module, inputs, like)


def run_together(kernel: Path, inputs: Sequence[np.ndarray], like: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The same on several devices, for arrays that have a leading axis of their number."""
    with _loaded(kernel) as module:
        each = collectives.together(
            len(like[0]), lambda rank: _launch(module, [x[rank] for x in inputs], [x[rank] for x in like])
        )
    return [np.stack(parts) for parts in zip(*each, strict=True)]


@contextmanager
def _loaded(kernel: Path) -> Iterator[dict[str, Any]]:
    module = runpy.run_path(str(kernel))
    target = module["__doc__"].removeprefix("An NKI kernel for ").partition(",")[0]
    cores = str(module["CORES"])
    with mock.patch.dict(os.environ, NEURON_PLATFORM_TARGET_OVERRIDE=target, NEURON_LOGICAL_NC_CONFIG=cores):
        yield module


def _launch(module: dict[str, Any], inputs: Sequence[np.ndarray], like: Sequence[np.ndarray]) -> list[np.ndarray]:
    returned = module["kernel"][2 if "kernel[2]" in module["__doc__"] else 1](
        *map(_carried, inputs), *module["CONSTANTS"]
    )
    results = returned if isinstance(returned, tuple) else [returned]
    assert [(got.dtype, got.shape) for got in results] == [(it.dtype, it.shape) for it in map(_carried, like)]
    return [got.view(model.dtype).reshape(model.shape) for got, model in zip(results, like, strict=True)]


def _carried(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.complex64:
        return np.stack([array.real, array.imag], axis=-1)
    array = np.ascontiguousarray(array)
    return array.view(np.uint8) if array.dtype.name in LACKED else array
