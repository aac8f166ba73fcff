"""A small NumPy model of the NKI calls that Floe emits, written from AWS's documented signatures and rules.

It stands in for AWS's package in the tests. It shares nothing with Floe's simulator, and knows nothing of time. As
for AWS's, `NEURON_PLATFORM_TARGET_OVERRIDE` names the target, and `NEURON_LOGICAL_NC_CONFIG` its number of cores.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from threading import BrokenBarrierError
from typing import Any

import numpy as np

from . import core, subset, tensor


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    # AWS documents a default of 1. Users have seen a bare call run on every core, which is the worse case.
    cores: int | None = None

    def __getitem__(self, cores: int) -> "Kernel":
        assert cores == 1 or (cores == 2 and core.is_trn2()), "only trn2 has a second core"
        return replace(self, cores=cores)

    def __call__(self, *arrays: np.ndarray) -> Any:
        cores = core.configured()
        assert self.cores in (None, cores), "the launch must match NEURON_LOGICAL_NC_CONFIG"
        inputs = [tensor.allocate(array.shape, array.dtype, tensor.shared_hbm) for array in arrays]
        for given, array in zip(inputs, arrays, strict=True):
            given.write(array)
            given.storage.is_writable = False
        launch = core.Launch(cores)

        def run(number: int) -> Any:
            with launch.on_core(number), np.errstate(all="ignore"):
                return self.function(*inputs)

        with ThreadPoolExecutor(cores) as pool:
            # Each core belongs to the caller's rank.
            runs = [pool.submit(copy_context().run, run, number) for number in range(cores)]
        # A core that fails breaks the barrier for the other, whose error says less.
        runs.sort(key=lambda run: isinstance(run.exception(), BrokenBarrierError))
        returned, *_ = [run.result() for run in runs]
        launch.check_course()
        outputs = returned if isinstance(returned, tuple) else (returned,)
        assert all(output.buffer == tensor.shared_hbm for output in outputs), "a kernel returns tensors in shared HBM"
        results = tuple(output.read() for output in outputs)
        return results if isinstance(returned, tuple) else results[0]


def jit(fn: Callable[..., Any]) -> Kernel:
    subset.check(fn)
    return Kernel(fn)
