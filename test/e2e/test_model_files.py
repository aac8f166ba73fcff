"""A model gives the same results in every form that tools write, and a file that cannot be read says why."""

import re
from dataclasses import replace

import compare
import floe_command
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import xla
from floe_command import FloeError, floe
from harness import Road, booleans, normal
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec
from jaxlib import _hlo, _jax
from jaxlib.mlir.dialects import stablehlo


@pytest.fixture
def model(tmp_path):
    """A file is known by its content, so its name may mislead."""
    return tmp_path / "model.mlir"


@pytest.fixture
def check_forms(check):
    return replace(check, roads=[Road.PROTO, Road.HLO_TEXT, Road.ARTIFACT])


def save(model, contents):
    model.write_bytes(contents.encode() if isinstance(contents, str) else bytes(contents))
    return model


def assert_gives(model, inputs, expected):
    assert compare.difference(floe_command.run(model, inputs, "--reference"), xla.flatten(expected)) is None


def refusal(model):
    with pytest.raises(FloeError) as caught:
        floe("compile", model, "--emit=penguin")
    assert caught.value.status == 1
    assert "internal error" not in caught.value.stderr
    return caught.value.stderr


def variety(x, i):
    """It has an op with each kind of attribute, and none that StableHLO's first version lacks."""
    image = x.reshape(1, 2, 4, 2)
    pool = jax.grad(lambda y: lax.reduce_window(y, -np.inf, lax.max, (2, 2), (2, 1), "SAME").sum())
    return (
        lax.conv_general_dilated(image, x.reshape(2, 2, 2, 2), (1, 2), ((1, 0), (2, -1)), (2, 1), (1, 2)),
        jnp.einsum("bij,bkj->bik", image[0], image[0], precision="highest"),
        x[i],
        x.at[i].add(x[:3]),
        lax.pad(x[1:, ::2], np.float32(-np.inf), [(1, -1, 2), (0, 1, 0)]).T[::-1],
        lax.dynamic_update_slice(x, lax.dynamic_slice(x, (i[0], i[1]), (2, 2)), (i[2], i[0])),
        lax.sort((x, x * 2), 0),
        jnp.argmax(x, 1),
        pool(x),
        lax.reduce_window(x, 0.0, lax.add, (2, 1), (1, 1), ((1, 0), (0, 0)), (1, 2), (2, 1)),
        lax.switch(i[0], [jnp.sin, jnp.exp, jnp.tanh], x),
        lax.scan(lambda total, row: (total + row, total), x[0], x),
        jnp.fft.irfft(jnp.fft.rfft(x) * np.array([1j, 2, -3 + 0.5j], np.complex64)),
        lax.linalg.triangular_solve(x, x, left_side=True, lower=True, transpose_a=True, unit_diagonal=True),
        lax.reduce_precision(x, 5, 3),
        lax.rng_bit_generator(x[0].view(np.uint32), (3,), algorithm=lax.RandomAlgorithm.RNG_THREE_FRY)[1],
        jnp.where(np.arange(16).reshape(4, 4) % 3 == 0, x, jnp.concatenate([x[2:], x[:2]])),
    )


@pytest.fixture(scope="module")
def varied():
    """Its text, its inputs and its results."""
    inputs = [np.random.default_rng(0).standard_normal((4, 4), np.float32), np.array([2, 0, 1], np.int32)]
    text = jax.jit(variety).trace(*inputs).lower(lowering_platforms=("tpu",)).as_text(debug_info=True)
    return text, inputs, jax.jit(variety)(*inputs)


def versions():
    """The container changed in those before 1.0, and only the ops since."""
    newest = int(stablehlo.get_current_version().split(".")[1])
    return [f"0.{minor}.0" for minor in range(9, 21)] + [f"1.{minor}.0" for minor in range(newest + 1)]


def test_an_artifact_of_each_version(model, varied):
    text, inputs, expected = varied
    programs = set()
    for version in versions():
        programs.add(floe("compile", save(model, xla.to_artifact(text, version)), "--emit=hlo", "--output=-"))
        if version in ("0.9.0", versions()[-1]):
            assert_gives(model, inputs, expected)
    assert len(programs) == 1


@pytest.mark.parametrize("style", ["plain", "short", "with_shapes", "windows"])
def test_hlo_text_in_each_style(model, varied, style):
    text, inputs, expected = varied
    options = _hlo.HloPrintOptions.short_parsable() if style == "short" else _hlo.HloPrintOptions()
    options.print_large_constants = True
    options.print_operand_shape = style == "with_shapes"
    printed = _jax.mlir.mlir_module_to_xla_computation(text).as_hlo_module().to_string(options)
    assert_gives(
        save(model, printed.replace("\n", "\r\n").encode("utf-16") if style == "windows" else printed), inputs, expected
    )


