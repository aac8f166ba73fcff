"""Programs that take each way through fusion, blocking and selection, at sizes with ragged edges."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import integers, normal
from jax import lax

BF16 = jnp.bfloat16
# Whole models in bf16 differ from XLA by where they round.
BF16_MODEL = 0.05
NO_LOOP_LEVEL = ["--internal-tensorizer-opt-level=codegen_only"]


@pytest.mark.parametrize("subscripts", ["mk,kn->mn", "km,kn->mn", "mk,nk->mn", "km,nk->nm"])
@pytest.mark.parametrize("flags", [[], NO_LOOP_LEVEL], ids=["blocked", "least"])
def test_matmul_in_every_orientation(check, subscripts, flags):
    sizes = {"m": 261, "k": 1130, "n": 645}
    operands = [normal(*(sizes[axis] for axis in side)) for side in subscripts.split("->")[0].split(",")]
    check(lambda a, b: jnp.einsum(subscripts, a, b), *operands, on_engines=True, flags=flags)


@pytest.mark.parametrize(
    ("subscripts", "left", "right"),
    [
        ("k,kn->n", (700,), (700, 300)),
        ("nk,k->n", (300, 700), (700,)),
        ("bmk,bkn->bmn", (5, 40, 140), (5, 140, 30)),
        ("bk,bkn->bn", (200, 20), (200, 20, 9)),
        ("akm,kan->mn", (3, 150, 20), (150, 3, 70)),
        ("m,n->mn", (130,), (600,)),
    ],
)
def test_other_products(check, subscripts, left, right):
    check(lambda a, b: jnp.einsum(subscripts, a, b), normal(*left), normal(*right), on_engines=True)


def attention(q, k, v, keep=None):
    scores = jnp.einsum("thd,shd->hts", q, k, preferred_element_type=jnp.float32) * q.shape[-1] ** -0.5
    if keep:
        scores = jnp.where(keep(jnp.arange(len(q))[:, None], jnp.arange(len(k))), scores, -jnp.inf)
    return jnp.einsum("hts,shd->thd", jax.nn.softmax(scores).astype(v.dtype), v)


MASKS = {
    "none": None,
    "causal": lambda t, s: t >= s,
    "causal_after_a_prefix": lambda t, s: s < t + 201,
    "looking_ahead": lambda t, s: t <= s,
    "window": lambda t, s: (t >= s) & (t - s < 100),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention(check, mask):
    q, k, v = normal(420, 2, 24), normal(700, 2, 24), normal(700, 2, 24)
    check(lambda *qkv: attention(*qkv, MASKS[mask]), q, k, v, tolerance=5e-5, on_engines=True)


@pytest.mark.parametrize("mask", ["none", "causal"])
def test_attention_over_rows_that_do_not_fit(check, mask):
    q, k, v = (normal(length, 1, 16, dtype=BF16) for length in (140, 24_000, 24_000))
    check(lambda *qkv: attention(*qkv, MASKS[mask]), q, k, v, tolerance=BF16_MODEL, on_engines=True)


@pytest.mark.parametrize("shape", [(300, 1000), (3, 70_001), (50_000, 3), (1, 40_000)])
def test_softmax(check, shape):
    check(jax.nn.softmax, normal(*shape), on_engines=True)


@pytest.mark.parametrize("fold", [jnp.sum, jnp.max])
@pytest.mark.parametrize("axes", [(0,), (1,), (0, 2), (0, 1, 2)])
def test_reduction_along_any_axes(check, fold, axes):
    check(lambda x: fold(x * x, axes), normal(70, 150, 33), on_engines=True)


def test_reduction_by_a_combiner_of_its_own(check):
    def extremes(x):
        def combine(a, b):
            return jnp.minimum(a[0], b[0]), jnp.maximum(a[1], b[1]), a[2] + b[2]

        limits = np.iinfo(np.int32)
        return lax.reduce((x, x, x), (np.int32(limits.max), np.int32(limits.min), np.int32(0)), combine, (0, 2))

    check(extremes, integers(3, 140, 1301), on_engines=True)


def test_convolutions_that_go_channels_first(check):
    def network(x, first, second, third):
        def layer(x, weights, stride):
            dimensions = ("NHWC", "HWIO", "NHWC")
            return jax.nn.relu(lax.conv_general_dilated(x, weights, (stride,) * 2, "SAME", None, None, dimensions))

        x = lax.reduce_window(layer(x, first, 2), -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        return layer(x + layer(x, second, 1), third, 2).mean((1, 2))

    weights = normal(5, 5, 3, 48, scale=0.1), normal(3, 3, 48, 48, scale=0.05), normal(3, 3, 48, 130, scale=0.05)
    check(network, normal(3, 75, 61, 3), *weights, on_engines=True)


@pytest.mark.parametrize("dtype", [np.int8, BF16, np.int32])
def test_transposes_and_reversals_keep_every_bit(check, dtype):
    x = integers(37, 150, 21).astype(dtype)
    check(lambda x: (x.transpose(2, 0, 1), x[::-1, 1::2, ::-3].T), x, tolerance=0, on_engines=True)


@pytest.mark.parametrize("how", ["set", "add", "max"])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_scatter_with_rows_that_meet_or_miss(check, how, dtype):
    rows, at = integers(50, 40, low=-99, high=99).astype(dtype), integers(30, low=-5, high=60)
    updates = integers(30, 40, low=-99, high=99).astype(dtype)
    check(lambda rows, at, updates: getattr(rows.at[at], how)(updates), rows, at, updates, on_engines=True)


def test_gradient_of_a_gather_along_rows(check):
    def loss(x, at):
        return jnp.square(jnp.take_along_axis(x, at, -1)).sum()

    check(jax.grad(loss), normal(140, 50), integers(140, 3, low=0, high=50), on_engines=True)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [((3, 5000), 1), ((200, 130), 0)])
def test_scans(check, shape, axis, reverse):
    def scans(floats, whole):
        return lax.cummax(floats, axis, reverse), lax.cumsum(whole, axis, reverse)

    check(scans, normal(*shape), integers(*shape), tolerance=0, on_engines=True)


def test_update_of_a_tensor_that_is_still_needed(check):
    def program(x, row, at):
        doubled = 2 * x
        return lax.dynamic_update_slice(doubled, row, (at, 0)), doubled, x, x

    check(program, normal(9, 300), normal(1, 300), np.int32(4), tolerance=0, on_engines=True)


def test_loop_that_permutes_its_state(check):
    def program(a, b, c, steps):
        return lax.fori_loop(0, steps, lambda i, state: (state[1], state[2].at[i].add(1), state[0]), (a, b, c))

    check(program, normal(300), normal(300), normal(300), np.int32(5), tolerance=0, on_engines=True)


@pytest.mark.parametrize("mask", ["causal", "causal_after_a_prefix"])
def test_gradient_of_attention(check, mask):
    gradient = jax.grad(lambda *qkv: jnp.square(attention(*qkv, MASKS[mask])).sum(), (0, 1, 2))
    check(gradient, normal(400, 2, 24), normal(640, 2, 24), normal(640, 2, 24), tolerance=2e-4, on_engines=True)


def test_gather_of_what_is_computed_from_whole_rows(check):
    def picked(x, at):
        return jnp.take_along_axis(jax.nn.log_softmax(x + jnp.arange(x.shape[1]) / 1000), at, -1)

    check(picked, normal(300, 2000), integers(300, 2, low=-2000, high=2000), on_engines=True)


def test_combiner_sees_a_window_in_row_major_order(check):
    def first_positive(x):
        return lax.reduce(x, np.float32(0), lambda a, b: jnp.where(a > 0, a, b), (0, 2))

    x = normal(40, 3, 7)
    rows = x.transpose(1, 0, 2).reshape(3, -1)
    check(first_positive, x, expected=[rows[np.arange(3), (rows > 0).argmax(1)]], tolerance=0, on_engines=True)


def test_maximum_of_a_rounded_row_is_one_of_its_elements(check):
    x = normal(200, 300, dtype=BF16)
    rounded = (x * BF16(1.7)).astype(np.float32)
    check(lambda x: jnp.argmax(x * BF16(1.7), -1), x, expected=[rounded.argmax(-1).astype(np.int32)], on_engines=True)


@pytest.mark.parametrize("source", ["updated", "other"])
def test_loop_whose_update_in_place_moves_to_another_slot(check, source):
    def step(i, state):
        updated = lax.dynamic_update_slice(state[0], jnp.full(1, 7.0), (i,))
        return 2 * (updated if source == "updated" else state[1]), updated

    def program(a, b, steps):
        return lax.fori_loop(0, steps, step, (a, b))

    check(program, normal(300), normal(300), np.int32(3), tolerance=0, on_engines=True)


def test_quotient_of_large_exponentials_stays_finite(check):
    def program(x, v):
        weights = jnp.exp(x)
        return weights / weights.sum(-1, keepdims=True) @ v

    check(program, 81 + normal(256, 512, scale=0.1), 20 + normal(512, 64), tolerance=1e-4, on_engines=True)


def test_masked_scatter_has_no_race(check):
    def program(rows, at, updates):
        return rows.at[at].set(updates, unique_indices=True), 2 * updates

    at = np.array([3, 70, 0, 9], np.int32)
    check(program, normal(10, 40), at, normal(4, 40), on_engines=True, flags=["--verify=static"])


@pytest.mark.parametrize("dtype", [jnp.float8_e4m3fn, jnp.float8_e5m2])
def test_everyday_ops_on_fp8(check, dtype):
    def program(x, at):
        update = lax.dynamic_update_slice(x, x[:1], (at[0], 0))
        return x[at], update, x.argmax(-1), lax.top_k(x, 3), lax.cummax(x, 1)

    check(program, normal(20, 30, dtype=dtype), integers(4, low=0, high=20), tolerance=0, on_engines=True)
