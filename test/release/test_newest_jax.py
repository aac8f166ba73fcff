"""Runs the end-to-end tests on the JAX that pip installs today. `make test-release` builds the checkout and runs this.

The newest JAX needs a newer Python than the system's, so `micromamba` fetches one from conda-forge.
"""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYTHON = "3.13"
PACKAGES = ["jax", "pytest", "pytest-xdist", "safetensors", "scipy"]


def numbers(version):
    return [int(number) for number in re.findall(r"\d+", version)]


def test_the_end_to_end_tests_pass_on_the_newest_jax(tmp_path):
    home = tmp_path / "python"
    create = ["micromamba", "create", "--yes", "--prefix", home, "--channel", "conda-forge", f"python={PYTHON}", "pip"]
    subprocess.run(create, check=True)
    python = home / "bin/python"
    subprocess.run([python, "-m", "pip", "install", *PACKAGES], check=True)

    newest = subprocess.check_output([python, "-c", "import jax; print(jax.__version__)"], text=True)
    pinned = re.search(r"^jax==(.*)$", (ROOT / "requirements.txt").read_text(), re.M)[1]
    assert numbers(newest) > numbers(pinned), "this would only repeat `make test-e2e`"
    subprocess.run([python, "-m", "pytest", "--numprocesses", "auto"], cwd=ROOT, check=True)
