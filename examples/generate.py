"""Generates text with DistilGPT2 on the simulator, checks it against JAX, and prints the simulated speed.

It needs `pip install jax huggingface_hub safetensors 'tokenizers>=1'`, and downloads 350 MB of weights the first time.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import floe
import gpt2
import jax
import numpy as np
from tokenizers import Tokenizer

Step = Callable[..., tuple[jax.Array, list[gpt2.Cache]]]


def greedy(prefill: Step, decode: Step, weights: gpt2.Weights, prompt: np.ndarray, count: int) -> Iterator[int]:
    """The `count` tokens that continue `prompt`."""
    token, caches = prefill(weights, prompt)
    yield int(token)
    for position in range(len(prompt), len(prompt) + count - 1):
        token, caches = decode(weights, token, caches, np.int32(position))
        yield int(token)


def compile_step(name: str, step: Step, target: Literal["trn1", "trn2"], *arguments: object) -> floe.Compiled[Any]:
    print(f"Compiling {name} for {target}...", file=sys.stderr)
    return floe.jit(step, target=target).compile(*arguments)


def seconds(program: floe.Executable) -> float:
    """Each step is a launch of its own, so that counts too."""
    profile = program.profile()
    return float(profile.latency_us + profile.data["launch_us"]) * 1e-6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--tokens", type=int, default=16, help="how many to generate")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a GPT-2 on Hugging Face, or in a directory")
    parser.add_argument("--target", choices=["trn1", "trn2"], default="trn1", help="whose code generates the text")
    arguments = parser.parse_args()

    print(f"Loading {arguments.model}...", file=sys.stderr)
    tokenizer = Tokenizer.from_file(gpt2.fetch(arguments.model, "tokenizer.json")).compile()
    config, weights = gpt2.load(arguments.model)
    prompt = np.array(tokenizer.encode(arguments.prompt).ids, np.int32)
    length = len(prompt) + arguments.tokens
    if not 0 < len(prompt) < length <= config.positions:
        parser.error(f"give a prompt and at least one token to generate, and at most {config.positions} tokens in all")

    # Shapes are static, so the caches have room for the whole text from the start.
    prefill, decode = partial(gpt2.prefill, config, length=length), partial(gpt2.decode, config)
    token, caches = jax.eval_shape(prefill, weights, prompt)
    programs = {
        target: (
            compile_step("prefill", prefill, target, weights, prompt),
            compile_step("decode", decode, target, weights, token, caches, np.int32(0)),
        )
        for target in ("trn1", "trn2")
    }

    print(arguments.prompt, end="", flush=True)
    tokens, text = [], tokenizer.decode_stream()
    for token in greedy(*programs[arguments.target], weights, prompt, arguments.tokens):
        tokens.append(token)
        print(text.step(token) or "", end="", flush=True)

    expected = list(greedy(jax.jit(prefill), jax.jit(decode), jax.device_put(weights), prompt, arguments.tokens))
    if tokens != expected:
        sys.exit(f"\n\nThese tokens differ from JAX's, which read: {tokenizer.decode(expected)!r}")
    print(f"\n\nAll {len(tokens)} tokens equal JAX's.")

    for target, (first, step) in programs.items():
        speeds = f"{seconds(first) * 1e3:.2f} ms to the first token, then {1 / seconds(step):.0f} tokens per second"
        print(f"{target}, simulated in fp32: {speeds}")


if __name__ == "__main__":
    main()
