"""Generates text with SmolLM2 on four simulated devices, and checks it against JAX's on one.

It needs `pip install jax huggingface_hub safetensors 'tokenizers>=1'`, and downloads 270 MB of weights the first time.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import floe
import jax
import llama
import numpy as np
from generate import seconds
from gpt2 import fetch
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Step = Callable[..., tuple[jax.Array, list[llama.Cache]]]


def load(model: str, config: llama.Config) -> llama.Weights:
    """In fp32, with each matrix as [inputs, outputs]."""
    weights: llama.Weights = {"layers": [{} for _ in range(config.layers)]}
    for name, array in load_file(fetch(model, "model.safetensors")).items():
        *path, leaf = name.removeprefix("model.").removesuffix(".weight").split(".")
        holder = weights["layers"][int(path[1])] if path else weights
        holder[leaf] = (array if leaf == "embed_tokens" else array.T).astype(np.float32, order="C")
    return {"lm_head": weights["embed_tokens"].T} | weights


def padded(array: np.ndarray, like: jax.ShapeDtypeStruct) -> np.ndarray:
    """The heads and the columns that only make the parts equal are zeros."""
    return np.pad(array, [(0, wanted - size) for size, wanted in zip(array.shape, like.shape, strict=True)])


def greedy(prefill: Step, decode: Step, weights: Any, caches: Any, prompt: np.ndarray, count: int) -> Iterator[int]:
    """The `count` tokens that continue `prompt`. `caches` are only shapes."""
    token, caches = prefill(weights, jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), caches), prompt)
    yield int(token[0, 0])
    for position in range(prompt.size, prompt.size + count - 1):
        token, caches = decode(weights, caches, token, np.int32(position))
        yield int(token[0, 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--tokens", type=int, default=8, help="how many to generate")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="on Hugging Face, or a directory"
    )
    parser.add_argument("--devices", type=int, default=4)
    parser.add_argument("--target", choices=["trn1", "inf2", "trn2"], default="trn2")
    options = parser.parse_args()

    print(f"Loading {options.model}...", file=sys.stderr)
    tokenizer = Tokenizer.from_file(fetch(options.model, "tokenizer.json")).compile()
    try:
        whole = llama.Config.read(fetch(options.model, "config.json"), exactly=True)
    except ValueError as error:
        parser.error(f"cannot run {options.model}: {error}")
    prompt = np.array([tokenizer.encode(options.prompt).ids], np.int32)
    if min(prompt.size - 1, options.tokens, options.devices) < 1 or whole.vocabulary % options.devices:
        parser.error("give a prompt of two tokens or more, a token to generate, and devices that divide the vocabulary")
    weights, length = load(options.model, whole), prompt.size + options.tokens
    plain = jax.jit(partial(llama.step, whole))
    caches = llama.shapes(whole, 1, 1, length, np.float32)[1]
    expected = list(greedy(plain, plain, weights, caches, prompt, options.tokens))

    # Whole groups of heads are added until the devices divide them. No head is copied.
    groups = -(-whole.groups // options.devices) * options.devices
    config = whole.divisible_by(options.devices)._replace(groups=groups, group_size=whole.group_size)
    shapes, caches = llama.shapes(config, options.devices, 1, length, np.float32)
    weights = jax.tree.map(padded, weights, shapes)
    print(f"Compiling for {options.devices} devices of {options.target}...", file=sys.stderr)
    step = floe.jit(partial(llama.step, config), donate_argnums=1, target=options.target)
    prefill, decode = step.compile(shapes, caches, prompt), step.compile(shapes, caches, prompt[:, :1], np.int32(0))

    print(options.prompt, end="", flush=True)
    tokens, text = [], tokenizer.decode_stream()
    for token in greedy(prefill, decode, weights, caches, prompt, options.tokens):
        tokens.append(token)
        print(text.step(token) or "", end="", flush=True)
    if tokens != expected:
        sys.exit(f"\n\nThese tokens differ from JAX's, which read: {tokenizer.decode(expected)!r}")
    print(f"\n\nAll {len(tokens)} tokens equal JAX's.")
    speeds = f"{seconds(prefill) * 1e3:.2f} ms to the first token, then {1 / seconds(decode):.0f} tokens per second"
    print(f"{options.devices} devices of {options.target}, simulated in fp32: {speeds}")


if __name__ == "__main__":
    main()
