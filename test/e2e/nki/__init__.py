"""A small NumPy model of the NKI calls that Floe emits, written from AWS's documented signatures and rules.

It stands in for AWS's package in the tests. It shares nothing with Floe's simulator, and knows nothing of time. As
for AWS's, `NEURON_PLATFORM_TARGET_OVERRIDE` names the target.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import core, tensor


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    cores: int = 1

    def __getitem__(self, cores: int) -> "Kernel":
        assert cores == 1 or (cores == 2 and core.is_trn2()), "only trn2 has a second core"
        return replace(self, cores=cores)

    def __call__(self, *arrays: np.ndarray) -> Any:
        inputs = [tensor.allocate(array.shape, array.dtype, tensor.shared_hbm) for array in arrays]
        for given, array in zip(inputs, arrays, strict=True):
            given.write(array)
            given.storage.is_writable = False
        launch = core.Launch(self.cores)

        def run(number: int) -> Any:
            with launch.on_core(number), np.errstate(all="ignore"):
                return self.function(*inputs)

        with ThreadPoolExecutor(self.cores) as pool:
            returned, *_ = list(pool.map(run, range(self.cores)))
        outputs = returned if isinstance(returned, tuple) else (returned,)
        assert all(output.buffer == tensor.shared_hbm for output in outputs), "a kernel returns tensors in shared HBM"
        results = tuple(output.read() for output in outputs)
        return results if isinstance(returned, tuple) else results[0]


def jit(fn: Callable[..., Any]) -> Kernel:
    return Kernel(fn)
