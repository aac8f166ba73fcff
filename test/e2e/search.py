"""Runs random programs through Floe, and shrinks each new kind of failure to a small model."""

import argparse
import shlex
import shutil
import sys
from collections import Counter
from pathlib import Path

from generator import recipe
from generator.judge import Failure, Judge
from generator.shrink import shrink


def report(failing: recipe.Recipe, failure: Failure, judge: Judge) -> str:
    """Leaves the smallest case in the judge's directory, and describes it."""

    def still_fails(candidate: recipe.Recipe) -> bool:
        found = judge(candidate)
        return found is not None and found.kind == failure.kind

    smallest = shrink(failing, still_fails)
    details = (judge(smallest) or failure).details
    description = f"seed {failing.seed}, flags: {shlex.join(smallest.flags) or 'none'}\n{details}"
    (judge.directory / "failure.txt").write_text(description + "\n")
    return f"{judge.directory}: {description}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many programs to run")
    parser.add_argument("--into", type=Path, default=Path("target/search"), help="where failures are kept")
    parser.add_argument("--xla-every", type=int, default=4, metavar="N", help="compare every Nth program with XLA")
    parser.add_argument("--shrink", type=int, default=2, metavar="N", help="shrink the first N failures of each kind")
    parser.add_argument("--large", action="store_true", help="use tensors that overflow SBUF")
    parser.add_argument("--default-planes", action="store_true", help="compile with no flags")
    parser.add_argument("--reference-only", action="store_true", help="do not compile")
    options = parser.parse_args()

    kinds: Counter[str] = Counter()
    for seed in range(options.first, options.first + options.count):
        drawn = recipe.draw(seed, large=options.large, planes=not options.default_planes)
        judge = Judge(options.into / str(seed), seed % options.xla_every == 0, not options.reference_only)
        if failure := judge(drawn):
            kinds[failure.kind] += 1
            is_new = kinds[failure.kind] <= options.shrink
            print(report(drawn, failure, judge) if is_new else f"seed {seed}: {failure.kind}", flush=True)
        else:
            shutil.rmtree(judge.directory)
    print(f"{options.count - kinds.total()} of {options.count} programs pass")
    for kind, count in kinds.most_common():
        print(f"{count:6} {kind}")
    return 1 if kinds else 0


if __name__ == "__main__":
    sys.exit(main())
