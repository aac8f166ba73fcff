"""Exports a PyTorch module, compiles it, and checks the simulated result against PyTorch's.

It needs `pip install torch==2.10.0 torchax jax`. A build of PyTorch for the CPU will do.
"""

import sys

import floe
import numpy as np
import torch

TOLERANCE = 1e-4


class Classifier(torch.nn.Module):
    """A small vision transformer: a convolution cuts the image into patches, and one encoder layer mixes them."""

    def __init__(self, width: int = 128, classes: int = 10) -> None:
        super().__init__()
        self.patches = torch.nn.Conv2d(3, width, kernel_size=8, stride=8)
        self.encoder = torch.nn.TransformerEncoderLayer(width, 4, 4 * width, activation="gelu", batch_first=True)
        self.head = torch.nn.Linear(width, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        patches = self.patches(images).flatten(2).transpose(1, 2)
        return self.head(self.encoder(patches).mean(dim=1))


def main() -> None:
    torch.manual_seed(0)
    model, images = Classifier().eval(), torch.randn(4, 3, 64, 64)

    forward, weights = floe.from_torch(torch.export.export(model, (images,)))
    executable = floe.jit(forward).compile(weights, images.numpy())
    result = executable(weights, images.numpy())

    expected = model(images).detach().numpy()
    error = np.abs(result - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCE:
        sys.exit(f"The result differs from PyTorch's by {error:.1e} of its largest value, over {TOLERANCE:.0e}.")
    print(f"The simulated result matches PyTorch's, to {error:.1e} of its largest value.\n")
    print(executable.profile())


if __name__ == "__main__":
    main()
