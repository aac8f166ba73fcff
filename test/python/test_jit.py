"""`floe.jit` against `jax.jit`, and `floe.opt_level`."""

import re
import subprocess
from typing import NamedTuple

import floe
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from test_process import binary

X = np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 8)
W = np.linspace(2, -1, 24, dtype=np.float32).reshape(8, 3)


class Layer(NamedTuple):
    weight: jax.Array
    bias: jax.Array | None


def agree(ours, theirs):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    for actual, expected in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert isinstance(actual, jax.Array)
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)


def check(function, *args, **kwargs):
    agree(floe.jit(function)(*args, **kwargs), jax.jit(function)(*args, **kwargs))


def test_pytrees_keywords_unused_arguments_and_constants():
    captured = jnp.asarray(X.T @ X)

    def function(unused, layers, *, scale, x):
        y = x @ captured @ layers[0].weight * scale
        return {"y": y, "rest": (None, Layer(y.sum(), x), 3)}

    check(function, np.zeros(5), [Layer(jnp.asarray(W), None)], x=X.astype(np.float64), scale=0.5)


def test_no_arguments_and_no_results():
    check(lambda: jnp.arange(3))
    check(lambda x: None, X)


def test_narrow_and_wide_types():
    halves = floe.jit(lambda x: (x + x, x.astype(jnp.float8_e4m3fn)))(jnp.full(3, 1.5, jnp.bfloat16))
    assert [(each.dtype, each.tolist()) for each in halves] == [(jnp.bfloat16, [3] * 3), (jnp.float8_e4m3fn, [1.5] * 3)]
    square = floe.jit(lambda x: x * x)
    with jax.enable_x64():
        assert square(np.int64(1 << 20)).item() == 1 << 40
    assert square(np.int64(3)).dtype == np.int32


def test_an_executable_keeps_the_width_that_it_was_lowered_with():
    with jax.enable_x64():
        lowered = floe.jit(lambda x, y: (x << 20, y)).lower(np.int64(0), 0.0)
    shifted, same = lowered.compile()(np.int64(3 << 32), 0.1)
    assert (shifted.item(), same.item(), same.weak_type) == (3 << 52, 0.1, True)
    narrow = floe.jit(lambda x: x).compile(0.0)
    with jax.enable_x64():
        assert narrow(0.5).dtype == np.float32


def test_results_are_weakly_typed_where_jaxs_are():
    def function(scale, count):
        return scale * 2, scale * X, jnp.full((2, 3), count), jnp.full((0, 3), scale), scale * 1j

    ours, theirs = floe.jit(function)(2.0, 7), jax.jit(function)(2.0, 7)
    agree(ours, theirs)
    assert [each.weak_type for each in ours] == [each.weak_type for each in theirs]
    assert (ours[0] * jnp.ones(2, jnp.bfloat16)).dtype == jnp.bfloat16


def test_debugging_settings_are_ignored():
    with jax.debug_nans(), jax.disable_jit():
        ratio = floe.jit(lambda x: x / x)(0.0)
    assert np.isnan(ratio)


@pytest.mark.parametrize("donation", [{"donate_argnums": 0}, {"donate_argnames": "cache"}], ids=str)
def test_a_donated_argument_is_updated_in_place(donation):
    def append(cache, row):
        return cache.at[3].set(row)

    cache, row = jnp.zeros((1024, 128)), np.ones(128, np.float32)
    jitted = floe.jit(append, **donation)
    agree(jitted(cache, row), append(cache, row))
    assert jitted.profile(cache, row).data["hbm_write_bytes"] == row.nbytes
    assert not cache.any()


def test_spellings_of_jax():
    x = jnp.asarray(X)
    agree(
        floe.jit(lambda x: -x, static_argnums=None, static_argnames=None, donate_argnums=0, donate_argnames="x")(x), -X
    )
    assert not x.is_deleted()
    check(lambda x, tangent: x, X, np.zeros(3, jax.dtypes.float0))
    lowered = floe.jit(jnp.sin).lower(X)
    assert "loc(" in lowered.as_text(debug_info=True) and "loc(" not in lowered.as_text(debug_info=False)
    with pytest.raises(TypeError, match=re.escape("pass its .as_text(debug_info=True)")):
        floe.compile(jax.jit(jnp.sin).lower(X))
    with pytest.raises(TypeError, match=r"@floe\.opt_level"):
        floe.jit(jnp.sin, opt_level=2)


