"""Holds Floe against XLA. A test takes the fixture `check`, and gives it a program and its inputs:

def test_matmul(check):
    check(jnp.matmul, normal(30, 200), normal(200, 7), on_engines=True)
"""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

import compare
import floe_command
import nki_kernel
import numpy as np
import pytest
import xla
from numpy.typing import DTypeLike


class Road(StrEnum):
    """A way from a program to its results."""

    # `floe run --reference`. A fault on this road lies in the HLO lowering or in scalar programs.
    REFERENCE = auto()
    # The same, from the program as an HLO proto.
    PROTO = auto()
    # The same, from HLO text and from a portable artifact. They are taken only when asked for.
    HLO_TEXT = auto()
    ARTIFACT = auto()
    # `floe compile`, and then `floe run`.
    SIMULATOR = auto()
    # `floe compile --emit nki` for each target, on the NumPy model. It is taken only when asked for.
    NKI = auto()


FORMS: dict[Road, Callable[[str], bytes]] = {
    Road.PROTO: xla.to_proto,
    Road.HLO_TEXT: lambda text: xla.to_hlo_text(text).encode(),
    Road.ARTIFACT: xla.to_artifact,
}


@dataclass(frozen=True)
class Check:
    directory: Path
    roads: Collection[Road]

    def __call__(
        self,
        program: Callable[..., Any] | str,
        *arguments: Any,
        expected: Sequence[np.ndarray] | None = None,
        tolerance: float | None = None,
        on_engines: bool = False,
        flags: Sequence[str] = (),
    ) -> None:
        """Fails unless a JAX function, or StableHLO text with a `@main`, gives the right results on every road.

        `expected` replaces XLA's results, for a program that XLA cannot run. `tolerance` replaces that of each float
        type, and 0 asks for equality. `on_engines` forbids scalar programs. `flags` are for `floe compile`.
        """
        __tracebackhide__ = True
        text = program if isinstance(program, str) else xla.export(program, *arguments)
        inputs = xla.flatten(arguments)
        truth = xla.run(text, inputs) if expected is None else xla.flatten(expected)
        model = self.directory / "model.mlir"
        model.write_text(text)

        def judge(road: Road, actual: list[np.ndarray]) -> None:
            if len(actual) == len(truth):
                actual = floe_command.retyped(actual, [array.dtype for array in truth])
            if fault := compare.difference(actual, truth, tolerance):
                pytest.fail(f"on the {road} road, {fault} (the files are in {self.directory})", pytrace=False)

        if Road.REFERENCE in self.roads:
            judge(Road.REFERENCE, floe_command.run(model, inputs, "--reference"))
        for road, convert in FORMS.items():
            if road in self.roads and expected is None:
                converted = model.with_suffix(f".{road}")
                converted.write_bytes(convert(text))
                judge(road, floe_command.run(converted, inputs, "--reference"))
        if Road.SIMULATOR in self.roads:
            executable = floe_command.compile_model(model, *flags)
            judge(Road.SIMULATOR, floe_command.run(executable, inputs))
            if on_engines and (count := floe_command.profile(executable)["scalar_programs"]):
                pytest.fail(f"{executable} holds {count} scalar programs, but the engines can compute it")
        if Road.NKI in self.roads:
            for target in [()] if any("--target" in flag for flag in flags) else [(), ("--target=trn2",)]:
                try:
                    kernel = nki_kernel.emit(model, *target, *flags)
                except floe_command.FloeError as refusal:
                    if on_engines or "runs as a scalar program" not in refusal.stderr:
                        raise
                    pytest.skip("NKI has no scalar programs")
                judge(Road.NKI, nki_kernel.run(kernel, inputs, truth))


_random = np.random.default_rng(0)


def reseed(name: str) -> None:
    """Makes a test's inputs depend on its name alone, and not on which tests ran before it."""
    _random.bit_generator.state = np.random.PCG64(zlib.crc32(name.encode())).state


def normal(*shape: int, dtype: DTypeLike = np.float32, scale: float = 1.0) -> np.ndarray:
    values = _random.standard_normal(shape) * scale
    if np.dtype(dtype).kind == "c":
        return np.asarray(values + 1j * scale * _random.standard_normal(shape)).astype(dtype)
    return np.asarray(values).astype(dtype)


def uniform(*shape: int, low: float, high: float, dtype: DTypeLike = np.float32) -> np.ndarray:
    return np.asarray(_random.uniform(low, high, shape)).astype(dtype)


def integers(*shape: int, low: int | None = None, high: int | None = None, dtype: Any = np.int32) -> np.ndarray:
    """From `low` to below `high`. Each defaults to the type's own limit."""
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max + 1 if high is None else high
    return np.asarray(_random.integers(low, high, shape, dtype))


def booleans(*shape: int) -> np.ndarray:
    return np.asarray(_random.random(shape) < 0.5)
