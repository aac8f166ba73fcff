"""What each setting of the four opt-level planes does to one model. Nothing here depends on the host."""

import shlex
from functools import partial

from command import Executable
from models import Llama
from table import Table

MODE, WALRUS = "--internal-tensorizer-opt-level", "--internal-backend-options"

# The name of a row, its flags, and the entry function's `opt_level`.
SETTINGS = [
    ("The defaults", "", None),
    ("1: `-O0`", "-O0", None),
    *((f"1: `{flags}`", flags, None) for flags in ("--layer-unroll-factor 1", "--layer-unroll-factor 2")),
    ("2: `nki`", f"{MODE}=nki --internal-disable-birsim-validation", None),
    *((f"2: `{mode}`", f"{MODE}={mode}", None) for mode in ("codegen_only", "eager")),
    *(
        (f"3: `{level}`", "", level)
        for level in ("skip_loop_level_transformations", "skip_middle_end", "skip_allocators")
    ),
    *((f"Tritium: `{flag}`", flag, None) for flag in ("--no-enable-tritium-loopfusion", "--internal-autotune")),
    *(
        (f"4: `{options}`", f"{WALRUS}='{options}'", None)
        for options in ("--optlevel 0", "--allocator lsa", "--optlevel 6", "--smt-allocation", "--optlevel 8")
    ),
]


def at_level(text: str, level: str) -> str:
    start = text.index(" {\n", text.index("func.func public @main"))
    return f'{text[:start]} attributes {{opt_level = "{level}"}}{text[start:]}'


def planes() -> Table:
    text = Llama(width=256, inner=704, heads=4, key_heads=2).prefill(layers=4, tokens=160).lower().as_text()

    def measure(flags: str, level: str | None) -> list[str]:
        profile = Executable(at_level(text, level) if level else text, shlex.split(flags)).profile()
        return [
            f"{profile['latency_us']:,.0f} us",
            f"{profile['stored_instructions']:,}",
            f"{(profile['hbm_read_bytes'] + profile['hbm_write_bytes']) / 1e6:,.0f} MB",
            f"{profile['static_descriptor_bytes'] / 1e6:.1f} MB",
        ]

    table = Table("Plane and setting", "Simulated latency:", "Stored instructions:", "HBM traffic:", "Descriptors:")
    for name, flags, level in SETTINGS:
        table.add(name, partial(measure, flags, level))
    return table
