"""What a core holds besides tensors, and what the cores of one launch share. Each core is a thread."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Only a kernel whose cores do not meet waits this long.
PATIENCE = 60


def is_trn2() -> bool:
    return {"trn1": False, "trn2": True}[os.environ["NEURON_PLATFORM_TARGET_OVERRIDE"]]


@dataclass
class Core:
    launch: "Launch"
    number: int
    shared_allocations: int = 0
    # One register for each lane, in Scalar and in Vector.
    accumulators: dict[str, np.ndarray] = field(
        default_factory=lambda: {name: np.full((128, 1), np.nan, np.float32) for name in ("scalar", "vector")}
    )


_running = threading.local()


def current() -> Core:
    core: Core = _running.core
    return core


class Launch:
    def __init__(self, cores: int) -> None:
        self.cores = cores
        self.barrier = threading.Barrier(cores, timeout=PATIENCE)
        # The cores' nth allocations in shared HBM are one tensor.
        self.shared: dict[int, Any] = {}
        self.sent: dict[int, np.ndarray] = {}

    @contextmanager
    def on_core(self, number: int) -> Iterator[None]:
        _running.core = Core(self, number)
        try:
            yield
        except BaseException:
            self.barrier.abort()
            raise
