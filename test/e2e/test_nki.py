"""`floe compile --emit nki`: the Python that it writes gives the right results on the NumPy model in nki/.

`pytest --road nki` takes every other test's program this way too.
"""

import os
import re
import runpy
import textwrap
from pathlib import Path
from unittest import mock

import compare
import floe_command
import jax
import jax.numpy as jnp
import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import nki_kernel
import numpy as np
import pytest
import xla
from floe_command import FloeError
from harness import Check, Road, integers, normal
from jax import lax

BF16 = jnp.bfloat16


def layer_norm(x, scale):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * scale


def mlp(x, gate, up, down):
    return (jax.nn.silu(x @ gate) * (x @ up)) @ down


def attention(q, k, v):
    scores = jnp.where(jnp.tri(len(q), dtype=bool), jnp.einsum("qhd,khd->hqk", q, k) / 6, -1e30)
    return jnp.einsum("hqk,khd->qhd", jax.nn.softmax(scores), v)


def fp8_matmul(x, w):
    return jnp.matmul(x, w, preferred_element_type=np.float32)


def loop_and_branches(x, choice):
    x = lax.while_loop(lambda y: jnp.abs(y).max() > 0.5, lambda y: y / 2, x)
    return [lax.switch(choice + more, [jnp.exp, jnp.negative, jnp.tanh], x) for more in range(3)]


def odd_offsets(x, columns, rows, updates):
    """None of these offsets counts whole rows of its tensor, and some of the scatter's are out of range."""
    scattered = x.at[rows, 3:8].set(updates, mode="drop", unique_indices=True)
    return jnp.take_along_axis(x, columns, 1), lax.dynamic_slice(x, (2, columns[0, 0]), (4, 3)), scattered


def nans_with_payloads(x):
    """A sort pads with such a NaN."""
    nan = np.int32(-2).view(np.float32)
    return jnp.pad(x, 2, constant_values=nan).view(np.int32), jnp.signbit(jnp.where(x > 0, x, nan))


CASES = {
    "matmul": lambda: (jnp.matmul, normal(150, 300), normal(300, 700)),
    "bf16": lambda: (jnp.matmul, normal(40, 130, dtype=BF16), normal(130, 33, dtype=BF16)),
    "fp8": lambda: (fp8_matmul, *(normal(*shape, dtype=jnp.float8_e5m2) for shape in [(128, 512), (512, 256)])),
    "fp8_odd": lambda: (fp8_matmul, *(normal(*shape, dtype=jnp.float8_e5m2) for shape in [(100, 512), (512, 100)])),
    "softmax": lambda: (jax.nn.softmax, normal(140, 9000)),
    "layer_norm": lambda: (layer_norm, normal(200, 700), normal(700)),
    "mlp": lambda: (mlp, normal(70, 96), *(normal(*shape, scale=0.1) for shape in [(96, 200), (96, 200), (200, 96)])),
    "attention": lambda: (attention, *(normal(150, 2, 40) for _ in "qkv")),
    "gather": lambda: (lambda table, rows: table[rows], normal(50, 64), integers(30, low=0, high=50)),
    "payloads": lambda: (nans_with_payloads, normal(4, 6)),
    "long_chain": lambda: (lambda *terms: jnp.maximum(sum(terms), 1), *normal(24)),
    "offsets": lambda: (odd_offsets, normal(9, 11), integers(9, 1, low=0, high=11), np.int32([7, 9, 0]), normal(3, 5)),
    "constant": lambda: (lambda x: (x * np.arange(60.0, dtype=BF16), x > 0, x.sum()), normal(5, 60)),
    "control": lambda: (loop_and_branches, normal(8, 8, scale=10), np.int32(0)),
    "bytes": lambda: (lambda x, y: (x, y * 2), integers(3, 4, dtype=np.int64), normal(7, dtype=jnp.float8_e4m3fn)),
}


@pytest.mark.parametrize("name", CASES)
def test_kernel_gives_jaxs_results(tmp_path, name):
    Check(tmp_path, [Road.NKI])(*CASES[name](), on_engines=True)


@pytest.mark.parametrize("name", ["instructions", "two_cores"])
def test_kernel_written_by_hand_gives_the_simulators_results(tmp_path, name):
    """These hold the instructions and the forms that selection does not choose."""
    model = tmp_path / "model.mlir"
    model.write_text((Path(__file__).parent / f"kernels/{name}.mlir").read_text())
    inputs = [normal(32, 64), normal(32, 64, dtype=ml_dtypes.float8_e5m2)]
    expected = floe_command.run(floe_command.compile_model(model), inputs)
    assert compare.difference(nki_kernel.run(nki_kernel.emit(model), inputs, expected), expected) is None


def emit(directory, function, *arguments, flags=()):
    (directory / "model.mlir").write_text(xla.export(function, *arguments))
    return nki_kernel.emit(directory / "model.mlir", *flags).read_text()


