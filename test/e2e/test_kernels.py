"""Kernels written by hand in walrus."""

from pathlib import Path

import compare
import floe_command
import jax
import ml_dtypes
import numpy as np
import pytest
from harness import integers, normal

ROOT = Path(__file__).parents[2]
SETTINGS = [(), ("-O0",), ("--internal-backend-options=--loops-in-backend",)]

# Doubles x, `times` times over, through a kernel that is called from two places.
DOUBLING = """
func.func @main(%x: memref<64x32xf32, "hbm">, %times: memref<1xi32, "hbm">,
                %y: memref<64x32xf32, "hbm"> {walrus.output}) {
  %left = walrus.alloc : sbuf<1x1xi32>
  walrus.dma_copy %left, %times : sbuf<1x1xi32>, hbm<1xi32>
  func.call @double(%x, %y) : (memref<64x32xf32, "hbm">, memref<64x32xf32, "hbm">) -> ()
  scf.while : () -> () {
    walrus.tensor_scalar %left, %left, subtract, 1 : sbuf<1x1xi32>
    %more = walrus.nonzero %left : sbuf<1x1xi32>
    scf.condition(%more)
  } do {
    func.call @double(%y, %y) : (memref<64x32xf32, "hbm">, memref<64x32xf32, "hbm">) -> ()
    scf.yield
  }
  return
}

func.func private @double(%from: memref<64x32xf32, "hbm">, %to: memref<64x32xf32, "hbm">) {
  affine.for %row = 0 to 64 step 4 {
    %tile = walrus.alloc : sbuf<4x32xf32>
    walrus.dma_copy %tile, %from[%row +: 4, :] : sbuf<4x32xf32>, hbm<64x32xf32>
    walrus.activation %tile, copy, %tile, scale = 2.0 : sbuf<4x32xf32>
    walrus.dma_copy %to[%row +: 4, :], %tile : hbm<64x32xf32>, sbuf<4x32xf32>
  }
  return
}
"""


def run(text, directory, inputs, flags=()):
    kernel = directory / "kernel.mlir"
    kernel.write_text(text)
    return floe_command.run(floe_command.compile_model(kernel, *flags), inputs)


@pytest.mark.parametrize("flags", SETTINGS)
def test_example(tmp_path, flags):
    xt, w = normal(256, 1024, dtype=ml_dtypes.bfloat16), normal(256, 512, dtype=ml_dtypes.bfloat16, scale=0.1)
    actual = run((ROOT / "examples/dense_softmax.mlir").read_text(), tmp_path, [xt, w], flags)
    expected = np.asarray(jax.nn.softmax(xt.T.astype(np.float32) @ w.astype(np.float32)))
    assert compare.difference(actual, [expected]) is None


@pytest.mark.parametrize("flags", SETTINGS)
def test_control_and_calls(tmp_path, flags):
    x, times = normal(64, 32), integers(1, low=2, high=6)
    np.testing.assert_array_equal(run(DOUBLING, tmp_path, [x, times], flags)[0], x * 2 ** int(times[0]))


def test_calibration_kernel_computes_the_scan(tmp_path):
    """The benchmark only times its kernels, so this shows that one does the work that it is timed for."""
    delta, u, a = np.abs(normal(4096, 512)), normal(4096, 512), -np.abs(normal(4096, 16))
    b, c = normal(16, 512), normal(16, 512)
    actual = run((ROOT / "bench/kernels/mamba_by_channel.mlir").read_text(), tmp_path, [delta, u, a, b, c])
    state, expected = np.zeros_like(a), np.empty_like(u)
    for t in range(512):
        state = np.exp(delta[:, t, None] * a) * state + (delta[:, t] * u[:, t])[:, None] * b[:, t]
        expected[:, t] = state @ c[:, t]
    assert compare.difference(actual, [expected], 1e-4) is None
