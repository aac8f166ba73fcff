"""Takes a JAX model the whole way: compiles it, simulates it, checks it and profiles it.

Usage: python examples/demo.py DIRECTORY. The model, its executable and its profile stay in DIRECTORY.
"""

import sys
from pathlib import Path

import floe
import jax
import numpy as np
import transformer

TOLERANCE = 1e-4


def main(directory: Path) -> None:
    inputs = transformer.inputs()
    lowered = floe.jit(transformer.block).lower(*inputs)
    block = lowered.compile()

    expected = np.asarray(jax.jit(transformer.block)(*inputs))
    error = np.abs(np.asarray(block(*inputs)) - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCE:
        sys.exit(f"The simulated result differs from JAX's by {error:.1e} of its largest value, over {TOLERANCE:.0e}.")
    print(f"A transformer block's simulated result matches JAX's, to {error:.1e} of its largest value.\n")

    profile = block.profile()
    print(profile)

    directory.mkdir(parents=True, exist_ok=True)
    (directory / "transformer.mlir").write_text(lowered.as_text())
    block.save(directory / "transformer.floe")
    profile.save_html(directory / "transformer.html")
    print(f"\nThe model, the executable and a page with the timeline are in {directory}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
