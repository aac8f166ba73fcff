"""Arrays to and from the bytes that the simulator takes and gives."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

_DTYPES: dict[str, Any] = {
    "bool": np.bool_,
    **{f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "iu" for bits in (8, 16, 32, 64)},
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "f8e4m3": ml_dtypes.float8_e4m3,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "tf32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
    "complex64": np.complex64,
}


@dataclass(frozen=True, repr=False)
class TensorType:
    """The type of an input or an output."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


def tensor_type(element: str, shape: list[int]) -> TensorType:
    return TensorType(tuple(shape), np.dtype(_DTYPES[element]))


def to_array(value: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A Python number takes `dtype`, unless that is of a lesser kind. Nothing else is cast."""
    kinds: dict[type, str] = {bool: "b", int: "iufcV", float: "fcV", complex: "c"}
    array = np.asarray(value, dtype if dtype.kind in kinds.get(type(value), "") else None)
    # NumPy takes any byte but 0 for true, and the machine takes only 1.
    return np.asarray(array.view(np.uint8) != 0) if array.dtype == bool else array


def from_bytes(data: bytearray, wanted: TensorType) -> NDArray[Any]:
    return np.frombuffer(data, wanted.dtype).reshape(wanted.shape)
