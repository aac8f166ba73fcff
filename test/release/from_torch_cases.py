"""Tests of `floe.from_torch`. They need PyTorch, so test_survey.py runs them in the survey's environment."""

import copy
import inspect
import re
import subprocess
import sys

import floe
import jax
import numpy as np
import pytest
import torch
import transformers
from torch import nn
from torch.nn.functional import scaled_dot_product_attention


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(64, 64)

    def forward(self, x):
        return self.mix(x).softmax(-1)


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.ModuleList([Block(), Block()])

    def forward(self, x):
        return self.layer[1](self.layer[0](x))


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def convert(module, *args, **kwargs):
    return floe.from_torch(torch.export.export(module, args, kwargs))


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=1e-4, atol=1e-5)


def test_the_profile_names_each_module_and_the_line_that_calls_it():
    x = torch.randn(32, 64)
    forward, weights = convert(Stack(), x)
    ops = floe.jit(forward).profile(weights, x.numpy()).data["ops"]
    products = [op for op in ops if op["matmul_flops"] > op["transpose_flops"]]
    line = inspect.getsourcelines(Block.forward)[1] + 1
    assert {(op["op"], op["file"], op["line"]) for op in products} == {
        (f"jit(forward)/layer.{number}.mix/dot_general", __file__, line) for number in (0, 1)
    }
    assert {op["file"] for op in ops} - {""} == {__file__}


def test_keywords_containers_constants_and_several_outputs():
    class Mixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("shift", torch.randn(8), persistent=False)
            self.scale = torch.randn(8)

        def forward(self, pair, *, z, a):
            return pair["y"] - pair["x"] + self.shift, {"rest": (z - a) * self.scale}

    module, arguments = Mixed(), ({"y": torch.randn(8), "x": torch.randn(8)}, torch.randn(8), torch.randn(8))
    pair, z, a = arguments
    forward, weights = convert(module, pair, z=z, a=a)
    first, rest = module(pair, z=z, a=a)
    pair, z, a = jax.tree.map(torch.Tensor.numpy, arguments)
    ours = floe.jit(forward)(weights, pair, a=a, z=z)
    assert_close(ours[0], first)
    assert_close(ours[1], rest["rest"])


def test_tied_weights_are_one_leaf_with_the_whole_gradient():
    module, x = Stack(), torch.randn(4, 64)
    module.layer[1].mix.weight = module.layer[0].mix.weight
    forward, weights = convert(module, x)
    [name] = (name for name in weights if name.endswith("weight"))
    gradients = floe.jit(jax.grad(lambda weights, x: forward(weights, x)[:, 0].sum()))(weights, x.numpy())
    module(x)[:, 0].sum().backward()
    assert_close(gradients[name], module.layer[0].mix.weight.grad)


SEEN = torch.ones(6, 10, dtype=torch.bool).tril(-1)


@pytest.mark.parametrize(
    ("mask", "options"),
    [
        (None, {}),
        (None, {"is_causal": True, "scale": 0.5}),
        (None, {"enable_gqa": True}),
        # The first query sees no key.
        (SEEN, {}),
        (torch.linspace(-1, 1, 10).where(SEEN, -torch.inf), {}),
    ],
)
def test_attention_and_its_gradient_match_pytorch(mask, options):
    heads = 2 if options.get("enable_gqa") else 4
    query, rest = torch.randn(2, 4, 6, 16), [*torch.randn(2, 2, heads, 10, 16), *([] if mask is None else [mask])]
    module = Function(lambda *args: scaled_dot_product_attention(*args, **options))
    forward, weights = convert(module, query, *rest)

    @floe.jit
    def both(query, *rest):
        result, pull_back = jax.vjp(lambda query: forward(weights, query, *rest), query)
        return result, *pull_back(result)

    result, gradient = both(*(each.numpy() for each in (query, *rest)))
    expected = module(query.requires_grad_(), *rest)
    expected.backward(expected.detach())
    assert_close(result, expected)
    assert_close(gradient, query.grad)


def test_dropout_follows_its_key_and_needs_one():
    x = torch.ones(64, 64)
    forward, weights = convert(nn.Sequential(nn.Dropout(0.5), nn.Dropout(0.5)), x)
    first, again, other = (floe.jit(forward)(weights, x.numpy(), rng=jax.random.key(seed)) for seed in (0, 0, 1))
    assert np.unique(first).tolist() == [0, 4]
    assert (first == 4).mean() == pytest.approx(0.25, abs=0.03)
    assert (first == again).all()
    assert (first != other).any()
    with pytest.raises(TypeError, match="pass rng="):
        floe.jit(forward)(weights, x.numpy())


