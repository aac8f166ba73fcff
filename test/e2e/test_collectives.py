"""Collectives through the command, against NumPy. Each array has a leading axis of devices."""

import re
import subprocess

import floe_command
import ml_dtypes
import nki_kernel
import numpy as np
import pytest
from floe_command import FloeError, floe
from harness import integers, normal

ELEMENTS = {"float32": "f32", "bfloat16": "bf16", "float64": "f64", "int32": "i32", "int64": "i64", "bool": "i1"}
ELEMENTS |= {"complex64": "complex<f32>", "uint8": "ui8"}
ALL, CROSSED = [[0, 1, 2, 3]], [[2, 0], [1, 3]]


def type_of(stacked):
    return f"tensor<{''.join(f'{size}x' for size in stacked.shape[1:])}{ELEMENTS[stacked.dtype.name]}>"


def matrix(rows):
    return f"dense<{rows}> : tensor<{len(rows)}x{len(rows[0])}xi64>"


def combiner(name, like):
    scalar = f"tensor<{ELEMENTS[like.dtype.name]}>"
    body = f"%r = stablehlo.{name} %p, %q : {scalar} stablehlo.return %r : {scalar}"
    return f"({{ ^bb0(%p: {scalar}, %q: {scalar}): {body} }})"


def by_group(x, groups, function):
    """`function` takes the arrays of a group and a position in it."""
    own = {device: function(x[group], position) for group in groups for position, device in enumerate(group)}
    return np.stack([own[device] for device in range(len(x))])


class Module:
    """Gathers collectives on its arguments, and what each must give."""

    def __init__(self):
        self.inputs, self.expected, self.lines = [], [], []

    def add(self, name, x, expected, attributes, region=""):
        number, signature = len(self.inputs), f"({type_of(x)}) -> {type_of(expected)}"
        self.lines.append(f'%y{number} = "stablehlo.{name}"(%x{number}) {region} {{{attributes}}} : {signature}')
        self.inputs.append(x)
        self.expected.append(expected.astype(x.dtype))

    def reduce(self, name, function, x, groups, dim=None):
        def result(terms, position):
            whole = function.reduce(terms.astype(np.float32) if terms.dtype == ml_dtypes.bfloat16 else terms)
            return (whole if dim is None else np.split(whole, len(terms), dim)[position]).astype(x.dtype)

        longest = max(map(len, groups))
        attributes = f"replica_groups = {matrix([group + [-1] * (longest - len(group)) for group in groups])}"
        op, more = ("all_reduce", "") if dim is None else ("reduce_scatter", f", scatter_dimension = {dim}")
        self.add(op, x, by_group(x, groups, result), attributes + more, combiner(name, x))

    def gather(self, x, groups, dim):
        expected = by_group(x, groups, lambda parts, _: np.concatenate(parts, dim))
        self.add("all_gather", x, expected, f"replica_groups = {matrix(groups)}, all_gather_dim = {dim}")

    def exchange(self, x, groups, split, concat):
        count = len(groups[0])
        expected = by_group(
            x, groups, lambda given, at: np.concatenate([np.split(y, count, split)[at] for y in given], concat)
        )
        numbers = f"split_dimension = {split}, concat_dimension = {concat}, split_count = {count}"
        self.add("all_to_all", x, expected, f"replica_groups = {matrix(groups)}, {numbers}")

    def permute(self, x, pairs):
        expected = np.zeros_like(x)
        expected[[target for _, target in pairs]] = x[[source for source, _ in pairs]]
        self.add("collective_permute", x, expected, f"source_target_pairs = {matrix(pairs)}")

    def save(self, directory):
        arguments = ", ".join(f"%x{number}: {type_of(x)}" for number, x in enumerate(self.inputs))
        values, types = ", ".join(f"%y{n}" for n in range(len(self.lines))), ", ".join(map(type_of, self.expected))
        body = "\n".join([*self.lines, f"return {values} : {types}"])
        (directory / "model.mlir").write_text(f"func.func @main({arguments}) -> ({types}) {{\n{body}\n}}")
        return directory / "model.mlir"


def assert_gives(model, inputs, expected, *flags):
    for results in [
        floe_command.run(model, inputs, "--reference", "--devices", str(len(inputs[0]))),
        floe_command.run(floe_command.compile_model(model, "--devices", str(len(inputs[0])), *flags), inputs),
    ]:
        for number, (result, wanted) in enumerate(zip(results, expected, strict=True)):
            assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_array_equal(result, wanted, f"output{number}")


def whole(*shape, dtype=np.float32):
    """Floats whose sums are exact in any order."""
    return integers(*shape, low=-9, high=9).astype(dtype)


