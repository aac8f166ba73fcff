"""The survey's PyTorch models: Hugging Face's own classes, at their real widths, with one or two layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import floe
import jax
import jax.numpy as jnp
import optax
import torch
import transformers as hf
from torchax.export import exported_program_to_stablehlo
from torchax.ops.mappings import t2j_dtype

Inputs = dict[str, Any]


@dataclass(frozen=True)
class Network:
    kind: Any
    config: Any
    # Those that a training step takes. The forward pass goes without `labels`.
    inputs: Inputs
    output: str = "logits"


def integers(*shape: int) -> Any:
    return torch.zeros(shape, dtype=torch.int64)


def floats(*shape: int) -> Any:
    return torch.zeros(shape, dtype=torch.bfloat16)


def text(batch: int, length: int) -> Inputs:
    return {name: integers(batch, length) for name in ("input_ids", "attention_mask", "labels")}


def images(batch: int) -> Inputs:
    return {"pixel_values": floats(batch, 3, 224, 224), "labels": integers(batch)}


def bert() -> Network:
    return Network(hf.BertForMaskedLM, hf.BertConfig(num_hidden_layers=2), text(8, 128))


def vit() -> Network:
    return Network(hf.ViTForImageClassification, hf.ViTConfig(num_hidden_layers=2, num_labels=1000), images(8))


def whisper() -> Network:
    """whisper-base."""
    sizes = {"layers": 1, "attention_heads": 8, "ffn_dim": 2048}
    halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    inputs = {"input_features": floats(1, 80, 3000), "decoder_input_ids": integers(1, 128), "labels": integers(1, 128)}
    return Network(hf.WhisperForConditionalGeneration, hf.WhisperConfig(d_model=512, **halves), inputs)


def gpt2() -> Network:
    return Network(hf.GPT2LMHeadModel, hf.GPT2Config(n_layer=2), text(2, 512))


def llama() -> Network:
    """Llama 3.2 1B."""
    config = hf.LlamaConfig(
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=1,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
    )
    return Network(hf.LlamaForCausalLM, config, text(1, 512))


def mistral() -> Network:
    """Mistral 7B, with a window that is shorter than the text."""
    config = hf.MistralConfig(num_hidden_layers=1, sliding_window=512)
    return Network(hf.MistralForCausalLM, config, {"input_ids": integers(1, 2048)})


def mixtral() -> Network:
    """A few tokens of Mixtral 8x7B. This form of the experts gathers each token's weights, and has static shapes."""
    config = hf.MixtralConfig(num_hidden_layers=1, experts_implementation="batched_mm")
    return Network(hf.MixtralForCausalLM, config, {"input_ids": integers(1, 4)})


def olmoe() -> Network:
    """OLMoE with 16 of its 64 experts, in their default form: a sort of the tokens, and a grouped matmul."""
    config = hf.OlmoeConfig(num_hidden_layers=1, intermediate_size=1024, num_experts=16)
    return Network(hf.OlmoeForCausalLM, config, {"input_ids": integers(1, 128)})


def t5() -> Network:
    """t5-base."""
    config = hf.T5Config(d_model=768, d_ff=3072, num_heads=12, num_layers=1, decoder_start_token_id=0)
    inputs = text(4, 512) | {"decoder_input_ids": integers(4, 128), "labels": integers(4, 128)}
    return Network(hf.T5ForConditionalGeneration, config, inputs)


def resnet() -> Network:
    """ResNet-50."""
    return Network(hf.ResNetForImageClassification, hf.ResNetConfig(depths=[1] * 4, num_labels=1000), images(4))


def convnext() -> Network:
    return Network(hf.ConvNextForImageClassification, hf.ConvNextConfig(depths=[1] * 4, num_labels=1000), images(4))


