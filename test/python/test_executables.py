"""`floe.compile`, its options and its errors, and what an executable does."""

import html
import json
import logging
import os
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor

import floe
import ml_dtypes
import numpy as np
import pytest
from floe._options import to_flags
from programs import ADD, DRAW, ENDLESS, identity
from test_process import binary

X = np.arange(32, dtype=np.float32).reshape(4, 8)


def command(*arguments, **settings):
    words = [os.environ.get("FLOE", "floe"), *arguments]
    return subprocess.run(words, check=True, capture_output=True, text=True, **settings).stdout


@pytest.fixture(scope="module")
def add():
    return floe.compile(ADD)


@pytest.fixture
def model(tmp_path):
    (tmp_path / "add.mlir").write_text(ADD)
    return tmp_path / "add.mlir"


def test_a_model_is_text_bytes_or_a_path(model):
    for given in (ADD, ADD.encode(), model, str(model)):
        np.testing.assert_array_equal(floe.compile(given)(X, X), 2 * X)
    with pytest.raises(FileNotFoundError):
        floe.compile("missing.mlir")
    with pytest.raises(TypeError, match=r"floe\.jit takes a function"):
        floe.compile(abs)


def test_the_command_and_the_package_make_the_same_files(model, tmp_path):
    ours, theirs = tmp_path / "ours.floe", tmp_path / "theirs.floe"
    floe.compile(model, target="trn2", lnc=1).save(ours)
    command("compile", model, "--target=trn2", "--lnc=1", "-o", theirs)
    assert ours.read_bytes() == theirs.read_bytes()

    loaded = floe.load(theirs)
    assert repr(loaded) == "<floe.Executable for trn2: (float32[4, 8], float32[4, 8]) -> (float32[4, 8])>"
    assert loaded.cores == 1
    np.testing.assert_array_equal(loaded(X, X), 2 * X)
    assert loaded.disassemble() == command("disasm", theirs)
    for level in ("penguin", "nki"):
        assert floe.emit(model, level) == command("compile", model, "--emit", level)


def test_a_profile_is_that_of_the_command(add, tmp_path):
    add.save(tmp_path / "add.floe")
    report = command("profile", "add.floe", "--trace", "theirs.json", "--html", "theirs.html", cwd=tmp_path)
    profile = add.profile()
    profile.save_trace(tmp_path / "ours.json")
    profile.save_html(tmp_path / "ours.html")
    assert f"{profile}\n" == report
    assert profile.data == json.loads(command("profile", "add.floe", "--json", cwd=tmp_path))
    assert 0 < profile.roofline_us < profile.latency_us == profile.data["latency_us"]
    for suffix in ("json", "html"):
        assert (tmp_path / f"ours.{suffix}").read_bytes() == (tmp_path / f"theirs.{suffix}").read_bytes()
    _, page, rest = profile._repr_html_().partition("srcdoc=")[2].split('"')
    assert (html.unescape(page), rest) == (profile.html(), "></iframe>")
    with pytest.raises(ValueError, match="must be 0 or more"):
        profile.report(-1)


def test_every_element_type_keeps_its_bits():
    dtypes = {
        **{
            f"{name}{bits}": f"{kind}{bits // 8}"
            for name, kind in (("i", "i"), ("ui", "u"))
            for bits in (8, 16, 32, 64)
        },
        **{"f16": np.float16, "f32": np.float32, "f64": np.float64, "complex<f32>": np.complex64, "i1": np.bool_},
        **{"bf16": ml_dtypes.bfloat16, "f8E5M2": ml_dtypes.float8_e5m2},
        **{"f8E4M3": ml_dtypes.float8_e4m3, "f8E4M3FN": ml_dtypes.float8_e4m3fn},
    }
    # The transpose is not contiguous.
    inputs = [X.astype(dtype).T for dtype in dtypes.values()]
    outputs = floe.compile(identity(*(f"tensor<8x4x{name}>" for name in dtypes)))(*inputs)
    for output, given in zip(outputs, inputs, strict=True):
        assert (output.dtype, output.shape, output.tobytes()) == (given.dtype, given.shape, given.tobytes())
        assert output.flags.writeable


def test_any_byte_but_zero_is_true():
    given = np.uint8([0, 1, 2, 255]).view(bool)
    assert floe.compile(identity("tensor<4xi1>"))(given).tobytes() == bytes([0, 1, 1, 1])


def test_python_numbers_and_empty_arrays():
    program = floe.compile(identity("tensor<i32>", "tensor<bf16>", "tensor<0x3xf32>"))
    nothing = np.zeros((0, 3), np.float32)
    count, half, empty = program(7, 0.5, nothing)
    assert (count, half, empty.shape) == (7, 0.5, (0, 3))
    with pytest.raises(TypeError, match=r"input0 must be int32\[\], but is float64\[\]"):
        program(7.5, 0.5, nothing)


def test_wrong_inputs_are_all_named(add):
    with pytest.raises(
        TypeError, match=r"input0 .* is float64\[4, 8\]\ninput1 must be float32\[4, 8\], but is float32\[8, 4\]"
    ):
        add(X.astype(np.float64), X.T)
    with pytest.raises(TypeError, match="takes 2 inputs, not 1"):
        add(X)


