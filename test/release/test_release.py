"""Installs the last commit by the README's own lines, and uses it as a user would. `make test-release` runs this.

Each of the two installations is a whole build. These variables save time, and change nothing that is tested:

    FLOE_RELEASE_TARGET   Cargo's directory for both builds. The default is target/release-tests
    FLOE_EXAMPLES_ENV     a Python environment for the examples, which may have PyTorch. The default is a new one
    FLOE_WHEEL            a wheel for the tests of the package to use, in place of building one
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("FLOE_RELEASE_TARGET", ROOT / "target/release-tests")).resolve()
# Nothing may tell the build where LLVM is, or Python where the package is.
HINTS = ("MLIR_", "TABLEGEN_", "LLVM_", "PYO3_", "PYTHONPATH", "FLOE", "VIRTUAL_ENV")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(HINTS)}
ENVIRONMENT["CARGO_TARGET_DIR"] = str(TARGET)

KERNEL = ROOT / "examples/dense_softmax.mlir"

JIT = """
import floe, jax, jax.numpy as jnp, numpy as np

def model(params, x, *, scale):
    hidden = jnp.tanh(x @ params["layers"][0] + params["bias"])
    return {"odds": jax.nn.softmax(hidden @ params["layers"][1] * scale), "hidden": [hidden]}

normal = lambda *shape: np.random.default_rng(shape).standard_normal(shape, np.float32) / 8
arguments = {"layers": [normal(64, 200), normal(200, 10)], "bias": normal(200)}, normal(30, 64)
ours, theirs = (jit(model)(*arguments, scale=2.0) for jit in (floe.jit, jax.jit))
jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5, strict=True), ours, theirs)
print(floe.__file__)
"""


def run(directory, *words, **variables):
    """Gives what the command prints. pytest shows its messages if it fails."""
    environment = ENVIRONMENT | variables
    return subprocess.run(words, cwd=directory, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def readme_line(command, url):
    """The README's line on which `command` installs from a URL."""
    line = re.search(rf"^(\w+=\S+ )*{command} .*\bURL\b.*$", (ROOT / "README.md").read_text(), re.M)
    assert line, f"the README does not say how to `{command}` from a URL"
    return line[0].replace("URL", url)


def use_commands(commands, directory):
    run(directory, commands / "floe", "compile", KERNEL, "-o", "kernel.floe", "--verify=static")
    assert "output0: f32[1024, 512]" in run(directory, commands / "floe", "run", "kernel.floe", "--random-inputs", "0")
    assert "simulated" in run(directory, commands / "floe", "profile", "kernel.floe")
    assert "walrus.matmul" in run(directory, commands / "penguin-opt", KERNEL, "--cse")
    assert "affine.for" not in run(directory, commands / "walrus-opt", KERNEL, "--optlevel", "2")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new environment, into which pip has installed the package."""
    home = tmp_path_factory.mktemp("user")
    run(home, sys.executable, "-m", "venv", "venv")
    if wheel := os.environ.get("FLOE_WHEEL"):
        words = ["pip", "install", f"{Path(wheel).resolve()}[jax]"]
    else:
        # Older pips refuse a requirement whose URL has no host.
        url = ROOT.as_uri().replace("file://", "file://localhost")
        words = shlex.split(readme_line("pip install", url), comments=True)
    run(home, home / "venv/bin/pip", *words[1:])
    return home / "venv"


@pytest.fixture(scope="module")
def package(installed):
    [directory] = installed.glob("lib/*/site-packages/floe")
    return directory


@pytest.fixture(scope="module")
def borrowed(package, tmp_path_factory):
    """The variables with which another environment imports the installed package, so that the first stays clean."""
    folder = tmp_path_factory.mktemp("borrowed")
    for name in ("floe", "jax_plugins"):
        shutil.copytree(package.with_name(name), folder / name)
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def run_example(borrowed, tmp_path_factory):
    home = tmp_path_factory.mktemp("examples")
    python = Path(os.environ.get("FLOE_EXAMPLES_ENV", home / "venv")).absolute() / "bin/python"
    if not python.exists():
        run(home, sys.executable, "-m", "venv", python.parents[1])
    run(home, python, "-m", "pip", "install", "--requirement", ROOT / "examples/requirements.txt")
    return lambda name, **variables: run(home, python, ROOT / "examples" / name, **borrowed, **variables)


def test_pip_installs_jit(installed, package, tmp_path):
    assert Path(run(tmp_path, installed / "bin/python", "-c", JIT).strip()).parent.samefile(package)


def test_pip_installs_the_backend(installed, tmp_path):
    script = "import jax; x = jax.numpy.arange(4) * 2; print(x.device.platform, x)"
    assert run(tmp_path, installed / "bin/python", "-c", script, JAX_PLATFORMS="floe") == "floe [0 2 4 6]\n"


def test_pip_installs_the_commands(installed, tmp_path):
    use_commands(installed / "bin", tmp_path)


def test_pip_installs_types_and_one_library_that_needs_no_llvm(package, tmp_path):
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()
    [library] = package.rglob("*.so")
    assert library.name == "_native.abi3.so"
    assert not re.search("LLVM|MLIR|llvm|libpython|not found", run(tmp_path, "ldd", library))


def test_pip_installs_all_that_the_docs_use(installed, borrowed):
    """The docs' commands, and the tests of what leads from a profile to a change or a chip."""
    variables = {**borrowed, "FLOE": str(installed / "bin/floe")}
    files = [f"test/e2e/test_{name}.py" for name in ("docs", "advice", "comparison", "profile_page", "kernels", "nki")]
    where = run(ROOT, sys.executable, "-c", "import floe; print(floe.__file__)", **variables)
    assert where.startswith(borrowed["PYTHONPATH"])
    # The project's own setting would import the checkout's package.
    pytest_words = "pytest", "--numprocesses", "auto", "--override-ini", "pythonpath=bench test/e2e"
    print(run(ROOT, sys.executable, "-m", *pytest_words, *files, "test/python/test_kernel_calls.py", **variables))


def test_cargo_installs_the_commands(tmp_path):
    run(tmp_path, "bash", "-c", readme_line("cargo install", ROOT.as_uri()), CARGO_INSTALL_ROOT=str(tmp_path))
    use_commands(tmp_path / "bin", tmp_path)


def test_example_generates_the_text_that_jax_does(run_example):
    printed = run_example("generate.py")
    print(printed)
    # The example compares Floe with JAX. Sense shows that its model is GPT-2.
    assert printed.startswith("The best way to learn a new language is to")
    assert "All 16 tokens equal JAX's." in printed
    assert re.findall(r"(trn\d), simulated.* [1-9]\d* tokens per second", printed) == ["trn1", "trn2"]


def test_example_generates_on_four_devices(run_example):
    printed = run_example("generate_sharded.py")
    print(printed)
    assert "All 8 tokens equal JAX's." in printed and "4 devices of trn2" in printed


def test_example_trains_as_the_cpu_does(run_example):
    printed = run_example("train.py", JAX_PLATFORMS="floe")
    print(printed)
    assert "all 20 match the CPU's" in printed
    assert re.search(r"A step takes [1-9]\d* us on a simulated trn1", printed)


def test_example_matches_pytorch(run_example):
    printed = run_example("pytorch.py")
    print(printed)
    assert "matches PyTorch's" in printed
