"""What a backward pass and an optimiser need, beside attention: slopes, saved statistics, mixed products and roots."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import xla
from floe_command import floe
from harness import integers, normal
from jax import ShapeDtypeStruct as Shaped

BF16 = ml_dtypes.bfloat16
ACTIVATIONS = {
    "silu": jax.nn.silu,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu by tanh": jax.nn.gelu,
    "gelu by a sigmoid": lambda x: x * jax.nn.sigmoid(1.702 * x),
}


def both_ways(function):
    def run(cotangent, *operands):
        result, pull_back = jax.vjp(function, *operands)
        return result, pull_back(cotangent)

    return run


@pytest.fixture
def kernels(tmp_path):
    def emit(function, *arguments):
        model = tmp_path / "emitted.mlir"
        model.write_text(xla.export(function, *arguments))
        return floe("compile", model, "--emit=walrus")

    return emit


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 2**-7), (BF16, 2**-4)])
def test_the_slope_of_an_activation(check, name, dtype, tolerance):
    x = np.append(np.linspace(-12, 12, 1000), [0, -100, 100, np.nan]).astype(dtype)
    g = normal(len(x), dtype=dtype)

    def run(g, x):
        result, [gradient] = both_ways(ACTIVATIONS[name])(g, x)
        # Far below zero, 1 + tanh cancels, and the program itself has no digit right.
        return (result + 1, gradient + 3 * g) if name == "gelu by tanh" else (result, gradient)

    expected = [y.astype(dtype) for y in xla.flatten(run(g.astype("float32"), x.astype("float32")))]
    check(run, g, x, expected=expected, tolerance=tolerance, on_engines=True)


@pytest.mark.parametrize(
    ("name", "slope"), [("silu", "silu_dx"), ("gelu", "gelu_dx"), ("gelu by a sigmoid", "sigmoid_dx")]
)
@pytest.mark.parametrize("dtype", ["float32", BF16])
def test_a_slope_is_one_activation(kernels, name, slope, dtype):
    assert slope in kernels(lambda g, x: both_ways(ACTIVATIONS[name])(g, x)[1], *[Shaped((128, 512), dtype)] * 2)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_a_cotangent_that_is_a_factor_of_the_argument_too(check, name):
    def run(a, b):
        gradient = jax.grad(lambda b: ACTIVATIONS[name](a * b).sum())(b)
        return gradient + 3 * a, both_ways(ACTIVATIONS[name])(a, a * b)[1][0] + 3 * a

    check(run, normal(300), normal(300), tolerance=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_slope_far_from_zero(check, dtype):
    def by_tanh(x):
        return x * jax.nn.sigmoid(1.5957691216 * x * (1 + 0.044715 * x * x))

    for function, far in (by_tanh, 600), (ACTIVATIONS["gelu by a sigmoid"], np.finfo(dtype).max):
        g, x = np.ones(1, dtype), np.array([far], dtype)
        check(lambda g, x, function=function: both_ways(function)(g, x)[1], g, x, expected=[g])


def test_a_slope_that_is_written_out(kernels):
    def as_pytorch_has_it(g, x):
        gate = jax.lax.logistic(x)
        return g * (gate * (1 + x * (1 - gate)))

    assert "silu_dx" in kernels(as_pytorch_has_it, *[Shaped((128, 512), BF16)] * 2)


@pytest.mark.parametrize(("dtype", "steepness"), [("float32", 1.0001), (BF16, 1.03)])
def test_a_function_beside_a_known_one_keeps_its_own_slope(kernels, dtype, steepness):
    run = both_ways(lambda x: x * jax.nn.sigmoid(steepness * x + 2**-6))
    assert "silu_dx" not in kernels(run, *[Shaped((128, 512), dtype)] * 2)


def test_an_overflow_inside_a_slope_that_a_test_sees(check):
    """The product of g and x overflows f16, though that of g and the slope does not."""
    g, x = np.full(8, 30000, "float16"), np.arange(8, dtype="float16")
    check(lambda g, x: jnp.isfinite(both_ways(jax.nn.silu)(g, x)[1][0]), g, x, expected=[x < 3])


def layer_norm(x, gain):
    wide = x.astype(jnp.float32)
    centred = wide - wide.mean(-1, keepdims=True)
    return (centred * jax.lax.rsqrt(wide.var(-1, keepdims=True) + 1e-5)).astype(x.dtype) * gain


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits.astype(jnp.float32)), labels[:, None], -1).mean()


@pytest.mark.parametrize("flags", [(), ("--target=trn2",)])
def test_statistics_that_a_kernel_saves(check, flags):
    x, g, gain = normal(3, 230, 1100), normal(3, 230, 1100), normal(1100)
    check(both_ways(layer_norm), g, x, gain, tolerance=1e-3, flags=flags, on_engines=True)
    logits, labels = normal(700, 1500, dtype=BF16), integers(700, low=0, high=1500)
    check(jax.value_and_grad(cross_entropy), logits, labels, flags=flags, on_engines=True)


def test_the_logits_are_read_once(profile):
    logits = Shaped((2048, 8192), BF16)
    report = profile(jax.value_and_grad(cross_entropy), logits, Shaped((2048,), np.int32))
    assert report["hbm_read_bytes"] < 1.1 * 2 * logits.size


def mixed_product(wide, narrow):
    return (wide @ narrow.astype(jnp.float32)).astype(narrow.dtype)


@pytest.mark.parametrize("flags", [(), ("--target=trn2",)])
def test_a_product_of_fp32_and_bf16_keeps_what_cancels(check, kernels, flags):
    """Each pair of terms leaves only bits that neither bf16 nor tf32 has."""
    wide, narrow = np.ones((1024, 260), np.float32), np.ones((260, 1024), BF16)
    wide[:, ::2] += integers(1024, 130, low=1, high=8) * 2.0**-14
    narrow[1::2] = -1
    wide[0, 0], wide[1, 3], wide[2, 5], wide[3, 6] = np.inf, -np.inf, np.nan, 3e38
    narrow[7, 0], narrow[8, 1], narrow[9, 2] = np.inf, -np.inf, np.nan
    check(mixed_product, wide, narrow, flags=flags, on_engines=True)
    assert re.search("matmul .*tf32", kernels(mixed_product, wide, narrow))


def test_such_a_product_is_in_fp32_if_it_stays_wide(kernels):
    operands = Shaped((2048, 2048), np.float32), Shaped((2048, 2048), BF16)
    assert not re.search("matmul .*tf32", kernels(jnp.matmul, *operands))


@pytest.mark.parametrize("epsilon", [1e-8, 1e-12])
def test_a_root_beside_an_epsilon(check, epsilon):
    magnitudes = np.exp2(np.arange(-126, 128), dtype=np.float32)
    x = np.concatenate([magnitudes, -magnitudes, np.float32([0, -0.0, np.inf, -np.inf, np.nan, 3.4e38])])
    # As a ratio, so that each result is held to its own size.
    with np.errstate(invalid="ignore"):
        scale = np.nan_to_num(1 / (np.sqrt(x) + np.float32(epsilon)), nan=1)
    check(lambda x, scale: (jnp.sqrt(x) + epsilon) * scale, x, scale, on_engines=True)


def test_threefry_as_it_is_lowered_for_the_cpu_is_one_pass(profile):
    """Its rounds are a loop there, which would take the state through HBM five times."""

    def draw(seed):
        return jax.random.bits(jax.random.key(seed), (1024, 1024))

    assert profile(draw, Shaped((), np.int32))["hbm_write_bytes"] < 1.1 * 4 * 2**20


def test_the_gradient_of_a_variance_keeps_a_nan_in_its_row(check):
    x, g = normal(200, 700) + 3, normal(200)
    x[3, 5], x[9, 0], g[20], g[21] = np.nan, np.inf, np.nan, np.inf
    check(both_ways(lambda x: x.var(-1)), g, x, tolerance=1e-4, on_engines=True)


def test_the_gradient_of_a_variance_sums_only_for_the_mean(tmp_path):
    model = tmp_path / "model.mlir"
    model.write_text(xla.export(lambda g, x: both_ways(lambda x: x.var(-1))(g, x)[1], normal(200), normal(200, 700)))
    assert len(re.findall("penguin.reduce .*< 700", floe("compile", model, "--emit=penguin"))) == 1


@pytest.mark.parametrize(
    "centre",
    [lambda x: x.sum(-1) / (x.shape[-1] - 1), lambda x: (x * x).mean(-1), lambda x: x.mean(0)],
    ids=["another divisor", "another row", "another axis"],
)
def test_the_gradient_of_the_spread_about_another_centre(check, centre):
    spread = both_ways(lambda x: jnp.square(x - centre(x)[:, None]).mean(-1))
    check(spread, normal(64), normal(64, 64) + 3, tolerance=1e-3, on_engines=True)


def test_centring_twice_takes_out_the_rounding_of_the_mean(check):
    def program(x):
        centred = x - x.mean(-1, keepdims=True)
        return centred - centred.mean(-1, keepdims=True)

    check(program, normal(50, 300) + np.float32(1e6), tolerance=1e-4, on_engines=True)