def swin() -> Network:
    """Two blocks to a stage, since only the second shifts its windows."""
    config = hf.SwinConfig(depths=[2, 2], num_heads=[3, 6], num_labels=1000)
    return Network(hf.SwinForImageClassification, config, images(4))


def clip() -> Network:
    config = hf.CLIPConfig(text_config={"num_hidden_layers": 1}, vision_config={"num_hidden_layers": 1})
    inputs = {"input_ids": integers(16, 77), "pixel_values": floats(16, 3, 224, 224)}
    return Network(hf.CLIPModel, config, inputs, "logits_per_image")


def _export(build: Callable[[], Network], *, training: bool = False, device: str = "meta") -> tuple[Any, Inputs]:
    network = build()
    network.config.use_cache = False
    with torch.device(device):
        model = network.kind._from_config(network.config, dtype=torch.bfloat16).train(training)
    # A whole `ModelOutput` would keep hidden states alive that nobody asked for.
    model.register_forward_hook(lambda _module, _inputs, outputs: outputs["loss" if training else network.output])
    inputs = {name: value.to(device) for name, value in network.inputs.items() if training or name != "labels"}
    return torch.export.export(model, (), inputs), inputs


def _shapes(inputs: Inputs) -> Inputs:
    return {
        name: jax.ShapeDtypeStruct(tuple(value.shape), jax.dtypes.canonicalize_dtype(t2j_dtype(value.dtype)))
        for name, value in inputs.items()
    }


def forward(build: Callable[[], Network]) -> str:
    program, inputs = _export(build)
    function, weights = floe.from_torch(program)
    return floe.jit(function).lower(weights, **_shapes(inputs)).as_text()


def forward_x64(build: Callable[[], Network]) -> str:
    """Indices and masks stay int64, as PyTorch has them and as PyTorch/XLA writes them."""
    with jax.enable_x64(True):
        return forward(build)


def forward_by_torchax(build: Callable[[], Network]) -> str:
    """torchax's own exporter, which uses `jax.export` and needs real weights."""
    _, exported = exported_program_to_stablehlo(_export(build, device="cpu")[0])
    return str(exported.mlir_module())


def training_step(build: Callable[[], Network]) -> str:
    """The model's own loss and dropout, with JAX's gradients and AdamW."""
    program, inputs = _export(build, training=True)
    function, weights = floe.from_torch(program)
    trained = {name: weights.pop(name) for name in program.graph_signature.parameters if name in weights}
    optimizer = optax.adamw(1e-4)

    def loss(trained: Any, buffers: Any, rng: jax.Array, inputs: Inputs) -> tuple[jax.Array, Any]:
        result = function(trained | buffers, rng=rng, **inputs)
        value, updated = result if isinstance(result, tuple) else (result, {})
        return value.astype(jnp.float32), updated

    def step(trained: Any, state: Any, buffers: Any, rng: jax.Array, inputs: Inputs) -> Any:
        (value, updated), gradients = jax.value_and_grad(loss, has_aux=True)(trained, buffers, rng, inputs)
        updates, state = optimizer.update(gradients, state, trained)
        return optax.apply_updates(trained, updates), state, updated, value

    arguments = trained, jax.eval_shape(optimizer.init, trained), weights, jax.random.key(0), _shapes(inputs)
    return floe.jit(step, donate_argnums=(0, 1)).lower(*arguments).as_text()


def _cases(route: Callable[..., str], suffix: str, *builds: Callable[[], Network]) -> dict[str, Callable[[], str]]:
    return {f"torch-{build.__name__}{suffix}": partial(route, build) for build in builds}


CASES = (
    _cases(forward, "", bert, vit, whisper, gpt2, llama, mistral, mixtral, olmoe, t5, resnet, convnext, swin, clip)
    | _cases(training_step, "-train", bert, vit, gpt2, llama, t5, resnet)
    | _cases(forward_x64, "-x64", bert, llama, t5)
    | _cases(forward_by_torchax, "-torchax", bert, vit, whisper)
)
