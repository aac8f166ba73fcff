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


def configured() -> int:
    """The cores that the runtime gives a kernel."""
    return int(os.environ.get("NEURON_LOGICAL_NC_CONFIG", 2 if is_trn2() else 1))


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


def sharing() -> Core | None:
    """The core that is running, if there is another beside it."""
    core: Core | None = getattr(_running, "core", None)
    return core if core and core.launch.cores > 1 else None


class Launch:
    def __init__(self, cores: int) -> None:
        self.cores = cores
        self.barrier = threading.Barrier(cores, timeout=PATIENCE)
        # The cores' nth allocations in shared HBM are one tensor.
        self.shared: dict[int, Any] = {}
        self.sent: dict[int, Any] = {}
        self.lock = threading.Lock()
        # For each core, the answer to each test of a loop on data.
        self.courses: list[list[bool]] = [[] for _ in range(cores)]

    def check_course(self) -> None:
        assert all(course == self.courses[0] for course in self.courses), "the cores take the same branches on data"

    def exchange(self, value: Any) -> Any:
        """Waits for the other core, and gives what that has brought."""
        self.sent[current().number] = value
        self.barrier.wait()
        other = self.sent[1 - current().number]
        self.barrier.wait()
        return other

    @contextmanager
    def on_core(self, number: int) -> Iterator[None]:
        _running.core = Core(self, number)
        try:
            yield
        except BaseException:
            self.barrier.abort()
            raise