def test_two_cores_share_a_loop_on_data(tmp_path):
    def halving(x):
        return lax.while_loop(lambda y: jnp.abs(y).max() > 0.5, lambda y: y.T / 2, x)

    x = normal(256, 256)
    text = emit(tmp_path, halving, x, flags=["--target=trn2", "--internal-always-shard"])
    expected = [np.asarray(jax.jit(halving)(x))]
    assert "kernel[2]" in text and "nisa.core_barrier(" in text and "nl.program_id(" in text
    assert compare.difference(nki_kernel.run(tmp_path / "kernel.py", [x], expected), expected) is None


def test_a_file_for_one_core_says_and_checks_what_it_needs(tmp_path, monkeypatch):
    text = emit(tmp_path, jnp.negative, x := normal(4, 4), flags=["--target=trn2", "--lnc=1"])
    module = runpy.run_path(str(tmp_path / "kernel.py"))
    assert "NEURON_LOGICAL_NC_CONFIG=1" in module["__doc__"] and "kernel[2]" not in text
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn2")
    monkeypatch.delenv("NEURON_LOGICAL_NC_CONFIG", raising=False)
    with pytest.raises(RuntimeError, match="needs NEURON_LOGICAL_NC_CONFIG=1"):
        module["run"](x)
    with pytest.raises(AssertionError, match="NEURON_LOGICAL_NC_CONFIG=1"):
        module["kernel"](x)


def test_main_checks_the_kernel_against_saved_results(tmp_path, capsys):
    inputs = [normal(9, 20, dtype=BF16), integers(3, dtype=np.int64), np.float32(2)]
    with jax.enable_x64():
        emit(tmp_path, lambda x, n, s: (jnp.tanh(x), n, x > s), *inputs, flags=["--target=trn2"])
    results = floe_command.run(floe_command.compile_model(tmp_path / "model.mlir"), inputs)
    np.savez(tmp_path / "wrong.npz", results[0] * BF16(1.1), results[1], ~results[2])
    np.savez(tmp_path / "short.npz", results[0])

    def main(expected):
        with mock.patch.dict(os.environ):
            words = [f"--inputs={tmp_path / 'inputs.safetensors'}", f"--expected={tmp_path / expected}"]
            status = runpy.run_path(str(tmp_path / "kernel.py"))["main"](words)
        return status, [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()]

    assert main("outputs.safetensors") == (0, ["output0 matches", "output1 matches", "output2 matches"])
    assert main("wrong.npz") == (1, ["output0 is WRONG", "output1 matches", "output2 is WRONG"])
    with pytest.raises(SystemExit):
        main("short.npz")
    assert "short.npz has no output1" in capsys.readouterr().err


def test_main_reads_arrays_as_numpy_saves_them_and_sees_past_a_fill(tmp_path):
    x, narrow = normal(4, 8), normal(4, 8, dtype=jnp.float8_e5m2)
    emit(tmp_path, lambda x, narrow: jnp.where(jnp.arange(8) < 2, x + narrow.astype(x.dtype), -1e30), x, narrow)
    np.savez(tmp_path / "in.npz", x.astype(">f4"), narrow)
    for factor, status in [(1, 0), (2, 1)]:
        kept = factor * (x + narrow.astype(x.dtype))
        np.savez(tmp_path / "out.npz", np.where(np.arange(8) < 2, kept, np.float32(-1e30)))
        with mock.patch.dict(os.environ):
            words = [f"--inputs={tmp_path / 'in.npz'}", f"--expected={tmp_path / 'out.npz'}"]
            assert runpy.run_path(str(tmp_path / "kernel.py"))["main"](words) == status


def test_file_is_for_reading(tmp_path):
    text = emit(tmp_path, mlp, normal(512, 1024), normal(1024, 4096), normal(1024, 4096), normal(4096, 1024))
    assert "has not been run on a device, nor through AWS's compiler" in text.split("import")[0]
    assert f"# jit(mlp)/dot_general, test_nki.py:{mlp.__code__.co_firstlineno + 1}\n" in text
    assert "in range(" in text and "range(1)" not in text and max(map(len, text.splitlines())) <= 120


def test_call_of_a_fused_kernel_is_not_named_after_one_of_its_ops(tmp_path):
    functions, kernel = emit(tmp_path, lambda x: jax.nn.softmax(x @ x), normal(128, 128)).split("def kernel(")
    assert "/dot_general, " in functions and "/div, " in functions
    assert re.search(r"^    \w+_\d+\(input0", kernel, re.MULTILINE) and "# jit(" not in kernel


def test_name_cannot_leave_its_comment(tmp_path):
    text = emit(tmp_path, jax.named_scope("a\nraise SystemExit\r")(lambda x: lax.exp(x)), normal(4))
    assert {line.strip()[0] for line in text.splitlines() if "SystemExit" in line} == {"#"}


