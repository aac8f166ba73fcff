"""`jit`: JAX traces and lowers a function, and Floe compiles and simulates it."""

import copy
import functools
import inspect
import operator
import types
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, SupportsIndex, TypeVar, Unpack, overload
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util
from numpy.typing import NDArray

from . import _fork, _jax, _native
from ._compile import UNNAMED, Level, emit, for_one_device
from ._errors import CompileError
from ._executable import Executable
from ._options import Options, to_flags
from ._profile import Profile

if TYPE_CHECKING:
    from ._partition import Partitioned

P = ParamSpec("P")
R = TypeVar("R")

Numbers = SupportsIndex | Iterable[SupportsIndex] | None
Names = str | Iterable[str] | None

# In bytes.
_ALIGNMENT = 64

# An op is blamed on the innermost line of Python that is not excluded.
source_info_util.register_exclusion(__file__)

_is_tracing = ContextVar("is_tracing", default=False)


class Compiled(Executable, Generic[R]):
    """An executable that takes and gives the pytrees of the function that it came from."""

    def __init__(
        self,
        native: _native.Executable,
        partitioned: "Partitioned | None",
        traced: jax.stages.Traced,
        has_x64: bool,
        mesh: jax.sharding.Mesh | None,
    ) -> None:
        super().__init__(native, partitioned)
        self._out_shardings = [cut.on(mesh) for cut in partitioned.outputs] if partitioned and mesh else None
        self._has_x64 = has_x64
        self._in_tree: Any = traced.in_tree
        self._out_tree: Any = traced.out_tree
        self._out_info = traced.out_info
        if len(self.inputs) != len(jax.tree.leaves(traced.args_info)):
            raise CompileError(
                "this JAX makes inputs of the arrays that a function closes over: pass them as arguments"
            )

    def __call__(self, /, *args: Any, **kwargs: Any) -> R:
        """Simulates the function. Its static arguments are compiled in, and are not given again."""
        leaves, tree = jax.tree.flatten((args, kwargs))
        if tree != self._in_tree:
            raise TypeError(f"the function was compiled for the (args, kwargs) {self._in_tree}, but is given {tree}")
        with jax.enable_x64(self._has_x64):
            inputs = [_to_numpy(leaf) for leaf in leaves]
        outputs = jax.tree.leaves(jax.tree.map(_to_jax, self._out_tree.unflatten(self.run(inputs)), self._out_info))
        if self._out_shardings:
            outputs = jax.device_put(outputs, self._out_shardings)
        result: R = self._out_tree.unflatten(outputs)
        return result

    def _input_name(self, position: int) -> str:
        paths, _ = jax.tree.flatten_with_path(self._in_tree.unflatten(range(self._in_tree.num_leaves)))
        side, *path = paths[position][0]
        return ("args", "kwargs")[side.idx] + jax.tree_util.keystr(tuple(path))


class Lowered(Generic[R]):
    """A function as StableHLO, for one signature."""

    def __init__(self, traced: jax.stages.Traced, options: Options, mesh: jax.sharding.Mesh | None = None) -> None:
        self._traced, self._options, self._mesh = traced, options, mesh
        self._has_x64 = bool(jax.enable_x64.value)
        self._lowered = _jax.lower(traced)

    def as_text(self, level: Level | None = None, *, debug_info: bool = True) -> str:
        """The StableHLO, which `floe compile` takes unless it is sharded. With a level, what `emit` makes of that."""
        text = self._lowered.as_text(debug_info=debug_info)
        return text if level is None else emit(text, level, **self._options)

    def compile(self, **options: Unpack[Options]) -> Compiled[R]:
        """Compiles it with the options that `jit` was given. Each of `options` replaces the one of its name."""
        flags = to_flags(self._options | options)
        native, partitioned = for_one_device(_native.compile, UNNAMED, self.as_text().encode(), flags)
        if native.machine()[2] > 1 and not partitioned:
            raise CompileError("a function runs on several devices only if something in it is sharded over them")
        return Compiled(native, partitioned, self._traced, self._has_x64, self._mesh)


