"""Arrays to and from the bytes that the simulator takes and gives."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

_SMALL_FLOATS = {
    4: ["e2m1fn"],
    6: ["e2m3fn", "e3m2fn"],
    8: ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"],
}

_DTYPES: dict[str, Any] = {
    "bool": np.bool_,
    **{f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "iu" for bits in (8, 16, 32, 64)},
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    **{
        f"f{bits}{rest}": getattr(ml_dtypes, f"float{bits}_{rest}")
        for bits, formats in _SMALL_FLOATS.items()
        for rest in formats
    },
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "tf32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
    "complex64": np.complex64,
    "complex128": np.complex128,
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
    return np.asarray(value, dtype if dtype.kind in kinds.get(type(value), "") else None)


def to_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """Row-major. Those of an array that lies so already are not copied."""
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    # NumPy takes any byte but 0 for true, and the machine takes only 1.
    return np.minimum(data, 1) if array.dtype == bool else data


def from_bytes(data: bytearray | NDArray[np.uint8], wanted: TensorType) -> NDArray[Any]:
    return np.frombuffer(data, wanted.dtype).reshape(wanted.shape)
