"""`floe.kernel`: a kernel that was written by hand, called from JAX."""

import floe
import jax
import jax.numpy as jnp
import nki_kernel
import numpy as np
import pytest
from test_backend import python

BOTH = """\
func.func @both(%x: memref<8x16xf32, "hbm">, %y: memref<8x16xf32, "hbm">,
                %sum: memref<8x16xf32, "hbm"> {walrus.output}, %half: memref<8x16xbf16, "hbm"> {walrus.output}) {
  %a = walrus.alloc : sbuf<8x16xf32>
  %b = walrus.alloc : sbuf<8x16xf32>
  %h = walrus.alloc : sbuf<8x16xbf16>
  walrus.dma_copy %a, %x : sbuf<8x16xf32>, hbm<8x16xf32>
  walrus.dma_copy %b, %y : sbuf<8x16xf32>, hbm<8x16xf32>
  walrus.tensor_tensor %b, %a, %b, add : sbuf<8x16xf32>, sbuf<8x16xf32>
  walrus.tensor_scalar %h, %a, multiply, 0.5 : sbuf<8x16xbf16>, sbuf<8x16xf32>
  walrus.dma_copy %sum, %b : hbm<8x16xf32>, sbuf<8x16xf32>
  walrus.dma_copy %half, %h : hbm<8x16xbf16>, sbuf<8x16xbf16>
  return
}
"""
X, Y = np.random.default_rng(0).integers(-9, 9, (2, 8, 16)).astype(np.float32)
both = floe.kernel(BOTH)


def plain(x, y):
    return x + y, (x / 2).astype(jnp.bfloat16)


def test_the_signature_gives_the_shapes():
    assert (
        repr(both)
        == f"<floe.Kernel both: ({both.inputs[0]}, {both.inputs[1]}) -> ({both.outputs[0]}, {both.outputs[1]})>"
    )
    assert [(it.shape, it.dtype) for it in jax.eval_shape(both, X, Y)] == [
        ((8, 16), np.float32),
        ((8, 16), jnp.bfloat16),
    ]
    np.testing.assert_array_equal(both(X, Y)[0], X + Y)
    with pytest.raises(TypeError, match=r"input 1 of the kernel both must be .*16.*, but is .*4"):
        both(X, Y[:, :4])


def model(call):
    """Around and between its calls are ops, a layout of their own, a loop and a batch."""

    def function(x, y):
        total, half = call(jnp.abs(x), y.T.T)
        total = jax.lax.fori_loop(0, 3, lambda _, total: call(total, total)[0] - 1, total)
        return total.T @ half.astype(np.float32), jax.vmap(call)(jnp.stack([x, y]), jnp.stack([y, total]))[0]

    return function


@pytest.mark.parametrize("target", ["trn1", "trn2"])
def test_it_runs_among_a_models_ops(target):
    got = floe.jit(model(both), target=target, verify=True)(X, Y)
    jax.tree.map(np.testing.assert_array_equal, got, jax.jit(model(plain))(X, Y))


def test_it_goes_into_the_models_nki_kernel(tmp_path):
    (tmp_path / "kernel.py").write_text(floe.jit(lambda x, y: both(-x, y)[0] * 2).lower(X, Y).as_text("nki"))
    np.testing.assert_array_equal(nki_kernel.run(tmp_path / "kernel.py", [X, Y], [X])[0], 2 * (Y - X))


def test_a_profile_names_its_lines(tmp_path):
    (tmp_path / "both.mlir").write_text(BOTH)
    from_file = floe.kernel(tmp_path / "both.mlir")
    ops = floe.jit(lambda x, y: jnp.tanh(from_file(x, y)[0])).profile(X, Y).data["ops"]
    [addition] = [op for op in ops if op["op"].endswith("both/tensor_tensor")]
    assert (addition["file"], addition["line"]) == (str(tmp_path / "both.mlir"), 8)
    assert any(op["op"].endswith("tanh") for op in ops)


def test_it_can_have_a_gradient():
    @jax.custom_vjp
    def add(x, y):
        return both(x, y)[0]

    add.defvjp(lambda x, y: (add(x, y), None), lambda _, cotangent: (cotangent, cotangent))
    np.testing.assert_array_equal(floe.jit(jax.grad(lambda x, y: (add(x, y) ** 2).sum()))(X, Y), 2 * (X + Y))


def test_the_backend_runs_it():
    script = f"import floe, jax.numpy as jnp; x = jnp.ones((8, 16)); print(floe.kernel({BOTH!r})(x, x + 1)[0].sum())"
    done = python("-c", script, JAX_PLATFORMS="floe")
    assert done.stdout == "384.0\n", done.stderr


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("%a, %b, add", "%a, %b, plus", r"<kernel>:8:\d+: error"),
        ("dma_copy %sum, %b", "dma_copy %x, %b", r"<kernel>:10:\d+: error: .*input"),
        (" {walrus.output}", "", "error: .*(input|no output)"),
    ],
)
def test_a_wrong_kernel_is_refused_at_its_line(old, new, error):
    with pytest.raises(floe.Error, match=error):
        floe.kernel(BOTH.replace(old, new))


def test_a_kernels_own_fault_is_not_blamed_on_floe():
    unloaded = floe.kernel(BOTH.replace("walrus.dma_copy %b, %y", "walrus.dma_copy %a, %y"))
    with pytest.raises(floe.Error, match="written") as refusal:
        floe.jit(lambda x, y: unloaded(x, y), verify=True)(X, Y)
    assert "bug in Floe" not in str(refusal.value)


def test_a_kernel_for_another_target_is_refused_at_its_call():
    for_trn2 = floe.kernel(f'module attributes {{floe.target = "trn2"}} {{ {BOTH} }}')
    with pytest.raises(floe.Error, match=r"test_kernel_calls.py:\d+:\d+: error: the kernel is written for trn2"):
        floe.jit(lambda x, y: for_trn2(x, y), target="trn1")(X, Y)
