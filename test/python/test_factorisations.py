"""QR, `eigh` and SVD, by what defines them. Their signs are free, so no other implementation is compared with."""

from functools import partial

import floe
import jax
import jax.numpy as jnp
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)


def matrices(*shape, dtype):
    real, imaginary = RANDOM.standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def apply(function, a):
    with jax.enable_x64(a.real.itemsize == 8):
        return [np.asarray(x).astype(np.result_type(x.dtype, np.float64)) for x in floe.jit(function)(a)]


def assert_near(ours, truth, dtype):
    """Within a few roundings for each row, of the greatest element of each matrix."""
    limit = 2 * max(truth.shape[-2:]) * np.finfo(dtype).eps * np.abs(truth).max((-2, -1), keepdims=True)
    assert (np.abs(ours - truth) <= limit).all()


def assert_orthonormal(columns, dtype):
    products = columns.conj().mT @ columns
    assert_near(products, np.broadcast_to(np.eye(columns.shape[-1]), products.shape), dtype)


@pytest.mark.parametrize(("shape", "dtype"), [((9, 5), np.float32), ((4, 7), np.complex64), ((5, 5), np.complex128)])
def test_qr(shape, dtype):
    a = matrices(4, *shape, dtype=dtype)
    # Their squares would overflow and underflow, and the last has nothing to reflect.
    a[1:] *= np.array([1e30, 1e-30, 0])[:, None, None]
    q, r = apply(partial(jnp.linalg.qr, mode="complete"), a)
    assert_orthonormal(q, dtype)
    assert (np.tril(r, -1) == 0).all()
    assert_near(q @ r, a, dtype)


@pytest.mark.parametrize(("size", "dtype"), [(2, np.float32), (21, np.float32), (6, np.complex64), (7, np.float64)])
def test_eigh_reads_one_triangle(size, dtype):
    a = matrices(4, size, size, dtype=dtype)
    a += a.conj().mT
    # The first has one eigenvalue many times over.
    a[0] = np.eye(size) + 1
    a[1:3] *= np.array([1e30, 1e-30])[:, None, None]
    upper = np.where(np.tri(size, k=-1, dtype=bool), np.nan, a)
    values, vectors = apply(partial(jnp.linalg.eigh, UPLO="U", symmetrize_input=False), upper)
    assert_orthonormal(vectors, dtype)
    assert (np.diff(values) >= 0).all()
    assert_near(vectors * values[:, None] @ vectors.conj().mT, a, dtype)


def test_eigh_of_what_is_not_finite_is_nan():
    a = np.array([np.diag([3, 1, 2]), np.diag([1, np.nan, 1]), np.full((3, 3), np.inf)], np.float32)
    values, _ = apply(jnp.linalg.eigh, a)
    np.testing.assert_array_equal(values, [[1, 2, 3], [np.nan] * 3, [np.nan] * 3])


def test_svd():
    a = matrices(12, 7, dtype=np.float32)
    u, values, vh = apply(partial(jnp.linalg.svd, full_matrices=False), a)
    assert_orthonormal(u, a.dtype)
    assert_orthonormal(vh.T, a.dtype)
    assert_near(u * values @ vh, a, a.dtype)
