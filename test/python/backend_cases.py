"""Plain JAX on the backend. `test_backend.py` runs these in a process with `JAX_PLATFORMS=floe` and two devices."""

import gc
import threading
from functools import partial

import floe
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.experimental import checkify, io_callback

RANDOM = np.random.default_rng(0)
FIRST, SECOND = jax.devices()
[CPU] = jax.devices("cpu")


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def assert_as_on_the_cpu(function, *arguments, tolerance=1e-5):
    ours = function(*arguments)
    assert {leaf.device for leaf in jax.tree.leaves(ours)} == {FIRST}
    with jax.default_device(CPU):
        theirs = function(*arguments)
    jax.tree.map(partial(np.testing.assert_allclose, rtol=tolerance, atol=tolerance, strict=True), ours, theirs)


def in_use(device=FIRST):
    gc.collect()
    return device.memory_stats()["bytes_in_use"]


def test_the_devices_say_that_they_are_simulated():
    assert [(each.platform, each.device_kind) for each in jax.devices()] == [("floe", "simulated trn1")] * 2


def test_eager_ops_and_gradients():
    def loss(w, x):
        return jnp.tanh(x @ w).at[1].mul(2).sum() + jax.random.normal(jax.random.key(0))

    assert_as_on_the_cpu(jax.value_and_grad(loss), normal(9, 4), normal(3, 9))


@pytest.mark.parametrize("dtype", [bool, np.int8, ml_dtypes.int4, ml_dtypes.float4_e2m1fn, np.float16, np.complex64])
def test_an_array_of_any_strides_comes_back(dtype):
    whole = RANDOM.integers(0, 3, (4, 5, 6)).astype(dtype)
    for view in whole, whole.T, whole[::-1, 1::2], whole[0, 0, 0], whole[:0], np.broadcast_to(whole[0], (2, 5, 6)):
        np.testing.assert_array_equal(jax.device_put(view), view, strict=True)


def test_subnormal_numbers_survive_though_the_threads_of_xla_flush_them():
    least = np.finfo(np.float32).smallest_subnormal
    assert np.asarray(jax.jit(lambda x: x * 2 + least)(least)) == 3 * least


def test_a_sink_is_dropped():
    assert jax.jit(lambda x: (lax.dce_sink(x + 1, prevent_mlir_dce=True), x)[1])(1) == 1


def test_a_buffer_holds_its_hbm_until_it_is_dropped_or_donated():
    bump = jax.jit(lambda x: x.at[3].add(1), donate_argnums=0)
    bump(jax.device_put(np.zeros(1000, np.float32)))
    before = in_use()
    old = jax.device_put(np.zeros(1000, np.float32))
    assert in_use() == before + 4000
    address, new = old.unsafe_buffer_pointer(), bump(old)
    assert old.is_deleted() and new.unsafe_buffer_pointer() == address and in_use() == before + 4000
    assert np.flatnonzero(np.asarray(new)).tolist() == [3]
    del new
    assert in_use() == before


def test_memory_can_be_profiled():
    kept = jnp.ones(4) + 1
    assert jax.profiler.device_memory_profile()
    figures = FIRST.memory_stats()
    assert figures["bytes_in_use"] >= kept.nbytes and max(figures.values()) == figures["bytes_limit"]


def test_running_out_of_hbm_lists_what_is_live():
    weights = [jax.device_put(np.zeros((1024, 1024), np.float32), SECOND) for _ in range(3)]
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED: device 1 is out of HBM") as raised:
        jax.device_put(np.broadcast_to(np.int8(0), 1 << 34), SECOND)
    assert "12.6 MB  3 x f32[1024, 1024] from the host" in str(raised.value)
    assert not any(each.is_deleted() for each in weights)


def test_a_program_runs_on_the_device_of_its_arguments():
    moved = jax.device_put(jnp.arange(4.0), SECOND)
    assert (moved * 2).device == SECOND and (moved * 2).tolist() == [0, 2, 4, 6]
    assert jax.device_put(moved, CPU).tolist() == [0, 1, 2, 3]


def test_a_sharded_program_runs_on_the_devices_of_its_mesh():
    rows = jax.NamedSharding(jax.sharding.Mesh([SECOND, FIRST], "x"), jax.P("x"))
    x = jax.device_put(np.arange(8.0), rows)
    doubled, total = jax.jit(lambda x: (x * 2, x.sum()), donate_argnums=0)(x)
    assert x.is_deleted() and doubled.sharding == rows and total.sharding.is_fully_replicated
    assert {shard.device: shard.data.tolist() for shard in doubled.addressable_shards}[FIRST] == [8, 10, 12, 14]
    assert total == 28


