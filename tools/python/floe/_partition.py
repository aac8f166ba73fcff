"""Makes the program of one device from a sharded one, with the partitioner in jaxlib's CPU compiler.

That compiler partitions before it does anything for the CPU, and can dump the module there. All of this is private to
JAX, so it is kept in this one file.
"""

import contextlib
import functools
import math
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax._src import compiler, op_shardings, sharding_impls
from jax.extend import xla
from jaxlib import _hlo, _jax, version, xla_client  # type: ignore[attr-defined]
from numpy.typing import NDArray

from . import _native
from ._errors import CompileError

# The numbers of the protobuf fields that are read or written here.
_MODULE, _CONFIG = 1, 2
_SIGNATURE_OF_MODULE, _ID_OF_MODULE = 4, 5
_SIGNATURE, _REPLICAS, _PARTITIONS = 1, 4, 5


class Cut:
    """How one tensor is dealt out to the devices."""

    def __init__(self, sharding: Any, replicas: int, partitions: int) -> None:
        self._sharding, self._replicas, self._partitions = sharding, replicas, partitions

    def whole_shape(self, part: Sequence[int]) -> tuple[int, ...]:
        ways, _ = op_shardings.get_num_ways_dim_sharded(self._sharding)
        return tuple(size * count for size, count in zip(part, ways or [1] * len(part), strict=True))

    def split(self, whole: NDArray[Any]) -> NDArray[Any]:
        """The part of each device, along a new first axis."""
        return np.stack([whole[index] for index in self._indices(whole.shape)])

    def join(self, parts: NDArray[Any]) -> NDArray[Any]:
        whole = np.empty(self.whole_shape(parts.shape[1:]), parts.dtype)
        # Where several devices hold the same part, the first one's stays.
        for index, part in zip(self._indices(whole.shape)[::-1], parts[::-1], strict=True):
            whole[index] = part
        return whole

    def on(self, mesh: jax.sharding.Mesh) -> jax.NamedSharding | None:
        """The same as a sharding of JAX's, if the axes of `mesh` can say it."""
        if mesh.size == self._partitions:
            with contextlib.suppress(AssertionError, ValueError):
                return jax.NamedSharding(mesh, sharding_impls.parse_flatten_op_sharding(self._sharding, mesh)[0])
        return None

    def _indices(self, shape: Sequence[int]) -> list[Any]:
        indices = op_shardings.op_sharding_to_numpy_indices(self._sharding, shape, self._partitions)
        return list(indices) * self._replicas


class Partitioned(NamedTuple):
    module: bytes
    """An `HloModuleProtoWithConfig`, which also holds the number of devices."""
    inputs: list[Cut]
    outputs: list[Cut]


def partition(model: bytes, replicas: int, partitions: int) -> Partitioned:
    """A tensor that has no sharding gets the one that suits the program."""
    options = compiler.get_compile_options(replicas, partitions)
    options.executable_build_options.allow_spmd_sharding_propagation_to_parameters = [True]
    options.executable_build_options.allow_spmd_sharding_propagation_to_output = [True]
    module = _run_partitioner(_as_mlir(model), options)
    signature = xla_client.XlaComputation(module).program_shape()
    sides = zip(_shardings(module), (signature.parameter_shapes(), [signature.result_shape()]), strict=True)
    inputs, outputs = (
        [
            Cut(xla_client.HloSharding.from_proto(sharding), replicas, partitions)
            for sharding, shape in zip(shardings, _leaves(shapes), strict=True)
            if not shape.is_token()
        ]
        for shardings, shapes in sides
    )
    return Partitioned(_with_config(module, options), inputs, outputs)


def for_plugin(artifact: bytes, serialised_options: bytes) -> tuple[bytes, list[bytes], list[bytes]]:
    """The module, and an `OpSharding` for each argument and for each result."""
    options = xla_client.CompileOptions.ParseFromString(serialised_options)
    module = _run_partitioner(artifact, options)
    arguments, results = ([sharding.SerializeToString() for sharding in side] for side in _shardings(module))
    return _with_config(module, options), arguments, results


def _as_mlir(model: bytes) -> bytes:
    match _native.form_of(model):
        case "export":
            return jax.export.deserialize(bytearray(model)).mlir_module_serialized
        case "hlo_text":
            return _as_mlir(_hlo.hlo_module_from_text(model.decode()).as_serialized_hlo_module_proto())
        case "hlo_proto":
            # A module's first field is its name, and that of a message around it is the module.
            inner = _field(model, _MODULE)
            return _as_mlir(inner) if _native.form_of(inner) == "hlo_proto" else _jax.mlir.hlo_to_stablehlo(model)
    return model


