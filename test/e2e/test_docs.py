"""Runs the commands in the docs.

A page's `sh` and `python` blocks run in order, in one scratch directory that holds `examples/` and a `model.mlir`. Its
Python blocks share their variables. A block is left out if the line before it is `<!-- not run: REASON -->`.
Each line of a block after `<!-- output -->` must be one that the page's commands print, or `...`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import pytest
import xla
from floe_command import FLOE, SECONDS
from harness import normal

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^<!-- output -->\n```text\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """The line, the language and the text of each block that is to run."""
    text = page.read_text()
    runnable = [block for block in BLOCK.finditer(text) if block[2] in ("sh", "python") and not block[1]]
    return [(text.count("\n", 0, block.start(3)), block[2], block[3]) for block in runnable]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_commands_work(page, tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    model = xla.export(lambda x, w: jax.nn.softmax(x @ w), normal(256, 256), normal(256, 256))
    (tmp_path / "model.mlir").write_text(model)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(FLOE).parent}:{Path(sys.executable).parent}", prepend=os.pathsep)

    variables = {"__name__": "__main__"}
    for line, language, text in blocks(page):
        if language == "python":
            # With the page's own lines, a traceback and a profile point into it.
            exec(compile("\n" * line + text, page, "exec"), variables)
        else:
            done = subprocess.run(["bash", "-euxo", "pipefail", "-c", text], timeout=SECONDS, check=False)
            assert done.returncode == 0, f"the block at {page}:{line} failed"

    printed = "".join(capfd.readouterr())
    shown = [line for block in OUTPUT.findall(page.read_text()) for line in block.splitlines()]
    assert set(shown) <= {*printed.splitlines(), "..."}, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def anchors(markdown):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", markdown.read_text()), re.MULTILINE)
        return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]

    prose = re.sub("`[^`]*`", "", BLOCK.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), f"there is no {path}"
        assert not anchor or anchor in anchors(target), f"{target.name} has no heading for #{anchor}"


def test_patches_for_contributors_still_apply():
    guide = (ROOT / "docs/contributing.md").read_text()
    patch = "".join(block[3] for block in BLOCK.finditer(guide) if block[2] == "diff")
    subprocess.run(["git", "apply", "--check", "--unidiff-zero"], input=patch.encode(), cwd=ROOT, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_paths_are_in_the_source(page):
    named = re.findall(
        r"`((?:bench|dialects|driver|examples|lowering|machine|scripts|support|test|tools)/[\w./-]*)`", page.read_text()
    )
    assert [path for path in named if not (ROOT / path).exists()] == []
