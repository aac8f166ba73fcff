"""A finite result stays finite, and an Inf or a NaN reaches only what depends on it: rule 2 of docs/numerics.md."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import integers, normal
from jax import lax

TARGETS = pytest.mark.parametrize("flags", [(), ("--target=trn2", "--internal-always-shard")], ids=["trn1", "trn2"])
FILLS = pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min, -1e9])


def spoilt(array):
    """`array` with a NaN and both infinities, each in a row and a column of its own."""
    rows = array.reshape(-1, array.shape[-1])
    rows[0, 1], rows[2, 3], rows[-1, -1] = np.nan, np.inf, -np.inf
    return array


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.float16, jnp.float8_e5m2])
@pytest.mark.parametrize("spelling", ["mk,kn->mn", "km,nk->mn", "mk,nk->nm"])
def test_a_matmul_spoils_only_the_rows_and_columns_that_hold_one(check, dtype, spelling):
    sizes = {"m": 140, "k": 200, "n": 150}
    a, b = (normal(*map(sizes.get, axes), dtype=dtype) for axes in spelling.split("->")[0].split(","))

    def program(a, b):
        return jnp.einsum(spelling, a, b, preferred_element_type=np.float32)

    check(program, spoilt(a), spoilt(b), on_engines=True)


def test_a_transposed_operand_keeps_every_bit(check):
    x = np.arange(1 << 16, dtype=np.uint16).view(jnp.bfloat16)
    x = np.where(np.isfinite(x.astype(np.float32)), x, 0).astype(jnp.bfloat16).reshape(512, 128)
    check(jnp.matmul, x, np.eye(128, dtype=jnp.bfloat16), expected=[x], tolerance=0, on_engines=True)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_one_image_does_not_spoil_its_batch(check, layout):
    def program(x, w):
        return lax.conv_general_dilated(x, w, (1, 1), "VALID", dimension_numbers=(layout, "HWIO", layout))

    check(program, spoilt(normal(3, 12, 12, 12)), normal(3, 3, 12, 20), on_engines=True)


def causal_attention(fill):
    def attend(q, k, v, real):
        scores = jnp.where(real, q @ k.T, fill)
        return jax.nn.softmax(jnp.where(jnp.tri(len(k), dtype=bool), scores, fill)) @ v

    return attend


@TARGETS
@FILLS
@pytest.mark.parametrize("padding", [1, 200])
def test_left_padding_changes_only_its_own_rows(check, fill, padding, flags):
    q, k, v = (normal(384, 32, scale=0.5) for _ in range(3))
    check(causal_attention(fill), q, k, v, np.arange(384) >= padding, tolerance=1e-4, flags=flags)


@TARGETS
@FILLS
def test_masked_values_may_be_huge(check, fill, flags):
    q, k, v = (normal(512, 32, scale=0.5) for _ in range(3))
    v[300:] = 1e37
    attend = causal_attention(fill)
    check(lambda *inputs: jnp.isfinite(attend(*inputs)[:300]), q, k, v, np.ones(512, bool), flags=flags)


@TARGETS
@FILLS
def test_the_gradient_of_a_row_with_nothing_kept(check, fill, flags):
    def gradient(q, k, v, real):
        return jax.grad(lambda q: jnp.sin(causal_attention(fill)(q, k, v, real)).sum())(q)

    q, k, v = (normal(256, 16, scale=0.5) for _ in range(3))
    check(gradient, q, k, v, np.arange(256) >= 3, tolerance=1e-3, flags=flags)


@TARGETS
@pytest.mark.parametrize("keys", [256, 8192])
def test_a_masked_key_may_hold_anything(check, keys, flags):
    def decode(q, k, v, length):
        return jax.nn.softmax(jnp.where(jnp.arange(keys) < length, q @ k.T, -np.inf)) @ v

    k = normal(keys, 32, scale=0.3)
    spoilt(k[100:])
    check(decode, normal(130, 32), k, normal(keys, 32), np.int32(100), tolerance=1e-4, on_engines=True, flags=flags)


@pytest.mark.parametrize("peak", [lambda s: s.max(), lambda s: s.max(0), lambda s: 20.0], ids=["all", "column", "20"])
def test_a_softmax_under_another_maximum_does_not_underflow(check, peak):
    def program(scores, v):
        weights = jnp.exp(scores - peak(scores))
        return (weights / weights.sum(-1, keepdims=True)).astype(np.float16) @ v

    scores = normal(128, 256, scale=0.1)
    scores[0] += 20
    check(program, scores, 1 + normal(256, 32, dtype=np.float16, scale=0.1))


@TARGETS
@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
@pytest.mark.parametrize(("rows", "updates"), [(20, 300), (1000, 60)], ids=["many updates", "few updates"])
def test_a_scatter_add_keeps_each_in_its_place(check, rows, updates, dtype, flags):
    def program(table, places, values):
        return table.at[places].add(values, mode="drop", wrap_negative_indices=False)

    places = integers(updates, low=0, high=20)
    values = spoilt(integers(updates, 40, low=-3, high=4).astype(dtype))
    # Two infinities that cancel, and a NaN that is dropped.
    places[4:7], values[4:7, 9] = [7, 7, -1], [np.inf, -np.inf, np.nan]
    check(program, integers(rows, 40, low=-3, high=4).astype(dtype), places, values, on_engines=True, flags=flags)


@pytest.mark.parametrize("epsilon", [1e-5, 1e-12, 1e-30])
@pytest.mark.parametrize("huge", [2.0**97, 2.0**115])
def test_a_row_of_equal_huge_values_normalises_to_zero(check, huge, epsilon):
    def program(x):
        centred = x.astype(np.float32) - x.astype(np.float32).mean(-1, keepdims=True)
        return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + epsilon)

    x = normal(4, 256, dtype=jnp.bfloat16)
    x[1] = huge
    check(program, x, tolerance=1e-4, on_engines=True)


@pytest.mark.parametrize("divisor", [1e-39, 3e38])
def test_a_quotient_is_finite_where_the_reciprocal_is_not_normal(check, divisor):
    y = np.full((4, 8), divisor, np.float32)
    check(lambda x, y: x / y + 1, y * np.float32(0.5), y, expected=[np.full_like(y, 1.5)], on_engines=True)


@TARGETS
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int16"])
@pytest.mark.parametrize("length", [2048, 1501])
def test_a_choice_of_zero_clears_one(check, dtype, length, flags):
    def program(x, y, keeps):
        zero = jnp.zeros_like(x)
        choices = [(y > 0, x, zero), (y > 0, zero, x), (keeps, x, zero), (keeps[:, :1], zero, x), (keeps, x, -zero)]
        return [jnp.where(*choice) for choice in choices]

    x, y = normal(130, length, scale=100), spoilt(normal(130, length))
    x = (x if dtype == "int16" else np.where(normal(130, length) > 1, np.nan, spoilt(x))).astype(dtype)
    check(program, x, y.astype(jnp.bfloat16), normal(130, length) > 0, tolerance=0, flags=flags, on_engines=True)
