"""All that decides a program. Any recipe gives a valid one, so the shrinker may edit it freely."""

import random
from dataclasses import dataclass, replace
from enum import Enum, StrEnum


class Machine(Enum):
    TRN1 = "trn1", 1
    TRN2_ONE_CORE = "trn2", 1
    TRN2_TWO_CORES = "trn2", 2

    def __str__(self) -> str:
        return "--target {} --lnc {}".format(*self.value)


class Size(StrEnum):
    SMALL = "small"
    # Its kernels take long enough to be split over two cores.
    LARGE = "large"
    # One row overflows a partition of SBUF.
    LONG_ROWS = "long-rows"
    # One tensor of f32 overflows all of SBUF.
    BEYOND_SBUF = "beyond-sbuf"


class Hazard(StrEnum):
    """A kind of step at the edges of floating point, or of what the compiler proves."""

    OWN_REDUCTION = "own-reduction"
    TIES = "ties"
    WHOLE_QUOTIENT = "whole-quotient"
    # It is the whole program.
    DIVISION_ALONE = "division-alone"
    ASKED_ROUNDING = "asked-rounding"
    OVERFLOW = "overflow"
    MASKED_SOFTMAX = "masked-softmax"
    DISTANT_PEAK = "distant-peak"
    SPREAD = "spread"
    SCATTER = "scatter"
    KNOWN_MASK = "known-mask"
    KNOWN_INDICES = "known-indices"
    SPELLED_FUNCTION = "spelled-function"
    INTEGER_DIVISION = "integer-division"
    BITS = "bits"
    WIDE_INTEGERS = "wide-integers"
    INTEGER_PRODUCT = "integer-product"
    THREEFRY = "threefry"
    NIBBLES = "nibbles"
    SORT = "sort"
    TOP_K = "top-k"
    TABLE = "table"
    RECURRENCE = "recurrence"
    EXPERTS = "experts"
    QUANTISED = "quantised"
    INTERLEAVED = "interleaved"
    WINDOW = "window"
    SHORT_ROWS = "short-rows"


# In percent. The other programs have none.
HAZARD_SHARES = {
    Hazard.OWN_REDUCTION: 11,
    Hazard.TIES: 4,
    Hazard.WHOLE_QUOTIENT: 6,
    Hazard.DIVISION_ALONE: 1,
    Hazard.ASKED_ROUNDING: 3,
    Hazard.OVERFLOW: 3,
    Hazard.MASKED_SOFTMAX: 6,
    Hazard.DISTANT_PEAK: 2,
    Hazard.SPREAD: 9,
    Hazard.SCATTER: 4,
    Hazard.KNOWN_MASK: 4,
    Hazard.KNOWN_INDICES: 2,
    Hazard.SPELLED_FUNCTION: 1,
    Hazard.INTEGER_DIVISION: 2,
    Hazard.BITS: 2,
    Hazard.WIDE_INTEGERS: 4,
    Hazard.INTEGER_PRODUCT: 2,
    Hazard.THREEFRY: 1,
    Hazard.NIBBLES: 1,
    Hazard.SORT: 2,
    Hazard.TOP_K: 1,
    Hazard.TABLE: 3,
    Hazard.RECURRENCE: 2,
    Hazard.EXPERTS: 1,
    Hazard.QUANTISED: 2,
    Hazard.INTERLEAVED: 1,
    Hazard.WINDOW: 2,
    Hazard.SHORT_ROWS: 1,
}
ELEMENTS = {Size.SMALL: 1 << 16, Size.LARGE: 1 << 19, Size.LONG_ROWS: 1 << 18, Size.BEYOND_SBUF: 1 << 23}
MOST_STEPS = {Size.SMALL: 10, Size.LARGE: 5, Size.LONG_ROWS: 4, Size.BEYOND_SBUF: 2}
# Tiles end at these sizes, and faults live at their edges.
EDGES = [1, 4, 4, 32, 32, 128, 128, 512]
LONG_ROW = 60_013
MESHES = [(2,), (3,), (4,), (2, 2), (2, 2), (2, 3), (4, 2)]

