"""A result may take the HBM of a donated input, and an update then moves only what it touches."""

import floe_command
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from harness import integers, normal
from jax import ShapeDtypeStruct as Shaped
from jax import lax

MACHINES = pytest.mark.parametrize("flags", [(), ("--target=trn2", "--internal-always-shard")], ids=["trn1", "trn2"])


def append(cache, row, position):
    return lax.dynamic_update_slice(cache, row, (position, 0))


def appending(rows, donate):
    arguments = Shaped((rows, 1024), np.float32), Shaped((1, 1024), np.float32), Shaped((), np.int32)
    return xla.export(append, *arguments, donate=donate)


@MACHINES
def test_an_update_moves_only_its_row(profile, flags):
    copied, updated = (profile(appending(4096, donate), flags=flags) for donate in [(), (0,)])
    assert copied["peak_hbm_bytes"] > 2 * 2**24 > 2**24 + 2**16 > updated["peak_hbm_bytes"]
    assert updated["hbm_read_bytes"] + updated["hbm_write_bytes"] < 2**16


@pytest.mark.parametrize(
    "update",
    [lambda x, n: x.at[n].set(x[n - 1] * 2), lambda x, n: x.at[5].set(x[3]), lambda x, n: (x.at[n].set(0), x[n] + 1)],
    ids=["from the row before", "from a fixed row", "beside the old row"],
)
def test_an_update_that_reads_its_tensor_stays_in_place(profile, update):
    text = xla.export(update, Shaped((4096, 1024), np.float32), Shaped((), np.int32), donate=[0])
    assert profile(text)["hbm_write_bytes"] < 2**16


def test_a_pool_that_fits_only_once(profile):
    assert profile(appending(13 << 18, [0]))["peak_hbm_bytes"] >> 30 == 13
    with pytest.raises(floe_command.FloeError, match="HBM"):
        profile(appending(13 << 18, []))


@pytest.mark.parametrize("mark", ["tf.aliasing_output = 0 : i32", "jax.buffer_donor = true"])
def test_both_marks_reach_a_proto(tmp_path, mark):
    (tmp_path / "model.pb").write_bytes(
        xla.to_proto(appending(4096, [0]).replace("tf.aliasing_output = 0 : i32", mark))
    )
    assert floe_command.profile(floe_command.compile_model(tmp_path / "model.pb"))["hbm_write_bytes"] < 2**16


PROGRAMS = {
    "elementwise": lambda x, y, ids: (x * 2 + y, y - x),
    "old value read after the update": lambda x, y, ids: (x.at[ids].set(0), x @ y),
    "transposed": lambda x, y, ids: (x.T + y, y[::-1]),
    "exchanged": lambda x, y, ids: (y, x),
    "returned twice": lambda x, y, ids: (x + 1, x, x),
    "product": lambda x, y, ids: (x @ x, jnp.roll(y, 1, 0)),
    "carried": lambda x, y, ids: lax.fori_loop(0, 3, lambda n, s: (s[1].at[n].add(x[n]), s[0]), (x, y)),
    "scattered": lambda x, y, ids: (x.at[ids].add(x[ids]), y.at[ids].max(1)),
}


@MACHINES
@pytest.mark.parametrize("name", PROGRAMS)
def test_an_input_is_read_before_it_is_overwritten(check, name, flags):
    arguments = normal(300, 300), normal(300, 300), integers(40, low=0, high=300)
    check(xla.export(PROGRAMS[name], *arguments, donate=[0, 1]), *arguments, flags=flags)
