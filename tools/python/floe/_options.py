"""The keyword options of a compile, and the flags of `floe compile` that they stand for."""

import difflib
import shlex
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypedDict

from . import _native
from ._errors import OptionError


class Options(TypedDict, total=False):
    """The keywords that `jit`, `compile` and `emit` take. Their defaults are those of `floe compile`."""

    target: Literal["trn1", "trn1n", "inf2", "trn2", "trn2n"]
    lnc: Literal[1, 2]
    """How many cores run the program."""
    devices: int
    """How many devices run it together, if the model does not say."""
    auto_cast: Literal["none", "matmult", "all"]
    """Where to narrow fp32 to `auto_cast_type`."""
    auto_cast_type: Literal["bf16", "fp16", "tf32", "fp8_e4m3"]
    verify: bool | Literal["static"]
    """Check the schedule. Unless `static`, also compare the result with the reference executor's, on seeded inputs."""
    tolerance: tuple[float, float]
    """What each element may differ by in that comparison: a percentage, plus an absolute amount."""

    optlevel: Literal[0, 1, 2, 3]
    """Plane 1: `-O`."""
    dge: bool
    """Whether the chip may generate DMA descriptors while the program runs."""
    layer_unroll_factor: int
    """Compile repeated layers once, in groups of this many."""

    tensorizer_mode: Literal["default", "nki", "codegen_only", "eager"]
    """Plane 2."""
    tritium: bool
    """Whether to fuse producers and consumers into a matmul's loops."""
    autotune: bool
    """Choose among those fusion plans by simulated latency."""

    backend_optlevel: Literal[0, 1, 2, 3, 6, 8]
    """Plane 4: the back end's builder."""
    allocator: Literal["coloring", "lsa"]
    loops_in_backend: bool
    smt_allocation: bool

    flags: str | Sequence[str]
    """Any other flags of `floe compile` that plan a compile. They come last, and so they win."""


Spelling = Callable[[Any], Sequence[str]]


def _valued(prefix: str) -> Spelling:
    return lambda value: [f"{prefix}{value}"]


def _choice(choices: dict[object, list[str]]) -> Spelling:
    def spell(value: object) -> list[str]:
        if value not in choices:
            raise ValueError(f"it must be one of {', '.join(map(repr, choices))}")
        return choices[value]

    return spell


def _tolerance(bounds: tuple[float, float]) -> list[str]:
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError("it must be a percentage and an absolute amount")
    return ["--tolerance", *map(str, bounds)]


_SPELLINGS: dict[str, Spelling] = {
    "target": _valued("--target="),
    "lnc": _valued("--lnc="),
    "devices": _valued("--devices="),
    "auto_cast": _valued("--auto-cast="),
    "auto_cast_type": _valued("--auto-cast-type="),
    "verify": _choice({False: [], True: ["--verify"], "static": ["--verify=static"]}),
    "tolerance": _tolerance,
    "optlevel": _valued("--optlevel="),
    "dge": _choice({False: ["--disable-dge"], True: []}),
    "layer_unroll_factor": _valued("--layer-unroll-factor="),
    # The command takes any other string for the default, as neuronx-cc does. Here a misspelling is an error.
    "tensorizer_mode": _choice(
        {"default": []}
        | {mode: [f"--internal-tensorizer-opt-level={mode}"] for mode in ("nki", "codegen_only", "eager")}
    ),
    "tritium": _choice({False: ["--no-enable-tritium-loopfusion"], True: []}),
    "autotune": _choice({False: [], True: ["--internal-autotune"]}),
    "backend_optlevel": _valued("--internal-backend-options=--optlevel="),
    "allocator": _valued("--allocator="),
    "loops_in_backend": _choice({False: [], True: ["--internal-backend-options=--loops-in-backend"]}),
    "smt_allocation": _choice({False: [], True: ["--internal-smt-allocation"]}),
    "flags": lambda flags: shlex.split(flags) if isinstance(flags, str) else list(flags),
}


def to_flags(options: Options) -> list[str]:
    """The command line that `options` stand for. Each is checked alone, so that a refusal can name its keyword."""
    words: list[str] = []
    for name, value in sorted(options.items(), key=lambda option: option[0] == "flags"):
        if name == "opt_level":
            raise TypeError(
                "opt_level is a decorator, as in @floe.opt_level('skip_middle_end'). For -O, use 'optlevel'."
            )
        if name not in _SPELLINGS:
            nearest = difflib.get_close_matches(name, _SPELLINGS, n=1)
            hint = f"Did you mean '{nearest[0]}'?" if nearest else f"The options are {', '.join(_SPELLINGS)}."
            raise TypeError(f"Floe has no option '{name}'. {hint}")
        try:
            own = _SPELLINGS[name](value)
            _native.check_flags(own)
        except (TypeError, ValueError) as error:
            raise OptionError(f"{name}={value!r}: {error}") from None
        words += own
    return words
