"""Floe in a forked process. Each case has an interpreter of its own, which pytest's JAX has not filled with threads."""

import pytest
from programs import ENDLESS
from test_process import PATIENCE, python

# Its functions are compiled in parallel, its products are simulated in parallel, and its division needs the JIT.
MODEL = """
func.func private @square(%x: tensor<256x256xf32>) -> tensor<256x256xf32> attributes {opt_level = "skip_middle_end"} {
  %y = stablehlo.dot %x, %x : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}
func.func @main(%x: tensor<256x256xf32>, %n: tensor<i32>) -> (tensor<256x256xf32>, tensor<i32>) {
  %y = call @square(%x) : (tensor<256x256xf32>) -> tensor<256x256xf32>
  %z = stablehlo.dot %y, %x : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  %one = stablehlo.divide %n, %n : tensor<i32>
  return %z, %one : tensor<256x256xf32>, tensor<i32>
}
"""

PRELUDE = f"""
import multiprocessing, threading, time, warnings, floe, numpy
warnings.simplefilter("ignore", DeprecationWarning)
def work(**options):
    executable = floe.compile({MODEL!r}, **options)
    cube, one = executable(numpy.ones((256, 256), "float32"), 7)
    return float(cube[0, 0]), int(one), executable.profile().latency_us > 0
def forked(function, **options):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, (), options).get({PATIENCE})
"""
RESULT = "(65536.0, 1, True)"


def test_a_child_works_after_its_parent_has():
    assert python(PRELUDE + "print(work(), forked(work, verify=True), work())") == " ".join([RESULT] * 3)


@pytest.mark.parametrize("mode", ["default", "eager"])
def test_a_child_works_while_another_thread_of_its_parent_does(mode):
    code = f"""
warnings.simplefilter("ignore", floe.CompileWarning)
done = threading.Event()
def keep_working():
    while not done.is_set():
        work(tensorizer_mode={mode!r})
threading.Thread(target=keep_working).start()
try:
    print(*{{forked(work, tensorizer_mode={mode!r}) for _ in range(3)}})
finally:
    done.set()"""
    assert python(PRELUDE + code) == RESULT


def test_a_fork_does_not_block_the_work_that_it_waits_for():
    code = """
import logging, os, threading, time
from floe import _fork
def log():
    with _fork.kept_out():
        while not _fork._gate.forks:
            time.sleep(0.01)
        logging.getLogger("new")
threading.Thread(target=log).start()
while not _fork._gate.running:
    time.sleep(0.01)
if os.fork() == 0:
    print(_fork._gate.is_broken, flush=True)
    os._exit(0)
os.wait()"""
    assert python("import floe" + code) == "False"


def test_a_child_refuses_if_the_fork_could_not_wait():
    code = f"""
import os
from floe import _fork
_fork.PATIENCE_SECONDS = 0.01
endless = floe.compile({ENDLESS!r})
endless.max_instructions = 1 << 60
threading.Thread(target=endless, args=[0], daemon=True).start()
while not _fork._gate.running:
    time.sleep(0.01)
try:
    forked(work)
except floe.Error as error:
    print(error, flush=True)
finally:
    os._exit(0)"""
    assert python(PRELUDE + code).startswith("this process was forked while another thread was compiling")


def test_a_child_jits_after_its_parent_has():
    code = """
import jax
def jitted(size):
    # JAX verifies these functions in parallel, and the number makes a weak result.
    odds, more = floe.jit(lambda x, n: (jax.nn.softmax(jax.nn.relu(x)), n + 1))(numpy.ones(size, "float32"), 2)
    return round(1 / numpy.asarray(odds)[0]), int(more), more.weak_type
warnings.simplefilter("ignore", RuntimeWarning)
print(jitted(1 << 16), forked(jitted, size=1 << 17))"""
    assert python(PRELUDE + code) == "(65536, 3, True) (131072, 3, True)"
