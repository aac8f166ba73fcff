"""`nki.language`: allocation, types, operators and loops."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from . import core, tensor

sbuf, psum, shared_hbm, private_hbm = tensor.sbuf, tensor.psum, tensor.shared_hbm, tensor.private_hbm

bool_, int8, int16, int32, uint8, uint16, uint32 = np.bool_, np.int8, np.int16, np.int32, np.uint8, np.uint16, np.uint32
float8_e4m3, float8_e5m2, bfloat16 = ml_dtypes.float8_e4m3, ml_dtypes.float8_e5m2, ml_dtypes.bfloat16
# The model keeps the bits that tfloat32 would drop.
float16, float32, tfloat32 = np.float16, np.float32, np.float32

add, subtract, multiply, maximum, minimum, power = np.add, np.subtract, np.multiply, np.maximum, np.minimum, np.power
equal, not_equal, greater, greater_equal = np.equal, np.not_equal, np.greater, np.greater_equal
less, less_equal = np.less, np.less_equal
logical_and, logical_or, logical_xor = np.logical_and, np.logical_or, np.logical_xor
bitwise_and, bitwise_or, bitwise_xor, invert = np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert
left_shift, right_shift = np.left_shift, np.right_shift
average = np.mean

copy, square, abs, sign, reciprocal = np.positive, np.square, np.abs, np.sign, np.reciprocal
exp, log, sqrt, tanh, sin, arctan = np.exp, np.log, np.sqrt, np.tanh, np.sin, np.arctan
erf = np.vectorize(math.erf, otypes=[np.float32])


def relu(x: Any) -> Any:
    return np.maximum(x, 0)


def rsqrt(x: Any) -> Any:
    return 1 / np.sqrt(x)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def softplus(x: Any) -> Any:
    return np.logaddexp(x, 0)


def silu(x: Any) -> Any:
    return x * sigmoid(x)


def silu_dx(x: Any) -> Any:
    return sigmoid(x) * (1 + x * sigmoid(-x))


def gelu_dx(x: Any) -> Any:
    return (1 + erf(x / math.sqrt(2))) / 2 + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def gelu(x: Any) -> Any:
    return x * (1 + erf(x / math.sqrt(2))) / 2


def gelu_apprx_tanh(x: Any) -> Any:
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def gelu_apprx_sigmoid(x: Any) -> Any:
    return x * sigmoid(1.702 * x)


def gelu_apprx_sigmoid_dx(x: Any) -> Any:
    return silu_dx(1.702 * x)


def ndarray(
    shape: tuple[int, ...], dtype: Any, buffer: str = sbuf, name: str = "", address: tuple[int, int] | None = None
) -> tensor.Tensor:
    """Tensors at one `address` are still apart here."""
    assert address is None or buffer in tensor.ON_CHIP
    made, running = tensor.allocate(shape, dtype, buffer), core.current()
    if buffer == shared_hbm:
        running.shared_allocations += 1
        made = running.launch.shared.setdefault(running.shared_allocations, made)
    return made


def program_id(axis: int = 0) -> int:
    assert axis == 0
    return core.current().number


def num_programs(axes: int = 0) -> int:
    assert axes == 0
    return core.current().launch.cores


@dataclass
class Register:
    value: int | None


def while_loop(init: Register, body_fun: Callable[[Register], Register]) -> None:
    while True:
        assert init.value is not None, "the condition was never set"
        core.current().launch.courses[program_id()].append(init.value != 0)
        if init.value == 0:
            return
        init = body_fun(Register(init.value))
