"""`from_torch`: torchax turns each op of an exported PyTorch program into JAX, under the name of its module."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import source_info_util

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+), in ', re.MULTILINE)


def from_torch(program: Any, /) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Makes a JAX function of what `torch.export.export` gives, and returns it with its weights, by name.

    The call is `function(weights, *args, **kwargs)`, with the keyword `rng` for a JAX key if the program draws random
    numbers. It gives one output as an array, and several as a tuple. A program that updates tensors in place gives a
    pair: that, and their new values by name. A weight on the meta device becomes a `jax.ShapeDtypeStruct`.
    """
    try:
        import torch
        import torchax
        from torchax.decompositions import DECOMPOSITIONS
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "torchax"):
            raise
        raise ModuleNotFoundError("floe.from_torch needs: pip install torch torchax", name=error.name) from None
    if not isinstance(program, torch.export.ExportedProgram):
        raise TypeError(f"floe.from_torch takes what torch.export.export gives, not {type(program).__name__}")

    aten = torch.ops.aten
    own: dict[Any, Callable[..., Any]] = {
        # PyTorch's decomposition does both matmuls in fp32.
        aten.scaled_dot_product_attention.default: _attention,
        # torchax's fails on the meta device.
        aten.native_dropout.default: _dropout,
        # torchax has none, and the mixtures of experts in `transformers` use it.
        aten._grouped_mm.default: _grouped_matmul,
    }
    for table in torch.export.default_decompositions(), DECOMPOSITIONS:
        program = program.run_decompositions({op: rule for op, rule in table.items() if op not in own})

    signature, environment = program.graph_signature, torchax.default_env()
    tensors = {**program.state_dict, **program.constants}
    # Tied weights are one tensor with several names. It has to be one leaf, or their gradients would not be summed.
    first_names: dict[int, str] = {}
    names = {
        spec.arg.name: first_names.setdefault(id(tensors[spec.target]), spec.target)
        for spec in signature.input_specs
        if spec.target is not None
    }
    updated = {position: spec.target for position, spec in enumerate(signature.output_specs) if spec.target}

    class Interpreter(torch.fx.Interpreter):
        def run_node(self, node: Any) -> Any:
            with _blamed_on(node):
                return super().run_node(node)

        def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            if target in own:
                return own[target](environment, *args, **kwargs)
            if isinstance(target, torch._ops.OpOverload):
                return _lowering(target, environment)(*args, **kwargs)
            if isinstance(target, torch._ops.HigherOrderOperator):
                raise NotImplementedError(f"floe.from_torch has no JAX form of torch's `{target.name()}`")
            return target(*args, **kwargs)

    def function(weights: dict[str, Any], /, *args: Any, rng: jax.Array | None = None, **kwargs: Any) -> Any:
        given = iter(program.call_spec.in_spec.flatten_up_to((args, kwargs)))
        inputs = [weights[names[spec.arg.name]] if spec.target else next(given) for spec in signature.input_specs]
        # JAX traces a jitted function such as `jnp.where` once, and its ops would all have the first caller's line.
        with jax.disable_jit(), environment.override_property(prng=rng):
            values = Interpreter(program.graph_module).run(*inputs, enable_io_processing=False)
        outputs = tuple(value for position, value in enumerate(values) if position not in updated)
        result = outputs[0] if len(outputs) == 1 else outputs
        return (result, {name: values[position] for position, name in updated.items()}) if updated else result

    function.__name__ = function.__qualname__ = "forward"
    return function, {name: _to_jax(tensors[name]) for name in first_names.values()}


def _to_jax(tensor: Any) -> Any:
    from torchax.ops import mappings

    if tensor.is_meta:
        dtype = jax.dtypes.canonicalize_dtype(mappings.t2j_dtype(tensor.dtype))
        return jax.ShapeDtypeStruct(tuple(tensor.shape), dtype)
    return mappings.t2j(tensor.detach(), use_dlpack=False)


