"""Fills fuzz/corpus with each target's first inputs, from the lit tests, from JAX and from the `floe` in $FLOE."""

import hashlib
import io
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import ml_dtypes
import neff_encoder
import numpy as np
import safetensors.numpy
import xla
from jax import lax

ROOT = Path(__file__).resolve().parent.parent
CORPUS = ROOT / "fuzz/corpus"
HEADER_BYTES = 24
SCALAR_PROGRAM_TAG = 5
FLAGS = [[], ["--target=trn2"], ["-O0", "--internal-backend-options=--loops-in-backend"]]

# Each takes a 4 x 4 matrix and 4 indices.
MODELS: list[Callable[[Any, Any], Any]] = [
    lambda x, i: jax.nn.softmax(x @ x.T),
    lambda x, i: x[i],
    lambda x, i: x.at[i].add(x),
    lambda x, i: (jnp.sort(x), jnp.argmax(x, 1)),
    lambda x, i: lax.top_k(x, 2),
    lambda x, i: (i // i[0], i % 3, i << i, lax.population_count(i)),
    lambda x, i: jnp.arctan2(x.astype(np.float64), 2.0) ** x,
    lambda x, i: (x.astype(np.int64) * 3).astype(jnp.float8_e5m2),
    lambda x, i: lax.dynamic_update_slice(x, lax.dynamic_slice(x, (i[0], i[1]), (2, 2)), (i[2], i[3])),
    lambda x, i: lax.while_loop(lambda y: y[0, 0] < 9, lambda y: y * y + 1, x),
    lambda x, i: lax.switch(i[0], [jnp.sin, jnp.exp, jnp.flip], x),
    lambda x, i: lax.scan(lambda total, row: (total + row, total), x[0], x),
    lambda x, i: lax.conv(x[None, None], x[None, None, :2, :2], (2, 1), "SAME"),
    lambda x, i: jax.grad(lambda y: lax.reduce_window(y, -np.inf, lax.max, (2, 2), (2, 2), "VALID").sum())(x),
    lambda x, i: jnp.concatenate([jnp.pad(x, 1)[::2, 1:5], np.eye(4, dtype=np.float32)]).cumsum(0),
    lambda x, i: jnp.where(np.array([True, False] * 2), jnp.fft.fft(x), np.complex64(1j)),
    lambda x, i: lax.linalg.triangular_solve(lax.linalg.cholesky(x), x),
    lambda x, i: lax.rng_bit_generator(i.astype(np.uint32), (3,)),
    lambda x, i: lax.bitcast_convert_type(lax.reduce_precision(lax.optimization_barrier(x), 5, 3), np.uint8),
]


def save(target: str, inputs: Iterable[bytes]) -> None:
    (CORPUS / target).mkdir(parents=True, exist_ok=True)
    for data in inputs:
        (CORPUS / target / hashlib.sha1(data).hexdigest()).write_bytes(data)


def save_dictionary(target: str, words: Iterable[str]) -> None:
    (CORPUS / f"{target}.dict").write_text("".join(f'"{word}"\n' for word in sorted(set(words)) if len(word) < 60))


def lit_modules() -> Iterator[str]:
    for path in sorted((ROOT / "test").rglob("*.mlir")):
        for module in path.read_text().split("// -----"):
            yield re.sub(r"(?m)^\s*(//.*)?\n", "", module)


def other_spellings() -> list[str]:
    parts = (ROOT / "test/tools/compile/spellings.test").read_text().split("\n//--- ")[1:]
    return [part.split("\n", 1)[1].replace("stablehlo", dialect) for part in parts for dialect in ("stablehlo", "mhlo")]


def artifacts(lowered: list[Any]) -> Iterator[bytes]:
    """In each version of the container, and inside an export with Shardy's ops."""
    for version in ("0.9.0", "0.11.0", "0.12.0", "0.14.0", "0.15.0", None):
        texts = (model.as_text(debug_info=version is None) for model in lowered)
        # `chlo` travels as composites, which the old versions lack.
        yield from (xla.to_artifact(text, version) for text in texts if version is None or "chlo." not in text)
    mesh, rows = jax.sharding.AbstractMesh((2,), ("x",)), jax.P("x")
    total = jax.shard_map(lambda x: lax.psum(x, "x"), mesh=mesh, in_specs=rows, out_specs=jax.P())
    shape = jax.ShapeDtypeStruct((4,), np.float32, sharding=jax.NamedSharding(mesh, rows))
    yield bytes(jax.export.export(jax.jit(total), platforms=["cpu", "tpu"])(shape).serialize())


def single_ops(module: str) -> Iterator[str]:
    """A large module again for each of its one-line ops, without the others, since small inputs mutate best."""
    lines = module.splitlines(keepends=True)
    is_op = re.compile(r'\s*(%\S+ = "?(stablehlo|chlo)\.|(walrus|neuron)\.(?!input|output)).*[^{(]\n').fullmatch
    for kept in filter(is_op, lines) if len(module) > 2000 else []:
        yield "".join(line for line in lines if line == kept or not is_op(line))


def executable_body(model: str, flags: list[str]) -> bytes:
    """Empty if the model is refused."""
    command = [os.environ["FLOE"], "compile", "-", "--output=-", *flags]
    return subprocess.run(command, input=model.encode(), capture_output=True, check=False).stdout[HEADER_BYTES:]


def scalar_programs(body: bytes) -> Iterator[bytes]:
    """Picks them from an executable's fields, which docs/machine.md describes."""
    stream = io.BytesIO(body)

    def number() -> int:
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + (number() << 7)

    while stream.tell() < len(body):
        (tag, kind), length = divmod(number(), 4), number()
        field = stream.read(length if kind == 1 else 0)
        if tag == SCALAR_PROGRAM_TAG:
            yield field


def tensor_files() -> Iterator[bytes]:
    for dtype in (np.bool_, np.int16, np.uint64, ml_dtypes.bfloat16, np.float32, np.complex64, ">f8"):
        array = np.arange(6).reshape(2, 3).astype(dtype)
        writers: list[Callable[..., None]] = [np.save, np.savez, np.savez_compressed]
        for write in writers:
            for layout in (array, array.T, array[:0]):
                write(file := io.BytesIO(), layout)
                yield file.getvalue()
        yield safetensors.numpy.save({"input0": array, "input1": array[0]}, {"format": "np"})


def command_lines() -> Iterator[bytes]:
    """Each flag in the lit tests, with the words up to the next."""
    for path in sorted((ROOT / "test/tools").rglob("*.*")):
        for flag in re.findall(r" (--?[a-zO][\w-]*(?:=?'[^'\n]*'|=\S+|(?: \w[\w.]*)*))", path.read_text()):
            yield "\n".join(shlex.split(flag.replace('"', ""))).encode() if flag.count("'") != 1 else b""


def neff_members() -> Iterator[bytes]:
    """The test encoder's program, as targets/neff.rs takes it."""
    for target in ("sunda", "cayman"):
        members = neff_encoder.members_of(neff_encoder.doubling(), target=target)
        yield b"".join(part + b"\n----\n" for name, data in members.items() for part in (name.encode(), data))


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    lowered: list[Any] = [jax.jit(model).lower(np.ones((4, 4), np.float32), np.ones(4, np.int32)) for model in MODELS]
    modules = [part for module in lit_modules() for part in (module, *single_ops(module))]
    bodies = [executable_body(model.as_text(), flags) for model in lowered for flags in FLAGS]
    bodies += [executable_body(module, []) for module in modules if "neuron.program" in module]

    save("op_syntax", map(str.encode, modules + other_spellings() + [model.as_text() for model in lowered]))
    save("hlo_proto", (model.compiler_ir("hlo").as_serialized_hlo_module_proto() for model in lowered))
    save("hlo_text", (model.as_text("hlo", debug_info=full).encode() for model in lowered for full in (False, True)))
    save("artifact", artifacts(lowered))
    save("executable", bodies)
    save("neff", neff_members())
    save("ntff", (neff_encoder.trace_of_doubling(version=version) for version in (4, 6)))
    save("scalar_program", (program for body in bodies for program in scalar_programs(body)))
    save("tensor_file", tensor_files())
    save("options", command_lines())

    extremes = [str(sign * 2**bits - less) for sign in (1, -1) for bits in (31, 32, 62, 63) for less in (0, 1)]
    save_dictionary("op_syntax", [*re.findall(r"[a-z][\w.]{2,}", "".join(modules)), *extremes, "?x", "0x", "*x"])
    for target, folder in (
        ("hlo_proto", "driver/proto/src"),
        ("hlo_text", "driver/proto/src"),
        ("options", "driver/planes/src"),
        ("neff", "machine/neff/src"),
    ):
        sources = "".join(path.read_text() for path in (ROOT / folder).rglob("*.rs"))
        save_dictionary(target, re.findall(r'"([\w-]+)"', sources))


if __name__ == "__main__":
    main()
