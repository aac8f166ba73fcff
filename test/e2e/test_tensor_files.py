"""`floe run` reads and writes the files that NumPy and safetensors do, and says what is wrong with the others."""

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from floe_command import FloeError, compile_model, floe
from harness import integers, normal

SWAP = """
func.func @main(%a: tensor<2x3x4xf32>, %b: tensor<5xi16>, %c: tensor<2x3xbf16>)
    -> (tensor<2x3xbf16>, tensor<5xi16>, tensor<2x3x4xf32>) {
  return %c, %b, %a : tensor<2x3xbf16>, tensor<5xi16>, tensor<2x3x4xf32>
}
"""


@pytest.fixture(scope="module")
def swap(tmp_path_factory):
    model = tmp_path_factory.mktemp("swap") / "swap.mlir"
    model.write_text(SWAP)
    return compile_model(model)


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [normal(2, 3, 4), integers(5, dtype=np.int16), normal(2, 3, dtype=ml_dtypes.bfloat16)]


def named(arrays):
    return {f"input{position}": array for position, array in enumerate(arrays)}


def assert_swapped(outputs, inputs):
    for output, given in zip(outputs, inputs[::-1], strict=True):
        assert output.dtype == given.dtype or output.dtype.kind == "V"
        np.testing.assert_array_equal(output.view(given.dtype), given)


@pytest.mark.parametrize(
    "save",
    [
        lambda arrays: np.savez("in.npz", *arrays),
        lambda arrays: np.savez_compressed("in.npz", **named(arrays)),
        lambda arrays: np.savez("in.npz", *map(np.asfortranarray, arrays)),
        lambda arrays: np.savez("in.npz", arrays[0].astype(">f4"), arrays[1].astype(">i2"), arrays[2]),
        lambda arrays: safetensors.numpy.save_file(named(arrays), "in.npz"),
    ],
    ids=["positional", "compressed", "fortran", "big_endian", "misnamed_safetensors"],
)
def test_one_file(swap, inputs, save):
    save(inputs)
    floe("run", swap, "--inputs", "in.npz", "--outputs", "out.npz")
    with np.load("out.npz") as outputs:
        assert_swapped([outputs[f"output{position}"] for position in range(3)], inputs)


def test_a_file_for_each_tensor(swap, inputs):
    given, produced = ["a.npy", "b.npy", "c.npy"], ["x.npy", "y.npy", "z.npy"]
    for name, array in zip(given, inputs, strict=True):
        np.save(name, array)
    floe("run", swap, "--inputs", *given, "--outputs", *produced)
    assert_swapped([np.load(name) for name in produced], inputs)


def test_random_inputs_follow_the_seed(swap):
    first, again, other = (floe("run", swap, "--random-inputs", seed) for seed in "112")
    assert first == again != other
    assert first.startswith("output0: bf16[2, 3] = [")


def refusal(*arguments):
    with pytest.raises(FloeError) as caught:
        floe("run", *arguments)
    return caught.value.status, caught.value.stderr.splitlines()


def test_every_mismatch_is_reported_and_the_older_output_stays(swap, inputs, tmp_path):
    tensors = {"input0": inputs[0].astype(np.float64), "input1": inputs[1][:4], "weights": inputs[2]}
    safetensors.numpy.save_file(tensors, "in")
    (tmp_path / "out").write_text("older")
    assert refusal(swap, "--inputs", "in", "--outputs", "out") == (
        1,
        [
            "in: error: the program has no input called `weights`",
            "in: error: `input0` is f64[2, 3, 4], but the program takes f32[2, 3, 4]",
            "in: error: `input1` is i16[4], but the program takes i16[5]",
            "in: error: `input2` is missing: the program takes bf16[2, 3]",
            "note: the program takes 3 inputs, input0: f32[2, 3, 4], input1: i16[5], input2: bf16[2, 3]",
        ],
    )
    assert (tmp_path / "out").read_text() == "older"


def test_an_array_of_objects_is_not_unpickled(swap, inputs):
    np.save("objects.npy", np.array([{}]))
    status, [message] = refusal(swap, "--inputs", "objects.npy")
    assert (status, message) == (1, "objects.npy: error: the array holds `|O`, which is not a type of number")


def test_no_output_is_written_unless_all_can_be(swap, inputs, tmp_path):
    assert refusal(swap, "--random-inputs", "0", "--outputs", "x.npy")[0] == 2
    assert refusal(swap, "--random-inputs", "0", "--outputs", "x.npy", "y.npy", "missing/z.npy")[0] == 1
    assert list(tmp_path.iterdir()) == []
