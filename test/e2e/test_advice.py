"""The profile's advice. Each case follows a remedy, which must then shorten the program and be given no more."""

import floe
import jax
import jax.numpy as jnp
import numpy as np
import pytest


def shaped(dtype, *shapes):
    return [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]


def advice(profile, lever):
    return [point for op in profile.data["ops"][:3] for point in op["advice"] if point["lever"] == lever]


def assert_helps(before, after, lever, words):
    assert any(words in f"{point['finding']} {point['remedy']}" for point in advice(before, lever)), before
    assert after.latency_us < 0.9 * before.latency_us
    assert not any(words in f"{point['finding']} {point['remedy']}" for point in advice(after, lever)), after


def test_a_narrower_type():
    function, shapes = floe.jit(lambda x, w: x.T @ w), [(1024, 512), (1024, 512)]
    before = function.profile(*shaped(np.float32, *shapes))
    assert before.data["ops"][0]["bound"] == "Tensor" and "`--auto-cast matmult`" in str(before)
    assert_helps(before, function.profile(*shaped(jnp.bfloat16, *shapes)), "type", "matmuls are in fp32")


def test_another_layout():
    before = floe.jit(lambda x, weights: x.T @ weights.T).profile(*shaped(jnp.bfloat16, (1024, 128), (4096, 1024)))
    after = floe.jit(lambda x, weights: x.T @ weights).profile(*shaped(jnp.bfloat16, (1024, 128), (1024, 4096)))
    assert_helps(before, after, "layout", "It transposes `weights`")


def test_an_input_that_is_needed_in_both_orders():
    [shape] = shaped(jnp.bfloat16, (1024, 1024))
    before = floe.jit(lambda a: a @ a.T @ a).profile(shape)
    after = floe.jit(lambda a, turned: (turned.T @ turned).T @ a).profile(shape, shape)
    assert_helps(before, after, "layout", "pass both orders")


@pytest.mark.parametrize(
    ("slow", "quick", "words"),
    [(np.int32, np.float32, "Tensor has no integers"), (jnp.float8_e4m3fn, jnp.float8_e5m2, "The engines lack")],
)
def test_the_work_around_a_matmul_is_blamed_on_its_type(slow, quick, words):
    before, after = (floe.jit(jnp.matmul).profile(*shaped(dtype, (512, 512), (512, 512))) for dtype in (slow, quick))
    assert_helps(before, after, "type", words)
    assert words in before.data["ops"][0]["advice"][0]["finding"] and not advice(before, "formula")


def test_donation():
    def update(cache, row, at):
        return jax.lax.dynamic_update_slice(cache, row, (at, 0))

    arguments = *shaped(np.float32, (2048, 512), (1, 512)), np.int32(0)
    before, after = (floe.jit(update, donate_argnums=given).profile(*arguments) for given in [(), 0])
    assert_helps(before, after, "donation", "It copies `cache`")


def test_a_flag():
    arguments = shaped(jnp.bfloat16, (1024, 1024), (1024, 1024))
    before, after = (floe.jit(lambda x, w: x.T @ w, target="trn2", lnc=lnc).profile(*arguments) for lnc in (1, 2))
    assert_helps(before, after, "flag", "`--lnc 2`")


def test_the_planners_way_out_of_a_scalar_program():
    with jax.enable_x64():
        before, after = (floe.jit(jnp.exp).profile(*shaped(dtype, (64, 64))) for dtype in (np.float64, np.float32))
    assert_helps(before, after, "fallback", "the engines have no type f64")


def test_what_many_small_ops_have_in_common_comes_first():
    def layers(x, weights):
        for number, weight in enumerate(weights):
            with jax.named_scope(f"layer{number}"):
                x = weight.T @ x
        return x

    [x], weights = shaped(jnp.bfloat16, (512, 8)), shaped(np.float32, *6 * [(512, 512)])
    profile = floe.jit(layers, auto_cast="all").profile(x, weights)
    first = profile.data["shared_advice"][0]
    assert (first["lever"], first["ops"]) == ("type", 6) and first["critical_us"] > profile.latency_us / 2
    assert "Advice\n6 ops, such as layer" in str(profile)


def test_only_what_the_model_chose_is_blamed_on_it():
    [wide], [words] = shaped(jnp.bfloat16, (16384, 256)), shaped(np.int32, (512, 512))
    assert advice(floe.jit(lambda x: x[:, :8] * 2).profile(wide), "layout")
    assert not advice(floe.jit(jax.nn.softmax).profile(*shaped(jnp.bfloat16, (4, 32000))), "layout")
    assert advice(floe.jit(lambda x: x * x * x).profile(words), "type")
    assert not advice(floe.jit(lambda: jnp.arange(1 << 18) ** 3).profile(), "type")


@pytest.mark.parametrize("target", ["trn1", "trn2"])
def test_nothing_is_advised_that_the_program_has_already(target):
    function = floe.jit(lambda x: jnp.tanh(x) * 2, target=target, donate_argnums=0)
    profile = function.profile(*shaped(jnp.bfloat16, (1024, 2048)))
    assert not any(advice(profile, lever) for lever in ["type", "layout", "donation", "flag"]), profile
    for op in profile.data["ops"]:
        assert all(0 < point["critical_us"] <= op["critical_us"] * (1 + 1e-9) for point in op["advice"])


def test_no_remedy_that_cannot_be_followed():
    def recurrence(h, w):
        return jax.lax.scan(lambda h, _: (jnp.tanh(h @ w), None), h, None, 50)[0]

    chain = floe.jit(recurrence, target="trn2", lnc=1).profile(*shaped(np.float32, (128, 128), (128, 128)))
    assert "--lnc 2" not in str(chain)
    product = floe.jit(jnp.matmul).profile(*shaped(np.complex64, (256, 256), (256, 256)))
    assert "matmuls are in fp32" in str(product) and "bfloat16 operands" not in str(product)
