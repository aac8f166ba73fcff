"""A sum or a scan has the error of a blocked sum: rule 5 of docs/numerics.md."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

# One chain of these in fp32 is out by 1% after a million terms.
TERM = np.float32(0.1)
TERMS = 1 << 20


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("shape", [(TERMS,), (TERMS + 77,), (2, TERMS // 2), (TERMS // 2, 2)], ids=str)
def test_a_long_scan_does_not_drift(check, shape, reverse):
    x, axis = np.full(shape, TERM), int(np.argmax(shape))
    sums = np.cumsum(x, axis, np.float64).astype(np.float32)
    expected = np.flip(sums, axis) if reverse else sums
    check(lambda x: lax.cumsum(x, axis, reverse), x, expected=[expected], tolerance=1e-4)


@pytest.mark.parametrize(
    ("program", "shape"),
    [(jnp.sum, (TERMS,)), (lambda x: x.sum(0), (TERMS, 2)), (lambda x: x @ jnp.ones_like(x), (TERMS,))],
    ids=["sum", "columns", "dot"],
)
def test_a_long_sum_does_not_drift(check, program, shape):
    x = np.full(shape, TERM)
    check(program, x, expected=[x.sum(0, np.float64).astype(np.float32)], tolerance=1e-4, on_engines=True)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float16])
def test_a_narrow_scan_passes_the_last_whole_number_of_its_type(check, dtype):
    check(jnp.cumsum, np.ones(20_000, dtype), expected=[np.arange(1, 20_001).astype(dtype)])


@pytest.mark.parametrize("flags", [(), ("--internal-tensorizer-opt-level=eager",)], ids=["default", "eager"])
@pytest.mark.parametrize(
    "scatter",
    [
        lambda x, ids: jax.ops.segment_sum(x, ids, 100_000)[0],
        lambda x, ids: jnp.zeros((10, 64), x.dtype).at[ids, :8].add(x[:, None])[0, 0],
        lambda x, ids: -jnp.zeros(10, x.dtype).at[ids].subtract(x)[0],
    ],
    ids=["many segments", "parts of rows", "subtract"],
)
@pytest.mark.parametrize(("dtype", "terms"), [(jnp.bfloat16, 10_000), (np.float32, TERMS // 4)])
def test_updates_that_meet_do_not_drift(check, scatter, dtype, terms, flags):
    x = np.full(terms, TERM, dtype)
    expected = np.asarray(x.astype(np.float64).sum()).astype(dtype)
    check(scatter, x, np.zeros(terms, np.int32), expected=[expected], tolerance=1e-5, flags=flags)
