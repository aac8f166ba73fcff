"""Floe as a backend of JAX. A process chooses its backend once, so each case has an interpreter of its own."""

import subprocess
import sys
from pathlib import Path

import floe
import numpy as np
import pytest
from test_process import ENVIRONMENT

ADD = "import jax; print(jax.devices()[0].device_kind, jax.numpy.add(1, 2))"


def python(*words, **variables):
    return subprocess.run([sys.executable, *words], env=ENVIRONMENT | variables, capture_output=True, text=True)


def test_plain_jax():
    cases = Path(__file__).with_name("backend_cases.py")
    done = python("-m", "pytest", "-p", "no:cacheprovider", cases, JAX_PLATFORMS="floe", FLOE_DEVICES="2")
    assert done.returncode == 0, done.stdout + done.stderr


def test_jax_does_not_load_floe_unless_asked():
    done = python("-c", f"{ADD}; import sys; print('floe' in sys.modules)", JAX_PLATFORMS="")
    assert done.stdout == "cpu 3\nFalse\n"


def test_the_environment_gives_the_flags_and_asks_for_a_trace_and_the_executables(tmp_path):
    saved = tmp_path / "new"
    done = python("-c", ADD, JAX_PLATFORMS="floe", FLOE_FLAGS="--target trn2", FLOE_TRACE="1", FLOE_SAVE=str(saved))
    assert done.stdout == "simulated trn2 3\n"
    summary, *_, row = done.stderr.splitlines()
    assert "simulated, in 1 run of 1 executable" in summary and row.endswith("jit_add")
    assert floe.load(saved / "jit_add.floe").target == "trn2"


def test_a_trace_saves_each_executable_under_a_name_of_its_own(tmp_path):
    negative = floe.jit(lambda x: -x)
    with floe.trace() as trace:
        negative(np.ones(4, np.float32))
        negative(np.ones((128, 512), np.float32))
    trace.save(tmp_path)
    shapes = {path.name: floe.load(path).inputs[0].shape for path in tmp_path.iterdir()}
    assert shapes == {"jit__lambda.floe": (128, 512), "jit__lambda.2.floe": (4,)}


@pytest.mark.parametrize(
    ("variable", "value", "fault"),
    [
        ("FLOE_FLAGS", "--target trn9", "no such target: it must be one of trn1, trn2"),
        ("FLOE_DEVICES", "0", "FLOE_DEVICES is `0`, but must be a whole number from 1"),
        ("FLOE_MAX_INSTRUCTIONS", "2", "has not ended after 2 instructions"),
    ],
)
def test_a_setting_that_cannot_work_raises(variable, value, fault):
    done = python("-c", ADD, JAX_PLATFORMS="floe", **{variable: value})
    assert done.returncode == 1 and fault in done.stderr
