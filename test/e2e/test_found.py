"""Programs that the random search found Floe to get wrong, each shrunk."""

import handwritten
import jax.numpy as jnp
import numpy as np
import xla
from harness import integers, normal
from jax import lax

SPLIT = ("--target", "trn2", "--internal-always-shard")


def test_a_split_loop_may_hold_a_branch_that_has_its_own_temporaries(check):
    def program(x, y, trips, outer, inner):
        def trip(_, x):
            positive = lax.abs(x)
            return lax.cond(outer, lambda: positive, lambda: lax.cond(inner, lambda: positive, lambda: y))

        return lax.fori_loop(0, trips, trip, x)

    check(program, normal(11), normal(11), np.int32(2), np.False_, np.True_, flags=SPLIT)


def test_the_end_of_an_updated_tensor_may_be_unread(check):
    def program(x, update, row):
        return lax.tanh(lax.dynamic_update_slice(x, update, (0, row, 0))[:, :7, :1])

    check(program, normal(34, 32, 34, dtype=np.float16), normal(1, 18, 34, dtype=np.float16), np.int32(3))


def test_a_program_may_hold_nothing_but_a_sharding(check):
    x = normal(3)
    body = "%0 = sdy.sharding_constraint %a <@mesh, [{}]> : $a\nreturn %0 : $a"
    check(handwritten.program(body, x, beside='sdy.mesh @mesh = <["x"=1]>'), x, expected=[x])


def test_a_long_gather_from_what_another_gathered_can_be_checked(check):
    def program(x, order):
        table = x[order]
        return table, table[order]

    x = normal(1 << 19)
    check(program, x, np.arange(x.size, dtype=np.int32) * 3 % x.size)


def test_the_second_core_keeps_to_the_dge_levels_too(check):
    """Its one row would be fetched by an offset, where the first core's two are picked on the chip."""
    check(lambda x, ids: x.at[ids].get(mode="clip"), normal(3, 1), np.array([2, 0, 1], np.int32), flags=[*SPLIT, "-O0"])


def test_two_cores_share_a_copy_into_a_donated_buffer(check):
    def program(x, y):
        return x.sum(), y.at[:, :1].set(1.0)

    x, y = normal(600, 600), normal(600, 600)
    check(xla.export(program, x, y, donate=[0]), x, y, tolerance=1e-3, flags=("--target", "trn2"))


def test_transposed_bytes_whose_last_strip_is_one_row(check):
    """The planner's sample of the trips did not hold the one that Tensor would have transposed."""

    def program(packed, x):
        nibbles = jnp.stack([packed.T & 15, packed.T >> 4], -1).reshape(129, 270)
        return x @ ((nibbles.astype(x.dtype) - 8) / 8 * x[0, 0])

    check(program, integers(135, 129, dtype=np.uint8), normal(60, 129, dtype=jnp.bfloat16), flags=SPLIT)
