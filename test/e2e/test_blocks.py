"""Kernels that are large enough to be cut into blocks, at sizes that the blocks do not divide."""

from functools import partial

import floe_command
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Check, Road, normal
from jax import lax
from ml_dtypes import bfloat16

PLANNED = """
func.func @main(%x: tensor<5x600xf32>, %w: tensor<600x700xf32>) -> tensor<5x700xf32> {
  %y = penguin.nest (%m < 5, %n < 700) -> tensor<5x700xf32>
      attributes {penguin.blocks = array<i64: 5, 350>, penguin.lanes = 0} {
    %zero = arith.constant 0.0 : f32
    %sum = penguin.reduce (%k < 600) init(%zero) -> f32 attributes {penguin.blocks = array<i64: TERMS>} {
      %left = penguin.load %x[%m, %k] : tensor<5x600xf32>
      %right = penguin.load %w[%k, %n] : tensor<600x700xf32>
      %product = arith.mulf %left, %right fastmath<contract> : f32
      penguin.yield %product : f32
    } combine (%total: f32, %next: f32) {
      %new = arith.addf %total, %next : f32
      penguin.yield %new : f32
    }
    penguin.yield %sum : f32
  }
  return %y : tensor<5x700xf32>
}
"""


SUMMARISED = """
func.func @main(%x: tensor<300x70xf32>) -> (tensor<300x70xf32>, tensor<300x1xf32>) {
  %y:2 = penguin.nest (%i < 300, %j < 70) -> tensor<300x70xf32>, tensor<300x1xf32> ATTRIBUTES {
    %own = penguin.load %x[%i, %j] : tensor<300x70xf32>
    %first = penguin.load %x[%i, 0] : tensor<300x70xf32>
    %less = arith.subf %own, %first : f32
    penguin.yield %less, SUMMARY : f32, f32
  }
  return %y#0, %y#1 : tensor<300x70xf32>, tensor<300x1xf32>
}
"""


@pytest.fixture
def check(tmp_path):
    """Only the simulator runs blocks."""
    return Check(tmp_path, [Road.SIMULATOR])


@pytest.mark.parametrize("terms", [48, 200, 256])
def test_a_small_operand_serves_any_block_of_its_terms(tmp_path, terms):
    (tmp_path / "model.mlir").write_text(PLANNED.replace("TERMS", str(terms)))
    x, w = normal(5, 600), normal(600, 700)
    [y] = floe_command.run(floe_command.compile_model(tmp_path / "model.mlir"), [x, w])
    np.testing.assert_allclose(y, x @ w, atol=1e-3)


@pytest.mark.parametrize(
    ("summary", "attributes"),
    [
        ("%first", ""),
        ("%own", ""),
        ("%first", "attributes {penguin.slow}"),
        ("%first", "attributes {penguin.blocks = array<i64: 256, 32>, penguin.lanes = 0}"),
    ],
)
def test_a_summary_holds_the_first_step(tmp_path, summary, attributes):
    (tmp_path / "model.mlir").write_text(SUMMARISED.replace("SUMMARY", summary).replace("ATTRIBUTES", attributes))
    x = normal(300, 70)
    less, first = floe_command.run(floe_command.compile_model(tmp_path / "model.mlir", "--target=trn2"), [x])
    np.testing.assert_array_equal(less, x - x[:, :1])
    np.testing.assert_array_equal(first, x[:, :1])


@pytest.mark.parametrize("target", ["trn1", "trn2"])
def test_grouped_heads_under_a_causal_mask(check, target):
    q, k, v = (normal(1, 900, heads, 64, dtype=bfloat16) for heads in (8, 2, 2))
    q[0, 77, 1, 3] = np.nan
    check(partial(jax.nn.dot_product_attention, is_causal=True), q, k, v, tolerance=2**-4, flags=[f"--target={target}"])


@pytest.mark.parametrize(("extreme", "fill"), [(jnp.max, -np.inf), (jnp.max, 9.0), (jnp.min, -np.inf)])
def test_the_extreme_of_a_masked_row_counts_its_fill(check, extreme, fill):
    def function(q, k):
        scores = jnp.where(jnp.tri(1280, dtype=bool), q @ k.T * 0.5, fill)
        best = extreme(scores, -1, keepdims=True)
        return best, jnp.exp(scores - jnp.maximum(best, 9)).sum(-1)

    check(function, normal(1280, 8), normal(1280, 8))


def test_a_short_row_under_a_fill_that_is_kept(check):
    def attend(q, k, v):
        scores = jnp.where(jnp.tri(150, dtype=bool), jnp.einsum("thd,shd->hts", q, k), -1e9)
        return jnp.einsum("hts,shd->thd", jax.nn.softmax(scores), v)

    check(attend, *(normal(150, 3, 64, scale=0.3) for _ in range(3)))


def test_patches_whose_channels_stay_apart(check):
    embed = partial(lax.conv_general_dilated, window_strides=(16, 16), padding="VALID")
    check(embed, normal(5, 3, 96, 96, dtype=bfloat16), normal(200, 3, 16, 16, dtype=bfloat16, scale=0.05))
