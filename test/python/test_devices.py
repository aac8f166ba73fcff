"""Sharded functions and models, which the package partitions. A mesh is abstract, so JAX needs no devices for it."""

import json
import subprocess
import sys
from pathlib import Path

import floe
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.extend import xla
from jax.sharding import AbstractMesh, NamedSharding

RANDOM = np.random.default_rng(0)
MESH, LINE = AbstractMesh((2, 2), ("data", "model")), AbstractMesh((4,), ("x",))


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def on(mesh, *axes):
    return NamedSharding(mesh, P(*axes))


def shaped(array, sharding):
    return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)


def assert_close(actual, expected):
    jax.tree.map(lambda a, e: np.testing.assert_allclose(a, e, rtol=1e-4, atol=1e-4), actual, expected)


def kinds(executable):
    """The collectives of the first core, in order."""
    names = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "collective_permute")
    words = [word for word in executable.disassemble().split() if word in names]
    return words[: executable.profile().data["collectives"]["count"]]


def mlp(x, up, down):
    return jnp.tanh(x @ up) @ down / 8


MLP = normal(8, 16), normal(16, 32), normal(32, 16)
MLP_SHARDINGS = on(MESH, "data"), on(MESH, None, "model"), on(MESH, "model")


def test_a_gradient_with_shardings_as_keywords():
    step = jax.grad(lambda *arrays: mlp(*arrays).var(), (1, 2))
    sharded = floe.jit(step, in_shardings=MLP_SHARDINGS, out_shardings=MLP_SHARDINGS[1:], target="trn2", verify=True)
    assert_close(sharded(*MLP), step(*MLP))


def test_shardings_on_arguments_are_a_part_of_the_signature():
    jitted = floe.jit(mlp, target="trn2")
    first = jitted.compile(*map(shaped, MLP, MLP_SHARDINGS))
    second = jitted.compile(*map(shaped, MLP, [on(MESH, "data"), on(MESH), on(MESH)]))
    assert (first.devices, kinds(first), kinds(second)) == (4, ["all_reduce"], [])
    assert [each.shape for each in first.inputs] == [array.shape for array in MLP]
    assert_close([first(*MLP), second(*MLP)], [mlp(*MLP)] * 2)


def test_shard_map():
    def own(x):
        ring = [(device, (device + 1) % 4) for device in range(4)]
        return lax.ppermute(x, "x", ring) * lax.axis_index("x"), lax.psum_scatter(
            x, "x", scatter_dimension=1, tiled=True
        )

    x, function = normal(4, 8), jax.shard_map(own, mesh=LINE, in_specs=P("x"), out_specs=(P("x"), P(None, "x")))
    results = floe.jit(function, in_shardings=on(LINE, "x"), target="trn2")(x)
    assert_close(results, (np.roll(x, 1, 0) * np.arange(4)[:, None], x.sum(0, keepdims=True)))


def test_a_broadcast_from_one_device():
    x = normal(4, 8)
    function = jax.shard_map(lambda x: lax.pbroadcast(x, "x", 2), mesh=LINE, in_specs=P("x"), out_specs=P("x"))
    assert_close(floe.jit(function, in_shardings=on(LINE, "x"), target="trn2")(x), x[[2, 2, 2, 2]])


def test_every_form_of_a_sharded_model_compiles(tmp_path):
    shapes = list(map(shaped, MLP, MLP_SHARDINGS))
    lowered = jax.jit(mlp).trace(*shapes).lower(lowering_platforms=("tpu",))
    exported = bytes(jax.export.export(jax.jit(mlp), platforms=["tpu"])(*shapes).serialize())
    for model in [lowered.as_text(), exported, lowered.as_text("hlo")]:
        executable = floe.compile(model, target="trn2")
        assert executable.devices == 4
        assert_close(executable(*MLP), mlp(*MLP))
    assert floe.compile(lowered.as_text(), devices=1).devices == 1

    floe.compile(floe.partition(lowered.as_text()), target="trn2").save(tmp_path / "own.floe")
    assert [each.shape for each in floe.load(tmp_path / "own.floe").inputs] == [(4, 4, 16), (4, 16, 16), (4, 16, 16)]


def test_a_scattered_sum_is_a_reduce_scatter():
    x, w = normal(8, 16), normal(16, 12)
    product = floe.jit(
        jnp.matmul, in_shardings=(on(LINE, None, "x"), on(LINE, "x")), out_shardings=on(LINE, "x"), target="trn2"
    )
    assert kinds(product.compile(x, w)) == ["reduce_scatter"]
    assert_close(product(x, w), x @ w)


def test_small_collectives_become_one():
    def own(arrays):
        return [jnp.exp(lax.psum(jnp.tanh(x), "x")) for x in arrays]

    arrays = [normal(4, size) for size in (3, 5, 7, 11)]
    function = floe.jit(
        jax.shard_map(own, mesh=LINE, in_specs=P("x"), out_specs=P()), in_shardings=on(LINE, "x"), target="trn2"
    )
    assert kinds(function.compile(arrays)) == ["all_reduce"]
    assert_close(function(arrays), [np.exp(np.tanh(x).sum(0, keepdims=True)) for x in arrays])


