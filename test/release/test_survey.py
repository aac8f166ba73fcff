"""Runs bench/survey.py and the tests of `floe.from_torch` on the checkout's build. `make test-release` runs this.

Both need PyTorch, so they have an environment of their own. It is FLOE_EXAMPLES_ENV if that is set, or a new one.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
ENVIRONMENT = {"PYTHONPATH": str(ROOT / "tools/python"), **os.environ, "HF_HUB_OFFLINE": "1"}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    home = Path(os.environ.get("FLOE_EXAMPLES_ENV") or tmp_path_factory.mktemp("survey")).absolute()
    python = home / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
    subprocess.run([python, "-m", "pip", "install", "pytest", "-r", HERE / "survey-requirements.txt"], check=True)
    return lambda *words: subprocess.run([python, *words], env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("target", ["trn1", "trn2"])
def test_each_program_compiles_and_holds_no_scalar_program(python, target):
    names = python(ROOT / "bench/survey.py", "--list").stdout.split()
    assert len({name.split("-")[1] for name in names}) >= 10

    table = python(ROOT / "bench/survey.py", f"--flags=--target {target}").stdout
    print(table)
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    # The cell is empty for a program that failed, and the row is missing for one that was not exported.
    assert {row[0]: row[header.index("Scalar programs")] for row in rows} == dict.fromkeys(names, "0")


def test_from_torch(python):
    done = python("-m", "pytest", HERE / "from_torch_cases.py")
    assert done.returncode == 0, done.stdout