def _lowering(op: Any, environment: Any) -> Callable[..., Any]:
    from torchax.ops.ops_registry import all_aten_ops

    found = all_aten_ops.get(op) or all_aten_ops.get(op.overloadpacket)
    if found is None or not found.is_jax_function:
        raise NotImplementedError(f"torchax has no JAX form of {op}")
    if found.needs_env:
        _require_key(environment)
        return functools.partial(found.func, env=environment)
    lowering: Callable[..., Any] = found.func
    return lowering


def _require_key(environment: Any) -> None:
    if environment.prng_key is None:
        raise TypeError("this program draws random numbers: pass rng=jax.random.key(0), or export it after .eval()")


def _dropout(environment: Any, x: jax.Array, p: float, train: bool | None = True) -> tuple[jax.Array, jax.Array]:
    if train is False or p == 0:
        return x, jnp.ones(x.shape, bool)
    _require_key(environment)
    is_kept = jax.random.bernoulli(environment.get_and_rotate_prng_key(), jnp.float32(1 - p), x.shape)
    return jnp.where(is_kept, x * (1 / (1 - p) if p < 1 else 0), 0), is_kept


def _grouped_matmul(
    _environment: Any,
    rows: jax.Array,
    matrices: jax.Array,
    offs: jax.Array | None = None,
    bias: jax.Array | None = None,
    out_dtype: Any = None,
) -> jax.Array:
    if offs is None or (rows.ndim, matrices.ndim) != (2, 3) or bias is not None or out_dtype is not None:
        raise NotImplementedError("floe.from_torch takes grouped_mm only of rows, a stack of matrices and offsets")
    return jax.lax.ragged_dot(rows, matrices, jnp.diff(offs, prepend=0).astype(jnp.int32))


def _attention(
    environment: Any,
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    attn_mask: jax.Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> jax.Array:
    """`scaled_dot_product_attention` as PyTorch's fused kernels do it: only the sums and the softmax are in fp32."""
    if enable_gqa:
        key, value = (jnp.repeat(each, query.shape[-3] // each.shape[-3], axis=-3) for each in (key, value))
    exact = jnp.promote_types(query.dtype, jnp.float32)
    scores = jnp.einsum("...qd,...kd->...qk", query, key, preferred_element_type=exact)
    scores *= query.shape[-1] ** -0.5 if scale is None else scale
    if is_causal:
        scores = jnp.where(jnp.tri(query.shape[-2], key.shape[-2], dtype=bool), scores, -jnp.inf)
    if attn_mask is None:
        odds = jax.nn.softmax(scores)
    else:
        # A query that may see no key gives zeros, and its softmax must not put NaNs in the gradient.
        is_seen = attn_mask if attn_mask.dtype == bool else attn_mask != -jnp.inf
        scores = scores if attn_mask.dtype == bool else scores + attn_mask
        odds = jax.nn.softmax(jnp.where(is_seen, scores, jnp.finfo(exact).min))
        sees_any = is_seen.any(axis=-1, keepdims=True)
    if dropout_p:
        odds, _ = _dropout(environment, odds, dropout_p)
    mixed = odds.astype(value.dtype) @ value
    return mixed if attn_mask is None else jnp.where(sees_any, mixed, 0)


@contextlib.contextmanager
def _blamed_on(node: Any) -> Iterator[None]:
    """Gives the JAX ops made inside it the path of the node's module, and the line that made the node."""
    import torch

    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values() if path]
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    # The line that calls a `Linear` says more than the line inside it.
    own = [(file, int(line)) for file, line in frames if not Path(file).is_relative_to(Path(torch.__file__).parent)]
    with (
        source_info_util.user_context(
            _traceback_at(*own[-1]) if own else None, name_stack=source_info_util.current_name_stack()
        ),
        jax.named_scope(paths[-1]) if paths else contextlib.nullcontext(),
    ):
        yield


def _traceback_at(file: str, line: int) -> Any:
    """JAX takes locations only from live frames, so this runs a call that claims to stand on that line."""
    call = compile("current()", file, "eval").replace(co_firstlineno=line, co_name="forward", co_qualname="forward")
    with source_info_util.user_context(None):
        return eval(call, {"current": source_info_util.current}).traceback
