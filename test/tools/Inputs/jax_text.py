"""`export` prints a program with most kinds of op. `compare A B` fails unless jaxlib reads both files as one."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.extend.mlir import ir
from jax.interpreters import mlir


def program(image: jax.Array, kernel: jax.Array, rows: jax.Array) -> tuple[jax.Array, ...]:
    features = jax.lax.conv(image, kernel, (2, 1), "SAME")
    pooled = jax.lax.reduce_window(features, -jnp.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    table = jnp.pad(pooled.reshape(8, -1), ((1, 0), (0, 2)))
    table = table.at[rows].add(jax.nn.softmax(table[rows] @ table.T) @ table)
    table = jax.lax.fori_loop(0, rows[0], lambda i, t: t + jax.lax.dynamic_slice_in_dim(t, i, 1), table)
    table = jax.lax.cond(rows[1] > 0, jax.lax.erf, jnp.sort, table)
    return jnp.argmax(table, axis=1), *jax.lax.top_k(table, 2), jnp.concatenate([table, table[::-1]])


def functions(path: str) -> list[str]:
    with mlir.make_ir_context():
        module = ir.Module.parse(Path(path).read_text())
        return [str(op.get_asm(print_generic_op_form=True, use_local_scope=True)) for op in module.body]


if sys.argv[1] == "export":
    inputs = jnp.ones((2, 3, 8, 8)), jnp.ones((4, 3, 3, 3)), jnp.arange(3)
    print(jax.jit(program).lower(*inputs).as_text(debug_info=True))
elif functions(sys.argv[2]) != functions(sys.argv[3]):
    sys.exit("the programs differ")
