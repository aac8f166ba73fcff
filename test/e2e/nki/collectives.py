"""`nki.collectives`. Each device is a thread, which `together` starts."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import language as nl
from .tensor import Tensor

_SECONDS = 60


@dataclass
class _World:
    barrier: threading.Barrier
    given: dict[int, list[np.ndarray]]


_own: ContextVar[tuple[int, _World]] = ContextVar("own")


def together(count: int, work: Callable[[int], Any]) -> list[Any]:
    """Not in NKI: runs `work` as each of `count` ranks."""
    world = _World(threading.Barrier(count, timeout=_SECONDS), {})

    def run(rank: int) -> Any:
        _own.set((rank, world))
        return work(rank)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@dataclass(frozen=True)
class ReplicaGroup:
    groups: list[list[int]]


def rank_id() -> nl.Register:
    return nl.Register(_own.get()[0])


def _exchange(srcs: list[Tensor], dsts: list[Tensor], ranks: Sequence[int], make: Callable[..., np.ndarray]) -> None:
    """Writes what `make` gives for the sources of `ranks`."""
    assert len(srcs) == len(dsts) and all(src.dtype == dst.dtype for src, dst in zip(srcs, dsts, strict=True))
    rank, world = _own.get()
    world.given[rank] = [src.read() for src in srcs]
    world.barrier.wait()
    for number, dst in enumerate(dsts if ranks else []):
        dst.write(make([world.given[other][number] for other in ranks]).astype(dst.dtype).reshape(dst.shape))
    world.barrier.wait()


def _place(replica_group: ReplicaGroup) -> tuple[list[int], int]:
    rank = _own.get()[0]
    [group] = [group for group in replica_group.groups if rank in group]
    return group, group.index(rank)


def _combined(op: Any, terms: list[np.ndarray]) -> np.ndarray:
    assert op in (nl.add, nl.maximum, nl.minimum)
    total = terms[0].astype(np.float32)
    for term in terms[1:]:
        total = op(total, term.astype(np.float32))
    return total


def all_reduce(srcs: list[Tensor], dsts: list[Tensor], replica_group: ReplicaGroup, op: Any) -> None:
    _exchange(srcs, dsts, _place(replica_group)[0], lambda terms: _combined(op, terms))


def all_gather(srcs: list[Tensor], dsts: list[Tensor], replica_group: ReplicaGroup, collective_dim: int) -> None:
    _exchange(srcs, dsts, _place(replica_group)[0], lambda parts: np.concatenate(parts, collective_dim))


def reduce_scatter(
    srcs: list[Tensor], dsts: list[Tensor], replica_group: ReplicaGroup, collective_dim: int, op: Any
) -> None:
    group, position = _place(replica_group)
    _exchange(srcs, dsts, group, lambda terms: np.split(_combined(op, terms), len(group), collective_dim)[position])


def all_to_all(srcs: list[Tensor], dsts: list[Tensor], replica_group: ReplicaGroup, collective_dim: int) -> None:
    assert collective_dim == 0
    group, position = _place(replica_group)
    _exchange(srcs, dsts, group, lambda given: np.concatenate([np.split(x, len(group))[position] for x in given]))


def collective_permute(srcs: list[Tensor], dsts: list[Tensor], source_target_pairs: list[tuple[int, int]]) -> None:
    assert len(srcs) == 1
    _exchange(srcs, dsts, [source for source, target in source_target_pairs if target == _own.get()[0]], np.concatenate)
