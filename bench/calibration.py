"""Holds the timing model against what AWS has measured on devices. docs/clock.md gives the sources."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from command import Executable
from table import Table

KERNELS = Path(__file__).with_name("kernels")
DMA_ENGINES = 16
NS_PER = {"ns": 1.0, "us": 1e3, "ms": 1e6}

# Gives nanoseconds on the target that it is handed.
Simulation = Callable[[str], float]


@dataclass(frozen=True)
class Point:
    name: str
    what: str
    measured: float
    unit: str
    simulate: Simulation
    # The parameter that was fitted to this point, which therefore does not validate the model.
    fitted: str = ""


def kernel(name: str, element: str = "bf16", with_launch: bool = False, cores: int = 1) -> Simulation:
    """A kernel of bench/kernels, through the default back end, its DMAs as written. `element` replaces its bf16."""

    def simulate(target: str) -> float:
        text = (KERNELS / f"{name}.mlir").read_text().replace("bf16", element)
        flags = ["--target", target, "--lnc", str(cores), "--internal-backend-options=--keep-transfers"]
        profile = Executable(text, flags).profile()
        return 1e3 * float(profile["latency_us"] + (profile["launch_us"] if with_launch else 0))

    return simulate


def stream(engine: str, steps: list[str], after: list[str] | None = None, busy: str = "") -> Simulation:
    """The time that `steps` add to `after`, alone on the core: their latency, or the time that `busy` works."""

    def time_of(target: str, lines: list[str]) -> float:
        body = "".join(f"neuron.{line}\n" for line in lines)
        text = f"neuron.program hbm 32768 {{ neuron.stream {engine} {{ {body} }} }}"
        profile = Executable(text, ["--target", target, "--lnc", "1"]).profile()
        return 1e3 * float(profile["engines"][busy]["busy_us"] if busy else profile["latency_us"])

    return lambda target: time_of(target, [*(after or []), *steps]) - time_of(target, after or [])


def matmul(m: int, n: int, element: str = "bf16") -> str:
    return f"matmul psum(0) f32[{m}, {n}], sbuf(0) {element}[128, {m}], sbuf(512) {element}[128, {n}]"


def next_matmul(n: int) -> Simulation:
    """One more matmul, after enough of them to lift the throttle."""
    another = f"{matmul(128, n)}, accumulate"
    return stream("tensor", [another], after=[matmul(128, n), *[another] * 400])


def pass_after_a_pause(target: str) -> float:
    """One of the two passes of an fp32 matmul, on an array that has drained and is not throttled."""
    one_pass = "matmul_loaded psum(0) f32[128, 512], sbuf(512) f32[128, 512], opens"
    warming = ["load_weights sbuf(0) f32[128, 128], part = high", *[one_pass] * 40, f"{one_pass} then s0 += 1"]
    return stream("tensor", [f"{one_pass} after s0 >= 1"], after=warming)(target)


def load(words: int, rows: int = 1) -> Simulation:
    copy = f"dma_copy sbuf(0) f32[{rows}, {words}], hbm(0) f32[{rows}, {words}], dge_mode = none then s0 += 16"
    # A profile gives the mean over the DMA engines, and up to 8 partitions keep only one of them busy.
    return lambda target: DMA_ENGINES * stream("sync", [copy], busy="dma")(target)


def exponential(rows: int, columns: int) -> Simulation:
    tile = f"sbuf(0) bf16[{rows}, {columns}]"
    return stream("scalar", [f"activation {tile}, exp, {tile}"], ["load_activation_table exp_tanh"])


TABLE = "load_activation_table reciprocal"
WORD, COLUMN = "sbuf(0) f32[1, 1]", "sbuf(0) f32[128, 1]"
LINK = f"activation {WORD}, copy, {WORD}, bias = {WORD}, scale = {WORD}"
FIRST_LINK, NEXT_LINK = f"{LINK} then s0 += 1", f"{LINK} after s0 >= 1"
ADD = "tensor_tensor sbuf(0) f32[64, 8192], sbuf(0) f32[64, 8192], sbuf(32768) f32[64, 8192], add"
RECIPROCAL = f"activation {COLUMN}, reciprocal, {COLUMN}"

# fmt: off
POINTS = {
    "trn1": [
        Point("C1", "bf16 matmul, tiled", 51.80, "ms", kernel("matmul_tiled"), "DMA rate of short runs"),
        Point("C2", "the same, left loads hoisted", 42.96, "ms", kernel("matmul_hoisted"), "DMA rate of short runs"),
        Point("C3", "the same, in 2 x 2 blocks", 22.07, "ms", kernel("matmul_blocked"), "DMA rate of short runs"),
        Point("C4", "the same, in large blocks", 6.97, "ms", kernel("matmul_optimized")),
        Point("C9", "Mamba scan, states outermost", 2.34, "ms", kernel("mamba_by_state")),
        Point("C10", "Mamba scan, channels outermost", 1.61, "ms", kernel("mamba_by_channel"), "Vector's start-up"),
        Point("C11", "the same over 2,048 steps", 6.6, "ms", kernel("mamba_in_pieces")),
        Point("C12", "one matmul, M 96, N 128", 219, "ns", stream("tensor", [matmul(96, 128)])),
        Point("C14", "one-element activation", 159, "ns", stream("scalar", [FIRST_LINK], [TABLE]), "Scalar's tail"),
        Point("C14", "its period in a dependent chain", 189, "ns", stream("scalar", [NEXT_LINK], [TABLE, FIRST_LINK]),
              "semaphore delay"),
        Point("C15", "fp32 add, 64 x 8,192", 14968, "ns", stream("vector", [ADD])),
        Point("C15", "one DMA engine moving 32 KiB", 1810, "ns", load(8192)),
        Point("C15", "one DMA engine moving 4 bytes", 7, "ns", load(1), "least time of a descriptor"),
        Point("C16", "load, exp, store, with launch", 29.26, "us", kernel("exponential", with_launch=True),
              "table load"),
    ],
    "trn2": [
        Point("C5", "fp32 matmul, tiled", 39.89, "ms", kernel("matmul_tiled", "f32")),
        Point("C6", "the same, left loads hoisted", 28.20, "ms", kernel("matmul_hoisted", "f32")),
        Point("C7", "the same, in large blocks", 28.30, "ms", kernel("matmul_optimized", "f32")),
        Point("C8", "the same, in 2 x 2 blocks", 28.41, "ms", kernel("matmul_blocked", "f32")),
        Point("C13", "one pass of an fp32 matmul", 589, "ns", pass_after_a_pause),
        Point("C17", "one DMA engine moving 4 rows of 8 KiB", 1416, "ns", load(2048, rows=4)),
        Point("C17", "exp of 4 x 4,096", 3710, "ns", exponential(4, 4096)),
        Point("C18", "exp of 128 x 128", 400, "ns", exponential(128, 128)),
        Point("C21", "back-to-back matmuls, N 1", 38.6, "ns", next_matmul(1)),
        Point("C21", "the same, N 128", 59.5, "ns", next_matmul(128)),
        Point("C21", "the same, N 512", 219, "ns", next_matmul(512)),
        Point("C22", "two cores loading 872 MB in rows of 4 KiB", 872 / 588, "ms", kernel("streaming", cores=2),
              "HBM's cap, from longer rows"),
        Point("C23", "table load", 1283, "ns", stream("scalar", [TABLE])),
        Point("C23", "reciprocal of one column", 294, "ns", stream("scalar", [RECIPROCAL], [TABLE])),
    ],
}
# fmt: on


def calibration(target: str) -> Table:
    def measure(point: Point) -> list[str]:
        simulated = point.simulate(target) / NS_PER[point.unit]
        times = (f"{time:,.{2 if point.unit != 'ns' else 0}f} {point.unit}" for time in (point.measured, simulated))
        return [point.what, *times, f"{simulated / point.measured - 1:+.1%}", point.fitted]

    table = Table("Point", "What", "Device:", "Simulated:", "Difference:", "Used to fit")
    for point in POINTS[target]:
        table.add(point.name, partial(measure, point))
    return table
