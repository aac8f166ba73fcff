"""However a library spells a computation, it gives the same results at about the same speed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from harness import integers, normal
from jax import lax

TOKENS = 1024
LEAST = np.finfo(np.float32).min


def triangle():
    return jnp.tri(TOKENS, dtype=bool)


def safe_softmax(scores):
    return jnp.where((scores == -np.inf).all(-1, keepdims=True), 0, jax.nn.softmax(scores))


def attention(weigh, scale_queries=1.0, scale_keys=1.0):
    return lambda q, k, v: weigh((q * scale_queries) @ (k * scale_keys).T) @ v


def selected(mask, fill=-np.inf):
    return attention(lambda scores: jax.nn.softmax(jnp.where(mask(), scores, fill)))


def added(terms, softmax=jax.nn.softmax):
    return attention(lambda scores: softmax(scores + terms()))


CAUSAL = {
    "tril of ones": selected(lambda: jnp.tril(jnp.ones((TOKENS, TOKENS))) > 0),
    "slice of a larger one": selected(lambda: jnp.tril(jnp.ones((2 * TOKENS,) * 2, bool))[:TOKENS, :TOKENS]),
    "constant": selected(lambda: np.tri(TOKENS, dtype=bool)),
    "positions by cumsum": selected(lambda: jnp.ones(TOKENS, int).cumsum()[:, None] > jnp.arange(TOKENS)),
    "added": added(lambda: jnp.triu(jnp.full((TOKENS, TOKENS), -np.inf), 1)),
    "safe softmax": added(lambda: jnp.where(triangle(), 0, -np.inf), safe_softmax),
    "scaled operands": attention(lambda s: jax.nn.softmax(jnp.where(triangle(), s, -np.inf)), 0.35, 0.35),
}


@pytest.fixture
def same_speed(check, profile):
    def compare(spelled, plain, *arguments):
        check(spelled, *arguments, on_engines=True)
        assert profile(spelled, *arguments)["latency_us"] < 1.1 * profile(plain, *arguments)["latency_us"]

    return compare


@pytest.mark.parametrize("name", CAUSAL)
def test_causal_attention(same_speed, name):
    same_speed(CAUSAL[name], selected(triangle), *(normal(TOKENS, 16, scale=0.5) for _ in range(3)))


def test_a_mask_that_is_multiplied_by_the_least_float_and_added(same_speed):
    arguments = (normal(TOKENS, 16, scale=0.5) for _ in range(3))
    same_speed(added(lambda: (1.0 - triangle()) * LEAST), selected(triangle, LEAST), *arguments)


def test_a_safe_softmax_of_a_row_with_nothing_kept(check):
    scores = normal(5, 40)
    scores[1], scores[2, 1:], scores[3, 7] = -np.inf, -np.inf, np.nan
    check(safe_softmax, scores, on_engines=True)


def test_a_constant_that_is_a_triangle_but_for_one_element(check):
    mask = np.tri(200, dtype=bool)
    mask[3, 170] = True
    check(lambda x: jnp.where(mask, x, -1), normal(200, 200), tolerance=0)


def test_positions_that_wrap_in_their_type(check):
    positions = lax.iota(np.int8, 200)
    check(lambda x: jnp.where(positions[:, None] >= lax.iota(np.int8, 200), x, -1), normal(200, 200), tolerance=0)


def test_a_repeat_by_indices(same_speed):
    same_speed(lambda x: x[jnp.arange(512) // 2], lambda x: jnp.stack([x, x], 1).reshape(512, -1), normal(256, 512))


def test_a_slice_by_indices(same_speed):
    same_speed(lambda x: x[:, jnp.arange(300) + 5], lambda x: x[:, 5:305], normal(256, 512))


@pytest.mark.parametrize("exponent", [2.0, 3.0, 0.5, -0.5, -1.0, -2.0])
def test_constant_powers_at_the_edges(check, exponent):
    x = np.array([0.0, -0.0, 1.5, -1.5, np.inf, -np.inf, np.nan, 1e-10, 1e10], np.float32)
    with np.errstate(all="ignore"):
        expected = np.power(x, np.full_like(x, exponent))
    check(lambda x: lax.pow(x, np.float32(exponent)), x, expected=[expected], on_engines=True)


def test_a_cube(same_speed):
    same_speed(lambda x: x**3.0, lambda x: x * x * x, normal(256, 2048))


def test_exact_gelu_as_jax_export_expands_it(same_speed):
    def gelu(x):
        return jax.nn.gelu(x, approximate=False)

    x = normal(256, 2048)
    same_speed(jax.export.export(jax.jit(gelu))(x).mlir_module(), xla.export(gelu, x), x)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_the_tail_of_erfc_in_16_bits(check, dtype):
    """Each result is held to its own size, since the median is zero."""
    x = np.concatenate([np.linspace(-3, 9 if dtype == "bfloat16" else 2.8, 500), [np.nan, -np.inf], [np.inf, 11] * 300])
    check(lax.erfc, x.astype(dtype), on_engines=True)


@pytest.mark.parametrize("padding", [LEAST, -np.inf])
def test_an_added_causal_mask_over_left_padding(check, padding):
    def weigh(scores, is_padding):
        return jax.nn.softmax(scores + jnp.where(is_padding, padding, 0) + jnp.where(jnp.tri(8, dtype=bool), 0, LEAST))

    check(weigh, normal(8, 8), np.arange(8) < 3)


def test_an_added_mask_that_only_a_maximum_reads(check):
    scores = normal(8, 8)
    scores[0, 5] = np.nan
    check(lambda scores: (scores + jnp.where(jnp.tri(8, dtype=bool), 0, -np.inf)).max(1), scores)


def test_a_loop_whose_bound_was_complex(check):
    def repeat(x):
        return lax.fori_loop(0, jnp.arange(4).astype(np.complex64).real[3].astype(np.int32), lambda _, x: x + x, x)

    check(repeat, normal(5))


def test_labels_that_are_picked_beside_a_range(same_speed):
    def slope(pick):
        return jax.grad(lambda x, labels: (jax.nn.logsumexp(x, -1) - pick(x, labels)).mean())

    by_range = slope(lambda x, labels: x[jnp.arange(len(x)), labels])
    along_axis = slope(lambda x, labels: jnp.take_along_axis(x, labels[:, None], 1)[:, 0])
    same_speed(by_range, along_axis, normal(1024, 2000), integers(1024, low=0, high=2000))


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_softplus_is_one_activation(check, profile, dtype):
    x = np.array([0, -0.0, 1e-6, -0.7, 3, -20, 20, -80, 100, -3e38, 3e38, np.inf, -np.inf, np.nan], dtype)
    check(lambda x: (jax.nn.softplus(x), jax.nn.log_sigmoid(x), jnp.logaddexp(x, x[::-1])), x, on_engines=True)
    large = jax.ShapeDtypeStruct((1024, 1024), np.float32)
    assert profile(jax.nn.softplus, large)["latency_us"] < 2.5 * profile(jnp.exp, large)["latency_us"]
