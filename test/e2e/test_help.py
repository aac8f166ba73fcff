"""Each `help:` line that gives code or a command works as it is printed."""

import pickle
import re
import shlex
from pathlib import Path

import floe as package
import floe_command
import jax
import jax.numpy as jnp
import jaxlib
import neff_encoder
import numpy as np
import pytest
from floe_command import FloeError, floe
from harness import normal

ROOT = Path(__file__).resolve().parents[2]
TABLE = np.arange(64, dtype=np.float32).reshape(8, 8)


def scaled(x):
    return jax.scipy.special.erf(x) * TABLE


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "model"


def advice(*arguments):
    """What the first help of a command that fails has in backticks."""
    with pytest.raises(FloeError) as caught:
        floe(*arguments)
    quoted = re.findall("`(.*?)`", re.search("^help: (.*)", caught.value.stderr, re.M)[1])
    assert quoted
    return quoted


def save(model, contents):
    model.write_bytes(contents.encode() if isinstance(contents, str) else contents)


def bytecode(lowered):
    with open("written", "wb") as file:
        lowered.compiler_ir().operation.write_bytecode(file)
    return Path("written").read_bytes()


# The file that is refused, and the code that its help gives.
PYTHON = {
    "script": (lambda _: "import jax\n", ["jax.jit(f).lower(*inputs).as_text()"]),
    "elided": (
        lambda lowered: lowered.compiler_ir().operation.get_asm(large_elements_limit=4),
        ["str(lowered.compiler_ir())", "module.operation.get_asm(large_elements_limit=None)"],
    ),
    "elided_hlo": (lambda lowered: lowered.compiler_ir("hlo").as_hlo_module().to_string(), ['lowered.as_text("hlo")']),
    "bytecode": (bytecode, ["str(jaxlib.mlir.ir.Module.parse(data, jax.interpreters.mlir.make_ir_context()))"]),
}
FOR_THE_TPU = 'jax.export.export(jax.jit(f), platforms=["tpu"])(*inputs).serialize()'
# They need PyTorch, so test/release/from_torch_cases.py runs them.
FROM_TORCH = [
    "forward, weights = floe.from_torch(torch.export.export(model, inputs))",
    "jax.jit(forward).lower(weights, *arrays).as_text(debug_info=True)",
]


@pytest.mark.parametrize("case", PYTHON)
def test_code_that_writes_the_model_again(model, case):
    (refused, expected), x = PYTHON[case], normal(8, 8)
    lowered = jax.jit(scaled).lower(x)
    save(model, refused(lowered))
    names = {"jax": jax, "jaxlib": jaxlib, "f": scaled, "inputs": [x], "data": model.read_bytes()}
    assert [code for code in advice("compile", model) if "(" in code] == expected
    for code in expected:
        save(model, eval(code, names | {"lowered": lowered, "module": lowered.compiler_ir()}))
        np.testing.assert_allclose(floe_command.run(model, [x], "--reference")[0], scaled(x), rtol=1e-5)


def test_code_that_leaves_a_library_out(model):
    x = 4 * np.eye(3, dtype=np.float32) + 1
    save(model, jax.jit(jnp.linalg.cholesky).lower(x).as_text())
    assert advice("compile", model) == [FOR_THE_TPU]
    save(model, bytes(eval(FOR_THE_TPU, {"jax": jax, "f": jnp.linalg.cholesky, "inputs": [x]})))
    np.testing.assert_allclose(floe_command.run(model, [x], "--reference")[0], np.linalg.cholesky(x), rtol=1e-5)


def test_a_checkpoint_gets_the_code_that_the_release_tests_run(model):
    save(model, pickle.dumps({}))
    assert advice("compile", model) == FROM_TORCH


PARTITIONING = ["floe.compile(MODEL)", "floe.partition(MODEL)"]


def test_code_that_partitions(model):
    rows = jax.NamedSharding(jax.sharding.AbstractMesh((2,), ("x",)), jax.P("x"))
    traced = jax.jit(jnp.sum).trace(jax.ShapeDtypeStruct(TABLE.shape, TABLE.dtype, sharding=rows))
    save(model, traced.lower(lowering_platforms=("tpu",)).as_text())
    assert advice("compile", model) == PARTITIONING
    executable, partitioned = (eval(code, {"floe": package, "MODEL": model}) for code in PARTITIONING)
    save(model, partitioned)
    assert executable(TABLE) == TABLE.sum()
    assert floe_command.run(model, [TABLE.reshape(2, 4, 8)], "--reference")[0].tolist() == [TABLE.sum()] * 2


def test_no_other_code_is_given():
    known = {code for _, codes in PYTHON.values() for code in codes} | {FOR_THE_TPU, *FROM_TORCH, *PARTITIONING}
    for path in [
        path for folder in ("driver", "lowering", "machine", "tools") for path in (ROOT / folder).rglob("*.rs")
    ]:
        joined = re.sub(r"\\\n\s*", "", re.sub(r"(?m)^\s*//.*", "", path.read_text())).replace('\\"', '"')
        given = re.findall(
            r"`((?:[\w, ]+ = |str\()?(?:jax|jaxlib|torch\w*|floe|lowered|module)\.[^`\n]*\([^`\n]*)`", joined
        )
        assert set(given) <= known, path


def test_commands_for_a_file_of_another_kind(model):
    save(model, jax.jit(jnp.tanh).lower(normal(4)).as_text())
    [command] = advice("run", model)
    floe(*shlex.split(command.replace("MODEL", "model"))[1:])
    run, *others = advice("compile", "model.floe", "--output=again.floe")
    np.save("x.npy", normal(4))
    [with_tensors] = advice("compile", "x.npy")
    for command in [f"{run} --random-inputs 0", f"{with_tensors} x.npy --", *others]:
        assert floe(*shlex.split(command)[1:], "model.floe")

    Path("trace").write_bytes(neff_encoder.trace_of_doubling())
    [command] = advice("run", "trace")
    assert "measured" in floe(*shlex.split(command)[1:], "trace")


def test_the_command_that_lists_ops(model):
    save(model, "func.func @main() {\n stablehlo.teleport\n return }")
    [command] = advice("compile", model)
    assert "stablehlo.add" in floe(*shlex.split(command)[1:])
