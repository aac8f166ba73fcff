"""The package as a guest in a process: what it imports and exports, Ctrl-C, and the commands that pip installs."""

import os
import signal
import subprocess
import sys
import threading
import time
import tomllib
from pathlib import Path

import floe
import pytest
from floe import _native
from programs import ADD, ENDLESS

SCRIPTS = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["scripts"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(floe.__file__).parents[1])}
# Only a failure waits this long.
PATIENCE = 60


def python(code):
    words = [sys.executable, "-c", code]
    return subprocess.run(words, env=ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def script(name):
    """The command line of what pip makes of an entry point."""
    module, function = SCRIPTS[name].split(":")
    code = f"import sys; from {module} import {function}; sys.argv[0] = '{name}'; sys.exit({function}())"
    return [sys.executable, "-c", code]


def binary(name):
    return [str(Path(os.environ.get("FLOE", "floe")).with_name(name))]


def test_jax_is_optional():
    code = f"""
import sys, floe
assert "numpy" not in sys.modules
sys.modules["jax"] = None
print(floe.compile({ADD!r}).target)
try:
    floe.jit
except ImportError as error:
    print(error)"""
    assert python(code) == "trn1\nfloe.jit needs JAX: pip install jax"


def test_every_public_name_is_there_and_documented():
    assert set(floe.__all__) <= set(dir(floe))
    assert [name for name in floe.__all__ if not getattr(floe, name).__doc__] == []


def test_the_module_shares_no_llvm_and_no_allocator():
    def inspect(*command):
        return subprocess.run([*command, _native.__file__], check=True, capture_output=True, text=True).stdout

    exported = [line.split()[-1] for line in inspect("nm", "--dynamic", "--defined-only").splitlines()]
    assert exported == ["GetPjrtApi", "PyInit__native"]
    assert " U malloc" in inspect("nm", "--dynamic")
    assert [name for name in ("libLLVM", "libMLIR", "libpython") if name in inspect("ldd")] == []


@pytest.mark.parametrize("order", ["floe, jax", "jax, floe"])
def test_both_copies_of_llvm_work_in_one_process(order):
    # An integer division is a scalar program, which the simulator compiles with LLVM.
    code = f"import {order}\ndivide = lambda x: jax.lax.div(x, x - 5)\nprint(floe.jit(divide)(7), jax.jit(divide)(7))"
    assert python(code) == "3 3"


def test_constants_stay_inside_where_jax_would_make_inputs_of_them():
    # JAX reads this setting once, and 0.12 has it on by default.
    code = """
import os
os.environ["JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS"] = "1"
import floe, numpy
table = numpy.arange(1000, dtype="float32")
print(floe.jit(lambda x: (x * table).sum())(2.0))"""
    assert python(code) == "999000.0"


def test_it_works_while_python_exits():
    code = f"""
import atexit, threading, floe
def late():
    print(floe.compile({ADD!r}).target)
atexit.register(late)
threading.Thread(target=lambda: (threading.main_thread().join(), late())).start()"""
    assert python(code) == "trn1\ntrn1"


def test_it_works_where_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert floe.compile(ADD).target == "trn1"


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("floe")]


def press_ctrl_c_during(work):
    """The key is pressed by Python code, which could not run if the work held the GIL."""

    def press():
        while not workers():
            time.sleep(0.01)
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    for earlier in workers():
        earlier.join()
    # A shell ignores the signal for the commands that it starts in the background.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.signal(signal.SIGINT, handler)
    for worker in workers():
        worker.join(PATIENCE)
    assert workers() == []


def test_ctrl_c_stops_a_run():
    endless = floe.compile(ENDLESS)
    endless.max_instructions = 1 << 60
    press_ctrl_c_during(lambda: endless(0))


def test_ctrl_c_stops_a_compile():
    press_ctrl_c_during(lambda: floe.compile(ENDLESS, verify=True))


def test_a_stopped_compile_runs_no_pass():
    job = _native.Job()
    job.stop()
    with pytest.raises(floe.CompileError, match="interrupted"):
        _native.compile(job, "add", ADD.encode(), [])


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("floe --version", 0),
        ("floe compile - --emit walrus", 0),
        ("floe compile missing.mlir", 1),
        ("floe compile --nonsense", 2),
        ("penguin-opt --version", 0),
        ("penguin-opt --hlo-pipeline --hlo-to-penguin-pipeline", 0),
        ("penguin-opt missing.mlir", 1),
        ("walrus-opt --cse", 0),
        ("walrus-opt --optlevel 5", 2),
    ],
)
def test_a_script_does_what_its_binary_does(line, status):
    name, *arguments = line.split()
    ours, theirs = (
        subprocess.run(start + arguments, input=ADD, env=ENVIRONMENT, capture_output=True, text=True, check=False)
        for start in (script(name), binary(name))
    )
    assert (ours.returncode, ours.stdout, ours.stderr) == (status, theirs.stdout, theirs.stderr)
    assert theirs.returncode == status


@pytest.mark.parametrize("line", ["floe compile - --emit hlo", "penguin-opt"])
def test_a_closed_pipe_ends_a_script_as_it_does_its_binary(line):
    name, *arguments = line.split()
    reader, writer = os.pipe()
    os.close(reader)
    settings = {"input": ADD.encode(), "env": ENVIRONMENT, "stdout": writer, "stderr": subprocess.PIPE}
    ours, theirs = (
        subprocess.run(start + arguments, check=False, **settings) for start in (script(name), binary(name))
    )
    os.close(writer)
    assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)


def test_ctrl_c_kills_a_script():
    words = ["env", "--default-signal=INT", *script("floe"), "compile", "-", "--emit", "hlo"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, env=ENVIRONMENT) as process:
        # This is more than a pipe holds, so the command is reading by the time that it is all written.
        process.stdin.write(b" " * (1 << 21))
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT


def test_tune_can_start_more_of_itself():
    words = [*script("floe"), "tune", "-", "--budget", str(PATIENCE)]
    done = subprocess.run(words, input=ADD, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    assert "The fastest is with" in done.stdout
