"""JAX's private names, but for the partitioner's. Importing this teaches JAX to lower for the platform `floe` alone."""

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import callback, checkify, core, debugging, dtypes, mesh, sharding_impls, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import linalg, parallel
from jax._src.tpu.linalg import eigh
from jax.extend import source_info_util
from jax.extend.mlir import ir

from . import _fork, _native
from ._callbacks import Callback
from ._tensors import TensorType

# JAX has no rules for this platform, so it gives plain ops where it would call the host's LAPACK or a GPU's libraries.
PLATFORM = "floe"

source_info_util.register_exclusion(__file__)


def register_plugin() -> None:
    xla_bridge.register_plugin(PLATFORM, library_path=_native.__file__)
    # JAX would warn at every start that the platform is experimental.
    xla_bridge._backend_factories[PLATFORM].experimental = False


def lower(traced: jax.stages.Traced) -> jax.stages.Lowered:
    """Newer JAX would make inputs of large constants, which a saved executable would then lack."""
    if _fork.has_lost_jax_threads():
        _renew_threads(os.getpid())
    try:
        keywords: dict[str, Any] = {"_private_parameters": mlir.LoweringParameters(hoist_constants_as_args=False)}
        inspect.signature(jax.stages.Traced.lower).bind_partial(**keywords)
    except (AttributeError, TypeError):
        keywords = {}
    lowered: jax.stages.Lowered = traced.lower(lowering_platforms=(PLATFORM,), **keywords)
    return lowered


def current_mesh() -> object:
    """That of `jax.set_mesh`. The public way to it refuses to be called under a trace."""
    return mesh.get_concrete_mesh()


@functools.cache
def _renew_threads(_process: int) -> list[object]:
    """JAX lowers on a pool of threads, which a fork has lost. The cache keeps the old one, since its end would hang."""
    lost: list[object] = []
    if hasattr(mlir, "global_thread_pool"):
        lost.append(mlir.global_thread_pool)
        mlir.global_thread_pool = type(mlir.global_thread_pool)()
    # Newer JAX reuses a context, which holds the old pool.
    if reused := getattr(mlir, "_thread_local_context", None):
        lost.append(reused.value)
        reused.set_local(None)
    return lost


def _lower_eigh(context: Any, operand: Any, *, algorithm: Any, **parameters: Any) -> Any:
    """The TPU's rule gives the custom call `Eigh`. It lacks the QR algorithm, whose results are the same."""
    chosen = None if algorithm == linalg.EighImplementation.QR else algorithm
    return eigh._eigh_tpu_lowering(context, operand, algorithm=chosen, **parameters)


def _tensor_type(aval: Any) -> TensorType:
    physical = core.physical_aval(aval)
    return TensorType(physical.shape, np.dtype(bool if physical.dtype == dtypes.float0 else physical.dtype))


def _emit_callback(
    context: Any,
    function: Callable[..., Sequence[Any]],
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[Any],
    result_avals: Sequence[Any],
    *,
    sharding: Any,
) -> tuple[Sequence[Any], Any, Any]:
    """Floe makes all calls in the order of the program, so a token passes by."""

    def canonical(*arguments: Any) -> list[Any]:
        # It runs on the caller's thread, but its arrays are on the CPU, and so on no mesh that the caller has set.
        with (
            sharding_impls._internal_use_concrete_mesh(mesh.empty_concrete_mesh),
            jax.sharding.use_abstract_mesh(mesh.empty_abstract_mesh),
        ):
            return [dtypes.canonicalize_value(np.asarray(result)) for result in function(*arguments)]

    arguments, results = ([_tensor_type(aval) for aval in avals] for avals in (operand_avals, result_avals))
    kept = Callback(canonical, arguments, results)
    context.module_context.add_keepalive(kept)
    types = [ir.RankedTensorType.get(each.shape, mlir.dtype_to_ir_type(each.dtype)) for each in results]
    target, config = "FloeHostCall", str(kept.number)
    if getattr(context.module_context.axis_context, "num_devices", 1) > 1:
        # The partitioner keeps a call on one device only under this name. Importing its result undoes the change.
        target, config = "xla_python_cpu_callback", f"{target} {config}"
    call = mlir.custom_call(target, result_types=types, operands=operands, backend_config=config, has_side_effect=True)
    if sharding is not None:
        mlir.set_sharding(context.module_context, call, _for_results(sharding, len(types)))
    return call.results, token, kept


def _for_results(sharding: Any, count: int) -> Any:
    """Shardy wants a sharding for each result, or one if there is none. JAX may have counted a token too."""
    if not isinstance(sharding, sharding_impls.SdyArrayList):
        return sharding
    return sharding_impls.SdyArrayList(tuple(sharding.shardings[-max(count, 1) :]))


def _extend_lowerings() -> None:
    # `register_lowering` refuses a platform that has no backend, as `jit` needs none.
    rules = mlir._platform_specific_lowerings
    for primitive in (debugging.debug_callback_p, debugging.debug_print_p, checkify.check_p):
        rules[PLATFORM][primitive] = rules["cpu"][primitive]
    rules[PLATFORM][parallel.pbroadcast_p] = rules["cuda"][parallel.pbroadcast_p]
    rules[PLATFORM][linalg.eigh_p] = mlir.LoweringRuleEntry(_lower_eigh, inline=True)
    mlir._platforms_with_donation.append(PLATFORM)

    # It knows a fixed list of platforms.
    emit_for_others = callback.emit_python_callback

    @functools.wraps(emit_for_others)
    def emit(context: Any, *arguments: Any, **keywords: Any) -> Any:
        if tuple(context.module_context.platforms) == (PLATFORM,):
            return _emit_callback(context, *arguments, sharding=keywords.get("sharding"))
        return emit_for_others(context, *arguments, **keywords)

    vars(callback)["emit_python_callback"] = emit


_extend_lowerings()
