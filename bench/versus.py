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


def git(*arguments: str) -> bytes:
    folder = Path(os.environ["CLONES"], REPOSITORY.replace("/", "+"), "repo")
    return subprocess.run(["git", f"--git-dir={folder}", *arguments], capture_output=True, check=True).stdout


def compare(module: str) -> tuple[float, float] | None:
    """AWS's time and Floe's, unless one of the two files is missing or refused."""
    with tempfile.TemporaryDirectory() as folder:
        neff, hlo, ours = (Path(folder, name) for name in ("model.neff", "model.hlo_module.pb", "model.floe"))
        try:
            for file in neff, hlo:
                file.write_bytes(git("cat-file", "blob", f"{COMMIT}:{CACHE}/{module}/{file.name}"))
            floe("compile", hlo, "--output", ours, *FLAGS)
            return latency_us(neff), latency_us(ours)
        except (Failure, subprocess.CalledProcessError) as failure:
            print(f"{module} is left out: {str(failure).splitlines()[0]}")
            return None


def row(ratios: list[float]) -> list[str]:
    figures = statistics.geometric_mean(ratios), statistics.median(ratios), max(ratios)
    return [str(len(ratios)), *(f"{figure:.2f}" for figure in figures), str(sum(ratio > 1 for ratio in ratios))]


def main() -> None:
    modules = git("ls-tree", "--name-only", f"{COMMIT}:{CACHE}").decode().split()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        times = [pair for pair in pool.map(compare, modules) if pair and min(pair) > 0]

    table = Table("AWS's code takes", "Graphs:", "Geometric mean:", "Median:", "Worst:", "Floe is slower on:")
    for name, (least, greatest) in SIZES.items():
        ratios = [ours / theirs for theirs, ours in times if least <= theirs < greatest]
        table.add(name, partial(row, ratios))
    publish(PAGE, "versus", str(table))


if __name__ == "__main__":
    main()