def test_hlo_text_as_people_write_it(model):
    """It has no header, no entry and no root, and its constants have comments and a NaN with a payload."""
    text = """// Doubles, and masks.
        %double (a: f32[2]) -> f32[2] { %a = f32[2] parameter(0) %b = f32[2] add(f32[2] %a, %a) }
        last {
          x = f32[2] parameter(0)
          y = f32[2] call(x), to_apply=double
          c = (f32[2], u8[]) constant(({ /*i0=0*/ -nan(0x2a), 1e-1 }, 7))
          m = f32[2] get-tuple-element(c), index=0
          bits = u32[2] bitcast-convert(m)
          z = f32[2] custom-call(y), custom_call_target="Sharding", literal=s32[2]{0} {1, 2}, backend_config={"a":"}"}
          both = (f32[2], u32[2]) tuple(z, bits)
        }"""
    x = normal(2)
    assert_gives(save(model, text), [x], (2 * x, np.array([0xFF80002A, np.float32(0.1).view(np.uint32)], np.uint32)))


def test_hlo_text_that_xla_has_fused_and_laid_out(model):
    def step(x, w):
        return jnp.tanh(x.T * 2 + w).T.reshape(-1), jnp.exp(x).max(0), jnp.sort(w)

    inputs = normal(3, 4), normal(4, 3)
    assert_gives(save(model, jax.jit(step).lower(*inputs).compile().as_text()), inputs, step(*inputs))


@pytest.mark.parametrize(
    "dtype", [*floe_command.DTYPES.values(), *floe_command.UNNAMED], ids=lambda it: np.dtype(it).name
)
def test_constants_keep_their_bits(check_forms, dtype):
    table = (normal(2, 3, 19) ** 2 * 2).astype(dtype)
    table = table + 2j * table[::-1] if np.dtype(dtype).kind == "c" else table
    check_forms(lambda x: (table, table[0, 0, :5], table[0, 0, 0], table[:0], x), table, tolerance=0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_constants_at_the_edges_of_floats(check_forms, dtype):
    limits = ml_dtypes.finfo(dtype)
    table = np.array([np.inf, -np.inf, np.nan, -0.0, limits.max, limits.tiny, limits.smallest_subnormal, 1 / 3], dtype)
    check_forms(lambda x: (table, x), table, tolerance=0)


@pytest.mark.parametrize("count", [1, 2, 8, 9, 64])
def test_boolean_constants_of_each_length(check_forms, count):
    """A byte may hold one boolean, or eight, or one for all."""
    tables = [np.ones(count, bool), np.zeros(count, bool), np.arange(count) == 0, booleans(count)]
    check_forms(lambda x: [x ^ table for table in tables], booleans(count))


def test_an_export_for_several_platforms_is_compiled_for_the_one_with_plain_ops(model):
    def step(x):
        return lax.platform_dependent(x, cpu=jnp.sin, tpu=jnp.cos, default=jnp.exp), jnp.linalg.cholesky(x @ x.T)

    x = normal(3, 3) + 3 * np.eye(3, dtype=np.float32)
    exported = jax.export.export(jax.jit(step), platforms=["cpu", "tpu", "cuda"])(x)
    assert_gives(save(model, exported.serialize()), [x], (np.cos(x), np.linalg.cholesky(x @ x.T)))


def test_an_export_with_its_gradient_is_the_function_itself(model):
    x = normal(5)
    assert_gives(save(model, jax.export.export(jax.jit(jnp.sin))(x).serialize(vjp_order=1)), [x], np.sin(x))


def test_an_export_with_a_symbolic_shape_is_refused(model):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 4"), np.float32)
    assert "has a dynamic dimension" in refusal(save(model, jax.export.export(jax.jit(jnp.sin))(shape).serialize()))


def sharded(devices):
    """A constraint, and then a sum over the devices."""
    mesh, rows = AbstractMesh((devices, 1), ("x", "y"), (AxisType.Auto,) * 2), PartitionSpec(("x", "y"))

    def step(x):
        x = lax.with_sharding_constraint(x * 2, NamedSharding(mesh, PartitionSpec("x", PartitionSpec.UNCONSTRAINED)))
        return jax.shard_map(
            lambda part: lax.psum(part, ("x", "y")), mesh=mesh, in_specs=rows, out_specs=PartitionSpec()
        )(x)

    shape = jax.ShapeDtypeStruct((4, 3), np.float32, sharding=NamedSharding(mesh, rows))
    return jax.export.export(jax.jit(step), platforms=["tpu"])(shape)


def test_an_artifact_keeps_its_shardings_as_the_text_has_them(model):
    def shardings(contents):
        printed = floe("compile", save(model, contents), "--emit=hlo", "--output=-").replace('@"mesh"', "@mesh")
        return re.findall(r'<@\w+, \[.*?\]>|<\[".*?\]>|manual_axes=\{.*?\}|mhlo.num_partitions = \d+', printed)

    exported = sharded(2)
    assert len(shardings(exported.mlir_module())) >= 7
    assert shardings(exported.serialize()) == shardings(exported.mlir_module())


def test_a_sharded_export_runs_only_if_it_is_for_one_device(model):
    x = normal(4, 3)
    assert_gives(save(model, sharded(1).serialize()), [x], x * 2)
    assert "sharded over 2 devices, and has not been partitioned" in refusal(save(model, sharded(2).serialize()))


def hlo_module(*instructions, header=""):
    return f"""HloModule m{header}
        sum {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }}
        ENTRY main {{
          x = f32[2,3]{{1,0}} parameter(0)
          {" ".join(instructions)}
        }}"""


@pytest.mark.parametrize("sharding", ["{devices=[2,1]<=[2]}", "{{replicated}, {manual}}", "{mesh['a'=2], [{'a'}, {}]}"])
def test_hlo_text_that_is_not_partitioned_is_refused(model, sharding):
    text = hlo_module(f"y = f32[2,3] negate(x), sharding={sharding}")
    assert "sharded over 2 devices, and has not been partitioned" in refusal(save(model, text))


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("table = f32[2,3] constant({...})", "5:37: error: the constant `table` was printed without its elements"),
        ("y = f32[2] constant({1, 2, 3})", "5:31: error: this lists 3 items, but the constant's dimension has 2"),
        ("y = u8[] constant(256)", "5:29: error: expected a number of the constant's type"),
        ("y = f32[2,3] negate(z)", "5:31: error: no earlier instruction is called `z`"),
        ("y = f32[2,3] negate(x), twice=true", "5:35: error: `negate` has an unknown attribute that may change"),
        ("y = f32[2,3] teleport(x)", "5:11: error: `teleport` is not an HLO op that Floe supports"),
        ("y = f32[2] get-tuple-element(x), index=0", "5:11: error: the HLO text is not valid: a tuple of 0 has no"),
        ("y = f32[4,3] all-gather(x), replica_groups={}, dimensions={0}", "5:11: error: `stablehlo.all_gather` gives"),
        ("y = f32[3,2] negate(x)", "5:11: error: 'stablehlo.negate' op"),
        ("y = f32[<=2,3] negate(x)", "5:11: error: `stablehlo.negate` has a dynamic dimension"),
        ("x = f32[2,3] negate(x)", "5:11: error: two instructions are called `x`"),
        (f"y = {'(' * 200}", "5:115: error: tuples nest more than 100 deep"),
    ],
)
def test_a_fault_in_hlo_text_is_located(model, instruction, expected):
    assert f"model.mlir:{expected}" in refusal(save(model, hlo_module(instruction)))


