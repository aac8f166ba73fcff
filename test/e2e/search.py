"""Runs random programs through Floe, and shrinks each new kind of failure to a small model."""

import argparse
import gc
import os
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

import floe_command
from generator import recipe
from generator.judge import Failure, Judge, Verdict
from generator.recipe import Hazard, Machine, Recipe, Size
from generator.shrink import shrink
from generator.worker import Worker

MACHINES = {"{}x{}".format(*machine.value): machine for machine in Machine}


@dataclass
class Totals:
    programs: Counter[Machine] = field(default_factory=Counter)
    sizes: Counter[Size] = field(default_factory=Counter)
    hazards: Counter[Hazard | None] = field(default_factory=Counter)
    failed_hazards: Counter[Hazard | None] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    xlas_faults: Counter[str] = field(default_factory=Counter)
    operators: set[str] = field(default_factory=set)
    split: int = 0
    split_unforced: int = 0
    with_xla: int = 0
    sharded: int = 0

    def add(self, drawn: Recipe, judge: Judge, verdict: Verdict) -> None:
        self.programs[drawn.machine] += 1
        self.sizes[drawn.size] += 1
        self.hazards[drawn.hazard] += 1
        self.operators |= verdict.operators
        self.split += verdict.is_split
        self.split_unforced += verdict.is_split and recipe.ALWAYS_SHARD not in drawn.flags
        self.with_xla += judge.with_xla
        self.sharded += bool(drawn.mesh)
        if verdict.failure and verdict.failure.is_xlas:
            self.xlas_faults[verdict.failure.kind] += 1
        elif verdict.failure:
            self.failures[verdict.failure.kind] += 1
            self.failed_hazards[drawn.hazard] += 1

    def lines(self) -> Iterator[str]:
        count, supported = self.programs.total(), floe_command.floe("list-operators").splitlines()
        seconds = sum(os.times()[:4])
        passed = count - self.failures.total() - self.xlas_faults.total()
        yield f"{passed} of {count} programs pass, in {seconds / count:.3f} s of CPU time each"
        yield from (f"{failed:7} fail: {kind}" for kind, failed in self.failures.most_common())
        yield from (f"{aside:7} set aside: {kind}" for kind, aside in self.xlas_faults.most_common())
        yield from (f"{self.programs[machine]:7} with {machine}" for machine in Machine)
        yield f"{self.split:7} split over two cores, {self.split_unforced} of them without {recipe.ALWAYS_SHARD}"
        yield f"{self.sharded:7} also sharded over several devices"
        yield from (f"{self.sizes[size]:7} {size}" for size in Size)
        for hazard, drawn in self.hazards.most_common():
            failed = f", of which {self.failed_hazards[hazard]} fail" if self.failed_hazards[hazard] else ""
            yield f"{drawn:7} with the hazard {hazard}{failed}" if hazard else f"{drawn:7} with no hazard{failed}"
        yield f"{self.with_xla:7} compared with XLA ({self.with_xla / count:.0%})"
        unseen = [name for name in supported if name not in self.operators]
        names = f", all but: {', '.join(unseen)}" if 0 < len(unseen) <= 20 else ""
        yield f"{len(supported) - len(unseen):7} of the {len(supported)} supported operators{names}"


def examine(drawn: Recipe, judge: Judge) -> Verdict:
    verdict = judge(drawn)
    if not verdict.failure:
        shutil.rmtree(judge.directory)
    # JAX's caches only grow, and the collector would go through them again and again.
    gc.collect()
    gc.freeze()
    return verdict


def examine_all(recipes: list[Recipe], judges: list[Judge], jobs: int) -> Iterator[Verdict]:
    idle: SimpleQueue[Worker] = SimpleQueue()

    def examine_apart(drawn: Recipe, judge: Judge) -> Verdict:
        worker = idle.get()
        try:
            return worker.call(examine, drawn, judge)
        except BrokenProcessPool:
            return worker.call(judge.after_death, drawn)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        for _ in range(jobs):
            idle.put(stack.enter_context(Worker()))
        yield from stack.enter_context(ThreadPoolExecutor(jobs)).map(examine_apart, recipes, judges)


def report(failing: Recipe, failure: Failure, judge: Judge) -> str:
    """Leaves the smallest case in the judge's directory, and describes it."""

    def still_fails(candidate: Recipe) -> bool:
        found = judge(candidate).failure
        return found is not None and found.kind == failure.kind

    smallest = shrink(failing, still_fails)
    details = (judge(smallest).failure or failure).details
    description = f"seed {failing.seed}, flags: {shlex.join(smallest.command_line)}\n{details}"
    (judge.directory / "failure.txt").write_text(description + "\n")
    return f"{judge.directory}: {description}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", help="the programs to run, in place of --first and --count")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many programs to run")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="run N programs at once")
    parser.add_argument("--into", type=Path, default=Path("target/search"), help="where failures are kept")
    parser.add_argument("--xla-every", type=int, default=10, metavar="N", help="compare every Nth program with XLA")
    parser.add_argument("--shrink", type=int, default=2, metavar="N", help="shrink the first N failures of each kind")
    parser.add_argument("--machine", choices=MACHINES, help="use only this target and count of cores")
    parser.add_argument("--size", type=Size, choices=list(Size), help="make only programs of this size")
    parser.add_argument("--hazard", type=Hazard, choices=list(Hazard), help="give every program this hazard")
    parser.add_argument("--sharded", action="store_true", help="give every program a mesh, and no hazard")
    parser.add_argument("--default-planes", action="store_true", help="leave the four planes at their defaults")
    parser.add_argument("--reference-only", action="store_true", help="do not compile")
    options = parser.parse_args()
    if min(options.count, options.jobs, options.xla_every) < 1:
        parser.error("--count, --jobs and --xla-every must be at least 1")
    return options


def main() -> int:
    options = parse_options()
    seeds = list(dict.fromkeys(options.seeds or range(options.first, options.first + options.count)))
    machine, planes = MACHINES.get(options.machine), not options.default_planes
    recipes = [
        recipe.draw(
            seed, machine=machine, size=options.size, hazard=options.hazard, planes=planes, sharded=options.sharded
        )
        for seed in seeds
    ]
    judges = [
        Judge(options.into / str(seed), seed % options.xla_every == 0, not options.reference_only) for seed in seeds
    ]

    # The compiler tries plans that the hardware's rules refuse, and a backtrace of each refusal can cost seconds.
    os.environ["RUST_LIB_BACKTRACE"] = "0"
    if options.jobs > 1:
        # The jobs keep the processors busy, so threads would only spin.
        os.environ.update(RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

    totals = Totals()
    for drawn, judge, verdict in zip(recipes, judges, examine_all(recipes, judges, options.jobs), strict=True):
        totals.add(drawn, judge, verdict)
        if failure := verdict.failure:
            is_new = failure.can_shrink and totals.failures[failure.kind] <= options.shrink
            print(
                report(drawn, failure, judge)
                if is_new
                else f"seed {drawn.seed} ({drawn.hazard or 'no hazard'}): {failure.kind}",
                flush=True,
            )
    print(*totals.lines(), sep="\n")
    return 1 if totals.failures else 0


if __name__ == "__main__":
    sys.exit(main())
