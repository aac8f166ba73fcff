"""Reductions whose rows are taken by the kernel that makes the tensor."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from floe_command import remarks
from harness import normal
from jax import ShapeDtypeStruct as Shaped
from jax import lax
from test_selection import BF16

TARGETS = "--target=trn1", "--target=trn2"


def statistics(x, w):
    y = lax.conv(x, w, (1, 1), "SAME")
    wide = y.astype(jnp.float32)
    return y, wide.mean((0, 2, 3)), wide.var((0, 2, 3))


def loss_and_gradient(x, w, bias):
    def loss(w):
        rows = jax.nn.logsumexp(jnp.matmul(x, w, preferred_element_type=jnp.float32) + bias, -1)
        return rows.mean(), rows

    return jax.grad(loss, has_aux=True)(w)


def norm(x, w):
    gradient = x @ w
    return gradient, jnp.sum(gradient * gradient)


def small_integers(*shape, dtype=np.float32):
    """Their products and sums are exact, so that XLA's tensor is the same as Floe's."""
    return np.round(normal(*shape)).astype(dtype)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("function", "shapes", "dtype"),
    [
        (statistics, [(16, 128, 32, 32), (256, 128, 1, 1)], BF16),
        (norm, [(2048, 128), (128, 4096)], np.float32),
    ],
)
def test_the_tensor_is_not_read_again(profile, target, function, shapes, dtype):
    arguments = [Shaped(shape, dtype) for shape in shapes]
    figures = profile(function, *arguments, flags=[target])
    operands = sum(x.size * x.dtype.itemsize for x in arguments)
    assert figures["hbm_read_bytes"] < 2 * operands + 0.1 * figures["hbm_write_bytes"]


@pytest.mark.parametrize("target", TARGETS)
def test_a_variance_far_from_zero(check_large, target):
    x, w = small_integers(16, 128, 32, 32, dtype=BF16), small_integers(256, 128, 1, 1, dtype=BF16)
    x[:, 0], w[:, 0] = 1024, 1
    w[0, 1:] = 0
    y = np.einsum("bchw,oc->bohw", x.astype(float), w[..., 0, 0].astype(float), optimize=True).astype(BF16)
    expected = [y, *(f(y.astype(float), (0, 2, 3)).astype(np.float32) for f in (np.mean, np.var))]
    check_large(statistics, x, w, expected=expected, tolerance=1e-5, on_engines=True, flags=[target])


@pytest.mark.parametrize("target", TARGETS)
def test_exponentials_of_rows_that_are_masked_or_not_finite(check_large, target):
    x, w = small_integers(512, 512, dtype=BF16), small_integers(512, 32768, dtype=BF16)
    bias = np.zeros(32768, np.float32)
    bias[1024:4096], x[1, 0], x[2] = -np.inf, np.nan, 1024 * x[2]
    check_large(loss_and_gradient, x, w, bias, on_engines=True, flags=[target])


@pytest.mark.parametrize("target", TARGETS)
def test_the_logits_give_their_maxima_and_sums(tmp_path, target):
    model = tmp_path / "model.mlir"
    operands = Shaped((512, 512), BF16), Shaped((512, 32768), BF16), Shaped((32768,), np.float32)
    model.write_text(xla.export(loss_and_gradient, *operands))
    assert "stores 2 reductions of each row" in remarks(model, target)


@pytest.mark.parametrize("target", TARGETS)
def test_the_norm_of_a_product(check_large, target):
    check_large(norm, normal(2048, 128), normal(128, 4096), on_engines=True, flags=[target])


def test_squares_about_another_centre_than_the_mean(check_large):
    def spread(x, w):
        y = lax.conv(x, w, (1, 1), "SAME")
        wide = y.astype(jnp.float32)
        centre = lax.clamp(-10.0, wide.mean((0, 2, 3), keepdims=True), 10.0)
        return y, jnp.square(wide - centre).sum((0, 2, 3))

    x = small_integers(16, 128, 32, 32, dtype=np.float16)
    x[0, 0, 0, 0] = 60000
    check_large(spread, x, np.full((256, 128, 1, 1), 2, np.float16))
