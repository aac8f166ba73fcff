"""What earlier releases wrote still opens, and still means the same. See stored/README.md."""

import shutil
from pathlib import Path

import floe_command
import numpy as np
import pytest
from floe_command import FloeError, floe
from harness import normal

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def stored(tmp_path):
    """Gives a copy, since the commands write beside their input."""
    return lambda name: Path(shutil.copy(STORED / name, tmp_path))


def assert_computes_the_model(executable):
    x, w, rows = normal(8, 16), normal(16, 4, scale=0.05), np.array([7, 3, 2], np.int32)
    x[0, 0] = 1.5
    sums, picked, quotients = floe_command.run(executable, [x, w, rows])
    np.testing.assert_allclose(sums, np.tanh(8 * x @ w).sum(1), atol=1e-5)
    np.testing.assert_array_equal(picked, x[rows])
    np.testing.assert_array_equal(quotients, [285714287, 25, 2])


@pytest.mark.parametrize("level", ["hlo", "penguin", "walrus", "neuron"])
def test_each_level_compiles(stored, level):
    assert_computes_the_model(floe_command.compile_model(stored(f"release-0.1/{level}.mlir")))


def test_an_executable_with_a_scalar_program(stored):
    executable = stored("version-1/trn1.floe")
    assert floe_command.profile(executable)["scalar_programs"] == 1
    assert_computes_the_model(executable)


def test_a_scalar_program_keeps_its_reason(stored):
    for executable in stored("version-3/trn1.floe"), floe_command.compile_model(stored("version-3/neuron.mlir")):
        reasons = [reason for op in floe_command.profile(executable)["ops"] for reason in op["fallback_reasons"]]
        assert reasons == ["no instruction computes `arith.divsi`"]
        assert_computes_the_model(executable)


def test_an_executable_for_two_cores(stored):
    executable, x = stored("version-1/trn2-two-cores.floe"), normal(640, 640, scale=0.04)
    assert floe_command.profile(executable)["cores"] == 2
    squashed = np.tanh(x.T @ x)
    np.testing.assert_allclose(floe_command.run(executable, [x])[0], squashed @ squashed, atol=1e-5)


def test_random_numbers_keep_their_seed(stored):
    for executable in stored("version-2/rng.floe"), floe_command.compile_model(stored("version-2/rng-neuron.mlir")):
        [drawn] = floe_command.run(executable, [np.float32(1)], "--seed", "3")
        np.testing.assert_array_equal(drawn, np.float32([0.7326056, 0.6563324]))


def test_inputs_keep_the_names_of_the_model(stored, tmp_path):
    np.savez(tmp_path / "in.npz", less=np.float32(3), start=np.float32(5))
    for executable in stored("version-4/names.floe"), floe_command.compile_model(stored("version-4/neuron.mlir")):
        assert floe("run", executable, "--inputs", tmp_path / "in.npz") == "output0: f32[] = [2.0]\n"


def test_what_advice_needs_is_kept(stored):
    for executable in stored("version-5/advice.floe"), floe_command.compile_model(stored("version-5/neuron.mlir")):
        advice = [point for op in floe_command.profile(executable)["ops"] for point in op["advice"]]
        assert "fallback" in [point["lever"] for point in advice]
        np.testing.assert_array_equal(floe_command.run(executable, [np.ones(8), np.ones(2, np.float32)])[0], 8 * [2.0])


def test_an_executable_for_two_devices(stored):
    for executable in stored("version-6/ranks.floe"), floe_command.compile_model(stored("version-6/neuron.mlir")):
        [sums] = floe_command.run(executable, [])
        np.testing.assert_array_equal(sums, np.ones((2, 2, 1), np.float32), strict=True)


def test_every_instruction_keeps_its_encoding(tmp_path):
    floe("compile", STORED / "release-0.1/every-instruction.mlir", "--output", tmp_path / "new.floe")
    assert floe("disasm", STORED / "version-1/every-instruction.floe") == floe("disasm", tmp_path / "new.floe")


def test_a_newer_version_is_refused_by_number(stored):
    executable = stored("version-1/trn1.floe")
    with executable.open("r+b") as file:
        file.seek(8)
        file.write((1000).to_bytes(4, "little"))
    with pytest.raises(
        FloeError, match=r"exited with 1:\n.* format version 1000, but this release of Floe reads up to"
    ):
        floe("run", executable, "--random-inputs", "0")
