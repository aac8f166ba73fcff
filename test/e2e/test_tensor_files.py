"""`floe run` reads and writes the files that NumPy and safetensors do, and says what is wrong with the others."""

from pathlib import Path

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


def identity(directory, *types):
    model, names = directory / "identity.mlir", [f"%x{position}" for position in range(len(types))]
    arguments, results = ", ".join(map("{}: {}".format, names, types)), ", ".join(types)
    model.write_text(f"func.func @main({arguments}) -> ({results}) {{ return {', '.join(names)} : {results} }}")
    return compile_model(model)


@pytest.fixture
def twelve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return identity(tmp_path, *["tensor<i32>"] * 12)


def numbered(pattern):
    """Twelve files that each hold their number, in a shell's order."""
    names = [pattern.format(number) for number in range(12)]
    for number, name in enumerate(names):
        Path(name).parent.mkdir(exist_ok=True)
        np.save(name, np.int32(number))
    return sorted(names)


@pytest.mark.parametrize("pattern", ["input{}.npy", "run7/input{}.npy", "arr_{}.npy", "input{:02}.npy", "x{:02}.npy"])
def test_numbered_files_bind_by_name(twelve, pattern):
    outputs = [f"output{number}.npy" for number in range(12)]
    floe("run", twelve, "--inputs", *numbered(pattern), "--outputs", *sorted(outputs))
    assert [np.load(name) for name in outputs] == list(range(12))


def test_an_archive_binds_by_name(twelve):
    np.savez("in.npz", *np.arange(12, dtype=np.int32))
    assert floe("run", twelve, "--inputs", "in.npz").splitlines()[10] == "output10: i32[] = [10]"


@pytest.mark.parametrize("pattern", ["x{}.npy", "input_{}.npy", "{}/x.npy", "layer{}_weight.npy"])
def test_other_names_in_a_shells_order_are_refused(twelve, pattern):
    names = numbered(pattern)
    assert "as a shell sorts them" in refusal(twelve, "--inputs", *names)[1][0]
    assert "as a shell sorts them" in refusal(twelve, "--random-inputs", "0", "--outputs", *names)[1][0]


def test_numbers_that_are_no_positions_say_nothing(swap, inputs):
    names = ["w512.npy", "w64.npy", "w8.npy"]
    for name, array in zip(names, inputs, strict=True):
        np.save(name, array)
    assert floe("run", swap, "--inputs", *names).startswith("output0: bf16[2, 3]")


def test_named_files_mix_with_others_but_never_clash(swap, inputs):
    for name, array in zip(["input0.npy", "b.npy", "input2.npy"], inputs, strict=True):
        np.save(name, array)
    floe(
        "run", swap, "--inputs", "input2.npy", "b.npy", "input0.npy", "--outputs", "output2.npy", "y.npy", "output0.npy"
    )
    assert_swapped([np.load(name) for name in ["output0.npy", "y.npy", "output2.npy"]], inputs)

    assert "`input0` is given twice" in refusal(swap, "--inputs", "b.npy", "input0.npy", "input2.npy")[1][0]
    assert "`input1` is missing" in refusal(swap, "--inputs", "input0.npy", "input2.npy")[1][0]
    for outputs, message in [("x output0 z", "stand for `output0`"), ("x y output3", "the last output is `output2`")]:
        status, [line] = refusal(
            swap, "--random-inputs", "0", "--outputs", *(f"{name}.npy" for name in outputs.split())
        )
        assert status == 2 and message in line


FP8 = {"f8E5M2": ml_dtypes.float8_e5m2, "f8E4M3FN": ml_dtypes.float8_e4m3fn, "f8E4M3": ml_dtypes.float8_e4m3}


@pytest.mark.parametrize("name", FP8)
def test_an_8_bit_float_is_taken_for_no_other(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    values = np.array([1.5, -3], FP8[name])
    np.save("saved.npy", values)
    np.save("raw.npy", values.view("V1"))
    own = identity(tmp_path, f"tensor<2x{name}>")
    floe("run", own, "--inputs", "saved.npy", "--outputs", "written.npy")
    np.testing.assert_array_equal(np.load("written.npy").view(FP8[name]), values)
    np.save("written.npy", np.load("written.npy"))
    for file in ["raw.npy", "written.npy"]:
        assert floe("run", own, "--inputs", file).endswith("[1.5, -3.0]\n")

    for other in FP8.keys() - {name}:
        executable = identity(tmp_path, f"tensor<2x{other}>")
        # NumPy's own files are alike for the two kinds of e4m3.
        for file in ["written.npy", "saved.npy"] if "f8E5M2" in (name, other) else ["written.npy"]:
            assert f"but the program takes {other.lower()}[2]" in refusal(executable, "--inputs", file)[1][0]


@pytest.mark.parametrize(
    "header", ["{" * 200, "{'descr': '<f4', 'shape': (2,)}", "[]"], ids=["nested", "short", "list"]
)
def test_a_header_that_describes_no_array_is_refused(swap, inputs, header):
    Path("input0.npy").write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode())
    with pytest.raises(FloeError, match="header does not describe an array"):
        floe("run", swap, "--inputs", "input0.npy")