def test_a_ref_stays_inside():
    ref = jax.new_ref(jnp.zeros(3))
    for function, arguments in [(lambda given: given[...], [ref]), (lambda: ref[...], [])]:
        with pytest.raises(TypeError, match=r"jax\.Ref"):
            floe.jit(function)(*arguments)
    check(lambda x: jax.new_ref(x)[1], X)


def test_jax_may_drop_its_private_keyword(monkeypatch):
    lower = jax.stages.Traced.lower
    monkeypatch.setattr(
        jax.stages.Traced,
        "lower",
        lambda self, *, lowering_platforms: lower(self, lowering_platforms=lowering_platforms),
    )
    agree(floe.jit(lambda x: -x)(X), -X)


def test_later_options_replace_earlier_ones(recwarn):
    lowered = floe.jit(jnp.sin, dge=False, target="trn2").lower(jax.ShapeDtypeStruct((1024, 1024), jnp.float32))
    assert lowered.compile().profile().data["dge_transfers"] == 0
    assert lowered.compile(dge=True).profile().data["dge_transfers"] > 0
    assert lowered.compile(target="trn1").target == "trn1"
    assert not recwarn


def test_random_keys():
    key = jax.random.key(7)
    # This is only ops of `sdy`.
    assert (floe.jit(lambda key: key)(key) == key).item()
    assert (floe.jit(lambda keys: keys[1])(jax.random.split(key)) == jax.random.split(key)[1]).item()


def test_what_the_cpu_leaves_to_lapack():
    check(jnp.linalg.cholesky, np.array([[4, 2], [2, 3]], np.float32))


def test_a_callback_runs_only_in_the_process_that_traced_it(tmp_path):
    def count(x):
        return jax.lax.scan(lambda total, x: (jax.pure_callback(np.add, x, total, x), None), x[0], x)[0]

    compiled = floe.jit(count, target="trn2").compile(np.arange(5, dtype=np.int32))
    assert compiled(np.arange(5, dtype=np.int32)) == 10
    assert compiled.profile().data["scalar_programs"] > 0
    compiled.save(tmp_path / "count.floe")
    run = [*binary("floe"), "run", tmp_path / "count.floe", "--random-inputs", "0"]
    assert "calls back into Python" in subprocess.run(run, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    "static", [{"static_argnums": 1}, {"static_argnums": np.int64(1)}, {"static_argnames": "axis"}]
)
def test_a_static_argument_comes_by_position_or_by_name(static):
    total = floe.jit(**static)(lambda x, axis: x.sum(axis))
    agree([total(X, 0), total(X, axis=1)], [X.sum(0), X.sum(1)])
    agree(total.compile(X, 0)(X), X.sum(0))


def test_methods_and_negative_positions():
    class Model:
        @floe.jit(static_argnums=(0, -1))
        def apply(self, x, name):
            """Applies a function."""
            return getattr(jnp, name)(x)

    agree(Model().apply(X, "abs"), abs(X))
    model = Model()
    assert model.apply.compile(X, "abs") is Model.apply.compile(model, X, "abs")
    assert model.apply.profile(X, "abs").latency_us > 0
    assert "stablehlo.abs" in model.apply.lower(X, "abs").as_text()
    agree(floe.jit(model.apply, static_argnames="name")(X, "abs"), abs(X))
    assert Model.apply.__doc__ == "Applies a function."


def test_it_compiles_once_for_each_signature():
    scale = floe.jit(lambda x, factor: jax.tree.map(lambda x: x * factor, x), static_argnums=1)
    first = scale.compile(X, 2)
    assert scale.compile(X + 1, 2) is first
    assert scale.compile(jax.ShapeDtypeStruct(X.shape, X.dtype), 2) is first
    others = [scale.compile(*arguments) for arguments in [(X, 3), (W, 2), (X.astype(np.float16), 2), ([X], 2)]]
    assert len({id(each) for each in [first, *others]}) == 5