@functools.lru_cache(maxsize=4)
def _client(devices: int) -> Any:
    """JAX does not see it, so no flag has to ask for the devices."""
    return _jax.get_tfrt_cpu_client(asynchronous=False, num_devices=devices)


def _run_partitioner(module: bytes, options: Any) -> bytes:
    grid = options.num_replicas, options.num_partitions
    client = _client(math.prod(grid))
    options.device_assignment = xla_client.DeviceAssignment.create(np.arange(math.prod(grid)).reshape(grid))
    with tempfile.TemporaryDirectory(prefix="floe-") as folder, _without_code_generation(Path(folder)):
        options.env_option_overrides = [
            ("xla_dump_to", folder),
            ("xla_dump_hlo_as_proto", True),
            ("xla_dump_hlo_pass_re", "^spmd-partitioning$"),
            ("xla_enable_rgv3_materialization", False),
        ]
        fault = "it made no module"
        try:
            client.compile_and_load(module, xla_client.DeviceList(tuple(client.devices())), options)
        except jax.errors.JaxRuntimeError as error:
            # What goes wrong after the dump concerns only the CPU.
            fault = str(error)
        for dump in Path(folder).glob("*after_spmd-partitioning*.hlo.pb"):
            return _field(dump.read_bytes(), _MODULE)
    raise CompileError(f"error: jaxlib {version.__version__} cannot partition the program: {fault}")


@contextlib.contextmanager
def _without_code_generation(folder: Path) -> Iterator[None]:
    """Makes the compile that dumps into `folder` fail before its slowest part. Others of the process go on."""
    name = f"floe-{secrets.token_hex(8)}"

    def stop(module: bytes) -> None:
        # XLA calls this on threads of its own, so only the module's number, which names its dumps, tells whose it is.
        number, _ = _read_varint(_field(module, _ID_OF_MODULE) or b"\0", 0)
        if any(folder.glob(f"module_{number:04}.*")):
            raise RuntimeError("Floe needs no code for the CPU")

    xla.register_hlo_module_transformation(stop, name=name, platforms="cpu")
    try:
        yield
    finally:
        xla.clear_hlo_module_transformation(name, platforms="cpu")


def _shardings(module: bytes) -> tuple[list[Any], list[Any]]:
    """Those of the arguments and of the results, with tuples flattened."""
    parsed = _hlo.HloModule.from_serialized_hlo_module_proto(module)

    def flat(shardings: Sequence[Any]) -> list[Any]:
        return [
            leaf
            for each in shardings
            for leaf in (flat(each.tuple_shardings) if each.type == each.Type.TUPLE else [each])
        ]

    has_results = _leaves([xla_client.XlaComputation(module).program_shape().result_shape()])
    return flat(parsed.spmd_parameters_shardings or []), flat([parsed.spmd_output_sharding] if has_results else [])


def _leaves(shapes: Sequence[Any]) -> list[Any]:
    return [leaf for shape in shapes for leaf in (_leaves(shape.tuple_shapes()) if shape.is_tuple() else [shape])]


def _with_config(module: bytes, options: Any) -> bytes:
    counts = {_REPLICAS: options.num_replicas, _PARTITIONS: options.num_partitions}
    config = _message(_SIGNATURE, _field(module, _SIGNATURE_OF_MODULE))
    config += b"".join(_varint(number << 3) + _varint(count) for number, count in counts.items())
    return _message(_MODULE, module) + _message(_CONFIG, config)


def _message(number: int, contents: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(contents)) + contents


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    if message[at] < 0x80:
        return message[at], at + 1
    high, end = _read_varint(message, at + 1)
    return message[at] & 0x7F | high << 7, end


def _field(message: bytes, number: int) -> bytes:
    """The bytes of a field that, like all before it, is an integer, a string or a message. Empty if it is absent."""
    at = 0
    while at < len(message):
        key, start = _read_varint(message, at)
        if key & 7 not in (0, 2):
            break
        length, at = _read_varint(message, start)
        if key & 7 == 2:
            start, at = at, at + length
        if key >> 3 == number:
            return message[start:at]
    return b""