def test_pmap_and_a_callback_on_each_device():
    seen = []

    def step(x):
        jax.debug.callback(lambda own: seen.append(int(own)), lax.axis_index("i"))
        return x - lax.pmean(x, "i")

    assert jax.pmap(step, "i")(np.array([1.0, 5.0])).tolist() == [-2, 2] and sorted(seen) == [0, 1]


def test_a_refusal_names_the_line():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"backend_cases.py:\d+:\d+: error: .* elements of type i2"):
        jax.jit(lambda x: x.astype(jnp.int2).astype(np.int32))(np.arange(3))


def test_a_callback_is_outside_the_callers_mesh():
    with jax.set_mesh(jax.make_mesh((2,), ("x",))):
        plus_one = jax.shard_map(lambda x: jax.pure_callback(lambda x: x + 1, x, x), out_specs=jax.P("x"))
        assert plus_one(jax.device_put(np.arange(4), jax.P("x"))).tolist() == [1, 2, 3, 4]


def test_a_callback_in_a_sharded_function_sees_the_whole_array_once():
    seen = []

    @jax.jit
    def function(x):
        jax.debug.callback(lambda x: seen.append(x.tolist()), x)
        return x + 2 * jax.pure_callback(np.flip, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    halves = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
    assert function(jax.device_put(np.arange(4), halves)).tolist() == [6, 5, 4, 3] and seen == [[0, 1, 2, 3]]


def test_callbacks_come_in_the_order_of_the_program(capsys):
    seen = []

    def record(name, x):
        jax.debug.callback(lambda x: seen.append((name, int(x))), x)

    def is_small(x):
        record("test", x)
        return x < 2

    def step(x):
        lax.cond(x == 1, partial(record, "odd"), partial(record, "even"), x)
        return x + jax.pure_callback(np.ones_like, x, x)

    @jax.jit
    def count(x):
        # Nothing uses this loop's result.
        lax.while_loop(is_small, jax.jit(step), x)
        jax.debug.print("from {}", x, ordered=True)

    count(0)
    jax.effects_barrier()
    assert seen == [("test", 0), ("even", 0), ("test", 1), ("odd", 1), ("test", 2)]
    assert capsys.readouterr().out == "from 0\n"


def test_every_type_reaches_a_callback_and_comes_back():
    dtypes = [bool, ml_dtypes.int4, ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn, np.int64, np.complex128]
    given = [*(np.array([0, 1, 3]).astype(dtype) for dtype in dtypes), np.zeros((0, 2))]
    with jax.enable_x64():
        mirrored = jax.jit(lambda xs: io_callback(lambda xs: [np.asarray(x)[::-1] for x in xs], xs, xs))(given)
    for ours, x in zip(mirrored, given, strict=True):
        np.testing.assert_array_equal(ours, x[::-1], strict=True)


def test_a_callback_outlives_what_was_traced():
    compiled = jax.jit(lambda x: jax.pure_callback(lambda x: x + 1, x, x)).lower(1.0).compile()
    jax.clear_caches()
    gc.collect()
    assert compiled(1.0) == 2


def test_a_callback_that_fails_raises():
    with pytest.raises(jax.errors.JaxRuntimeError, match="ZeroDivisionError"):
        jax.pure_callback(lambda: 1 // 0, np.int32(0))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"must be int32\[\], but is int32\[2\]"):
        jax.pure_callback(lambda: np.zeros(2, np.int32), np.int32(0))


def test_checkify_finds_a_nan():
    error, _ = jax.jit(checkify.checkify(jnp.log, checkify.float_checks))(-1.0)
    assert "nan" in error.get()


def test_singular_values():
    assert_as_on_the_cpu(partial(jnp.linalg.svd, compute_uv=False), normal(7, 4))


def test_threads_share_a_device():
    x, sums = jnp.arange(100), {}

    def add(number):
        sums[number] = int((x + number).sum())

    threads = [threading.Thread(target=add, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sums == {number: 4950 + 100 * number for number in range(4)}


def test_a_trace_counts_the_trips_that_ran():
    @jax.jit
    def halve(x, count):
        return lax.fori_loop(0, count, lambda _, x: x / 2, x)

    x = jax.device_put(normal(128, 512))
    with floe.trace() as both:
        with floe.trace() as few:
            halve(x, 2)
        with floe.trace() as many:
            halve(x, 20)
    halve(x, 1)
    [runs] = both.executables
    assert (runs.name, runs.count) == ("jit_halve", 2) and runs.profile().data["data_dependent"]
    assert both.latency_us == pytest.approx(few.latency_us + many.latency_us)
    assert many.latency_us > 4 * few.latency_us
    assert "in 2 runs of 1 executable" in str(both)


def test_equal_programs_are_compiled_once():
    with floe.trace() as trace:
        for _ in range(3):
            jax.jit(lambda x: x * 3)(1.0)
    [runs] = trace.executables
    assert runs.count == 3 and runs.latency_us == pytest.approx(3 * runs.profile().latency_us)
