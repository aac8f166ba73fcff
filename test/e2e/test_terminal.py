"""How `floe` behaves towards a person: help, completions, progress and colour."""

import os
import pty
import re
import select
import subprocess
import tomllib
from pathlib import Path

import pytest
from floe_command import FLOE, SECONDS, floe

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "test/tools/Inputs/dense.mlir"
COLOUR = re.compile(r"\x1b\[[\d;]*m")
ERASE = "\r\x1b[K"
STREAMS = ("stdin", "stdout", "stderr")


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    path = tmp_path_factory.mktemp("terminal") / "dense.floe"
    floe("compile", MODEL, "-o", path)
    return path


def environment(**settings):
    return {name: value for name, value in os.environ.items() if "COLOR" not in name} | {"TERM": "xterm"} | settings


class Terminal:
    """Runs `floe` with its results and its messages on a terminal, and its standard input on a pipe."""

    def __init__(self, *arguments, **settings):
        self.screen, device = pty.openpty()
        self.shown = ""
        self.process = subprocess.Popen(
            [FLOE, *arguments], stdin=subprocess.PIPE, stdout=device, stderr=device, env=environment(**settings)
        )
        os.close(device)

    def read(self):
        """Waits for more to be shown, and says whether there was any."""
        assert select.select([self.screen], [], [], SECONDS)[0], f"nothing follows {self.shown!r}"
        try:
            self.shown += os.read(self.screen, 1 << 16).decode()
        except OSError:
            return False
        return True

    def finish(self, given=b""):
        self.process.stdin.write(given)
        self.process.stdin.close()
        while self.read():
            pass
        os.close(self.screen)
        self.process.wait()
        return self.shown


def commands():
    listed = re.findall(r"^  ([a-z-]+) ", floe("--help").split("Commands:")[1].split("Options:")[0], re.MULTILINE)
    assert {"compile", "run", "profile"} <= set(listed)
    return [command for command in listed if command != "help"]


def test_every_command_has_an_example():
    assert "Example:\n  floe compile" in floe("--help")
    for command in commands():
        assert re.search(rf"Example:\n  .*floe {command}\b", floe(command, "--help")), command


def test_version():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert floe("--version") == f"floe {version}\n"


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("floe pro", "profile"),
        ("floe compile --layer-u", "--layer-unroll-factor"),
        ("floe compile --emit n", "neuron nki"),
    ],
)
def test_bash_completes(words, offered):
    *_, previous, current = words.split()
    script = f"""{floe("completions", "bash")}
        COMP_WORDS=({words}); COMP_CWORD={len(words.split()) - 1}
        _floe floe {current} {previous}
        echo "${{COMPREPLY[*]}}"
    """
    done = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == offered


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_every_command(shell):
    script = floe("completions", shell)
    assert [command for command in commands() if command not in script] == []


@pytest.mark.parametrize("words", ["--help", "compile missing.mlir", "compile --no-such-flag", "profile {}"])
def test_only_a_terminal_gets_colour(executable, words):
    words = words.format(executable).split()
    coloured, plain = (Terminal(*words, **settings).finish() for settings in ({}, {"NO_COLOR": "1"}))
    piped = subprocess.run([FLOE, *words], capture_output=True, text=True, env=environment(), check=False)
    assert COLOUR.search(coloured) and not COLOUR.search(plain) and "\x1b" not in piped.stdout + piped.stderr
    assert COLOUR.sub("", coloured).split(ERASE)[-1] == plain.split(ERASE)[-1]


def test_a_log_gets_no_colour(tmp_path):
    assert COLOUR.search(Terminal("compile", "missing.mlir", "--logfile", tmp_path / "log").finish())
    assert (tmp_path / "log").read_text().startswith("floe: error: cannot read missing.mlir")


def test_slow_commands_show_progress_on_a_terminal_only(executable, tmp_path):
    """Each command is slow because its file is held back, until the last of them has said that it is waiting."""
    slow = [
        (["compile", "-", "-o", tmp_path / "out.floe"], MODEL, "compiling", ""),
        (["run", "-", "--random-inputs=0"], executable, "running", "output0"),
        (["profile", "-"], executable, "simulating", "Latency"),
    ]
    piped = subprocess.Popen([FLOE, "disasm", "-"], env=environment(), **dict.fromkeys(STREAMS, subprocess.PIPE))
    terminals = [Terminal(*words, NO_COLOR="1") for words, *_ in slow]
    for terminal, (_, given, activity, result) in zip(terminals, slow, strict=True):
        assert terminal.read() and int(re.search(r"\[(\d+) s\]", terminal.shown)[1]) >= 2
        *drawn, left = terminal.finish(given.read_bytes()).split(ERASE)
        assert terminal.process.returncode == 0
        assert any(activity in line for line in drawn) and not any("\n" in line for line in drawn)
        assert left.startswith(result) and "floe:" not in left
    assert piped.communicate(executable.read_bytes())[1] == b""