class Jitted(Generic[P, R]):
    """What `jit` makes of a function."""

    def __init__(
        self, function: Callable[P, R], static: tuple[Numbers, Names], passed_on: dict[str, Any], options: Options
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._static_numbers, self._static_names = _static_arguments(function, *static)
        # Keeping unused arguments makes the executable's inputs the leaves of the arguments, one for one.
        self._jitted = jax.jit(
            function,
            static_argnums=self._static_numbers,
            static_argnames=self._static_names,
            keep_unused=True,
            **passed_on,
        )
        self._shardings = [passed_on.get("in_shardings"), passed_on.get("out_shardings")]
        self._options = options
        # The instance, if this is a bound method.
        self._bound: tuple[object, ...] = ()
        # JAX gives the same jaxpr for the same signature and settings, whatever the arguments' shardings are.
        self._cache: WeakKeyDictionary[object, dict[object, Compiled[R]]] = WeakKeyDictionary()

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if _is_tracing.get():
            inlined: R = self._jitted(*self._bound, *args, **kwargs)
            return inlined
        compiled = self.compile(*args, **kwargs)
        positional = (*self._bound, *args)
        static = {number + len(positional) if number < 0 else number for number in self._static_numbers}
        return compiled(
            *(value for number, value in enumerate(positional) if number not in static),
            **{name: value for name, value in kwargs.items() if name not in self._static_names},
        )

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered[R]:
        """Traces the function. Here and below, a `jax.ShapeDtypeStruct` will do for any array."""
        traced = self._trace(args, kwargs)
        return Lowered(traced, self._options, self._mesh(traced, args, kwargs))

    def compile(self, /, *args: Any, **kwargs: Any) -> Compiled[R]:
        """The executable that a call with these arguments runs. It is compiled once for each signature."""
        traced = self._trace(args, kwargs)
        by_trees = self._cache.setdefault(traced.jaxpr, {})
        key = traced.in_tree, traced.out_tree, tuple(map(_spread, jax.tree.leaves((*self._bound, *args, kwargs))))
        if key not in by_trees:
            by_trees[key] = Lowered[R](traced, self._options, self._mesh(traced, args, kwargs)).compile()
        return by_trees[key]

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """The profile of that executable."""
        return self.compile(*args, **kwargs).profile()

    def __get__(self, instance: object, owner: type | None = None) -> "Jitted[..., R]":
        if instance is None or self._bound:
            return self
        # The copy shares the cache.
        method = copy.copy(self)
        method._bound = (instance,)
        vars(method)["__wrapped__"] = types.MethodType(vars(self)["__wrapped__"], instance)
        return method

    def __repr__(self) -> str:
        return f"floe.jit({inspect.unwrap(self)!r})"

    def _mesh(self, traced: jax.stages.Traced, *arguments: Any) -> jax.sharding.Mesh | None:
        """The mesh of real devices that results go to, if there is one."""
        shardings = [*map(_spread, jax.tree.leaves(arguments)), *jax.tree.leaves(self._shardings)]
        meshes = [getattr(sharding, "mesh", None) for sharding in shardings] + [_jax.current_mesh()]
        meshes += [equation.params.get("mesh") for equation in traced.jaxpr.eqns]
        return next((mesh for mesh in meshes if isinstance(mesh, jax.sharding.Mesh) and not mesh.empty), None)

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> jax.stages.Traced:
        args = (*self._bound, *args)
        outer = _is_tracing.set(True)
        try:
            traced = self._jitted.trace(*args, **kwargs)
        finally:
            _is_tracing.reset(outer)
        if any(
            isinstance(each.aval, jax.ref.AbstractRef)
            for each in (*traced.jaxpr.jaxpr.constvars, *traced.jaxpr.jaxpr.invars)
        ):
            raise TypeError("floe.jit cannot take or close over a jax.Ref: pass its array, and return the new value")
        # A tracer that the function closes over becomes an input of its own.
        is_closed = len(traced.jaxpr.in_avals) == len(jax.tree.leaves(traced.args_info))
        if not is_closed or any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((args, kwargs))):
            raise TypeError("JAX cannot trace the simulator, so floe.jit must be outermost: floe.jit(jax.grad(f))")
        return traced