def test_the_next_weights_are_gathered_behind_the_matmuls():
    def layers(x, weights):
        for w in weights:
            x = jnp.tanh(x @ lax.all_gather(w, "x", tiled=True))
        return x

    tensor = lambda *shape: jax.ShapeDtypeStruct(shape, jnp.bfloat16, sharding=on(LINE, "x"))  # noqa: E731
    function = jax.shard_map(layers, mesh=LINE, in_specs=P("x"), out_specs=P("x"))
    collectives = (
        floe.jit(function, target="trn2").profile(tensor(8192, 2048), [tensor(2048, 2048)] * 4).data["collectives"]
    )
    assert collectives["exposed_us"] < 0.4 * collectives["busy_us"]


@pytest.mark.parametrize("rows", [1024, 1001])
def test_norms_between_sums_run_on_each_devices_own_rows(rows):
    def layers(x, scale, up, down):
        for _ in range(2):
            x = x + jnp.tanh(x * lax.rsqrt((x * x).mean(-1, keepdims=True)) * scale @ up) @ down
        return x

    arrays = normal(1, rows, 1024), normal(1024), normal(1024, 32) / 32, normal(32, 1024)
    function = floe.jit(
        layers,
        in_shardings=(on(LINE), on(LINE), on(LINE, None, "x"), on(LINE, "x")),
        target="inf2",
        verify=rows == 1001,
    )
    assert "all_reduce" not in kinds(function.compile(*arrays))
    assert_close(function(*arrays), layers(*arrays))


@pytest.mark.parametrize("own", ["number", "input", "loop"])
def test_work_after_a_sum_may_read_what_only_one_device_has(own):
    def body(x, scales):
        scale = {
            "number": lambda: 1.0 + lax.axis_index("x"),
            "input": lambda: scales,
            "loop": lambda: lax.fori_loop(0, lax.axis_index("x"), lambda _, n: n + 1, jnp.float32(1)),
        }[own]()
        return (lax.psum(x, "x") * scale).sum(-1)

    mapped = jax.shard_map(body, mesh=LINE, in_specs=P("x"), out_specs=P("x"), check_vma=False)
    scales = np.arange(1, 5, dtype=np.float32)
    assert_close(
        floe.jit(mapped, target="inf2")(np.ones((4096, 512), np.float32), scales), np.repeat(2048 * scales, 1024)
    )


def test_devices_without_shardings_are_refused():
    with pytest.raises(floe.CompileError, match="only if something in it is sharded"):
        floe.jit(jnp.tanh, devices=2)(normal(2))


def test_a_large_sum_is_cut_into_pieces_that_overlap_its_matmul():
    x, w = normal(2048, 2048), normal(2048, 1024) / 64
    product = floe.jit(
        jnp.matmul, in_shardings=(on(LINE, None, "x"), on(LINE, "x")), out_shardings=on(LINE), target="trn2"
    )
    collectives = product.profile(x, w).data["collectives"]
    assert collectives["count"] > 1 and collectives["exposed_us"] < 0.8 * collectives["busy_us"]
    assert_close(product(x, w), x @ w)


def test_the_example_sizes_a_deployment(tmp_path):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "vocab_size": 128, "num_attention_heads": 2}
    (tmp_path / "config.json").write_text(json.dumps(sizes | {"num_hidden_layers": 2}))
    example = Path(__file__).parents[2] / "examples/size_deployment.py"
    flags = ["--degrees", "2", "--batches", "1", "10000000", "--prompt", "8", "--tokens", "8"]
    command = [sys.executable, example, tmp_path / "config.json", "trn1.32xlarge", *flags]
    *_, small, large = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    degree, batch, _, first_ms, _, each_ms, _, exposed, rate = small.split()
    assert (degree, batch) == ("2", "1") and float(first_ms) > 0 and 0 < int(exposed.rstrip("%")) < 100
    # The machine holds 16 copies.
    assert int(rate) == pytest.approx(16e3 / float(each_ms), rel=0.3)
    assert large.endswith("does not fit in 16 GiB")

    (tmp_path / "config.json").write_text(json.dumps(sizes | {"num_hidden_layers": 2, "num_local_experts": 8}))
    assert "it is a mixture of experts" in subprocess.run(command, check=False, capture_output=True, text=True).stderr


def test_partitioning_stops_its_own_compile_for_the_cpu_and_no_other(monkeypatch):
    register, stopped = xla.register_hlo_module_transformation, []

    def watch(stop, **options):
        def watched(module):
            stopped.append(True)
            stop(module)
            stopped[-1] = False

        register(watched, **options)
        jax.jit(lambda x: x * 3).lower(normal(5)).compile()

    monkeypatch.setattr(xla, "register_hlo_module_transformation", watch)
    floe.partition(floe.jit(jnp.sum, in_shardings=on(LINE, "x")).lower(normal(8)).as_text())
    assert stopped == [False, True]
