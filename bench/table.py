"""Tables in Markdown, and their places in the documentation."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from command import Failure


class Table:
    def __init__(self, *columns: str) -> None:
        """A column whose name ends in a colon is aligned to the right."""
        self.width = len(columns)
        self.complete = True
        self.lines: list[str] = []
        self._append(column.removesuffix(":") for column in columns)
        self._append("---:" if column.endswith(":") else "---" for column in columns)

    def add(self, name: str, measure: Callable[[], Sequence[str]]) -> None:
        """Adds a row, and shows it at once."""
        try:
            cells = measure()
        except Failure as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            self.complete, cells = False, ["failed"] + [""] * (self.width - 2)
        self._append([name, *cells])

    def _append(self, cells: Iterable[str]) -> None:
        self.lines.append(f"| {' | '.join(cells)} |")
        print(self.lines[-1], flush=True)

    def __str__(self) -> str:
        return "\n".join(self.lines)


def publish(page: Path, name: str, text: str) -> None:
    """Replaces what stands between `<!-- name -->` and the next `<!-- end -->`."""
    place = re.compile(rf"<!-- {name} -->\n.*?<!-- end -->", re.DOTALL)
    updated, found = place.subn(lambda _: f"<!-- {name} -->\n{text}\n\n<!-- end -->", page.read_text())
    if found != 1:
        raise SystemExit(f"{page} has {found} places for `{name}`, and needs one")
    page.write_text(updated)