@overload
def jit(
    function: Callable[P, R],
    /,
    *,
    static_argnums: Numbers = None,
    static_argnames: Names = None,
    donate_argnums: Numbers = None,
    donate_argnames: Names = None,
    in_shardings: Any = ...,
    out_shardings: Any = ...,
    **options: Unpack[Options],
) -> Jitted[P, R]: ...
@overload
def jit(
    *,
    static_argnums: Numbers = None,
    static_argnames: Names = None,
    donate_argnums: Numbers = None,
    donate_argnames: Names = None,
    in_shardings: Any = ...,
    out_shardings: Any = ...,
    **options: Unpack[Options],
) -> Callable[[Callable[P, R]], Jitted[P, R]]: ...
def jit(
    function: Callable[P, R] | None = None,
    /,
    *,
    static_argnums: Numbers = None,
    static_argnames: Names = None,
    donate_argnums: Numbers = None,
    donate_argnames: Names = None,
    in_shardings: Any = ...,
    out_shardings: Any = ...,
    **options: Unpack[Options],
) -> Jitted[P, R] | Callable[[Callable[P, R]], Jitted[P, R]]:
    """As `jax.jit`, but the function is compiled for a NeuronCore and runs on the simulator.

    It is a decorator too, with or without options. A donated argument gives up its simulated HBM, and its array stays
    valid. Shardings work as in `jax.jit`, and a mesh may be an `AbstractMesh`, which needs no devices.
    """
    # A bad option is refused here, and not at the first call.
    to_flags(options)
    shardings = {"in_shardings": in_shardings, "out_shardings": out_shardings}
    passed_on = {"donate_argnums": donate_argnums, "donate_argnames": donate_argnames}
    passed_on |= {name: given for name, given in shardings.items() if given is not ...}

    def decorate(function: Callable[P, R]) -> Jitted[P, R]:
        return Jitted(function, (static_argnums, static_argnames), passed_on, options)

    return decorate if function is None else decorate(function)


def _static_arguments(
    function: Callable[..., object], given_numbers: Numbers, given_names: Names
) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """As in JAX, where only one of the two is given, an argument is static whether it comes by position or by name."""
    numbers, names = tuple(map(operator.index, _listed(given_numbers))), _listed(given_names)
    if bool(numbers) == bool(names):
        return numbers, names
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return numbers, names
    either_way = {
        number: each.name for number, each in enumerate(parameters) if each.kind is each.POSITIONAL_OR_KEYWORD
    }
    return (
        numbers or tuple(number for number, name in either_way.items() if name in names),
        names or tuple(name for number, name in either_way.items() if number in numbers),
    )


def _listed(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(given) if np.iterable(given) and not isinstance(given, str) else (given,)


def _spread(leaf: Any) -> jax.sharding.Sharding | None:
    """The sharding of an argument, if that has several devices."""
    sharding = getattr(leaf, "sharding", None)
    return sharding if isinstance(sharding, jax.sharding.Sharding) and sharding.num_devices > 1 else None


def _to_numpy(leaf: Any) -> NDArray[Any]:
    """In the type that JAX traces it as: 32 bits wide, unless 64 are enabled."""
    if isinstance(leaf, jax.ShapeDtypeStruct):
        raise TypeError("a ShapeDtypeStruct has no data to run on: give it to .lower, .compile or .profile")
    dtype = jax.typeof(leaf).dtype
    if dtype == jax.dtypes.float0:
        return np.zeros(leaf.shape, bool)
    return np.asarray(jax.random.key_data(leaf)) if _is_key(dtype) else np.asarray(leaf, dtype)


def _to_jax(output: NDArray[Any], info: jax.ShapeDtypeStruct) -> object:
    if info.dtype == jax.dtypes.float0:
        return np.zeros(info.shape, info.dtype)
    # The result keeps its width and its NaNs, whatever the caller's settings are.
    with jax.enable_x64(output.real.itemsize == 8), jax.debug_nans(False), jax.debug_infs(False):
        array = jax.device_put(_aligned(output) if _fork.has_lost_jax_threads() else output)
        if _is_key(info.dtype):
            return jax.random.wrap_key_data(array, dtype=info.dtype)
        if not info.weak_type:
            return array
        if not _fork.has_lost_jax_threads():
            return _weaken(array)
        # Without JAX's compiler, only a Python number is weak.
        number = jax.device_put(output.item()) if output.ndim == 0 else array
        return number if number.dtype == array.dtype else array


def _aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that JAX takes as it is. Any other large array it copies on one of its threads."""
    room = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    aligned: NDArray[Any] = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    aligned[...] = array
    return aligned


@jax.jit
@jnp.vectorize
def _weaken(element: jax.Array) -> jax.Array:
    """JAX has no public cast to a weak type, but `full_like` gives a scalar the type of a Python number."""
    number = np.zeros((), element.dtype).item()
    return jax.lax.full_like(number, element) if jax.typeof(number).dtype == element.dtype else element


def _is_key(dtype: Any) -> bool:
    return jnp.issubdtype(dtype, jax.dtypes.prng_key)
