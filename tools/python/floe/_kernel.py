"""`kernel`: a kernel that was written by hand in walrus, as a JAX function."""

from os import PathLike
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import source_info_util

from . import _jax, _native, _tensors
from ._executable import read_file
from ._jit import Jitted
from ._tensors import TensorType

source_info_util.register_exclusion(__file__)


class Kernel:
    """What `kernel` gives. One output comes back as an array, and several as a tuple."""

    name: str
    inputs: tuple[TensorType, ...]
    outputs: tuple[TensorType, ...]

    def __init__(self, file: str, text: str) -> None:
        self.name, target, inputs, outputs = _native.kernel_interface(file, text)
        self.inputs = tuple(_tensors.tensor_type(*each) for each in inputs)
        self.outputs = tuple(_tensors.tensor_type(*each) for each in outputs)
        call = jax.ffi.ffi_call(
            "FloeKernel",
            [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in self.outputs],
            vmap_method="sequential",
            custom_call_api_version=2,
            legacy_backend_config=file.replace("\n", " ") + "\n" + text,
        )

        def traced(*arrays: Any) -> Any:
            with jax.named_scope(self.name):
                results = call(*arrays)
            return results[0] if len(results) == 1 else tuple(results)

        traced.__name__ = self.name
        self._traced = traced
        # XLA cannot run it, so a call outside any trace is a program of its own for the simulator.
        self._alone: Jitted[..., Any] = Jitted(traced, (None, None), {}, {"target": target})

    def __call__(self, /, *arrays: Any) -> Any:
        if len(arrays) != len(self.inputs):
            raise TypeError(f"the kernel {self.name} takes {list(self.inputs)}, but is given {len(arrays)} arrays")
        for position, (array, wanted) in enumerate(zip(arrays, self.inputs, strict=True)):
            if (given := TensorType(jnp.shape(array), jnp.result_type(array))) != wanted:
                raise TypeError(f"input {position} of the kernel {self.name} must be {wanted}, but is {given}")
        is_traced = any(isinstance(array, jax.core.Tracer) for array in arrays)
        return self._traced(*arrays) if is_traced or jax.default_backend() == _jax.PLATFORM else self._alone(*arrays)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, side)) for side in (self.inputs, self.outputs))
        return f"<floe.Kernel {self.name}: ({inputs}) -> ({outputs})>"


def kernel(text: str | PathLike[str], /) -> Kernel:
    """Makes a JAX function of a walrus kernel, whose signature gives the shapes of its inputs and outputs.

    `text` is the kernel's text or its path. A string is a path unless it holds a brace or a line break. Floe compiles
    the kernel into whatever program calls it, and schedules, checks and profiles it with the rest.
    """
    if isinstance(text, str) and (not text or "{" in text or "\n" in text):
        return Kernel("<kernel>", text)
    if not isinstance(text, str | PathLike):
        raise TypeError(f"a kernel is text or a path, not {type(text).__name__}")
    file, contents = read_file(text)
    return Kernel(file, contents.decode("utf-8-sig", errors="replace"))
