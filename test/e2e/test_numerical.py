"""Batch norm, linear algebra, Fourier transforms and random numbers."""

from itertools import product

import floe_command
import jax.numpy as jnp
import numpy as np
import pytest
from handwritten import program
from harness import integers, normal
from jax import lax


def test_batch_norm(check):
    x, scale, offset, gradient = normal(4, 3, 5), normal(3), normal(3), normal(4, 3, 5)
    settings = "{epsilon = 0.01 : f32, feature_index = 1}"
    body = f"""
        %0:3 = "stablehlo.batch_norm_training"(%a, %b, %c) {settings} : ($a, $b, $b) -> ($a, $b, $b)
        %1 = "stablehlo.batch_norm_inference"(%d, %b, %c, %0#1, %0#2) {settings} : ($a, $b, $b, $b, $b) -> $a
        %2:3 = "stablehlo.batch_norm_grad"(%a, %b, %0#1, %0#2, %d) {settings} : ($a, $b, $b, $b, $a) -> ($a, $b, $b)
        return %0#0, %0#1, %0#2, %1, %2#0, %2#1, %2#2 : $a, $b, $b, $a, $a, $b, $b"""
    check(program(body, x, scale, offset, gradient), x, scale, offset, gradient, on_engines=True)


@pytest.mark.parametrize(("size", "dtype"), [(3, np.float32), (12, np.float32), (9, np.complex64), (9, np.float64)])
def test_cholesky_reads_one_triangle(check, size, dtype):
    root = normal(2, size, size, dtype=dtype)
    matrices = root @ root.conj().mT + size * np.eye(size, dtype=dtype)
    below = np.tri(size, dtype=bool)
    lower, upper = np.where(below, matrices, np.nan), np.where(below.T, matrices, np.nan)
    body = "%0 = stablehlo.cholesky %a, lower = true : $a\n%1 = stablehlo.cholesky %b : $a\nreturn %0, %1 : $a, $a"
    factor = np.linalg.cholesky(matrices)
    check(program(body, lower, upper), lower, upper, expected=[factor, factor.conj().mT], tolerance=2e-5)


def test_cholesky_of_an_indefinite_matrix_is_nan(check):
    matrices = np.array([[[1, 2], [2, 1]], [[4, 0], [0, 9]]], np.float32)
    expected = np.array([np.full((2, 2), np.nan), np.diag([2, 3])], np.float32)
    check(program("%0 = stablehlo.cholesky %a : $a\nreturn %0 : $a", matrices), matrices, expected=[expected])


@pytest.mark.parametrize(("size", "dtype"), [(10, np.float32), (9, np.complex64)])
@pytest.mark.parametrize("left", ["true", "false"])
def test_triangular_solves(check, size, dtype, left):
    a = normal(2, size, size, dtype=dtype, scale=0.2) + np.eye(size, dtype=dtype)
    b = normal(2, *((size, 3) if left == "true" else (3, size)), dtype=dtype)
    cases = list(product(["true", "false"], [("NO_TRANSPOSE", "true"), ("TRANSPOSE", "false"), ("ADJOINT", "false")]))
    body = "".join(
        f"""%{number} = "stablehlo.triangular_solve"(%a, %b) {{left_side = {left}, lower = {lower},
            transpose_a = #stablehlo<transpose {transpose}>, unit_diagonal = {unit}}} : ($a, $b) -> $b\n"""
        for number, (lower, (transpose, unit)) in enumerate(cases)
    )
    check(program(body + "return %0, %1, %2, %3, %4, %5 : $b, $b, $b, $b, $b, $b", a, b), a, b)


# A short length, one that splits, and a long prime.
@pytest.mark.parametrize("length", [1, 12, 150, 521])
def test_fourier_transforms(check, length):
    check(lambda z: (jnp.fft.fft(z), jnp.fft.ifft(z)), normal(2, length, dtype=np.complex64))


@pytest.mark.parametrize("shape", [(2, 7), (3, 4, 6)])
def test_real_fourier_transforms(check, shape):
    def transforms(x, z):
        return jnp.fft.rfftn(x), jnp.fft.irfftn(z, shape), jnp.fft.ifftn(z)

    check(transforms, normal(*shape), normal(*shape[:-1], shape[-1] // 2 + 1, dtype=np.complex64))


@pytest.mark.parametrize("algorithm", list(lax.RandomAlgorithm))
def test_random_bits_are_those_of_xla(check, algorithm):
    def draw(state):
        drawn = []
        for shape, dtype in [((3, 4), np.uint32), ((3, 5), np.uint8), ((), np.uint16), ((7,), np.uint64)]:
            state, bits = lax.rng_bit_generator(state, shape, dtype, algorithm)
            drawn.append(bits)
        return state, drawn

    # The counter is about to carry into its high word.
    check(draw, np.array([integers(dtype=np.uint64), 2**32 - 3], np.uint64))


def test_rng_follows_its_distributions(tmp_path):
    body = """
        %shape = stablehlo.constant dense<4000> : tensor<1xi64>
        %0 = stablehlo.rng %a, %b, %shape, distribution = UNIFORM : ($a, $a, tensor<1xi64>) -> tensor<4000xf32>
        %1 = stablehlo.rng %a, %b, %shape, distribution = NORMAL : ($a, $a, tensor<1xi64>) -> tensor<4000xf32>
        %2 = stablehlo.rng %c, %d, %shape, distribution = UNIFORM : ($c, $c, tensor<1xi64>) -> tensor<4000xi32>
        return %0, %1, %2 : tensor<4000xf32>, tensor<4000xf32>, tensor<4000xi32>"""
    inputs = [np.array(1, np.float32), np.array(3, np.float32), np.array(-2, np.int32), np.array(3, np.int32)]
    model = tmp_path / "model.mlir"
    model.write_text(program(body, *inputs))
    flat, bell, whole = floe_command.run(model, inputs, "--reference")
    assert 1 <= flat.min() < 1.01 and 2.99 < flat.max() < 3 and flat.mean() == pytest.approx(2, abs=0.04)
    assert (bell.mean(), bell.std()) == pytest.approx((1, 3), abs=0.2)
    assert abs(np.corrcoef(flat, bell)[0, 1]) < 0.06
    assert set(whole) == {-2, -1, 0, 1, 2}
