"""Tensors bind under the names that a model gives its arguments, as well as `input0` and so on."""

import jax
import numpy as np
import pytest
import safetensors.numpy
import xla
from floe_command import FloeError, floe
from harness import normal


def layer(params, x):
    hidden = x @ params["model.layers.0.q_proj.weight"] + params["model"]["norm"][1]["bias"]
    return hidden * params["model.layers.0.proj.weight"]


@pytest.fixture
def weights():
    """As a Hugging Face file names them."""
    return {
        "model.layers.0.q_proj.weight": normal(4, 4),
        "model.layers.0.proj.weight": normal(4, 4),
        "norm.1.bias": normal(4),
    }


@pytest.fixture
def case(tmp_path, monkeypatch, weights):
    """The lowered layer and its result. It leaves its other input in `x.npy`."""
    monkeypatch.chdir(tmp_path)
    first, second, bias = weights.values()
    params = {"model.layers.0.q_proj.weight": first, "model.layers.0.proj.weight": second}
    params["model"] = {"norm": [None, {"bias": bias}]}
    np.save("x.npy", x := normal(4, 4))
    return jax.jit(layer).lower(params, x), layer(params, x)


def compile_model(contents):
    with open("model", "wb") as file:
        file.write(contents.encode() if isinstance(contents, str) else contents)
    floe("compile", "model")


def result(*arguments):
    floe("run", *arguments, "--outputs", "y.npy")
    return np.load("y.npy")


FORMS = {
    "text": lambda lowered: lowered.as_text(debug_info=True),
    "artifact": lambda lowered: xla.to_artifact(lowered.as_text(debug_info=True)),
    "proto": lambda lowered: lowered.compiler_ir("hlo").as_serialized_hlo_module_proto(),
    "hlo_text": lambda lowered: lowered.as_text("hlo"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_of_weights_binds_whatever_else_it_holds(case, weights, form):
    lowered, expected = case
    compile_model(FORMS[form](lowered))
    spare = {"lm_head.weight": normal(4, 4), "bias": normal(4), "weight": normal(4, 4)}
    safetensors.numpy.save_file(weights | spare, "weights")
    for program in ["model.floe"], ["--reference", "model"]:
        np.testing.assert_allclose(result(*program, "--inputs", "weights", "x.npy"), expected, atol=1e-5)


def test_a_missing_input_is_listed_beside_the_spare_tensors(case, weights):
    compile_model(FORMS["text"](case[0]))
    weights["norm.2.bias"] = weights.pop("norm.1.bias")
    safetensors.numpy.save_file(weights, "weights")
    with pytest.raises(FloeError) as caught:
        result("model.floe", "--inputs", "weights", "x.npy")
    assert "error: `params['model']['norm'][1]['bias']` is missing: the program takes f32[4]" in caught.value.stderr
    assert "inputs that no tensor names (1): `params['model']['norm'][1]['bias']`" in caught.value.stderr
    assert "tensors that name no input (1): `norm.2.bias`" in caught.value.stderr


@pytest.mark.parametrize(
    ("tensors", "expected"),
    [
        ({"input0": 5, "input1": 3}, 2),
        ({"input1": 5, "input2": 3}, 2),
        ({"input0": 5, "input2": 3}, 2),
        ({"arr_1": 5, "arr_0": 3}, -2),
    ],
)
def test_a_name_that_looks_like_a_position(case, tensors, expected):
    compile_model(xla.export(lambda input1, input2: input1 - input2, np.int32(0), np.int32(0)))
    np.savez("in.npz", **{name: np.int32(value) for name, value in tensors.items()})
    assert result("model.floe", "--inputs", "in.npz") == expected


def test_npy_files_bind_by_name_only_if_all_have_one(case):
    compile_model(xla.export(lambda a, b: a - b, np.int32(0), np.int32(0)))
    for name, value in {"a": 5, "b": 3, "c": 1}.items():
        np.save(name, np.int32(value))
    assert result("model.floe", "--inputs", "b.npy", "a.npy") == 2
    assert result("model.floe", "--inputs", "b.npy", "c.npy") == 2