def movements():
    module = Module()
    for dim, x in enumerate(
        [normal(4, 3, 5), integers(4, 3, 5, dtype=np.int64), normal(4, 6, 5, 3, dtype=ml_dtypes.bfloat16)]
    ):
        module.gather(x, CROSSED, dim)
    module.gather(normal(4, 3, dtype=np.complex64), ALL, 0)
    for split, concat in [(0, 0), (0, 1), (1, 1), (2, 0)]:
        module.exchange(normal(4, 4, 8, 4), ALL if split else CROSSED, split, concat)
    module.permute(normal(4, 7, dtype=np.float64), [[0, 1], [1, 2], [2, 3], [3, 0]])
    module.permute(normal(4, 7), [[0, 2], [3, 3]])
    x = integers(4, 5, dtype=np.uint8)
    module.add(
        "collective_broadcast",
        x,
        by_group(x, CROSSED, lambda given, _: given[0]),
        f"replica_groups = {matrix(CROSSED)}",
    )
    return module


def reductions():
    module = Module()
    module.reduce("add", np.add, whole(4, 3, 5), ALL)
    module.reduce("add", np.add, whole(4, 2), ALL)
    module.reduce("maximum", np.maximum, normal(4, 9, dtype=ml_dtypes.bfloat16), CROSSED)
    module.reduce("add", np.add, whole(4, 6), [[3, 0, 1], [2]])
    module.reduce("minimum", np.minimum, normal(4, 3, 8), ALL, dim=1)
    module.reduce("add", np.add, whole(4, 20, 4), CROSSED, dim=1)
    module.reduce("add", np.add, whole(4, 3) + 1j * whole(4, 3), ALL)
    return module


def other_reductions():
    module = Module()
    module.reduce("add", np.add, integers(4, 9), ALL)
    module.reduce("add", np.add, integers(4, 2, 4, dtype=np.int64), CROSSED, dim=1)
    module.reduce("multiply", np.multiply, whole(4, 5), [[1, 2, 3], [0]])
    module.reduce("or", np.logical_or, normal(4, 11) > 1, ALL)
    module.reduce("xor", np.bitwise_xor, integers(4, 8), ALL, dim=0)
    return module


@pytest.mark.parametrize("target", ["trn1", "trn2"])
@pytest.mark.parametrize("build", [movements, reductions, other_reductions])
def test_every_dimension_combiner_and_type(tmp_path, build, target):
    module = build()
    assert_gives(module.save(tmp_path), module.inputs, module.expected, "--target", target)


def test_a_kernel_in_nki_has_the_same_collectives(tmp_path):
    module = Module()
    module.reduce("add", np.add, whole(4, 3, 5), ALL)
    module.reduce("maximum", np.maximum, normal(4, 2, 8), CROSSED, dim=1)
    module.gather(normal(4, 3, 5), CROSSED, 1)
    module.exchange(normal(4, 4, 2), ALL, 0, 0)
    module.permute(normal(4, 7), [[0, 2], [2, 0]])
    results = nki_kernel.run_together(nki_kernel.emit(module.save(tmp_path)), module.inputs, module.expected)
    for result, expected in zip(results, module.expected, strict=True):
        np.testing.assert_array_equal(result, expected)


def hlo(tmp_path, *instructions, header=""):
    (tmp_path / "model.hlo").write_text(f"""HloModule m{header}
        sum {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }}
        scatter {{ a = f32[4] parameter(0) ROOT b = f32[1] reduce-scatter(a), dimensions={{0}}, to_apply=sum }}
        ENTRY main {{ x = f32[4] parameter(0) {" ".join(instructions)} }}""")
    return tmp_path / "model.hlo"


def test_the_three_forms_of_groups_in_hlo_text(tmp_path):
    forms = ["{{0,2},{1,3}}", "[2,2]<=[2,2]T(1,0)", "mesh['a'=2,'b'=2] {'a'}", "mesh['a'=4] {'a':(1)2}"]
    forms += ["mesh['a'=2,'b'=2], device_ids=(0,2,1,3) {'b'}", "mesh['a'=2,'b'=2], device_ids=([2,2]T(1,0)) {'b'}"]
    gathers = [f"y{n} = f32[8] all-gather(x), replica_groups={form}, dimensions={{0}}" for n, form in enumerate(forms)]
    root = f"all = f32[48] concatenate({', '.join(f'y{n}' for n in range(6))}), dimensions={{0}}"
    x = normal(4, 4)
    assert_gives(
        hlo(tmp_path, *gathers, root), [x], [np.tile(by_group(x, [[0, 2], [1, 3]], lambda all, _: all.ravel()), 6)]
    )


