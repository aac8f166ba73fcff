"""A small NumPy model of the NKI calls that Floe emits, written from AWS's documented signatures and rules.

It stands in for AWS's package in the tests. It shares nothing with Floe's simulator, and knows nothing of time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import language as nl


def jit(function: Callable[..., Any]) -> Callable[..., list[np.ndarray]]:
    def launch(*arrays: np.ndarray) -> list[np.ndarray]:
        inputs = [nl.ndarray(array.shape, array.dtype, nl.shared_hbm) for array in arrays]
        for tensor, array in zip(inputs, arrays, strict=True):
            tensor.write(array)
        with np.errstate(all="ignore"):
            returned = function(*inputs)
        outputs = returned if isinstance(returned, tuple) else (returned,)
        assert all(output.buffer == nl.shared_hbm for output in outputs), "a kernel returns tensors in shared HBM"
        return [output.read() for output in outputs]

    return launch
