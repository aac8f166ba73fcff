"""Keeps a fork apart from native work.

A child has only the thread that forked, so a lock that another thread held in Floe or in LLVM would stay held for ever.
A fork therefore waits for the work in progress, and none starts meanwhile. If that takes too long the fork goes ahead,
since the child may have no use for Floe, and the child refuses all work.
"""

# Hooks run before a fork from the last registered to the first, so this puts the gate's before that of `logging`.
# Otherwise the fork would hold its lock while it waited for an import that needs it.
import logging  # noqa: F401
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import Error

PATIENCE_SECONDS = 10.0


class _Gate:
    def __init__(self, is_broken: bool) -> None:
        self.changed = threading.Condition()
        self.running: set[object] = set()
        # What an earlier fork has given up on is not waited for again.
        self.overdue: set[object] = set()
        self.forks = 0
        self.is_broken = is_broken


_gate = _Gate(is_broken=False)
_has_lost_jax_threads = False


def check_process() -> None:
    """Refuses a process in which native work could hang."""
    if _gate.is_broken:
        raise Error(
            "this process was forked while another thread was compiling or simulating, so Floe cannot work in it: "
            "fork before that work starts or after it ends, or use multiprocessing's start method 'spawn'"
        )


@contextmanager
def kept_out() -> Iterator[None]:
    """Marks work during which no fork should happen."""
    gate, work = _gate, object()
    with gate.changed:
        gate.changed.wait_for(lambda: gate.forks == 0)
        gate.running.add(work)
    try:
        yield
    finally:
        with gate.changed:
            gate.running.discard(work)
            gate.overdue.discard(work)
            gate.changed.notify_all()


def _before() -> None:
    _gate.changed.acquire()
    _gate.forks += 1
    _gate.changed.wait_for(lambda: _gate.running <= _gate.overdue, PATIENCE_SECONDS)
    _gate.overdue |= _gate.running


def _after_in_parent() -> None:
    _gate.forks -= 1
    _gate.changed.notify_all()
    _gate.changed.release()


def _after_in_child() -> None:
    global _gate, _has_lost_jax_threads
    _gate = _Gate(is_broken=_gate.is_broken or bool(_gate.running))
    _has_lost_jax_threads = "jax" in sys.modules


def has_lost_jax_threads() -> bool:
    """Whether JAX came through a fork, after which it may hang if it has to compile."""
    return _has_lost_jax_threads


os.register_at_fork(before=_before, after_in_parent=_after_in_parent, after_in_child=_after_in_child)
