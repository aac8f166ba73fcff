"""Takes a JAX model the whole way: exports it, compiles it, simulates it, checks it and profiles it.

Usage: python examples/demo.py DIRECTORY, with floe on PATH or named by $FLOE. The files stay in DIRECTORY.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import transformer
from safetensors.numpy import load_file, save_file

TOLERANCE = 1e-4


def floe(*arguments: str | Path) -> None:
    words = [os.path.relpath(word) if isinstance(word, Path) else word for word in arguments]
    print(f"\n$ floe {shlex.join(words)}", flush=True)
    status = subprocess.run([os.environ.get("FLOE", "floe"), *words], check=False).returncode
    if status != 0:
        sys.exit(status)


def main(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    model, executable = directory / "transformer.mlir", directory / "transformer.floe"
    given, produced = directory / "inputs.safetensors", directory / "outputs.safetensors"

    inputs = transformer.inputs()
    block = jax.jit(transformer.block)
    model.write_text(block.lower(*inputs).as_text(debug_info=True))
    save_file({f"input{index}": array for index, array in enumerate(inputs)}, given)
    print(f"Exported a transformer block from JAX to {os.path.relpath(model)}.")

    floe("compile", model, "--output", executable)
    floe("run", executable, "--inputs", given, "--outputs", produced)

    expected = np.asarray(block(*inputs))
    error = np.abs(load_file(produced)["output0"] - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCE:
        sys.exit(f"The simulated result differs from JAX's by {error:.1e} of its largest value, over {TOLERANCE:.0e}.")
    print(f"The simulated result matches JAX's, to {error:.1e} of its largest value.")

    floe("profile", executable)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
