"""Compiled programs: running, profiling, saving and loading them."""

from collections.abc import Sequence
from os import PathLike, fsencode
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from . import _job, _native, _random, _tensors
from ._profile import Profile
from ._tensors import TensorType

if TYPE_CHECKING:
    from ._partition import Partitioned


class Executable:
    """A program for the simulator, from `compile` or `load`. It saves in Floe's own format, which no device loads.

    For several devices, each array has a leading axis of their number. Only a model that this package has just
    partitioned takes and gives whole arrays, since the file does not keep how they are cut.
    """

    target: str
    cores: int
    devices: int
    inputs: tuple[TensorType, ...]
    outputs: tuple[TensorType, ...]
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    max_instructions: int
    """A run or a profile that has executed this many raises `SimulationError`. It may be changed."""

    def __init__(self, native: _native.Executable, partitioned: "Partitioned | None" = None) -> None:
        self._native = native
        native.keep_callbacks()
        self.target, self.cores, self.devices = native.machine()
        self.inputs, self.outputs = (tuple(_tensors.tensor_type(*each) for each in side) for side in native.signature())
        self._stacked_outputs = self.outputs
        self._cuts = partitioned and (partitioned.inputs, partitioned.outputs)
        if self._cuts:
            self.inputs, self.outputs = (
                tuple(TensorType(cut.whole_shape(ty.shape[1:]), ty.dtype) for ty, cut in zip(types, cuts, strict=True))
                for types, cuts in zip((self.inputs, self.outputs), self._cuts, strict=True)
            )
        self.input_names, self.output_names = map(tuple, native.names())
        self.max_instructions = _native.MAX_INSTRUCTIONS

    def __call__(self, /, *inputs: ArrayLike, **named: ArrayLike) -> Any:
        """Simulates the program. One output comes back as a NumPy array, and any other number as a tuple of them.

        The inputs that are not given in order are given by name.
        """
        rest = self.input_names[len(inputs) :]
        if named and named.keys() != set(rest):
            raise TypeError(f"the inputs to give by name are {list(rest)}, not {list(named)}")
        outputs = self.run([*inputs, *(named[name] for name in rest if named)])
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(self, inputs: Sequence[ArrayLike]) -> list[NDArray[Any]]:
        """As a call, from a list of the inputs to a list of the outputs. Types and shapes must match exactly."""
        if len(inputs) != len(self.inputs):
            raise TypeError(f"the program takes {len(self.inputs)} inputs, not {len(inputs)}: {list(self.inputs)}")
        arrays = [_tensors.to_array(value, wanted.dtype) for value, wanted in zip(inputs, self.inputs, strict=True)]
        faults = [
            f"{self._input_name(position)} must be {wanted}, but is {given}"
            for position, (array, wanted) in enumerate(zip(arrays, self.inputs, strict=True))
            if (given := TensorType(array.shape, array.dtype)) != wanted
        ]
        if faults:
            raise TypeError("\n".join(faults))
        if self._cuts:
            arrays = [cut.split(array) for cut, array in zip(self._cuts[0], arrays, strict=True)]
        seed, run = _random.next_run() if self._native.draws_random_numbers() else (0, 0)
        outputs = _job.run(self._native.run, self.max_instructions, list(map(_tensors.to_bytes, arrays)), seed, run)
        arrays = [_tensors.from_bytes(data, ty) for data, ty in zip(outputs, self._stacked_outputs, strict=True)]
        return [cut.join(array) for cut, array in zip(self._cuts[1], arrays, strict=True)] if self._cuts else arrays

    def profile(self) -> Profile:
        """The simulated latency, and where the time goes. It needs no inputs."""
        return Profile(self._native, self.max_instructions)

    def disassemble(self) -> str:
        """Each engine's instructions, as `floe disasm` prints them."""
        return self._native.disassemble()

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a file for `load` and for the commands. An older file is replaced whole, or not at all."""
        _native.write(Path(path).absolute(), self._native.encode())

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, side)) for side in (self.inputs, self.outputs))
        machine = f"{self.devices} devices of {self.target}" if self.devices > 1 else self.target
        return f"<floe.{type(self).__name__} for {machine}: ({inputs}) -> ({outputs})>"

    def _input_name(self, position: int) -> str:
        return self.input_names[position]


def load(path: str | PathLike[str]) -> Executable:
    """Reads what `Executable.save` or `floe compile` wrote, or a NEFF."""
    return Executable(_native.Executable.decode(*read_file(path)))


def read_file(path: str | PathLike[str]) -> tuple[str, bytes]:
    """What messages call a file, whose path may not be UTF-8, and its contents."""
    return fsencode(path).decode(errors="replace"), Path(path).read_bytes()
