"""Exports real architectures from `transformers` and Flax, and profiles each, to find what Floe is slow at.

It needs the package `floe` and `pip install -r test/release/survey-requirements.txt`, and downloads no weights. A case
is lowered by `floe.jit`, or by `jax.jit` for a Flax training step, unless its name ends in the name of another route.
"""

import argparse
import fnmatch
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import survey_flax
import survey_torch
from command import FLOE, Failure
from table import Table

CASES = survey_flax.CASES | survey_torch.CASES


def run(timeout: float, *words: str | Path) -> str:
    try:
        done = subprocess.run([FLOE, *words], capture_output=True, text=True, timeout=timeout, check=False)
    except subprocess.TimeoutExpired:
        raise Failure(f"floe {words[0]} took over {timeout:g} s") from None
    if done.returncode != 0:
        raise Failure(f"floe {words[0]} exited with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def export(name: str, directory: Path) -> Path:
    source = directory / f"{name}.mlir"
    source.write_text(CASES[name]())
    return source


def measure(name: str, directory: Path, flags: Sequence[str], timeout: float) -> list[str]:
    executable = directory / "model.floe"
    run(timeout, "compile", export(name, directory), "--output", executable, *flags)
    return cells(json.loads(run(timeout, "profile", executable, "--json")))


def cells(profile: dict[str, Any]) -> list[str]:
    latency, roofline = profile["latency_us"], max(profile["roofline"]["matmul_us"], profile["roofline"]["hbm_us"])
    slowest = profile["ops"][0]
    reasons = {reason for op in profile["ops"] for reason in op["fallback_reasons"]}
    return [
        f"{latency / 1e3:.2f} ms",
        f"{latency / roofline:.2f}",
        f"{slowest['op']}, {slowest['critical_us'] / latency:.0%}",
        str(profile["scalar_programs"]),
        "; ".join(sorted(reasons)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help="a name, or a pattern such as '*-train'; all by default"
    )
    parser.add_argument("--list", action="store_true", help="only print the names")
    parser.add_argument("--write", type=Path, metavar="DIRECTORY", help="only write each case's StableHLO there")
    parser.add_argument("--flags", default="", help="for `floe compile`, as in --flags='--target trn2'")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="for each compile and profile")
    arguments = parser.parse_args()
    patterns = arguments.cases or ["*"]
    if unknown := [pattern for pattern in patterns if not fnmatch.filter(CASES, pattern)]:
        parser.error(f"no case matches `{unknown[0]}`; there are {', '.join(CASES)}")
    names = [name for name in CASES if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]

    if arguments.list:
        print(*names, sep="\n")
        return 0
    if arguments.write:
        arguments.write.mkdir(parents=True, exist_ok=True)
        for name in names:
            print(export(name, arguments.write), flush=True)
        return 0
    table = Table("Program", "Simulated:", "Over the roofline:", "Costliest op", "Scalar programs:", "Why")
    with tempfile.TemporaryDirectory() as directory:
        for name in names:
            table.add(name, partial(measure, name, Path(directory), arguments.flags.split(), arguments.timeout))
    return 0 if table.complete else 1


if __name__ == "__main__":
    sys.exit(main())
