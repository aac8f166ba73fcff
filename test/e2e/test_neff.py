"""The commands take a NEFF or a device's trace, and refuse a damaged one by name and place."""

import json
import subprocess

import floe
import numpy as np
import pytest
import safetensors.numpy
from floe_command import FLOE, FloeError
from floe_command import floe as command
from neff_encoder import (
    ADD,
    ENGINES,
    F32,
    Core,
    doubling,
    members_of,
    neff,
    ntff,
    pack,
    pattern,
    sbuf,
    side,
    slot,
    trace_of_doubling,
)

X = np.random.default_rng(0).standard_normal((128, 64), np.float32)
TERM = side("from", "x", "float32", 0, [256, 128], [1, 256])


@pytest.fixture
def saved(tmp_path):
    """The names tell nothing, since files are told apart by content."""

    def save(data, name="file"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def refusal(*arguments):
    with pytest.raises(FloeError) as caught:
        command(*arguments)
    assert caught.value.status == 1
    return caught.value.stderr


def test_tensors_keep_their_names(saved, tmp_path):
    path, given, produced = saved(neff(doubling())), tmp_path / "in.safetensors", tmp_path / "out.safetensors"
    safetensors.numpy.save_file({"x": X}, given)
    command("run", path, "--inputs", given, "--outputs", produced)
    np.testing.assert_array_equal(safetensors.numpy.load_file(produced)["y"], 2 * X)

    np.save(tmp_path / "x.npy", X)
    assert command("run", path, "--inputs", tmp_path / "x.npy").startswith("y: f32[128, 64]")
    safetensors.numpy.save_file({"input0": X}, given)
    assert "`x` is missing" in refusal("run", path, "--inputs", given)


def test_python_loads_one_and_saves_it_in_its_own_format(saved, tmp_path):
    loaded = floe.load(saved(neff(doubling())))
    assert (loaded.target, loaded.input_names, loaded.output_names) == ("trn2", ("x",), ("y",))
    loaded.save(tmp_path / "program.floe")
    again = floe.load(tmp_path / "program.floe")
    assert again.disassemble() == loaded.disassemble()
    np.testing.assert_array_equal(again(x=X), 2 * X)
    with pytest.raises(TypeError, match="by name"):
        again(z=X)


def test_two_cores_share_tensors_by_name_and_an_idle_one_does_not_count(saved):
    assert floe.load(saved(neff(doubling(), Core()))).cores == 1
    second = Core()
    second.tensor("x", "input", (128, 64))
    second.tensor("z", "output", (128, 64))
    second.load("x", 0)
    second.store("z", 0)
    both = floe.load(saved(neff(doubling(), second)))
    assert both.cores == 2
    np.testing.assert_array_equal(both(X), [2 * X, X])


def sum_of_two_loads(second_queue):
    """It waits only for the later."""
    core = Core()
    for name, kind in (("a", "input"), ("b", "input"), ("y", "output")):
        core.tensor(name, kind, (128, 64))
    core.load("a", 0)
    core.load("b", 256, queue=second_queue, wait=None)
    a, b, y = (pattern(3, sbuf(byte), (1, 64)) for byte in (0, 256, 512))
    core.add("dve", 0x41, {12: F32 << 4 | F32, 13: F32, 14: ADD, 15: 128, 16: a, 32: b, 48: y})
    core.store("y", 512)
    return neff(core)


def test_a_queue_is_first_in_first_out(saved):
    assert "no races" in command("check", saved(sum_of_two_loads("qIO")))
    assert "race: vector instruction 1" in refusal("check", saved(sum_of_two_loads("qOther")))


@pytest.mark.parametrize(("between", "is_safe"), [(6, False), (7, True)])
def test_an_engine_needs_no_wait_for_what_has_left_its_pipeline(saved, between, is_safe):
    core = Core()
    for number in range(1 + between):
        core.add("dve", 0x49, {28: 1, 32: F32, 34: 1, 44: pattern(4, sbuf(4 * number))}, wait=None)
    core.add("dve", 0x46, {12: pattern(4, 0), 32: F32, 33: F32, 34: 1, 44: pattern(4, sbuf(100))}, wait=None)
    path = saved(neff(core))
    assert "no races" in command("check", path) if is_safe else "race" in refusal("check", path)


def test_check_finds_a_deadlock_and_an_unwritten_read(saved):
    core = doubling()
    core.code["act"].append(slot(0xA0, wait=(99, 1)))
    assert "deadlock" in refusal("check", saved(neff(core)))
    core = doubling()
    core.transfers["sp"][0]["desc"][0]["to_off"] = 1024
    assert "which nothing has written" in refusal("check", saved(neff(core)))


@pytest.mark.parametrize(
    ("instruction", "reason"),
    [
        (slot(0x77), "instruction 2 of sg00/Activation.bin: Floe does not know the opcode 0x77"),
        (slot(0x23, {50: 9}), "instruction 2 of sg00/Activation.bin (load table): byte 50 is 0x09"),
        (slot(0xA4, {4: 0x85}), "its wait mode, at byte 4, is 0x85"),
        (slot(0x02), "Floe does not know the element type 0"),
        (slot(0x01, {32: F32, 44: 0xF5}), "its mask of rows, at byte 44, is 0xf5"),
        (slot(0x6D), "only directly before the instruction that uses what it loads; it is listed as scalar's 1"),
    ],
)
def test_what_is_unknown_is_refused_and_the_rest_is_still_printed(saved, instruction, reason):
    core = doubling()
    core.code["act"].append(instruction)
    path = saved(neff(core))
    for name in ("profile", "check", "disasm"):
        assert reason in refusal(name, path)
    listing = subprocess.run([FLOE, "disasm", path], capture_output=True, text=True, check=False).stdout
    assert "opaque [" in listing
    assert "tensor_tensor" in listing


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"from_off": 4}, "touches bytes 4..32772 of a variable that has 32768"),
        ({"from_steps": [1, -256]}, "out of bounds"),
        ({"to_off": 229376}, "out of bounds"),
        ({"to_sizes": [256, 64]}, "writes 4096 elements, but reads 8192"),
        ({"from_sizes": [256, 2**40], "from_steps": [1, 0]}, "too many elements"),
        ({"from": "nothing"}, 'no variable "nothing"'),
        ({"saturate": True}, "unknown field `saturate`"),
        ({"transpose_op": "WZXY"}, "only one of `transpose_op` and `transpose_shape`"),
        ({"from_off": None}, "its source lacks one of"),
        ({"from_dtype": "nonsense"}, 'the element type "nonsense" is unknown'),
        ({"op": "fma", "from_arr": [TERM] * 16}, "it has 17 sources"),
        ({"op": "add", "from_arr": [TERM | {"scale": 3.0}]}, "only an `fma` has a `scale`"),
    ],
)
def test_a_bad_descriptor_is_refused(saved, change, reason):
    core = doubling()
    core.transfers["sp"][0]["desc"][0].update(change)
    assert reason in refusal("profile", saved(neff(core)))


