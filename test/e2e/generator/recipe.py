"""All that decides a program. Any recipe gives a valid one, so the shrinker may edit it freely."""

import random
from dataclasses import dataclass, replace

# Tiles end at these sizes, and faults live at their edges.
EDGES = [1, 4, 4, 32, 32, 128, 128, 512]
# One row of this many overflows a partition of SBUF.
LONG_ROW = 50_021
ELEMENTS, ELEMENTS_BEYOND_SBUF = 1 << 16, 1 << 23

EVERYDAY_TYPES = ["float32"] * 4 + ["bfloat16"] * 2 + ["int32"] * 2 + ["float16", "bool"]
RARE_TYPES = [
    "int8",
    "uint8",
    "int16",
    "uint16",
    "uint32",
    "float8_e4m3fn",
    "float8_e5m2",
    "int64",
    "uint64",
    "float64",
]

DGE_LEVELS = ["io", "spill_reload", "transpose", "scalar_dynamic_offset", "vector_dynamic_offsets", "dst_reduce"]
FUNCTION_LEVELS = ["skip_loop_level_transformations", "skip_middle_end", "skip_allocators"]
BACK_ENDS = ["--optlevel 0", "--optlevel 1", "--optlevel 3", "--optlevel 6", "--optlevel 8", "--smt-allocation"]
BACK_ENDS += ["--allocator lsa", "--optlevel 6 --allocator lsa"]


@dataclass(frozen=True)
class Recipe:
    seed: int
    steps: int
    # What shapes are made of, and the most elements in a tensor.
    extents: tuple[int, ...]
    elements: int
    dtypes: tuple[str, ...]
    # The settings of the four planes.
    flags: tuple[str, ...] = ()
    opt_level: str | None = None
    # Whether float inputs hold infinities, NaNs and other extremes. Then no op may round.
    extremes: bool = False
    # The steps whose results are inputs instead.
    cut: frozenset[int] = frozenset()
    # Whether the last step alone gives an output, and not each that no other uses too.
    one_output: bool = False


def draw(seed: int, *, large: bool = False, planes: bool = True) -> Recipe:
    """With `large`, tensors may overflow SBUF. Without `planes`, the same program has the default settings."""
    rng = random.Random(seed)
    extents = [max(1, rng.choice(EDGES) + rng.choice([-3, -1, 0, 0, 1, 2, 7])) for _ in range(4)]
    if large:
        extents[:2] = rng.choice([(LONG_ROW, 130), (2051, 3077)])
    dtypes = tuple(rng.choice(EVERYDAY_TYPES if rng.random() < 0.8 else RARE_TYPES) for _ in range(2))
    steps, elements = rng.randint(2, 5 if large else 10), ELEMENTS_BEYOND_SBUF if large else ELEMENTS
    plain = Recipe(seed, steps, tuple(extents), elements, dtypes, extremes=rng.random() < 0.2)
    if not planes:
        return plain
    opt_level = rng.choice(FUNCTION_LEVELS) if rng.random() < 0.25 else None
    return replace(plain, flags=_draw_flags(rng), opt_level=opt_level)


def _draw_flags(rng: random.Random) -> tuple[str, ...]:
    back_end = rng.choice(BACK_ENDS)
    choices = [
        f"-O{rng.randrange(4)}",
        f"--internal-{rng.choice(['enable', 'disable'])}-dge-levels={rng.choice(DGE_LEVELS)}",
        f"--internal-tensorizer-opt-level={rng.choice(['nki', 'codegen_only', 'eager'])}",
        f"--internal-backend-options={back_end}",
    ]
    # That builder refuses the modular flow.
    if back_end != "--smt-allocation":
        choices.append(f"--layer-unroll-factor={rng.randint(1, 2)}")
    return tuple(flag for flag in choices if rng.random() < 0.3)
