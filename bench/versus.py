"""Floe's code beside neuronx-cc's for the same HLO, both on Floe's clock. It writes the table in docs/performance.md.

The binaries are AWS's code, so they stay in their own repository. CLONES names a folder with a git directory
OWNER+NAME/repo for REPOSITORY, whose compiler cache holds each graph of a PyTorch training run beside its NEFF.
"""

import json
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from command import Failure, floe
from table import Table, publish

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
REPOSITORY, COMMIT = "mahendrabairagi/neuron-adoption-xla-gpu", "3f8494a52a3c3d6ae3ea342fd385fb01e5351d65"
CACHE = "compiler_cache/neuronxcc-2.14.227.0+2d4f85be"
# That version rounds the operands of matmuls to bf16 by default.
FLAGS = ["--target", "trn1", "--auto-cast", "matmult"]
# By the time of AWS's code, in microseconds.
SIZES = {
    "Under 20 us": (0, 20),
    "20 us to 1 ms": (20, 1000),
    "Over 1 ms": (1000, float("inf")),
    "**All**": (0, float("inf")),
}


def latency_us(executable: Path) -> float:
    return float(json.loads(floe("profile", executable, "--json").stdout)["latency_us"])


def compare(module: Path) -> tuple[float, float] | None:
    """AWS's time and Floe's, unless Floe cannot read one of the two files."""
    try:
        theirs = latency_us(module / "model.neff")
        floe("compile", module / "model.hlo_module.pb", "--output", module / "model.floe", *FLAGS)
        return theirs, latency_us(module / "model.floe")
    except Failure as failure:
        print(f"{module.name} is left out: {str(failure).splitlines()[0]}")
        return None


def row(ratios: list[float]) -> list[str]:
    figures = statistics.geometric_mean(ratios), statistics.median(ratios), max(ratios)
    return [str(len(ratios)), *(f"{figure:.2f}" for figure in figures), str(sum(ratio > 1 for ratio in ratios))]


def main() -> None:
    git = Path(os.environ["CLONES"], REPOSITORY.replace("/", "+"), "repo")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        archive = subprocess.run(["git", f"--git-dir={git}", "archive", COMMIT, CACHE], capture_output=True, check=True)
        subprocess.run(["tar", "--extract", f"--directory={folder}"], input=archive.stdout, check=True)
        modules = sorted(neff.parent for neff in Path(folder, CACHE).glob("*/model.neff"))
        times = [pair for pair in pool.map(compare, modules) if pair and min(pair) > 0]

    table = Table("AWS's code takes", "Graphs:", "Geometric mean:", "Median:", "Worst:", "Floe is slower on:")
    for name, (least, greatest) in SIZES.items():
        ratios = [ours / theirs for theirs, ours in times if least <= theirs < greatest]
        table.add(name, partial(row, ratios))
    publish(PAGE, "versus", str(table))


if __name__ == "__main__":
    main()