def test_tuples_tokens_and_asynchronous_pairs_in_hlo_text(tmp_path):
    model = hlo(
        tmp_path,
        "token = f32[] constant(0) pair = (f32[4], f32[]) all-reduce(x, token), to_apply=sum, constrain_layout=true",
        "s1 = f32[4] all-reduce-start(x), to_apply=sum   summed = f32[4] all-reduce-done(s1)",
        "s2 = ((f32[4], f32[]), (f32[16], f32[])) all-gather-start(x, token), dimensions={0}",
        "gathered = (f32[16], f32[]) all-gather-done(s2)",
        "s3 = (f32[4], f32[4], u32[], u32[]) collective-permute-start(x),",
        "source_target_pairs={{0,1},{1,2},{2,3},{3,0}}",
        "rolled = f32[4] collective-permute-done(s3)",
        "s4 = ((f32[4]), f32[1]) async-start(x), calls=scatter   part = f32[1] async-done(s4)",
        "swapped = (f32[4], f32[4]) all-to-all(x, rolled), replica_groups={{0,1},{2,3}}   id = u32[] replica-id()",
        "ROOT all = ((f32[4], f32[]), f32[4], (f32[16], f32[]), f32[4], f32[1], (f32[4], f32[4]), u32[])",
        "tuple(pair, summed, gathered, rolled, part, swapped, id)",
    )
    x, token = whole(4, 4), np.zeros(4, np.float32)
    total, rolled = np.tile(x.sum(0), (4, 1)), np.roll(x, 1, 0)
    swapped = [np.stack([x[first], rolled[first], x[first + 2], rolled[first + 2]]) for first in (0, 1)]
    expected = [total, token, total, np.tile(x.ravel(), (4, 1)), token, rolled, x.sum(0)[:, None], *swapped]
    assert_gives(model, [x], [*expected, np.arange(4, dtype=np.uint32)])


def test_empty_groups_need_the_number_of_devices(tmp_path):
    with pytest.raises(FloeError, match=r"model.hlo:4:\d+: error: .* make the shape \[4\](.|\n)*--devices"):
        floe_command.compile_model(hlo(tmp_path, "y = f32[8] all-gather(x), dimensions={0}"))
    with pytest.raises(FloeError, match="is in a program for 2 devices, but 4 are asked for"):
        floe_command.compile_model(
            hlo(tmp_path, "y = u32[] replica-id()", header=", replica_count=2"), "--devices", "4"
        )


def branches(tmp_path, on_first, on_others):
    arms = [f"{{ %y = {arm} : (!x) -> !x stablehlo.return %y : !x }}" for arm in (on_first, on_others)]
    (tmp_path / "model.mlir").write_text(f"""!x = tensor<4xf32>
        func.func @main(%x: !x) -> !x {{
          %id = stablehlo.replica_id : tensor<ui32>
          %index = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
          %0 = "stablehlo.case"(%index) ({", ".join(arms)}) : (tensor<i32>) -> !x
          return %0 : !x
        }}""")
    floe("compile", tmp_path / "model.mlir", "--devices", "2", "--output", tmp_path / "model.floe")
    return tmp_path / "model.floe"


def all_reduce(name):
    return f'"stablehlo.all_reduce"(%x) {combiner(name, normal(1))} {{replica_groups = {matrix([[0, 1]])}}}'


def test_devices_may_meet_in_different_arms(tmp_path):
    x, executable = whole(2, 4), branches(tmp_path, all_reduce("add"), all_reduce("add"))
    floe("check", executable)
    np.testing.assert_array_equal(floe_command.run(executable, [x])[0], [x.sum(0)] * 2)


@pytest.mark.parametrize(
    ("on_others", "fault"),
    [
        (all_reduce("maximum"), "mismatched collectives: device 0 and device 1 meet at different ones"),
        ('"stablehlo.tanh"(%x)', r"device 0 waits in the all_reduce at .* for device 1, which has ended"),
    ],
)
def test_the_checks_say_who_waits_for_whom(tmp_path, on_others, fault):
    executable = branches(tmp_path, all_reduce("add"), on_others)
    for command in [["check"], ["profile"], ["run", "--random-inputs", "0"]]:
        with pytest.raises(FloeError, match=fault):
            floe(*command, executable)


def test_a_grouping_that_the_machine_lacks_is_a_warning_that_names_the_rule(tmp_path):
    def warnings(target, groups):
        model = hlo(tmp_path, f"y = f32[4] all-reduce(x), replica_groups={groups}, to_apply=sum")
        words = [floe_command.FLOE, "compile", model, "--target", target, "--output", tmp_path / "model.floe"]
        return re.findall("warning: (.*)", subprocess.run(words, capture_output=True, text=True, check=True).stderr)

    assert warnings("inf2", "[1,4]<=[4]") == []
    assert ["loads a program on 1, 2, 8, 16, 32 devices" in each for each in warnings("trn1", "[1,4]<=[4]")] == [True]
    assert ["must form a cycle of links" in each for each in warnings("trn2", "[8,8]<=[8,8]T(1,0)")] == [True]


def test_a_profile_counts_one_device_and_its_collectives(tmp_path):
    module = Module()
    module.reduce("add", np.add, whole(4, 1 << 19, dtype=ml_dtypes.bfloat16), ALL)
    profile = floe_command.profile(floe_command.compile_model(module.save(tmp_path), "--target", "trn2"))
    collectives = profile["collectives"]
    assert (profile["devices"], collectives["count"], collectives["bytes"]) == (4, 1, 1 << 20)
    assert collectives["busy_us"] == collectives["exposed_us"] == pytest.approx(9.99 + 2**20 / 130e3, abs=0.1)
    assert sum(profile["critical_path_us"].values()) == pytest.approx(profile["latency_us"])
    assert 2 << 20 <= profile["peak_hbm_bytes"] < 3 << 20
