"""Tensors and their views."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import core

sbuf, psum, shared_hbm, private_hbm = "sbuf", "psum", "shared_hbm", "private_hbm"
ON_CHIP = (sbuf, psum)


@dataclass
class Storage:
    buffer: str
    # On chip, a row for each partition.
    bytes: np.ndarray
    # For PSUM, which bytes a matmul wrote last.
    summed: np.ndarray | None
    is_writable: bool = True
    # In shared HBM, for each core, the bytes that it has read and written since a barrier last named the tensor.
    touched: np.ndarray | None = None


@dataclass(frozen=True)
class Tensor:
    storage: Storage
    array: np.ndarray

    @property
    def buffer(self) -> str:
        return self.storage.buffer

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> Any:
        return self.array.dtype

    @property
    def start(self) -> int:
        """The bytes of the storage that come before its first element."""
        return int(self.array.ctypes.data - self.storage.bytes.ctypes.data)

    def touch(self, *, writes: bool) -> None:
        """Only a barrier that names a tensor orders the cores' accesses to it."""
        running, storage = core.sharing(), self.storage
        if not running or self.buffer != shared_hbm or not storage.is_writable:
            return
        with running.launch.lock:
            if storage.touched is None:
                storage.touched = np.zeros((2, 2, storage.bytes.size), np.bool_)
            shape, strides = (*self.shape, self.dtype.itemsize), (*self.array.strides, 1)
            own, other = (
                [np.ndarray(shape, np.bool_, marks, self.start, strides) for marks in storage.touched[number]]
                for number in (running.number, 1 - running.number)
            )
            assert not (other[1].any() or (writes and other[0].any())), "the cores race: a barrier is missing"
            own[writes][...] = True

    def read(self) -> np.ndarray:
        self.touch(writes=False)
        return self.array.copy()

    def write(self, values: Any, *, by_matmul: bool = False) -> None:
        values = np.asarray(values)
        assert self.storage.is_writable, "a kernel does not write its inputs"
        assert values.size == self.array.size, f"{values.shape} elements cannot fill {self.shape}"
        self.touch(writes=True)
        self.array[...] = values.reshape(self.shape)
        if self.buffer == psum:
            self.summed()[...] = by_matmul

    def summed(self) -> np.ndarray:
        return np.ndarray(self.shape, np.bool_, self.storage.summed, self.start, self.array.strides)

    def __getitem__(self, key: Any) -> "Tensor":
        for taken, extent in zip(key if isinstance(key, tuple) else (key,), self.shape, strict=True):
            if isinstance(taken, slice):
                assert taken == slice(None) or 0 <= taken.start < taken.stop <= extent, f"{taken} leaves {extent}"
            else:
                assert 0 <= taken < extent and self.buffer not in ON_CHIP, "only HBM drops an indexed dimension"
        return replace(self, array=self.array[key])

    def reshape(self, shape: tuple[int, ...]) -> "Tensor":
        assert self.buffer not in ON_CHIP or shape[0] == self.shape[0], "a view keeps the partitions"
        return replace(self, array=np.reshape(self.array, shape, copy=False))

    def view(self, dtype: Any) -> "Tensor":
        return replace(self, array=self.array.view(dtype))

    def ap(
        self,
        pattern: Sequence[Sequence[int]],
        offset: int | None = None,
        scalar_offset: "Tensor | None" = None,
        vector_offset: "Tensor | None" = None,
        indirect_dim: int = 0,
        dtype: Any = None,
    ) -> "Tensor | Indirect":
        assert self.start == 0, "AWS's pages disagree on whether a pattern counts from the view or from its storage"
        assert len(pattern) <= 5 and all(count > 0 for _, count in pattern)
        dtype = np.dtype(dtype or self.dtype)
        if offsets := scalar_offset or vector_offset:
            stride = math.prod(self.shape[indirect_dim + 1 :])
            assert self.buffer not in ON_CHIP and dtype == self.dtype and not (scalar_offset and vector_offset)
            assert offsets.buffer == sbuf and offsets.dtype in (np.int32, np.uint32)
            assert offsets.shape == (pattern[0][1] if vector_offset else 1, 1)
            assert scalar_offset or (indirect_dim == 0 and pattern[0][0] == stride), "the first step is one row"
            return Indirect(self, pattern, offset or 0, offsets, stride, self.shape[indirect_dim], bool(vector_offset))
        if self.buffer in ON_CHIP:
            row = self.storage.bytes.shape[1] // dtype.itemsize
            reaches = [step * (count - 1) for step, count in pattern[1:]]
            low, high = ((offset or 0) % row + sum(bound(reach, 0) for reach in reaches) for bound in (min, max))
            assert pattern[0][0] == row and low >= 0 and high < row, "each partition has the same pattern"
        return self.strided(pattern, offset or 0, dtype)

    def strided(self, pattern: Sequence[Sequence[int]], offset: int, dtype: Any) -> "Tensor":
        """NumPy refuses a pattern that leaves the storage."""
        shape, strides = [count for _, count in pattern], [step * dtype.itemsize for step, _ in pattern]
        return replace(self, array=np.ndarray(shape, dtype, self.storage.bytes, offset * dtype.itemsize, strides))


@dataclass(frozen=True)
class Indirect:
    """A pattern in HBM that a tile of offsets moves. Only DMA takes one."""

    base: Tensor
    pattern: Sequence[Sequence[int]]
    offset: int
    offsets: Tensor
    stride: int
    limit: int
    per_row: bool

    def pieces(self, tile: Tensor, *, skip: bool) -> list[tuple[Tensor, Tensor]]:
        """Each part in HBM that an offset in range gives, with the part of `tile` that goes with it."""
        assert tile.buffer == sbuf and (not self.per_row or tile.shape[0] == self.pattern[0][1])
        pattern = [[0, 1], *self.pattern[1:]] if self.per_row else self.pattern
        pieces = []
        for row, index in enumerate(self.offsets.read().ravel().tolist()):
            assert skip or 0 <= index < self.limit, f"the offset {index} is out of range"
            if 0 <= index < self.limit:
                moved = self.base.strided(pattern, self.offset + index * self.stride, self.base.dtype)
                pieces.append((moved, replace(tile, array=tile.array[row : row + 1]) if self.per_row else tile))
        return pieces


def allocate(shape: tuple[int, ...], dtype: Any, buffer: str) -> Tensor:
    assert len(shape) >= (2 if buffer in ON_CHIP else 1), f"no tensor in {buffer} has the shape {shape}"
    rows = shape[0] if buffer in ON_CHIP else 1
    length = math.prod(shape) * np.dtype(dtype).itemsize // rows
    room = {sbuf: (224 if core.is_trn2() else 192) * 1024, psum: 16 * 1024}.get(buffer, math.inf)
    assert rows <= 128 and length <= room, f"{shape} does not fit in {buffer}"
    # All ones is a NaN in every float type, so a read of what was never written shows in the result.
    storage = Storage(buffer, np.full((rows, length), 0xFF, np.uint8), None)
    if buffer == psum:
        storage.summed = np.zeros((rows, length), np.bool_)
    return Tensor(storage, np.ndarray(shape, dtype, storage.bytes))
