"""Attention's forward kernel: the ways in which its weights are transposed, and its rows streamed."""

import re
from dataclasses import replace

import floe_command
import jax
import jax.numpy as jnp
import ml_dtypes
import nki_kernel
import numpy as np
import pytest
import xla
from compare import difference
from harness import Road, normal
from jax import ShapeDtypeStruct as Shaped

BF16 = ml_dtypes.bfloat16
# XLA rounds the weights after their division, and Floe before it.
ROUNDED_WEIGHTS = 2**-5


@pytest.fixture
def check(check):
    """These are about selection, and too large for the reference executor."""
    return replace(check, roads=[Road.SIMULATOR])


def attend(q, k, v, offset=None, fill=-np.inf):
    """Each query sees the keys up to `offset` past its own place."""
    scores = jnp.einsum("qhd,kd->hqk", q, k, preferred_element_type=jnp.float32) / 8
    if offset is not None:
        scores = jnp.where(jnp.tri(len(q), len(k), offset, dtype=bool), scores, fill)
    return jnp.einsum("hqk,kd->qhd", jax.nn.softmax(scores).astype(v.dtype), v)


def operands(queries, heads, keys, dtype=BF16):
    """A few keys take most of each row's weight, so a weight that meets the wrong value shows."""
    return [normal(queries, heads, 64, dtype=dtype, scale=4), *(normal(keys, 64, dtype=dtype) for _ in "kv")]


def transposes_on_vector(directory):
    return "stream_transpose" in floe_command.floe("disasm", directory / "model.floe")


@pytest.mark.parametrize(
    ("queries", "heads", "keys", "offset", "dtype"),
    [
        (1024, 1, 4096, None, BF16),
        (544, 3, 4288, None, np.float16),
        (2048, 4, 2048, 0, BF16),
        (1024, 2, 4096, 3072, BF16),
    ],
)
def test_vector_transposes_long_rows_of_weights(check, tmp_path, queries, heads, keys, offset, dtype):
    check(
        lambda *qkv: attend(*qkv, offset),
        *operands(queries, heads, keys, dtype),
        tolerance=ROUNDED_WEIGHTS,
        on_engines=True,
    )
    assert transposes_on_vector(tmp_path)


def test_a_nan_stays_in_its_row(check, tmp_path):
    q, k, v = operands(1024, 1, 4096)
    q[5, 0, 3], q[700, 0, 0] = np.nan, np.inf
    check(attend, q, k, v, tolerance=ROUNDED_WEIGHTS)
    assert transposes_on_vector(tmp_path)


def test_nki_is_planned_without_the_instruction_that_it_lacks(tmp_path):
    (tmp_path / "model.mlir").write_text(xla.export(attend, *operands(1024, 1, 4096)))
    assert not re.search("transpose_blocks|engine.vector\\)", nki_kernel.emit(tmp_path / "model.mlir").read_text())


def test_a_kernel_that_has_it_still_goes_to_nki(tmp_path):
    inputs = operands(256, 1, 4096)
    model, kernels = tmp_path / "model.mlir", tmp_path / "kernels.mlir"
    model.write_text(xla.export(attend, *inputs))
    floe_command.floe("compile", model, "--emit=walrus", "-o", kernels)
    expected = xla.run(model.read_text(), inputs)
    assert "transpose_blocks(" in (kernel := nki_kernel.emit(kernels)).read_text()
    assert difference(nki_kernel.run(kernel, inputs, expected), expected, ROUNDED_WEIGHTS) is None


@pytest.mark.parametrize("flags", [(), ("--target=trn2",)])
@pytest.mark.parametrize("offset", [0, 20000, -200], ids=["first rows", "later rows", "rows that see nothing"])
def test_a_streamed_row_skips_its_masked_chunks(check, offset, flags):
    check(
        lambda *qkv: attend(*qkv, offset),
        *operands(640, 2, 33000),
        tolerance=ROUNDED_WEIGHTS,
        flags=flags,
        on_engines=True,
    )


@pytest.mark.parametrize("flags", [(), ("--target=trn2",)])
@pytest.mark.parametrize(("keys", "fill"), [(8192, -1e9), (16384, -1e9), (33000, 0.0)])
def test_a_streamed_row_under_a_finite_fill(check, keys, fill, flags):
    q, k, v = operands(256, 1, keys)
    check(lambda *qkv: attend(*qkv, 100, fill), q, k, v + BF16(1), tolerance=ROUNDED_WEIGHTS, flags=flags)


def test_masked_chunks_cost_little(profile):
    shapes = [Shaped(shape, BF16) for shape in [(24576, 1, 128), (24576, 128), (24576, 128)]]
    causal, whole = (profile(lambda *qkv, o=offset: attend(*qkv, o), *shapes)["latency_us"] for offset in (0, None))
    assert causal < 0.6 * whole
