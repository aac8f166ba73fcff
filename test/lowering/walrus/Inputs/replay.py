"""Runs the back end's passes one by one, through text, and requires the executable that `floe compile` makes.

Usage: replay.py MODEL [FLAGS OF floe compile]. It prints each pass, and then the IR that the builder's last one left.
"""

import json
import re
import subprocess
import sys


def run(*command: str, given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def main(model: str, *flags: str) -> None:
    pipeline = json.loads(run("floe", "explain", model, "--json", *flags))["pipelines"]["walrus"]
    passes = re.findall(r"[\w-]+(?:\{[^}]*\})?", pipeline.removeprefix("builtin.module("))
    text = run("floe", "compile", model, "--emit", "walrus", *flags)
    for one in passes:
        print(one)
        built = text
        text = run("walrus-opt", f"--pass-pipeline=builtin.module({one})", "--mlir-print-debuginfo", given=text)
    if run("floe", "compile", "-", "-o", "-", given=text) != run("floe", "compile", model, "-o", "-", *flags):
        sys.exit("the passes, run one by one, give another executable")
    print(built.decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