@pytest.mark.parametrize(
    ("options", "key", "value"),
    [
        ({"target": "trn2n"}, "target", "trn2"),
        ({"target": "trn2", "lnc": 1}, "cores", 1),
        ({"auto_cast": "matmult", "auto_cast_type": "fp16"}, "auto_cast", ["matmult", "fp16"]),
        ({"verify": "static"}, "verify", "static"),
        ({"verify": True, "tolerance": (1.5, 0.25)}, "tensorizer.tolerance", [1.5, 0.25]),
        ({"optlevel": 0}, "driver.optlevel", "0"),
        ({"dge": False}, "driver.dge_levels", []),
        ({"layer_unroll_factor": 2}, "driver.layer_unroll_factor", 2),
        ({"tensorizer_mode": "eager"}, "tensorizer.mode", "eager"),
        ({"tritium": False}, "tensorizer.options", ["no-enable-tritium-loopfusion"]),
        ({"autotune": True}, "tensorizer.options", ["internal-autotune"]),
        ({"backend_optlevel": 0}, "walrus.opt_level", 0),
        ({"allocator": "lsa"}, "walrus.allocator", "lsa"),
        ({"loops_in_backend": True}, "walrus.opt_level", 6),
        ({"smt_allocation": True}, "walrus.opt_level", 7),
        ({"flags": "--target trn1", "target": "trn2"}, "target", "trn1"),
    ],
)
def test_each_option_sets_its_dial(options, key, value):
    found = json.loads(command("explain", "--json", *to_flags(options)))
    for part in key.split("."):
        found = found[part]
    assert found == value


def test_bad_options_are_named():
    with pytest.raises(TypeError, match=r"no option 'traget'\. Did you mean 'target'"):
        floe.compile(ADD, traget="trn2")
    for options in ({"target": "trn9"}, {"tensorizer_mode": "eagre"}, {"tolerance": 3}, {"flags": "--nonsense"}):
        with pytest.raises(floe.OptionError, match=f"^{next(iter(options))}="):
            floe.compile(ADD, **options)
    with pytest.raises(floe.OptionError, match=r"^flags='--help': it does not plan a compile"):
        floe.compile(ADD, flags="--help")
    with pytest.raises(ValueError, match="2 cores are asked for"):
        floe.compile(ADD, target="trn1", lnc=2)
    with pytest.raises(floe.OptionError, match="hlo, penguin, walrus, neuron, nki"):
        floe.emit(ADD, "assembly")


def test_remarks_are_warnings_and_findings_are_logged(caplog):
    with pytest.warns(floe.CompileWarning, match="had no effect") as caught, caplog.at_level(logging.INFO, "floe"):
        floe.compile(ADD, auto_cast_type="fp16", verify=True)
    assert caught[0].filename == __file__
    assert "matches the reference's" in caplog.text


def test_an_error_carries_its_diagnostic():
    with pytest.raises(floe.CompileError) as caught:
        floe.compile(ADD.replace("4x8", "?x8"))
    fault = pickle.loads(pickle.dumps(caught.value)).diagnostics[0]
    assert (fault.file, "dynamic" in fault.message, bool(fault.help)) == ("<model>", True, True)
    assert str(caught.value).startswith(f"<model>:{fault.line}:{fault.column}: error: {fault.message}")
    assert ADD.replace("4x8", "?x8").splitlines()[fault.line - 1] in str(caught.value)


def test_deep_nesting_has_the_stack_that_it_needs():
    nested = "[" * 990 + "]" * 990
    assert floe.compile(f"module attributes {{x.nested = {nested}}} {{{ADD}}}").target == "trn1"


def test_bad_files(add, model, tmp_path):
    with pytest.raises(floe.LoadError, match=r"cannot load .*add\.mlir"):
        floe.load(model)
    with pytest.raises(OSError, match="its directory does not exist"):
        add.save(tmp_path / "missing" / "add.floe")


def test_a_path_need_not_be_utf8(model):
    path = model.rename(model.with_name(os.fsdecode(b"\xff")))
    floe.compile(path).save(path)
    assert floe.load(path).target == "trn1"


def test_a_program_that_does_not_end_is_stopped():
    endless = floe.compile(ENDLESS)
    endless.max_instructions = 1000
    with pytest.raises(floe.SimulationError, match="1000"):
        endless(0)


def test_threads_compile_and_run_at_once():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda scale: floe.compile(ADD)(X, scale * X), range(4)))
    np.testing.assert_array_equal(results, [(1 + scale) * X for scale in range(4)])


def test_calls_draw_new_numbers_and_a_seed_repeats_them(tmp_path):
    executable = floe.compile(DRAW)
    executable.save(tmp_path / "draw.floe")
    loaded = floe.load(tmp_path / "draw.floe")
    assert (loaded.inputs, len(loaded.outputs)) == ((), 1)

    floe.seed(7)
    first = np.stack([executable(), executable(), loaded()])
    assert len(np.unique(first)) == first.size
    floe.seed(7)
    # Neither of these takes a turn.
    loaded.profile()
    floe.compile(identity("tensor<f32>"))(1.0)
    np.testing.assert_array_equal([loaded(), loaded(), executable()], first)

    subprocess.run([*binary("floe"), "run", "draw.floe", "--seed", "7", "--outputs", "y.npy"], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), first[0])
    with pytest.raises(ValueError, match="the seed is -1"):
        floe.seed(-1)


def test_a_kernel_is_held_to_the_rules_of_the_target_asked_for():
    kernel = "func.func @main() { %tile = walrus.alloc at 200000 : sbuf<128x4xf32> return }"
    assert floe.compile(kernel, target="trn2").target == "trn2"
    with pytest.raises(floe.CompileError, match="180224"):
        floe.compile(kernel)