EVERYDAY_TYPES = ["float32"] * 4 + ["bfloat16"] * 2 + ["int32"] * 2 + ["float16", "bool"]
NARROW_TYPES = ["int8", "uint8", "int16", "uint16", "uint32", "float8_e4m3", "float8_e4m3fn", "float8_e5m2"]
WIDE_TYPES = ["int64", "uint64", "float64", "complex64", "complex64"]

ALWAYS_SHARD = "--internal-always-shard"
DGE_LEVELS = ["io", "spill_reload", "transpose", "scalar_dynamic_offset", "vector_dynamic_offsets", "dst_reduce"]
FUNCTION_LEVELS = ["default_level", "skip_loop_level_transformations", "skip_middle_end", "skip_allocators"]
BACK_ENDS = ["--optlevel 1", "--optlevel 3", "--optlevel 6", "--loops-in-backend", "--smt-allocation"]
ONE_CORE_BACK_ENDS = ["--optlevel 0", "--optlevel 8", "--allocator lsa", "--optlevel 6 --allocator lsa"]


@dataclass(frozen=True)
class Recipe:
    seed: int
    steps: int
    # What shapes are made of, and the most elements in a tensor.
    extents: tuple[int, ...]
    elements: int
    dtypes: tuple[str, ...]
    # The settings of planes 1, 2 and 4, and of the split between cores.
    flags: tuple[str, ...] = ()
    # Plane 3: the attributes of the module's functions, starting with `@main`'s.
    opt_levels: tuple[str | None, ...] = ()
    machine: Machine = Machine.TRN1
    size: Size = Size.SMALL
    # Whether float inputs hold infinities, NaNs and other extremes. Then no op may round.
    extremes: bool = False
    # The hazard, and the steps that take it in place of an op.
    hazard: Hazard | None = None
    hazard_steps: frozenset[int] = frozenset()
    # The steps whose results are inputs instead.
    cut: frozenset[int] = frozenset()
    # Whether the last step alone gives an output, and not each that no other uses too.
    one_output: bool = False
    # Whether the inputs are donated.
    donates: bool = False
    # The axes of a mesh, if the program also runs with its tensors sharded at random over that.
    mesh: tuple[int, ...] = ()

    @property
    def is_wide(self) -> bool:
        """Whether JAX must allow 64-bit types."""
        return self.hazard is Hazard.WIDE_INTEGERS or not {"int64", "uint64", "float64"}.isdisjoint(self.dtypes)

    @property
    def command_line(self) -> list[str]:
        return [*str(self.machine).split(), *self.flags]


