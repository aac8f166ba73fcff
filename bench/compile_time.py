"""The time and memory that the compiler takes, beside XLA compiling the same text for this CPU."""

import shlex
import statistics
import time
from functools import partial

import jax
from command import Executable
from models import LLAMA_1B, LLAMA_8B, MODELS, Model
from table import Table

MODULAR, LOOPS = "--layer-unroll-factor 1", "--internal-backend-options=--loops-in-backend"


def xla_seconds(model: Model) -> float:
    def once() -> float:
        jax.clear_caches()
        lowered, start = model.lower(), time.perf_counter()
        lowered.compile()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(3))


def compile_model(model: Model, flags: str = "") -> Executable:
    return Executable(model.lower().as_text(), shlex.split(flags))


def against_xla() -> Table:
    def measure(models: list[Model], flags: str = "") -> list[str]:
        usages = [compile_model(model, flags).compilation for model in models]
        ours, theirs = sum(usage.seconds for usage in usages), sum(map(xla_seconds, models))
        peak = max(usage.peak_gib for usage in usages)
        return [f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}", f"{peak:.2f} GiB"]

    table = Table("Input", "Floe:", "XLA:", "Ratio:", "Floe's peak memory:")
    table.add(f"The {len(MODELS)} programs above, together", partial(measure, list(MODELS.values())))
    table.add("Llama 1B, 16 layers", partial(measure, [LLAMA_1B.prefill(16)]))
    whole = [LLAMA_8B.prefill(32)]
    table.add("Llama 8B, 32 layers", partial(measure, whole))
    for flags in (MODULAR, LOOPS):
        table.add(f"The same with `{flags}`", partial(measure, whole, flags))
    return table


def scaling() -> Table:
    def measure(layers: int) -> list[str]:
        executable = compile_model(LLAMA_1B.prefill(layers))
        seconds, gib = executable.compilation.seconds, executable.compilation.peak_gib
        count = executable.profile()["stored_instructions"]
        return [
            f"{count:,}",
            f"{seconds:.1f} s",
            f"{gib:.2f} GiB",
            f"{seconds / layers:.2f} s",
            f"{gib / layers:.3f} GiB",
        ]

    table = Table("Layers:", "Instructions:", "Time:", "Peak memory:", "Time a layer:", "Memory a layer:")
    for layers in (2, 6, 20):
        table.add(str(layers), partial(measure, layers))
    return table


def settings() -> Table:
    def measure(flags: str) -> list[str]:
        executable = compile_model(LLAMA_8B.prefill(4), flags)
        profile, seconds = executable.profile(), executable.compilation.seconds
        return [f"{profile['latency_us'] / 1e3:.1f} ms", f"{profile['stored_instructions']:,}", f"{seconds:.1f} s"]

    table = Table("Flags", "Simulated latency:", "Stored instructions:", "Compile time:")
    table.add("none", partial(measure, ""))
    for flags in (MODULAR, "--layer-unroll-factor 2", LOOPS, f"{MODULAR} {LOOPS}", "-O0"):
        table.add(f"`{flags}`", partial(measure, flags))
    return table