def test_a_bad_transfer_or_queue_is_refused(saved):
    twice, keyed, queued = doubling(), doubling(), doubling()
    twice.code["sp"].append(twice.code["sp"][-1])
    assert "no transfer 1 that is yet to start" in refusal("check", saved(neff(twice)))
    keyed.transfers["sp"][0]["remote_semaphores"] = [1]
    assert "unknown field `remote_semaphores`" in refusal("check", saved(neff(keyed)))
    queued.queues["qIO"]["reorder"] = True
    assert "unknown field `reorder`" in refusal("check", saved(neff(queued)))


def test_a_constant_that_is_cut_is_refused(saved):
    core = doubling()
    core.constant("c", X)
    core.files["c.npy"] = core.files["c.npy"][:-64]
    assert "its shape needs" in refusal("check", saved(neff(core)))


@pytest.mark.parametrize(("name", "file"), [("../y", "out.npz"), ("__metadata__", "out.safetensors")])
def test_a_name_that_a_format_would_misread_is_refused(saved, tmp_path, name, file):
    core = doubling()
    core.tensor(name, "output", (128, 64))
    core.store(name, sbuf(0))
    assert "cannot be called" in refusal("run", saved(neff(core)), "--random-inputs=0", "-o", tmp_path / file)
    assert not (tmp_path / file).exists()


def test_a_damaged_container_is_refused(saved):
    whole, members = neff(doubling()), members_of(doubling())
    assert "cut short" in refusal("check", saved(whole[:-200]))
    assert "damaged" in refusal("check", saved(whole[:1200] + bytes([whole[1200] ^ 1]) + whole[1201:]))
    assert "major version 3" in refusal("check", saved(whole[:24] + b"\x03" + whole[25:]))
    assert "sunda (trn1)" in refusal("check", saved(neff(doubling(), target="mariana")))
    assert "ends within an instruction" in refusal("check", saved(pack(members | {"sg00/PE.bin": bytes(70)})))
    codeless = members["sg00/def.json"].replace(b"dve_instr", b"dve_code")
    assert "names no code for vector" in refusal("check", saved(pack(members | {"sg00/def.json": codeless})))
    del members["sg00/DVE.bin"]
    assert 'no member "sg00/DVE.bin"' in refusal("check", saved(pack(members)))


