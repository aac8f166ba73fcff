"""What only HLO protos have. The ops in them are covered by every other test, on the proto road."""

import compare
import floe_command
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from floe_command import FloeError, floe
from harness import normal
from jax import lax


@pytest.fixture
def model(tmp_path):
    """A proto is known by its content, so its name may mislead."""
    return tmp_path / "model.mlir"


def proto_of(lowered):
    return lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()


def assert_computes(model, function, *inputs):
    actual = floe_command.run(model, inputs, "--reference")
    assert compare.difference(actual, xla.flatten(jax.jit(function)(*inputs))) is None


def refusal(model):
    with pytest.raises(FloeError) as caught:
        floe("compile", model, "--emit=penguin")
    assert caught.value.status == 1
    return caught.value.stderr


def step(x, w):
    return jnp.tanh(x @ w), x.sum(0)


@pytest.mark.parametrize("dtype", [np.dtype(dtype).name for dtype in floe_command.DTYPES.values()])
def test_constants_of_each_type(check, dtype):
    """It is long enough that its text is hexadecimal."""
    table = (normal(2, 3, 19) ** 2 * 9 // 1).astype(dtype)
    table = table + 2j * table[::-1] if dtype == "complex64" else table
    check(lambda x: (table, table[0, 0, 0], table[:0], x), table, tolerance=0)


def test_a_tuple_of_arguments_is_flattened(model):
    inputs = normal(3, 4), normal(4, 5)
    model.write_bytes(xla.to_proto(xla.export(step, *inputs), tuple_argument=True))
    assert_computes(model, step, *inputs)


def test_an_aliased_input_is_read_before_its_output_is_written(model):
    def update(x, cache):
        return cache[1] + x, cache.at[1].set(x)

    inputs = normal(4), normal(3, 4)
    model.write_bytes(proto_of(jax.jit(update, donate_argnums=1).lower(*inputs)))
    assert "tensor<3x4xf32> {tf.aliasing_output = 1" in floe("compile", model, "--emit=hlo")
    assert_computes(model, update, *inputs)


def test_a_module_inside_an_hlo_proto(model):
    inputs = normal(3, 4), normal(4, 5)
    module = proto_of(jax.jit(step).lower(*inputs))
    # Field 1, and its length in three groups of seven bits.
    model.write_bytes(bytes([0x0A, len(module) & 127 | 128, len(module) >> 7 & 127 | 128, len(module) >> 14]) + module)
    assert_computes(model, step, *inputs)


def test_a_module_that_xla_has_fused_and_laid_out(model):
    def function(x):
        columns = jnp.take(x, np.array([2, 0, 1, 1]), axis=2)
        return jnp.exp(columns.transpose(2, 0, 1).reshape(8, 3) + np.arange(24, dtype=np.float32).reshape(3, 8).T)

    x = normal(2, 3, 4)
    optimised = jax.jit(function).lower(x).compile().runtime_executable().hlo_modules()[0]
    assert "bitcast(" in optimised.to_string()
    assert "fusion(" in optimised.to_string()
    model.write_bytes(optimised.as_serialized_hlo_module_proto())
    assert_computes(model, function, x)


def test_an_error_shows_the_line_of_python(model):
    def narrow(x):
        return lax.convert_element_type(x, jnp.int2).astype(np.int32)

    model.write_bytes(proto_of(jax.jit(narrow).lower(np.int32(1))))
    message = refusal(model)
    assert f"{__file__}:" in message
    assert "return lax.convert_element_type(x, jnp.int2)" in message
    assert "jit(narrow)/convert_element_type" in message


def test_a_cut_file_is_refused(model):
    model.write_bytes(proto_of(jax.jit(step).lower(normal(3, 4), normal(4, 5)))[:300])
    assert "the HLO proto is cut short" in refusal(model)
