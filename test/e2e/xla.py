"""The oracle: JAX exports programs, and its XLA runs them on the CPU."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.extend
import numpy as np
from jax._src.sharding_impls import GSPMDSharding
from jaxlib import _hlo, _jax  # type: ignore[attr-defined]
from jaxlib.mlir.dialects import stablehlo

# XLA hands large reductions to a library whose minimum and maximum drop NaNs, which StableHLO does not allow.
os.environ["XLA_FLAGS"] = "--xla_cpu_experimental_ynn_fusion_type="


def export(function: Callable[..., Any], *arguments: Any, donate: Sequence[int] = ()) -> str:
    """The StableHLO of a JAX function. As for JAX's users, 64-bit types are off unless an argument has one."""
    leaves = jax.tree.leaves(arguments)
    dtypes = [leaf.dtype if isinstance(leaf, jax.ShapeDtypeStruct) else np.asarray(leaf).dtype for leaf in leaves]
    wide = any(dtype.itemsize == 8 and dtype != np.complex64 for dtype in dtypes)
    with jax.enable_x64(wide):
        return jax.jit(function, donate_argnums=donate, keep_unused=True).lower(*arguments).as_text(debug_info=True)


def to_proto(text: str, *, tuple_argument: bool = False) -> bytes:
    """The `HloModuleProto` of a StableHLO module, by the conversion behind `compiler_ir("hlo")`."""
    computation = _jax.mlir.mlir_module_to_xla_computation(text, use_tuple_args=tuple_argument)
    return bytes(computation.as_serialized_hlo_module_proto())


def to_hlo_text(text: str) -> str:
    """The same module as `as_text("hlo", debug_info=True)` prints it."""
    module = _jax.mlir.mlir_module_to_xla_computation(text).as_hlo_module()
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    return str(module.to_string(options))


def to_artifact(text: str, version: str | None = None) -> bytes:
    """The portable artifact that JAX gives a plugin, for a version of StableHLO or else for jaxlib's own."""
    return bytes(_jax.mlir.serialize_portable_artifact(text, version or stablehlo.get_current_version(), True))


def flatten(arguments: Any) -> list[np.ndarray]:
    """The arrays in nested tuples, lists and dictionaries, in the order of the exported function's arguments."""
    return [np.asarray(leaf) for leaf in jax.tree.leaves(arguments)]


def run(text: str, inputs: Sequence[np.ndarray], *, without: Sequence[str] = ()) -> list[np.ndarray]:
    """`without` names passes of XLA to leave out."""
    backend = jax.extend.backend.get_backend("cpu")
    device = backend.devices()[0]
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    # Each program runs once, on small inputs, so LLVM's optimiser would only cost time.
    options.executable_build_options.debug_options.xla_backend_optimization_level = 0
    if without:
        options.executable_build_options.debug_options.xla_disable_hlo_passes = ",".join(without)
    # It may write to an input that is donated, so it gets copies.
    with jax.enable_x64(True):
        executable = backend.compile_and_load(text, [device], options)
        return [np.asarray(output) for output in executable.execute([jax.device_put(x.copy(), device) for x in inputs])]


def run_sharded(text: str, inputs: Sequence[np.ndarray], count: int) -> list[np.ndarray]:
    """For a module whose results are whole on each of `count` devices. It must be the process's first use of JAX."""
    jax.config.update("jax_num_cpu_devices", count)
    backend = jax.extend.backend.get_backend("cpu")
    devices = backend.devices()
    options = jax.extend.backend.get_compile_options(1, count, np.arange(count)[None])
    options.executable_build_options.use_shardy_partitioner = True
    with jax.enable_x64(True):
        executable = backend.compile_and_load(text, devices, options)
        shardings = [GSPMDSharding(devices, sharding) for sharding in executable.get_parameter_shardings()]
        outputs = executable.execute_sharded(jax.device_put([x.copy() for x in inputs], shardings))
        return [np.asarray(copies[0]) for copies in outputs.disassemble_into_single_device_arrays()]
