"""The Python functions that compiled programs call, each under the number that its `FloeHostCall` has."""

import math
import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ._tensors import TensorType, from_bytes, to_bytes

_LIVE: "WeakValueDictionary[int, Callback]" = WeakValueDictionary()


class Callback:
    """A function from arrays to a sequence of arrays. It has its number for as long as something refers to it."""

    def __init__(
        self, function: Callable[..., Sequence[Any]], arguments: Sequence[TensorType], results: Sequence[TensorType]
    ) -> None:
        self._function, self._arguments, self._results = function, arguments, results
        # Were they counted, an executable that another process saved would call some other function.
        self.number = secrets.randbits(63)
        _LIVE[self.number] = self

    def __call__(self, given: Sequence[bytearray]) -> list[bytes]:
        """Only the tensors that have elements cross."""
        rest = iter(given)
        arguments = [from_bytes(next(rest) if math.prod(ty.shape) else bytearray(), ty) for ty in self._arguments]
        results = [np.asarray(result) for result in self._function(*arguments)]
        if len(results) != len(self._results):
            raise RuntimeError(f"the callback must give {len(self._results)} results, but gives {len(results)}")
        for position, (result, wanted) in enumerate(zip(results, self._results, strict=True)):
            if (found := TensorType(result.shape, result.dtype)) != wanted:
                raise RuntimeError(f"result {position} of the callback must be {wanted}, but is {found}")
        return [to_bytes(result).tobytes() for result in results if result.size]


class Host:
    """The callbacks of one executable, which this keeps alive."""

    def __init__(self, numbers: Iterable[int]) -> None:
        self._callbacks = {number: _LIVE.get(number) for number in numbers}

    def __call__(self, number: int, arguments: Sequence[bytearray]) -> list[bytes]:
        callback = self._callbacks[number]
        if callback is None:
            raise RuntimeError("the program calls a Python function that this process does not have: trace it again")
        return callback(arguments)
