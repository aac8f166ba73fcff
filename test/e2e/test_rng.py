"""`stablehlo.rng`: no two draws are alike, and the seed alone decides them all."""

from statistics import NormalDist

import floe_command
import jax
import jax.numpy as jnp
import nki_kernel
import numpy as np
import pytest
from floe_command import compile_model, floe
from jax import lax

ONE = np.float32(1)


def draw(high, count=8):
    return lax.rng_uniform(high - high, high, (count,))


def scan(step, length):
    return lax.scan(lambda carry, _: (carry, step()), 0, length=length)[1]


def everywhere(high):
    called = jax.jit(lambda: jnp.stack([draw(high), draw(high)]))

    def trip(state):
        count, rows = state
        row = lax.cond(count % 2 == 0, lambda: draw(high), lambda: called()[0])
        return count + 1, lax.dynamic_update_slice(rows, row[None], (count, 0))

    # The test of this loop draws too, and its trips depend on data.
    on_data = lax.while_loop(lambda state: state[0] + draw(high)[0] < 4 * high, trip, (0, jnp.zeros((4, 8))))[1]
    parts = [draw(high), called(), scan(lambda: scan(called, 3), 2), called(), on_data, draw(high)]
    return jnp.concatenate([part.reshape(-1, 8) for part in parts])


def export(directory, function, *inputs):
    model = directory / "model.mlir"
    model.write_text(jax.jit(function).lower(*inputs).as_text())
    return model


def assert_all_differ(draws):
    assert len(np.unique(draws)) == draws.size


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return export(tmp_path_factory.mktemp("rng"), everywhere, ONE)


@pytest.mark.parametrize("target", ["trn1", "trn2"])
def test_every_draw_differs_and_follows_the_seed(model, target):
    executable = compile_model(model, "--target", target)
    seeds = [[], ["--seed", "0"], ["--seed", "1"]]
    default, first, second = (floe_command.run(executable, [ONE], *seed)[0] for seed in seeds)
    np.testing.assert_array_equal(default, first)
    assert_all_differ(np.stack([first, second]))
    np.testing.assert_array_equal(floe_command.run(model, [ONE], "--reference", "--seed", "1")[0], second)


@pytest.mark.parametrize("level", ["hlo", "penguin", "walrus", "neuron"])
def test_a_compile_resumes_with_its_key(tmp_path, level):
    model, resumed = export(tmp_path, lambda high: scan(lambda: draw(high), 2), ONE), tmp_path / "resumed.mlir"
    floe("compile", model, "--emit", level, "--output", resumed)
    executable = compile_model(resumed)
    [got], [expected] = (
        floe_command.run(*how, "--seed", "5") for how in [(executable, [ONE]), (model, [ONE], "--reference")]
    )
    np.testing.assert_array_equal(got, expected)
    assert floe_command.profile(executable)["scalar_programs"] == 0


def test_shared_layers_draw_what_unshared_ones_do(tmp_path):
    def layers(x, weights):
        masks = []
        for w in weights:
            masks.append(draw(ONE, x.size).reshape(x.shape))
            x = jnp.tanh(x @ w) * masks[-1]
        return x, *masks

    inputs = [np.eye(4, dtype=np.float32)] * 5
    model = export(tmp_path, layers, inputs[0], inputs[1:])
    assert floe("compile", model, "--emit", "penguin", "--layer-unroll-factor", "1").count("call @layers_0") > 1
    _, *masks = floe_command.run(compile_model(model, "--layer-unroll-factor", "1", "--verify"), inputs)
    assert_all_differ(np.stack(masks))
    np.testing.assert_array_equal(masks, floe_command.run(model, inputs, "--reference")[1:])


def test_a_combiner_draws_for_each_element(tmp_path):
    model = tmp_path / "model.mlir"
    model.write_text("""
        func.func @main(%x: tensor<6xf32>) -> tensor<6xf32> {
          %y = "stablehlo.map"(%x) ({
          ^bb0(%high: tensor<f32>):
            %low = stablehlo.constant dense<0.0> : tensor<f32>
            %shape = stablehlo.constant dense<> : tensor<0xi64>
            %drawn = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
                : (tensor<f32>, tensor<f32>, tensor<0xi64>) -> tensor<f32>
            stablehlo.return %drawn : tensor<f32>
          }) {dimensions = array<i64: 0>} : (tensor<6xf32>) -> tensor<6xf32>
          return %y : tensor<6xf32>
        }""")
    assert_all_differ(floe_command.run(compile_model(model), [np.ones(6, np.float32)])[0])


def test_trips_and_seeds_are_uniform_and_independent(tmp_path):
    count = 4096
    executable = compile_model(export(tmp_path, lambda high: scan(lambda: draw(high, count), 8), ONE))
    rows = np.concatenate([floe_command.run(executable, [ONE], "--seed", seed)[0] for seed in "012"])
    # Each bound is passed by chance about once in 10,000 sequences.
    gaps = np.sort(rows, axis=None) - np.linspace(0, 1, rows.size)
    assert np.abs(gaps).max() < 2.3 / rows.size**0.5
    neighbours = np.concatenate([rows[:, 1:], rows[:, :-1]])
    correlations = np.corrcoef(neighbours)[np.triu_indices(len(neighbours), 1)]
    assert np.abs(correlations).max() < -NormalDist().inv_cdf(5e-5 / correlations.size) / count**0.5


def test_a_wide_range_of_integers_is_even(tmp_path):
    high = np.uint32(3 << 30)
    executable = compile_model(export(tmp_path, lambda high: draw(high, 4000), high))
    [drawn] = floe_command.run(executable, [high])
    assert floe_command.profile(executable)["scalar_programs"] == 0
    assert (drawn % 3 == 0).mean() == pytest.approx(1 / 3, abs=0.04)
    assert drawn.max() < high and (drawn < 1 << 30).mean() == pytest.approx(1 / 3, abs=0.04)


def test_an_nki_kernel_has_its_key_among_its_constants(tmp_path):
    model = export(tmp_path, draw, ONE)
    expected = floe_command.run(model, [ONE], "--reference")
    np.testing.assert_array_equal(nki_kernel.run(nki_kernel.emit(model), [np.array(ONE)], expected), expected)