def test_lowering_needs_no_data(tmp_path):
    shapes = {"x": jax.ShapeDtypeStruct((4, 8), jnp.float32), "w": jax.ShapeDtypeStruct((8, 3), jnp.float32)}
    function = floe.jit(lambda given: given["x"] @ given["w"], target="trn2")
    lowered = function.lower(shapes)
    assert "stablehlo.dot_general" in lowered.as_text()
    assert 'floe.target = "trn2"' in lowered.as_text("walrus")
    compiled = lowered.compile(lnc=1)
    assert (compiled.target, compiled.cores) == ("trn2", 1)
    assert __file__ in [op["file"] for op in compiled.profile().data["ops"]]
    agree(compiled({"x": X, "w": W}), X @ W)

    compiled.save(tmp_path / "product.floe")
    np.testing.assert_allclose(floe.load(tmp_path / "product.floe")(W, X), X @ W, atol=1e-5)

    with pytest.raises(TypeError, match=re.escape("args[0]['w'] must be float32[8, 3], but is float32[4, 8]")):
        compiled({"x": X, "w": X})
    with pytest.raises(TypeError, match="was compiled for"):
        compiled(X, W)
    with pytest.raises(TypeError, match="has no data"):
        compiled(shapes)


def test_it_nests_in_itself_but_not_in_jax():
    inner = floe.jit(lambda x: jnp.sum(x * x))
    agree(floe.jit(jax.grad(inner))(X), 2 * X)
    with pytest.raises(TypeError, match="must be outermost"):
        jax.grad(inner)(X)
    with pytest.raises(TypeError, match="must be outermost"):
        jax.grad(lambda y: floe.jit(lambda x: jnp.sum(x * y))(X))(1.0)


def test_an_error_points_to_the_line_of_python():
    with pytest.raises(floe.CompileError) as caught:
        floe.jit(lambda x: x.astype(jnp.int2).astype(jnp.float32))(X)
    assert caught.value.diagnostics[0].file == __file__
    assert "floe.jit(lambda x: x.astype(jnp.int2)" in str(caught.value)


@floe.opt_level("skip_middle_end")
def unfused(x, name, *, power):
    return getattr(jnp, name)(x) ** power + 1


def levels(text):
    return re.findall(r'func\.func .*@(\w+)\(.*opt_level = "(\w+)"', text)


def test_opt_level_marks_one_function_and_changes_its_code():
    def model(x, part=unfused):
        return part(x, "exp", power=2) * 3

    assert levels(jax.jit(model).lower(X).as_text()) == [("unfused", "skip_middle_end")]
    marked, plain = floe.jit(model), floe.jit(lambda x: model(x, unfused.__wrapped__))
    agree([marked(X), model(X)], [plain(X)] * 2)
    assert marked.profile(X).data["executed_instructions"] > plain.profile(X).data["executed_instructions"]
    with pytest.raises(floe.OptionError, match="skip_middle_end"):
        floe.opt_level("O3")


def test_opt_level_tells_equal_static_arguments_apart():
    scale = floe.opt_level("skip_middle_end")(lambda x, factor: x * factor)
    results = [scale(np.int32(1), factor) for factor in (0, 0.0, -0.0, np.float32(0), np.float32(-0.0))]
    assert [repr(each.item()) for each in results] == ["0", "0.0", "-0.0", "0.0", "-0.0"]


def test_a_warning_about_opt_level_points_to_its_user():
    with pytest.warns(floe.CompileWarning, match=f"^{re.escape(__file__)}.*the eager mode ignores"):
        floe.jit(floe.opt_level("skip_allocators")(jnp.negative), tensorizer_mode="eager")(X)


def test_opt_level_survives_differentiation_and_batching():
    slopes = floe.jit(jax.vmap(jax.grad(lambda x: unfused(x, "tanh", power=2).sum())))
    agree(slopes(X), 2 * np.tanh(X) * (1 - np.tanh(X) ** 2))
    assert [level for _, level in levels(slopes.lower(X).as_text())] == ["skip_middle_end"] * 2
