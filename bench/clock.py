"""Fits the clock to public device traces, and writes to docs/clock.md its error on those that a fit has not seen.

The traces hold AWS's code, so they stay in their own repositories. CLONES names a folder with a git directory
OWNER+NAME/repo for each of REPOSITORIES. A program counts once, with the median of its runs.
"""

import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from table import publish

PAGE = Path(__file__).parent.parent / "docs" / "clock.md"
REPOSITORIES = [
    "allenkchau/trainium-kernel-fusion",
    "chengli2003/asst4-trainium2",
    "chenhzhu/asst4-trainium2",
    "KevGomes1403/nki-moe-megakernel",
    "Ni2002ka/asst4-trainium2",
    "riya-ranjan/cs149-pa4",
    "Ericcsr/asst4-trainium",
    "waahm7/asst4-trainium",
]
# What single transfers of trn2's traces show for each parameter. A fit starts there, and is drawn back to it.
SEEN = {
    "static_descriptors.start_ns": 1000.0,
    "software_dge.start_ns": 1300.0,
    "cold_start_ns": 600.0,
    "software_dge_setup_ns": 700.0,
    "load_completion_ns": 352.0,
    "store_completion_ns": 434.0,
    "bytes_per_ns": 24.5,
    "descriptor_floor_ns": 9.0,
    "descriptor_overhead_ns": 5.0,
    "partial_burst_ns": 100.0,
}
# A parameter may be off by the first as readily as a program is by the second.
PARAMETER_SPREAD, PROGRAM_SPREAD = 0.15, 0.04
NUDGE = 0.1
ID = slice(204, 220)
# A trace keeps the id of its NEFF only up to a zero byte, so a shorter one tells too little.
LEAST_ID_BYTES = 4
HEADER_BYTES = 512


@dataclass
class Program:
    repository: str
    neff: Path
    ntff: Path
    target: str
    device_us: float

    def error(self, parameters: Mapping[str, float]) -> float:
        flags = [f"--internal-parameter={name}={value}" for name, value in parameters.items()]
        return float(profile(self.neff, *flags)["latency_us"]) / self.device_us - 1


def profile(*arguments: Path | str) -> dict[str, Any]:
    command = [os.environ["FLOE"], "profile", "--json", *arguments]
    return dict(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))


def extract(repository: str, folder: Path) -> Iterator[Path]:
    """Every version of each NEFF and NTFF in the repository's history."""
    git = ["git", f"--git-dir={Path(os.environ['CLONES'], repository.replace('/', '+'), 'repo')}"]
    listing = subprocess.check_output([*git, "rev-list", "--all", "--objects", "--missing=allow-any"], text=True)
    for name, _, path in (line.partition(" ") for line in listing.splitlines()):
        if (suffix := Path(path).suffix) in (".neff", ".ntff"):
            file = folder / f"{name}{suffix}"
            file.write_bytes(subprocess.check_output([*git, "cat-file", "blob", name]))
            yield file


def programs_of(repository: str, folder: Path) -> Iterator[Program]:
    files = list(extract(repository, folder))
    headers = {file: file.read_bytes()[:HEADER_BYTES] for file in files}
    by_code: dict[str, list[Program]] = defaultdict(list)
    for neff in (file for file in files if file.suffix == ".neff"):
        known = headers[neff][ID].partition(b"\0")[0]
        for ntff in (file for file in files if file.suffix == ".ntff"):
            if len(known) >= LEAST_ID_BYTES and known in headers[ntff]:
                measured = profile(ntff)
                code = subprocess.check_output([os.environ["FLOE"], "disasm", neff], text=True)
                by_code[code].append(Program(repository, neff, ntff, measured["target"], measured["latency_us"]))
    for runs in by_code.values():
        runs[0].device_us = statistics.median(run.device_us for run in runs)
        yield runs[0]


def errors(programs: list[Program], parameters: Mapping[str, float]) -> NDArray[np.float64]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.array(list(pool.map(lambda program: program.error(parameters), programs)))


def fit(residuals: NDArray[np.float64], slopes: NDArray[np.float64]) -> dict[str, float]:
    """Ridge regression on the parameters' relative changes."""
    penalty = (PROGRAM_SPREAD / PARAMETER_SPREAD) ** 2 * np.eye(len(SEEN))
    changes = np.linalg.solve(slopes.T @ slopes + penalty, -slopes.T @ residuals)
    return {
        name: float(f"{value * (1 + change):.3g}") for (name, value), change in zip(SEEN.items(), changes, strict=True)
    }


def row(name: str, found: NDArray[np.float64]) -> str:
    spread = f"{found.min():+.1%} to {found.max():+.1%}"
    return f"| {name} | {len(found)} | {np.median(found):+.1%} | {np.median(abs(found)):.1%} | {spread} |"


def print_kinds(programs: list[Program]) -> None:
    """What the parameters that are read off single instructions leave."""
    ratios: dict[str, list[float]] = defaultdict(list)
    for program in programs:
        for kind in profile(program.ntff, program.neff)["simulated"]["kinds"]:
            ratios[kind["kind"]].append(kind["simulated_ns"] / max(kind["measured_ns"], 1) - 1)
    for name, found in sorted(ratios.items()):
        print(row(name, np.array(found)))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        everything = [program for repository in REPOSITORIES for program in programs_of(repository, Path(folder))]
        programs = [program for program in everything if program.target == "trn2"]
        residuals = errors(programs, SEEN)
        nudged = (errors(programs, SEEN | {name: value * (1 + NUDGE)}) for name, value in SEEN.items())
        slopes = np.stack([(found - residuals) / NUDGE for found in nudged], axis=1)
        print("Fitted to all of trn2's programs:", json.dumps(fit(residuals, slopes), indent=2))

        rows = ["| Left out of the fit | Programs | Median error | Median size of error | Range |"]
        rows.append("|---|---:|---:|---:|---|")
        unseen = []
        for repository in dict.fromkeys(program.repository for program in programs):
            others = np.array([program.repository != repository for program in programs])
            own = [program for program in programs if program.repository == repository]
            unseen.append(errors(own, fit(residuals[others], slopes[others])))
            rows.append(row(f"[{repository}](https://github.com/{repository})", unseen[-1]))
        rows.append(row("**All of these**", np.concatenate(unseen)))
        rows.append(row("None: the same programs, with the clock as it is", errors(programs, {})))
        rows.append(row("None: programs on trn1", errors([it for it in everything if it.target == "trn1"], {})))
        publish(PAGE, "errors", "\n".join(rows))
        print("\nThe median time of each kind of instruction in trn2's programs:\n")
        print_kinds(programs)


if __name__ == "__main__":
    main()
