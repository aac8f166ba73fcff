"""A value has one value, and a rounding that a program asks for happens: rules 1 and 4 of docs/numerics.md."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import normal
from jax import lax

NARROW = [jnp.bfloat16, np.float16]
TARGETS = pytest.mark.parametrize("flags", [(), ("--target=trn2", "--internal-always-shard")], ids=["trn1", "trn2"])


@TARGETS
@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("axis", [0, 1, None])
def test_some_element_equals_the_maximum(check, dtype, axis, flags):
    def program(x, bias):
        t = jnp.tanh(x * 0.3 + bias) * 1.7
        return (t == t.max(axis, keepdims=True)).any(axis)

    x = normal(260, 700, dtype=dtype)
    check(program, x, normal(700, dtype=dtype), expected=[np.ones(x.max(axis).shape, bool)], flags=flags)


@TARGETS
@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float32])
@pytest.mark.parametrize("terms", [64, 128, 600])
def test_a_product_meets_its_own_extremes(check, dtype, terms, flags):
    def program(x, w):
        t = x @ w
        return (t == t.max(0)).any(0), (t == t.min(1, keepdims=True)).any(1)

    expected = [np.ones(530, bool), np.ones(140, bool)]
    check(program, normal(140, terms, dtype=dtype), normal(terms, 530, dtype=dtype), expected=expected, flags=flags)


@TARGETS
@pytest.mark.parametrize("shape", [(29, 2, 3), (32, 8, 16), (3, 3, 1), (514, 7, 1)])
def test_a_product_at_its_argmax_is_its_maximum(check, shape, flags):
    rows, terms, columns = shape

    def program(x, w, b):
        t = x @ w + b
        return jnp.take_along_axis(t, t.argmax(0)[None], 0) == t.max(0)

    inputs = normal(rows, terms), normal(terms, columns), normal(rows, columns)
    check(program, *inputs, expected=[np.ones((1, columns), bool)], flags=flags)


@TARGETS
def test_a_max_pool_loses_none_of_its_gradient(check, flags):
    def pooled(x):
        return lax.reduce_window(x * 0.3 + 0.7, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID").sum()

    def windows_with_a_gradient(x):
        return (jax.grad(pooled)(x) != 0).sum()

    x = normal(2, 16, 16, 130, dtype=jnp.bfloat16)
    check(windows_with_a_gradient, x, expected=[np.int32(x.size // 4)], flags=flags)


@TARGETS
@pytest.mark.parametrize("width", [300, 70_000])
def test_a_cold_softmax_is_finite(check, width, flags):
    x = np.zeros((3, width), jnp.bfloat16)
    x[:, 5] = 13
    check(lambda x, t: jax.nn.softmax(x / t), x, np.asarray(1e-5, jnp.bfloat16), flags=flags)


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize(
    "barrier",
    [lax.optimization_barrier, lambda x: lax.optimization_barrier(x.T).T, lambda x: lax.reduce_precision(x, 8, 10)],
    ids=["barrier", "transposed", "reduce_precision"],
)
def test_a_barrier_rounds(check, dtype, barrier):
    x = normal(130, 70, dtype=dtype)
    big = dtype(256)
    check(lambda x: barrier(x + big) - big, x, expected=[(x + big) - big], tolerance=0, on_engines=True)


@pytest.mark.parametrize(
    "nothing",
    [
        lambda x: x.sum(0),
        lambda x: x.max(0),
        lambda x: (x.astype(np.float32) * 1.0).astype(x.dtype)[0],
        lambda x: lax.reduce_window(x, x.dtype.type(0), lax.add, (1, 1), (1, 1), "VALID")[0],
        lambda x: jnp.ones(1, x.dtype) @ x,
    ],
    ids=["sum", "max", "times one", "pool", "dot"],
)
def test_a_rounding_outlives_an_op_that_does_nothing(check, nothing):
    def program(x):
        kept = lax.optimization_barrier(nothing(x * 1.3)).astype(np.float32) * 2
        return kept, jnp.isfinite(nothing(x * 400).astype(np.float32) / 1024)

    x = normal(1, 64, dtype=np.float16, scale=200)
    with np.errstate(over="ignore"):
        expected = [(x * np.float16(1.3))[0].astype(np.float32) * 2, np.isfinite(x * np.float16(400))[0]]
    check(program, x, expected=expected, tolerance=0)


def test_a_barrier_rounds_what_a_loop_carries(check):
    big = jnp.bfloat16(256)

    def program(x):
        return lax.optimization_barrier(lax.fori_loop(0, 1, lambda _, x: x + big, x)) - big

    x = normal(9, 40, dtype=jnp.bfloat16)
    check(program, x, expected=[(x + big) - big], tolerance=0)


@TARGETS
@pytest.mark.parametrize("test", [jnp.isfinite, jnp.isinf])
@pytest.mark.parametrize("scaled", [jnp.matmul, jnp.multiply, lambda x, w: x * w - x], ids=["dot", "product", "chain"])
def test_loss_scaling_sees_an_overflow(check, scaled, test, flags):
    x = np.full((8, 8), 300, np.float16)
    expected = np.asarray(test(np.full((8, 8), np.inf)))
    check(lambda x, w: test(scaled(x, w).astype(np.float32) / 1024), x, x, expected=[expected], flags=flags)


def test_a_format_with_no_mantissa_has_no_nan(check):
    x = np.array([np.nan, -np.inf, 5], np.float32)
    check(lambda x: lax.reduce_precision(x, 5, 0), x, expected=[np.array([np.inf, -np.inf, 4], np.float32)])


@pytest.mark.parametrize(
    "peak",
    [
        lambda x, column: (x + column).max(-1, keepdims=True),
        lambda x, column: (column + x).max(-1, keepdims=True),
        lambda x, column: x.max(-1, keepdims=True) + column,
    ],
)
def test_a_column_that_absorbs_a_row_does_so_for_its_maximum_too(check, peak):
    column = np.where(np.arange(200) % 3, 0, -1e30).astype(np.float32)[:, None]
    check(lambda x, column: jnp.exp(x + column + -peak(x, column)), normal(200, 900), column, on_engines=True)


def test_adding_a_large_number_and_its_negation_rounds(check):
    check(lambda x, large: jnp.floor(x + large + -large), normal(64, 900, scale=10), np.float32(3 << 22))