def test_updated_buffers_come_back_by_name():
    module, x = nn.BatchNorm2d(4), torch.randn(8, 4, 3, 3) + 1
    forward, weights = convert(module, x)
    result, updated = floe.jit(forward)(weights, x.numpy())
    assert_close(result, module(x))
    assert updated.keys() == dict(module.named_buffers()).keys()
    for name, buffer in module.named_buffers():
        assert_close(updated[name], buffer)


def test_a_module_on_the_meta_device_can_be_profiled():
    with torch.device("meta"):
        forward, weights = convert(Block(), torch.empty(32, 64))
    assert weights["mix.weight"] == jax.ShapeDtypeStruct((64, 64), np.float32)
    assert floe.jit(forward).profile(weights, jax.ShapeDtypeStruct((32, 64), np.float32)).latency_us > 0


@pytest.mark.parametrize("family", ["bert", "mistral", "mixtral"])
def test_a_padded_batch_through_transformers_matches_pytorch(family):
    sizes = {"vocab_size": 96, "hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        family, **sizes, num_hidden_layers=1, num_key_value_heads=2, sliding_window=4, use_cache=False
    )
    model = transformers.AutoModel.from_config(config, dtype=torch.bfloat16).eval()
    tokens, mask = torch.randint(96, (2, 12)), (torch.arange(12) >= torch.tensor([[0], [3]])).long()
    # `transformers` asks for the address of an expert's weights on the CPU, which an export does not have.
    forward, shapes = convert(copy.deepcopy(model).to("meta"), tokens.to("meta"), attention_mask=mask.to("meta"))
    tensors = dict([*model.named_parameters(), *model.named_buffers()])
    weights = {name: tensors[name].detach().float().numpy().astype(shape.dtype) for name, shape in shapes.items()}
    ours, *_ = jax.tree.leaves(floe.jit(forward)(weights, tokens.numpy(), attention_mask=mask.numpy()))
    expected = model(tokens, attention_mask=mask).last_hidden_state.detach().float()
    np.testing.assert_allclose(np.asarray(ours, np.float32), expected, atol=0.08)


def test_a_grouped_matmul_gives_each_run_of_rows_its_matrix():
    rows, matrices = torch.randint(4, (12, 16)).bfloat16(), torch.randint(4, (3, 16, 8)).bfloat16()
    ends = torch.tensor([5, 5, 12], dtype=torch.int32)
    forward, weights = convert(Function(torch._grouped_mm), rows, matrices, ends)
    operands = (each.float().numpy().astype(jax.numpy.bfloat16) for each in (rows, matrices))
    ours = floe.jit(forward)(weights, *operands, ends.numpy())
    assert_close(np.asarray(ours, np.float32), torch.cat([rows[:5] @ matrices[0], rows[5:] @ matrices[2]]).float())


def test_control_flow_is_refused_by_name():
    x = torch.randn(8)
    # `torch.cond` itself goes through Dynamo, which fails once torchax has been imported.
    cond = torch.ops.higher_order.cond
    forward, weights = convert(Function(lambda x: cond(x.sum() > 0, lambda x: (x + 1,), lambda x: (x * 2,), (x,))), x)
    with pytest.raises(NotImplementedError, match="`cond`"):
        floe.jit(forward)(weights, x.numpy())


def test_a_module_must_be_exported_first():
    with pytest.raises(TypeError, match=r"torch\.export\.export gives, not Block"):
        floe.from_torch(Block())


def test_the_help_for_a_checkpoint_leads_to_a_program_that_takes_its_file_of_weights(tmp_path):
    config = transformers.GPT2Config(vocab_size=50, n_positions=8, n_embd=16, n_layer=2, n_head=2, use_cache=False)
    model, ids = transformers.GPT2Model(config).eval(), torch.arange(8)[None]
    model.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "model.pt")
    with pytest.raises(floe.CompileError) as caught:
        floe.compile(tmp_path / "model.pt")
    convert, export = re.findall("`(.*?)`", str(caught.value))
    names = {"floe": floe, "jax": jax, "torch": torch, "model": model, "inputs": (ids,), "arrays": [ids.numpy()]}
    exec(convert, names)
    executable = floe.compile(eval(export, names))
    executable.save(tmp_path / "model.floe")
    np.savez(tmp_path / "ids.npz", **{executable.input_names[-1]: ids.int().numpy()})
    words = ["run", "model.floe", "--inputs", "model.safetensors", "ids.npz", "--outputs", "y.npy"]
    subprocess.run([sys.executable, "-m", "floe", *words], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), model(ids)[0].detach(), atol=1e-4)
