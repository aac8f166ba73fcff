"""Configures lit. Run `lit test` after `cargo build`, or `lit -Dprofile=release test`."""

import os
import sys
from pathlib import Path
from typing import Any

import lit.formats

config: Any = globals()["config"]
lit_config: Any = globals()["lit_config"]

root = Path(__file__).resolve().parent.parent
target = Path(os.environ.get("CARGO_TARGET_DIR", root / "target")).resolve()
tools = target / lit_config.params.get("profile", "debug")
llvm = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22"))

config.name = "Floe"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "e2e", "python", "release"]
config.test_source_root = str(root / "test")
config.test_exec_root = str(target / "lit")
config.environment["PATH"] = os.pathsep.join([str(tools), str(llvm / "bin"), os.environ["PATH"]])
config.substitutions += [
    ("%python", sys.executable),
    ("%examples", str(root / "examples")),
    ("%plugin", str(tools / "libfloe_plugin.so")),
    ("%inputs", str(root / "test/tools/Inputs")),
    # `%status 2 COMMAND` succeeds if COMMAND exits with 2, and puts its messages on standard output.
    ("%status", f"bash {root / 'test/tools/Inputs/status.sh'}"),
]
