"""`nki.language`: tensors and their views, types, operators and loops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.scipy.special
import ml_dtypes
import numpy as np

sbuf, psum, shared_hbm, private_hbm = "sbuf", "psum", "shared_hbm", "private_hbm"
# What one partition holds.
BYTES = {sbuf: 192 * 1024, psum: 16 * 1024}

bool_, int8, int16, int32, uint8, uint16, uint32 = np.bool_, np.int8, np.int16, np.int32, np.uint8, np.uint16, np.uint32
float16, float32, bfloat16 = np.float16, np.float32, ml_dtypes.bfloat16

add, subtract, multiply, maximum, minimum, power = np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.power
equal, not_equal, greater, greater_equal = np.equal, np.not_equal, np.greater, np.greater_equal
less, less_equal = np.less, np.less_equal
logical_and, logical_or, logical_xor = np.logical_and, np.logical_or, np.logical_xor
bitwise_and, bitwise_or, bitwise_xor, invert = np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert
left_shift, right_shift = np.left_shift, np.right_shift
BITWISE = (bitwise_and, bitwise_or, bitwise_xor, invert, left_shift, right_shift)

copy, square, abs, sign, reciprocal = np.positive, np.square, np.abs, np.sign, np.reciprocal
exp, log, sqrt, tanh, sin, erf = np.exp, np.log, np.sqrt, np.tanh, np.sin, jax.scipy.special.erf


def relu(x: Any) -> Any:
    return np.maximum(x, 0)


def rsqrt(x: Any) -> Any:
    return 1 / np.sqrt(x)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def silu(x: Any) -> Any:
    return x * sigmoid(x)


def gelu(x: Any) -> Any:
    return x * (1 + erf(x / math.sqrt(2))) / 2


def gelu_apprx_tanh(x: Any) -> Any:
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


@dataclass(frozen=True)
class Tensor:
    """Some elements of an allocation, each named by its position in the flattened whole."""

    memory: np.ndarray
    buffer: str
    positions: np.ndarray
    is_view: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.positions.shape)

    @property
    def dtype(self) -> Any:
        return self.memory.dtype

    def read(self) -> np.ndarray:
        return np.asarray(self.memory[self.positions])

    def write(self, values: Any) -> None:
        values = np.asarray(values)
        assert values.size == self.positions.size, f"{values.shape} elements cannot fill {self.shape}"
        self.memory[self.positions] = values.reshape(self.shape)

    def __getitem__(self, slices: tuple[slice, ...]) -> "Tensor":
        for taken, extent in zip(slices, self.shape, strict=True):
            assert taken == slice(None) or 0 <= taken.start < taken.stop <= extent, f"{taken} leaves {extent}"
        return replace(self, positions=self.positions[slices], is_view=True)

    def reshape(self, shape: tuple[int, ...]) -> "Tensor":
        return replace(self, positions=self.positions.reshape(shape))

    def ap(
        self,
        pattern: Sequence[Sequence[int]],
        offset: int = 0,
        scalar_offset: "Tensor | None" = None,
        vector_offset: "Tensor | None" = None,
        indirect_dim: int = 0,
        dtype: Any = None,
    ) -> "Tensor":
        assert not self.is_view, "an access pattern cannot be taken of another view"
        memory = self.memory.view(dtype or self.dtype)
        if self.buffer in BYTES:
            assert pattern[0][0] == memory.size // self.shape[0], "on chip, the first step is one partition"
        axes = [step * np.arange(count) for step, count in pattern]
        if offsets := scalar_offset or vector_offset:
            rows = offsets.read().astype(np.int64).ravel()
            assert offsets.buffer == sbuf and (rows >= 0).all() and (rows < self.shape[indirect_dim]).all()
            moves = rows * math.prod(self.shape[indirect_dim + 1 :])
            axes[0] = moves if vector_offset else axes[0] + moves.item()
        positions = np.asarray(offset + sum(np.ix_(*axes)))
        assert positions.min() >= 0 and positions.max() < memory.size, "the pattern leaves its tensor"
        return Tensor(memory, self.buffer, positions, is_view=True)


def ndarray(shape: tuple[int, ...], dtype: Any, buffer: str = sbuf) -> Tensor:
    size, width = math.prod(shape), np.dtype(dtype).itemsize
    if buffer in BYTES:
        assert len(shape) >= 2 and shape[0] <= 128 and size // shape[0] * width <= BYTES[buffer], f"{shape} is no tile"
    # All ones is a NaN in every float type, so a read of what was never written shows in the result.
    return Tensor(np.full(size * width, 0xFF, np.uint8).view(dtype), buffer, np.arange(size).reshape(shape))


def while_loop(init: list[int], body_fun: Callable[[list[int]], list[int]]) -> None:
    while init[0] != 0:
        init = body_fun(init)