@pytest.mark.parametrize("form", ["artifact", "export", "hlo_text"])
def test_a_cut_file_is_refused(model, form):
    exported = jax.export.export(jax.jit(lambda x: jnp.tanh(x).sum()))(normal(3))
    forms = {
        "artifact": exported.mlir_module_serialized,
        "export": exported.serialize(),
        "hlo_text": xla.to_hlo_text(exported.mlir_module()).rstrip(),
    }
    whole = forms[form]
    for length in range(len(whole) // 3, len(whole) * 2 // 3, len(whole) // 20):
        assert re.search("cut short|expected|no earlier", refusal(save(model, whole[:length])))


def test_an_op_of_a_later_version_is_named_at_its_line(model):
    artifact = xla.to_artifact(xla.export(lambda x: -x, normal(3)), "1.10.0")
    later = artifact.replace(b"negate_v1", b"negate_v2").replace(b"v1.10.0", b"v1.99.0")
    message = (
        r"test_model_files.py:\d+:\d+: error: the op `vhlo.negate_v2` is new to Floe: the file is of StableHLO 1.99"
    )
    assert re.search(message, refusal(save(model, later)))


def test_an_artifact_that_would_unfold_without_end_is_refused(model):
    """Each list holds the last twice, which the file stores once."""
    doubling = "".join(f"#a{level + 1} = [#a{level}, #a{level}]\n" for level in range(24))
    text = f'#a0 = "x"\n{doubling}module attributes {{a.b = #a24}} {{ func.func @main() {{ return }} }}'
    assert "times its size, which is the limit" in refusal(save(model, xla.to_artifact(text)))
