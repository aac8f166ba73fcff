"""Measures the tables of docs/performance.md and the README, and rewrites them there."""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
from calibration import calibration
from chart import roofline_chart
from compile_time import against_xla, scaling, settings
from eager import eager
from latency import TRN1, TRN2, latency, matmul_types, summary
from planes import planes
from simulation import simulation
from table import Table, publish
from workloads import workloads

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
OTHER_PAGES = {
    "calibration": PAGE.with_name("clock.md"),
    "calibration-trn2": PAGE.with_name("clock.md"),
    "planes": PAGE.with_name("opt-levels.md"),
    "summary": PAGE.parents[1] / "README.md",
}


def latency_with_chart() -> Table:
    table, results = latency(TRN1)
    if results:
        chart = roofline_chart(results, "Simulated latency over the roofline, on one trn1 core")
        PAGE.with_name("roofline.svg").write_text(chart)
    return table


TABLES: dict[str, Callable[[], Table]] = {
    "calibration": partial(calibration, "trn1"),
    "calibration-trn2": partial(calibration, "trn2"),
    "latency": latency_with_chart,
    "latency-trn2": lambda: latency(TRN2)[0],
    "summary": summary,
    "workloads": workloads,
    "matmul-types": matmul_types,
    "compile-time": against_xla,
    "scaling": scaling,
    "settings": settings,
    "eager": eager,
    "planes": planes,
    "simulation": simulation,
}
# The others hold only simulated times, which are the same on every host.
WITH_WALL_TIMES = {"compile-time", "scaling", "settings", "eager", "simulation"}


def host() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    return f"Wall times are from {len(os.sched_getaffinity(0))} cores of: {name}. XLA is that of JAX {jax.__version__}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; all by default")
    names = parser.parse_args().tables or list(TABLES)
    if unknown := [name for name in names if name not in TABLES]:
        parser.error(f"there is no table `{unknown[0]}`; there are {', '.join(TABLES)}")
    # The README repeats these tables, and must not fall behind them.
    if {"latency", "latency-trn2"}.intersection(names) and "summary" not in names:
        names.append("summary")

    complete = True
    for name in names:
        print(f"\n{name}")
        table = TABLES[name]()
        publish(OTHER_PAGES.get(name, PAGE), name, str(table))
        complete &= table.complete
    if WITH_WALL_TIMES.intersection(names):
        publish(PAGE, "host", host())
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
