"""Parses and verifies a module with jaxlib's own StableHLO, CHLO and Shardy, and prints it with them."""

import sys

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, sdy, stablehlo

registry = ir.DialectRegistry()
_jax_mlir_ext.register_dialects(registry)
with ir.Context() as context:
    context.append_dialect_registry(registry)
    for dialect in stablehlo, chlo, sdy:
        dialect.register_dialect(context)
    context.load_all_available_dialects()
    print(ir.Module.parse(sys.stdin.read()))
