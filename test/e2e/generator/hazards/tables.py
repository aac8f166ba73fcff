"""Many updates of a table, which may all meet in one row or each have their own."""

import jax
import jax.numpy as jnp
import numpy as np

from generator.builder import Builder, Value
from generator.hazards.operands import FLOATS, showing, whole_numbers
from generator.ops import Function

# No sum of this many ones is rounded, even in bf16.
MOST_NARROW_UPDATES = 250


def update_table(b: Builder, x: Value) -> Value:
    """The numbers are small and whole, so that every order of the updates gives the same result."""
    dtype, numbers = b.choose([*FLOATS, np.int32, np.int32, np.uint8]), b.numbers()
    width = b.choose([(), (), (1,), (3,), (max(1, b.extent(256)),)])
    rows, count = (min(b.choose([3, 130, 513, 700, 4000]), b.room(int(np.prod(width)))) for _ in range(2))
    if dtype in (jnp.bfloat16, jnp.float16):
        count = min(count, MOST_NARROW_UPDATES)
    places = numbers.integers(-1, b.choose([2, 20, rows + 2, rows + 2]), count)
    is_sorted = b.chance(0.2)
    ids = b.given((np.sort(places) if is_sorted else places).astype(np.int32))
    table, updates = whole_numbers(b, (rows, *width), dtype, 4), whole_numbers(b, (count, *width), dtype, 1)
    distinct = b.given(numbers.permutation(max(rows, count) + 2)[:count].astype(np.int32))
    at = table.at[ids]
    ways: list[Function] = [
        *[lambda: at.add(updates, mode=b.choose(["drop", "clip"]))] * 2,
        lambda: b.choose([at.min, at.max, at.multiply])(updates),
        # Updates that meet are equal, so it does not matter which is last.
        lambda: at.set(2),
        lambda: table.at[distinct].set(updates, unique_indices=b.chance(0.5)),
        lambda: table.at[distinct].add(updates, unique_indices=True),
        lambda: table.T.at[..., ids].add(updates.T),
        lambda: jax.ops.segment_sum(updates, ids, rows, indices_are_sorted=is_sorted),
        lambda: jax.ops.segment_max(updates, ids, rows),
        lambda: jnp.bincount(ids, length=rows),
    ]
    return showing(x, Value(b.choose(ways)()))
