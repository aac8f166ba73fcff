"""`floe compare` and `floe.compare`."""

import json

import floe
import numpy as np
import pytest
from floe_command import FloeError, compile_model, profile
from floe_command import floe as command
from neff_encoder import doubling, neff, trace_of_doubling

MODEL = """
!x = tensor<256x256xTYPE>
func.func @main(%x: !x, %w: !x) -> !x {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, !x) -> !x
      loc("jit(NAME)/product"("m.py":LINE:1))
  %z = stablehlo.LAST %y : !x loc("jit(NAME)/LAST"("m.py":9:1))
  return %z : !x
}"""


def variant(folder, **words):
    text = MODEL
    for word, value in words.items():
        text = text.replace(word, value)
    (model := folder / f"{words['NAME']}.mlir").write_text(text)
    return compile_model(model)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The edit narrows the type, renames the function, moves the product, and replaces the last op."""
    folder = tmp_path_factory.mktemp("pair")
    wide = variant(folder, NAME="wide", TYPE="f32", LINE="3", LAST="tanh")
    return wide, variant(folder, NAME="narrow", TYPE="bf16", LINE="5", LAST="exponential")


def test_the_figures_are_the_two_profiles(pair):
    comparison, (a, b) = json.loads(command("compare", *pair, "--json")), map(profile, pair)
    assert comparison["a"] == {"name": str(pair[0]), **a} and comparison["b"] == {"name": str(pair[1]), **b}
    assert comparison["latency_change_percent"] == pytest.approx(100 * (b["latency_us"] / a["latency_us"] - 1))
    figures = {figure["key"]: figure for figure in comparison["figures"]}
    assert figures["hbm_read_bytes"]["change_percent"] == pytest.approx(-50, abs=1)
    for engine in a["engines"]:
        figure = figures[f"engines.{engine}.busy_us"]
        assert [figure["a"], figure["b"]] == [side["engines"][engine]["busy_us"] for side in (a, b)]


def test_ops_are_matched_across_an_edit_and_their_changes_add_up(pair):
    comparison = floe.compare(*pair).data
    ops = {op["op"]: [op[side] and op[side]["source"] for side in "ab"] for op in comparison["ops"]}
    assert ops == {"product": ["m.py:3", "m.py:5"], "tanh": ["m.py:9", None], "exponential": [None, "m.py:9"]}
    changes = [op["change_us"] for op in comparison["ops"]]
    assert changes == sorted(changes, key=abs, reverse=True)
    assert sum(changes) == pytest.approx(comparison["b"]["latency_us"] - comparison["a"]["latency_us"])


def test_an_op_that_is_put_before_others_of_its_name_is_the_new_one():
    def before(x, small):
        y = x @ x
        return y[:128] @ x, small

    def after(x, small):
        small = small @ small
        y = x @ x
        return y[:128] @ x, small

    arrays = np.ones((512, 512), np.float32), np.ones((8, 8), np.float32)
    comparison = floe.compare(*(floe.jit(function).profile(*arrays) for function in (before, after)))
    new = [op["b"]["source"] for op in comparison.data["ops"] if op["op"] == "dot_general" and not op["a"]]
    assert new == [f"test_comparison.py:{after.__code__.co_firstlineno + 1}"]
    assert "Collectives" not in str(comparison)


def test_python_takes_executables_and_profiles_and_says_the_same(pair):
    wide, narrow = map(floe.load, pair)
    report = command("compare", *pair)
    assert f"{floe.compare(*pair)}\n" == report and "m.py:3 -> m.py:5" in report
    assert floe.compare(wide, narrow.profile()).change_percent == floe.compare(*pair).change_percent < 0
    with pytest.raises(TypeError, match="not int"):
        floe.compare(wide, 3)


def test_a_change_that_rounds_to_nothing_is_left_blank():
    x = np.ones((1024, 1024), np.float32)
    comparison = floe.compare(floe.jit(lambda x: x * 2).profile(x), floe.jit(lambda x, y: x * y).profile(x, 2.0))
    [read] = (figure for figure in comparison.data["figures"] if figure["key"] == "hbm_read_bytes")
    assert 0 < read["change_percent"] < 0.05
    assert "+0.0%" not in str(comparison)


def test_the_gate_fails_only_over_its_limit(pair):
    loss = floe.compare(*reversed(pair)).change_percent
    command("compare", *reversed(pair), "--fail-over", f"{loss + 0.01}")
    command("compare", pair[0], pair[0], "--fail-over", "0")
    for arguments in [(*reversed(pair), "--fail-over", f"{loss - 0.01}%"), (*pair, "--fail-over", "-99")]:
        with pytest.raises(FloeError, match=r"exited with 1:\n.*error: the latency went from .* over the limit"):
            command("compare", *arguments)
    with pytest.raises(FloeError, match=r"exited with 2:\n.*must be a percentage"):
        command("compare", *pair, "--fail-over", "nan")
    with pytest.raises(floe.SlowerError, match=r"over the limit of [+]1%"):
        floe.compare(*reversed(pair), fail_over=1)


def test_any_two_kinds_compare(pair, tmp_path):
    (tmp_path / "neff").write_bytes(neff(doubling()))
    (tmp_path / "trace").write_bytes(trace_of_doubling())
    kinds = [pair[0], tmp_path / "neff", tmp_path / "trace"]
    for a, b in zip(kinds, [*kinds[1:], kinds[0]], strict=True):
        comparison = json.loads(command("compare", a, b, "--json", "--html", tmp_path / "page.html"))
        assert comparison == floe.compare(a, b).data
        assert [comparison[side]["latency_us"] for side in "ab"] == [profile(it)["latency_us"] for it in (a, b)]
    report = command("compare", *kinds[1:])
    assert "A is simulated and B is measured" in report
    assert next(line for line in report.splitlines() if line.startswith("Read")).endswith("unknown")


def test_a_model_is_refused_by_name(pair):
    with pytest.raises(FloeError, match=r"exited with 1:\n.*narrow.mlir"):
        command("compare", pair[0], pair[1].with_suffix(".mlir"))
