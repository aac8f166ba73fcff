"""The custom calls of the Neuron frameworks, each against its formula."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from handwritten import program, type_of
from harness import normal
from jax import lax
from ml_dtypes import bfloat16


@pytest.fixture
def check_call(check):
    """Several results come as one tuple, as they do from PyTorch/XLA."""

    def check_call(target, config, inputs, expected, **options):
        results = [type_of(np.asarray(result)) for result in expected]
        result = results[0] if len(results) == 1 else f"tuple<{', '.join(results)}>"
        names = "abc"[: len(inputs)]
        values, types = (", ".join(prefix + name for name in names) for prefix in "%$")
        call = f'%0 = stablehlo.custom_call @"{target}"({values}) {{backend_config = "{config}"}}'
        text = program(f"{call} : ({types}) -> {result}\nreturn %0 : {result}", *inputs)
        check(text, *inputs, expected=expected, **options)

    return check_call


exact_gelu = partial(jax.nn.gelu, approximate=False)
ACTIVATIONS = {
    "AwsNeuronErf": lax.erf,
    "AwsNeuronGelu": exact_gelu,
    "AwsNeuronGeluApprxTanh": jax.nn.gelu,
    "AwsNeuronGeluBackward": jax.vmap(jax.grad(exact_gelu)),
    "AwsNeuronSilu": jax.nn.silu,
    "AwsNeuronSiluBackward": jax.vmap(jax.grad(jax.nn.silu)),
    "AwsNeuronTransferWithStaticRing": lambda x: x,
    "mhlo.erf": lax.erf,
}


@pytest.mark.parametrize("target", ACTIVATIONS)
def test_activations(check_call, target):
    x = normal(200, scale=2)
    check_call(target, "", [x], [ACTIVATIONS[target](x)], on_engines=True)


def test_softmax_and_its_gradient(check_call):
    x, gradient = normal(3, 9, 4), normal(3, 9, 4)
    y, pull_back = jax.vjp(partial(jax.nn.softmax, axis=1), x)
    check_call("AwsNeuronSoftmax", "1", [x], [y], on_engines=True)
    check_call("AwsNeuronSoftmaxBackward", "1", [gradient, np.asarray(y)], pull_back(gradient), on_engines=True)


def test_rms_norm_may_mix_types(check_call):
    x, weight, epsilon = normal(2, 5, 24), normal(24, dtype=bfloat16), np.array(0.1, np.float32)
    expected = x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weight.astype(np.float32)
    check_call("AwsNeuronRmsNorm", "-1", [x, weight, epsilon], [expected.astype(bfloat16)], on_engines=True)


def test_ranking(check_call):
    x = normal(4, 20)
    values, indices = lax.top_k(x, 3)
    check_call("AwsNeuronArgMax", "1", [x], [x.argmax(1).astype(np.uint32)], on_engines=True)
    check_call("AwsNeuronArgMin", "0", [x], [x.argmin(0).astype(np.int64)])
    check_call("AwsNeuronTopK", "3", [x], [values, indices.astype(np.uint32)], on_engines=True)


def test_approximate_top_k_is_exact(check):
    x = normal(20, 4)
    expected = -np.sort(-x, 0)[:3], np.argsort(-x, 0)[:3].astype(np.int32)
    check(partial(lax.approx_max_k, k=3, reduction_dimension=0), x, expected=expected)


def test_markers_pass_several_tensors(check_call):
    inputs = [normal(3), normal(2, 2)]
    check_call("AwsNeuronModuleMarkerStart-Forward", "", inputs, inputs)


def resize_between_corners(x):
    scale = np.array([5 / 2, 11 / 3])
    return jax.image.scale_and_translate(x, (2, 6, 12, 5), (1, 2), scale, (1 - scale) / 2, "bilinear")


@pytest.mark.parametrize(
    ("target", "config", "resize"),
    [
        ("ResizeNearest", "00", lambda x: jnp.repeat(jnp.repeat(x, 2, 1), 3, 2)),
        ("ResizeBilinear", "01", lambda x: jax.image.resize(x, (2, 6, 12, 5), "bilinear")),
        ("ResizeBilinear", "10", resize_between_corners),
    ],
)
def test_resizes_and_their_gradients(check_call, target, config, resize):
    x, gradient = normal(2, 3, 4, 5), normal(2, 6, 12, 5)
    resized, pull_back = jax.vjp(resize, x)
    check_call(target, rf"\22{config}\22", [x], [resized])
    check_call(f"{target}Grad", config, [gradient], pull_back(gradient))


def test_a_resize_keeps_an_infinity_to_its_neighbours(check_call):
    x = np.array([np.inf, 0, 2, 4], np.float32).reshape(1, 1, 4, 1)
    resized = np.array([np.inf, np.inf, 0, 1, 2, 3, 4], np.float32).reshape(1, 1, 7, 1)
    check_call("ResizeBilinear", "10", [x], [resized])