def test_each_op_without_a_call_is_named_at_its_place(tmp_path):
    with pytest.raises(FloeError) as refusal:
        emit(tmp_path, lambda x, y: (lax.cbrt(x), lax.clz(y)), normal(100), integers(100))
    named = re.findall(r"test_nki.py:\d+:\d+: error: `.*/(\w+)` cannot be written in NKI", refusal.value.stderr)
    assert (refusal.value.status, sorted(named)) == (1, ["cbrt", "clz"])


@pytest.mark.parametrize(
    ("mistake", "rule"),
    [
        (lambda hbm, tile, bank: nisa.dma_copy(bank, tile), "DMA does not reach PSUM"),
        (lambda hbm, tile, bank: nisa.tensor_copy(tile, hbm), "engines do not reach HBM"),
        (lambda hbm, tile, bank: nisa.tensor_tensor(tile, bank, bank, nl.add), "at most one of the two is in PSUM"),
        (
            lambda hbm, tile, bank: nisa.nc_matmul(bank, tile, tile, accumulate=True),
            "only a matmul's result can be added to",
        ),
        (lambda hbm, tile, bank: nisa.activation(tile, nl.exp, tile, bias=1.0), "on trn1 the bias is a tile"),
        (
            lambda hbm, tile, bank: nisa.tensor_scalar(tile, tile, nl.add, 1.0, engine=nisa.engine.scalar),
            "the Scalar engine takes this only on trn2",
        ),
        (lambda hbm, tile, bank: nisa.memset(tile[1:9, :], 0), "starts on its quadrant"),
        (lambda hbm, tile, bank: tile.ap([[64, 16], [1, 32]]), "each partition has the same pattern"),
    ],
)
def test_model_keeps_awss_rules(monkeypatch, mistake, rule):
    def kernel(x):
        mistake(x, nl.ndarray(x.shape, x.dtype), nl.ndarray(x.shape, x.dtype, nl.psum))
        return x

    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn1")
    with pytest.raises(AssertionError, match=rule):
        nki.Kernel(kernel)(normal(32, 32))


def tile_of(dtype, *shape, buffer=nl.sbuf):
    tile = nl.ndarray(shape, dtype, buffer)
    if buffer == nl.sbuf:
        nisa.memset(tile, 0)
    return tile


def pairs_of(length):
    halves = tile_of(nl.float8_e5m2, 32, 2, length)
    product = tile_of(nl.float32, length, length, buffer=nl.psum)
    nisa.nc_matmul(product, halves, halves, perf_mode=nisa.matmul_perf_mode.double_row)


def range_without_one_value(_):
    tile, bound = tile_of(nl.float32, 32, 32), tile_of(nl.float32, 32, 1)
    nisa.range_select(tile, tile, nl.not_equal, nl.less, bound, bound)


def fp8_transposed_into(dtype):
    nisa.nc_transpose(
        tile_of(dtype, 32, 32, buffer=nl.psum), tile_of(nl.float8_e5m2, 32, 32), engine=nisa.engine.tensor
    )


@pytest.mark.parametrize(
    ("mistake", "rule"),
    [
        (lambda x: nisa.dma_copy(tile_of(nl.bfloat16, 32, 32), x, dge_mode=nisa.dge_mode.hwdge), "hwdge"),
        (lambda x: nisa.memset(tile_of(nl.int32, 32, 32), 2.5), "takes an integer"),
        (range_without_one_value, "five comparisons"),
        (lambda x: pairs_of(100), "multiple of 16"),
        (lambda x: fp8_transposed_into(nl.bfloat16), "type"),
        (lambda x: fp8_transposed_into(nl.float8_e5m2), "a step of 2"),
    ],
)
def test_model_keeps_the_rules_of_trn2(monkeypatch, mistake, rule):
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn2")
    monkeypatch.setenv("NEURON_LOGICAL_NC_CONFIG", "2")
    with pytest.raises(AssertionError, match=rule):
        nki.Kernel(lambda x: (mistake(x), x)[1])(normal(32, 32))


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("def test0():\n    pass\ntest0()", "an inner function can only be the body of a loop"),
        ("tiles = [x for _ in range(2)]", "NKI has no ListComp"),
        ("helper = lambda: x", "NKI has no Lambda"),
        ("y = np.zeros(3)", "`np` is unbound in NKI"),
        ("nisa.memset(**x)", "a call has no `[*][*]`"),
    ],
)
def test_model_takes_only_nkis_subset_of_python(tmp_path, body, rule):
    text = f"import nki\n\ndef helper(x):\n{textwrap.indent(body, '    ')}\n\n@nki.jit\ndef kernel(x):\n    helper(x)\n"
    (tmp_path / "kernel.py").write_text(text)
    with pytest.raises(AssertionError, match=rule):
        runpy.run_path(str(tmp_path / "kernel.py"))
