"""Convolutions whose padding is stored by the kernel before, and large depthwise windows on Tensor."""

import jax
import ml_dtypes
import numpy as np
import pytest
from harness import normal
from jax import lax

BF16 = ml_dtypes.bfloat16
TARGETS = pytest.mark.parametrize("flags", [(), ("--target=trn2", "--internal-always-shard")], ids=["trn1", "trn2"])


def convolve(x, w, layout="NHWC", stride=1, groups=1):
    numbers = (layout, "HWIO", layout)
    return lax.conv_general_dilated(x, w, (stride,) * 2, "SAME", dimension_numbers=numbers, feature_group_count=groups)


@TARGETS
@pytest.mark.parametrize(("layout", "shape"), [("NHWC", (3, 23, 17, 3)), ("NCHW", (3, 3, 23, 17))])
def test_a_residual_block_of_odd_sizes(check, flags, layout, shape):
    def block(x, stem, first, second):
        x = jax.nn.relu(convolve(x, stem, layout, stride=2))
        return x + convolve(jax.nn.relu(convolve(x, first, layout)), second, layout)

    filters = [normal(*size, 40, dtype=BF16, scale=0.05) for size in [(7, 7, 3), (3, 3, 40), (3, 5, 40)]]
    check(block, normal(*shape, dtype=BF16), *filters, flags=flags, on_engines=True)


@TARGETS
@pytest.mark.parametrize("odd_one", [1.0, np.nan, np.inf])
def test_a_depthwise_window_spoils_only_its_own_channel(check, flags, odd_one):
    x = normal(2, 30, 28, 96, dtype=BF16)
    x[1, 4, 5, 6] = odd_one
    check(lambda x, w: convolve(x, w, groups=96), x, normal(7, 7, 1, 96, dtype=BF16), flags=flags, on_engines=True)


@TARGETS
@pytest.mark.parametrize(
    ("layout", "window", "factors", "padding"),
    [
        ("NHWC", (4, 4), (2, 2), [(2, 2), (2, 2)]),
        ("NCHW", (2, 6), (2, 3), [(1, 1), (0, 9)]),
        ("NHWC", (3, 8), (1, 4), [(1, 1), (-2, 3)]),
        ("HCWN", (3, 4), (3, 2), [(7, -1), (3, 0)]),
    ],
)
def test_transposed_convolutions(check, flags, layout, window, factors, padding):
    def upsample(x, w):
        return lax.conv_general_dilated(x, w, (1, 1), padding, factors, dimension_numbers=(layout, "HWIO", layout))

    x = normal(*(dict(N=2, H=7, W=9, C=5)[letter] for letter in layout))
    x.flat[100] = np.inf
    check(upsample, x, normal(*window, 5, 3), on_engines=True, flags=flags)


def test_the_gradient_of_a_strided_convolution(check):
    slope = jax.grad(lambda x, w: (convolve(x, w, stride=2) ** 2).sum(), (0, 1))
    check(slope, normal(2, 11, 12, 5), normal(4, 2, 5, 7), on_engines=True)


def test_a_transposed_convolution_multiplies_no_zeros(profile):
    x, w = (jax.ShapeDtypeStruct(shape, BF16) for shape in [(2, 32, 32, 128), (4, 4, 128, 64)])
    flops = profile(lambda x, w: lax.conv_transpose(x, w, (2, 2), "SAME"), x, w)["matmul_flops"]
    assert flops < 2 * (2 * np.prod(x.shape) * 4 * 4 * 64)


@TARGETS
def test_channels_on_the_partitions_are_transposed_for_their_store(check, flags):
    def layer(x, w):
        return convolve(x, w, groups=x.shape[-1])

    x, w = normal(4, 28, 27, 200, dtype=BF16), normal(3, 3, 1, 200, dtype=BF16)
    x[1, 5, 5, 9] = np.inf
    check(layer, x, w, on_engines=True, flags=flags)