def draw(
    seed: int,
    *,
    machine: Machine | None = None,
    size: Size | None = None,
    hazard: Hazard | None = None,
    planes: bool = True,
    sharded: bool = False,
) -> Recipe:
    """What is given replaces the seed's own. Without `planes`, the same program has the default settings."""
    rng = random.Random(seed)
    own_machine = rng.choices(list(Machine), [30, 25, 45])[0]
    own_size = rng.choices(list(Size), [100, 12 if own_machine is Machine.TRN2_TWO_CORES else 3, 2, 0.2])[0]
    machine, size = machine or own_machine, size or own_size

    # A scalar program is never split or spilled, so a wide type would only make a large program slow.
    rare_types = NARROW_TYPES + (WIDE_TYPES if size is Size.SMALL else [])
    dtypes = tuple(rng.choice(EVERYDAY_TYPES if rng.random() < 0.75 else rare_types) for _ in range(2))
    steps, extents, extremes = rng.randint(2, MOST_STEPS[size]), _draw_extents(rng, size), rng.random() < 0.2
    # Left to its costs, Floe would keep nearly every small program on one core.
    is_forced = rng.random() < (0.85 if size is Size.SMALL else 0.2) and machine is Machine.TRN2_TWO_CORES
    flags = (ALWAYS_SHARD,) * is_forced
    donates = rng.random() < 0.3
    plain = Recipe(seed, steps, extents, ELEMENTS[size], dtypes, flags, (), machine, size, extremes, donates=donates)
    own_hazard = rng.choices([*HAZARD_SHARES, None], [*HAZARD_SHARES.values(), 100 - sum(HAZARD_SHARES.values())])[0]
    if sharded:
        plain, own_hazard, extremes = replace(plain, extremes=False), None, False
    if hazard := hazard or own_hazard:
        plain = _with_hazard(rng, plain, hazard)
    elif not extremes and size is not Size.BEYOND_SBUF:
        # A sum over devices rounds its parts, which the hazards' exact rules do not allow for.
        meshes = random.Random(f"mesh {seed}")
        plain = replace(plain, mesh=meshes.choice(MESHES) if sharded or meshes.random() < 0.3 else ())
    if not planes:
        return plain
    opt_levels = tuple(rng.choice([None, *FUNCTION_LEVELS]) for _ in range(rng.choice([0, 0, 0, 0, 1, 4])))
    return replace(plain, flags=flags + _draw_flags(rng, machine), opt_levels=opt_levels)


def _with_hazard(rng: random.Random, plain: Recipe, hazard: Hazard) -> Recipe:
    # A hazard is as much work as several ops.
    steps = 1 if hazard is Hazard.DIVISION_ALONE else (plain.steps + 1) // 2
    hazard_steps = frozenset(rng.randrange(steps) for _ in range(rng.choice([1, 1, 2])))
    extents = list(plain.extents)
    if rng.random() < 0.5 and plain.size is Size.SMALL:
        # More than a tile's 128 partitions, and than its 512 columns.
        extents[1:3] = rng.choice([129, 130, 160, 200]), rng.choice([513, 520, 600, 640])
    return replace(plain, steps=steps, extents=tuple(extents), extremes=False, hazard=hazard, hazard_steps=hazard_steps)


def _draw_extents(rng: random.Random, size: Size) -> tuple[int, ...]:
    extents = [max(1, rng.choice(EDGES) + rng.choice([-3, -1, 0, 0, 1, 2, 7])) for _ in range(4)]
    if size is Size.SMALL:
        extents[0] *= rng.random() > 0.04
    elif size is Size.LONG_ROWS:
        extents[:2] = LONG_ROW, LONG_ROW
    else:
        extents[:2] = (rng.choice([128, 256, 512, 1024, 2048]) + rng.choice([-1, 0, 0, 0, 1, 7]) for _ in range(2))
    return tuple(extents)


def _draw_flags(rng: random.Random, machine: Machine) -> tuple[str, ...]:
    back_end = rng.choice(BACK_ENDS + (ONE_CORE_BACK_ENDS if machine is not Machine.TRN2_TWO_CORES else []))
    modular = rng.choice(["--layer-unroll-factor=1"] * 3 + ["--layer-unroll-factor=2", "--distribution-strategy=fsdp"])
    chances = {
        f"-O{rng.randrange(4)}": 0.3,
        f"--internal-{rng.choice(['enable', 'disable'])}-dge-levels={rng.choice(DGE_LEVELS)}": 0.3,
        "--disable-dge": 0.02,
        # That builder refuses the modular flow.
        modular: 0.3 if back_end != "--smt-allocation" else 0,
        f"--internal-tensorizer-opt-level={rng.choice(['nki', 'codegen_only', 'eager'])}": 0.25,
        "--no-enable-tritium-loopfusion": 0.05,
        "--internal-autotune": 0.02,
        f"--internal-backend-options={back_end}": 0.35,
    }
    return tuple(flag for flag, chance in chances.items() if rng.random() < chance)
