"""Does a model of the Llama family fit an instance, and how fast is it? It needs no weights and no device.

It sweeps the tensor-parallel degree and the batch, in bf16. Every time is simulated, and holds no serving stack.
The plot needs `pip install matplotlib`.
"""

import argparse
import importlib.util
import math
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import floe
import jax
import jax.numpy as jnp
import llama

GIB = 2**30


class Instance(NamedTuple):
    target: Literal["trn1", "inf2", "trn2"]
    hbm_bytes: int
    # Those that AWS's runtime loads. The last is the whole machine.
    degrees: list[int]


INSTANCES = {
    "trn1.32xlarge": Instance("trn1", 16 * GIB, [1, 2, 8, 16, 32]),
    "inf2.48xlarge": Instance("inf2", 16 * GIB, [1, 2, 4, 8, 24]),
    "trn2.48xlarge": Instance("trn2", 24 * GIB, [1, 2, 4, 8, 16, 32, 64]),
}


class Cost(NamedTuple):
    """Of one step."""

    ms: float
    exposed_ms: float
    # The HBM that it needs beside the weights and the caches.
    scratch_bytes: int


class Row(NamedTuple):
    degree: int
    batch: int
    hbm_bytes: int
    # Absent if it does not fit.
    prefill: Cost | None = None
    decode: Cost | None = None

    def tokens_per_second(self, instance: Instance, tokens: int) -> float:
        """Of a machine full of copies of the model, each of which takes its prompts one by one and then decodes."""
        assert self.prefill and self.decode
        ms = self.batch * self.prefill.ms + (tokens - 1) * self.decode.ms
        return instance.degrees[-1] // self.degree * self.batch * tokens / ms * 1e3


def own_bytes(tensors: Any) -> int:
    """What each device holds of them."""
    return sum(math.prod(x.sharding.shard_shape(x.shape)) * x.dtype.itemsize for x in jax.tree.leaves(tensors))


def measure(config: llama.Config, degree: int, batch: int, length: int, options: argparse.Namespace) -> Cost:
    """A step on `length` tokens of each text. Layers are alike, so by default two of them stand for all."""

    def with_layers(layers: int) -> Cost:
        part = config._replace(layers=layers)
        held = llama.shapes(part, degree, batch, options.prompt + options.tokens, jnp.bfloat16)
        start = [jax.ShapeDtypeStruct((), jnp.int32)] * (length == 1)
        step = floe.jit(partial(llama.step, part), donate_argnums=1, target=INSTANCES[options.instance].target)
        data = step.profile(*held, jax.ShapeDtypeStruct((batch, length), jnp.int32), *start).data
        us = data["latency_us"] + data["launch_us"]
        return Cost(us / 1e3, data["collectives"]["exposed_us"] / 1e3, data["peak_hbm_bytes"] - own_bytes(held))

    if options.whole or config.layers <= 2:
        return with_layers(config.layers)
    one, two = with_layers(1), with_layers(2)
    ms, exposed_ms = (a + (config.layers - 1) * (b - a) for a, b in zip(one[:2], two[:2], strict=True))
    return Cost(ms, exposed_ms, two.scratch_bytes)


def sweep(model: llama.Config, options: argparse.Namespace) -> Iterator[Row]:
    instance = INSTANCES[options.instance]
    for degree in options.degrees or instance.degrees:
        config, prefill = model.divisible_by(degree), None
        for batch in options.batches:
            held = own_bytes(llama.shapes(config, degree, batch, options.prompt + options.tokens, jnp.bfloat16))
            if held > instance.hbm_bytes:
                yield Row(degree, batch, held)
                continue
            prefill = prefill or measure(config, degree, 1, options.prompt, options)
            decode = measure(config, degree, batch, 1, options)
            held += max(prefill.scratch_bytes, decode.scratch_bytes)
            yield Row(degree, batch, held, prefill, decode) if held <= instance.hbm_bytes else Row(degree, batch, held)


def plot(rows: list[Row], options: argparse.Namespace) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for degree in sorted({row.degree for row in rows if row.decode}):
        points = {
            row.batch: (row.decode.ms, row.tokens_per_second(INSTANCES[options.instance], options.tokens))
            for row in rows
            if row.degree == degree and row.decode
        }
        axes.plot(*zip(*points.values(), strict=True), marker="o", label=f"{degree} devices")
        for batch, point in points.items():
            axes.annotate(str(batch), point, xytext=(5, -10), textcoords="offset points")
    title = f"{options.instance}, simulated: {options.prompt} tokens in, {options.tokens} out, at each batch"
    axes.set(title=title, xlabel="ms for each token", ylabel="tokens per second of the machine", xlim=0, ylim=0)
    axes.legend()
    figure.savefig(options.plot)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a config.json of Hugging Face")
    parser.add_argument("instance", choices=INSTANCES)
    parser.add_argument("--degrees", type=int, nargs="+", help="of tensor parallelism [default: all that it loads]")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 8, 32])
    parser.add_argument("--prompt", type=int, default=1024, help="the tokens of each prompt")
    parser.add_argument("--tokens", type=int, default=1024, help="how many are generated after it")
    parser.add_argument("--whole", action="store_true", help="compile every layer, and not only two")
    parser.add_argument("--plot", metavar="FILE", help="draw throughput against latency, as .svg or .png")
    options = parser.parse_args()
    instance = INSTANCES[options.instance]
    if min(*options.batches, *options.degrees or [1], options.prompt - 1, options.tokens) < 1:
        parser.error("degrees, batches and tokens must be at least 1, and a prompt must have 2 tokens")
    if max(options.degrees or [1]) > instance.degrees[-1]:
        parser.error(f"{options.instance} has {instance.degrees[-1]} devices")
    try:
        model = llama.Config.read(options.config)
    except (OSError, ValueError) as error:
        parser.error(f"{options.config} is not the config.json of a Llama: {error}")
    if options.plot and not importlib.util.find_spec("matplotlib"):
        parser.error("--plot needs `pip install matplotlib`")
    warnings.simplefilter("once", floe.CompileWarning)

    print(f"{options.instance}, simulated, for {options.prompt} tokens in and {options.tokens} out\n")
    print("Degree  Batch  GiB a device  First token  Each token  In collectives  Tokens a second")
    rows = []
    for row in sweep(model, options):
        rows.append(row)
        print(f"{row.degree:6}{row.batch:7}{row.hbm_bytes / GIB:14.1f}", end="")
        if row.prefill and row.decode:
            times = f"{row.prefill.ms:10.1f} ms{row.decode.ms:9.2f} ms{row.decode.exposed_ms / row.decode.ms:16.0%}"
            print(f"{times}{row.tokens_per_second(instance, options.tokens):17.0f}", flush=True)
        else:
            print(f"  does not fit in {instance.hbm_bytes // GIB} GiB")
    if options.plot:
        plot(rows, options)


if __name__ == "__main__":
    main()