def test_what_it_unpacks_to_is_bounded(saved):
    padded = members_of(doubling()) | {f"zeros{number}": bytes(400_000) for number in range(10)}
    assert "unpacks to more than" in refusal("check", saved(pack(padded)), "--max-file-size", "0.001")
    core = doubling()
    core.variable("vast", "tmp-buf", 2**50)
    assert "bytes of HBM" in refusal("check", saved(neff(core)))


@pytest.mark.parametrize("version", [4, 6])
def test_a_trace_gives_the_programs_own_span(saved, version):
    profile = json.loads(command("profile", saved(trace_of_doubling(version=version)), "--json"))
    assert (profile["times"], profile["target"], profile["executed_instructions"]) == ("measured", "trn2", 9)
    assert (profile["latency_us"], profile["launch_us"]) == pytest.approx((4.55, 15))
    assert (profile["dma_bytes"], profile["hbm_read_bytes"]) == (2 * X.nbytes, None)
    assert profile["engines"]["vector"]["busy_us"] == pytest.approx(0.26)
    assert sum(profile["critical_path_us"].values()) == pytest.approx(4.55)
    assert profile["critical_path_us"]["dma"] == pytest.approx(0.2)


def test_all_that_shows_a_trace_says_that_it_is_measured(saved, tmp_path):
    trace, page = tmp_path / "trace.json", tmp_path / "page.html"
    report = command("profile", saved(trace_of_doubling()), "--trace", trace, "--html", page)
    assert "measured on 1 core of trn2" in report
    assert "simulated" not in report + trace.read_text()
    assert '"times":"measured"' in page.read_text()
    (event,) = (it for it in json.loads(trace.read_text())["traceEvents"] if it["name"] == "tensor_tensor")
    assert (event["ts"], event["args"]["lasts_ns"]) == (2.4, 220)


def test_simulated_times_stand_beside_measured_ones(saved):
    trace, program = saved(trace_of_doubling(), "trace"), saved(neff(doubling()), "program")
    beside = json.loads(command("profile", trace, program, "--json"))["simulated"]
    assert beside["latency_us"] == json.loads(command("profile", program, "--json"))["latency_us"]
    (kind,) = (kind for kind in beside["kinds"] if kind["kind"] == "vector tensor-tensor")
    assert (kind["measured_ns"], kind["simulated_ns"]) == pytest.approx((220, 220), rel=0.02)
    assert command("profile", trace, program) == command("profile", program, trace)
    for other in (b"other", b""):
        assert "another NEFF" in refusal("profile", saved(trace_of_doubling(neff_id=other), "trace"), program)


def test_a_lost_count_leaves_only_its_own_transfer_untimed(saved):
    code = {engine: [] for engine in ENGINES} | {"pool": [slot(0xB8, {13: 8})] * 3 + [slot(0xA4)]}
    times = {engine: [] for engine in ENGINES} | {"pool": [(0, 50), (600, 650), (1200, 1250), (5000, 5010)]}
    trace = saved(ntff(code, times, [(2000, 8, 15), (2590, 8, 30), (2600, 8, 32), (3200, 8, 48)], [], 20000))
    assert json.loads(command("profile", trace, "--json"))["untimed_transfers"] == 1
    events = json.loads(command("profile", trace, "--trace", "-"))["traceEvents"]
    assert {event["args"]["lasts_ns"] for event in events if event["name"] == "transfer"} == {2000}


def test_a_bad_trace_is_refused(saved):
    whole = trace_of_doubling()
    assert "cut short" in refusal("profile", saved(whole[:-40]))
    assert "cut short" in refusal("profile", saved(whole[:100]))
    unfinished = ntff({engine: [slot(0xA4)] * 2 for engine in ENGINES}, {it: [(0, 9)] for it in ENGINES}, [], [], 99)
    assert "its records stop before the end" in refusal("profile", saved(unfinished))
    assert "version 9" in refusal("profile", saved(b"\x09" + whole[1:]))
    assert "it is a device's trace" in refusal("run", saved(whole))
