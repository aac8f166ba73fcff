"""Runs a program, and says what is wrong with Floe's answer."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import compare
import floe_command
import numpy as np
import xla

from generator import program
from generator.recipe import Recipe


@dataclass(frozen=True)
class Failure:
    # The same for failures that may have one cause, so that shrinking does not wander from one fault to another.
    kind: str
    details: str


@dataclass(frozen=True)
class Judge:
    """The model and its inputs stay in `directory`."""

    directory: Path
    # Whether to hold the reference executor against XLA, and the compiled program against the reference executor.
    with_xla: bool
    with_simulator: bool = True

    def __call__(self, recipe: Recipe) -> Failure | None:
        try:
            return self._compare(recipe)
        except floe_command.FloeError as error:
            message = re.search(r"error: (.*)", error.stderr)
            return Failure(re.sub(r"\d+", "N", message[1])[:60] if message else f"status {error.status}", str(error))
        except subprocess.TimeoutExpired as error:
            return Failure("timeout", str(error))

    def _compare(self, recipe: Recipe) -> Failure | None:
        built = program.build(recipe)

        def mismatch(kind: str, actual: list[np.ndarray], expected: list[np.ndarray]) -> Failure | None:
            fault = compare.difference(actual, expected, built.tolerances, typical=1)
            return Failure(kind, f"{kind}: {fault}") if fault else None

        self.directory.mkdir(parents=True, exist_ok=True)
        model = self.directory / "model.mlir"
        model.write_text(built.text)
        reference = floe_command.run(model, built.inputs, "--reference")
        if self.with_xla:
            expected = xla.run(built.text, built.inputs)
            if failure := mismatch("the reference executor differs from XLA", reference, expected):
                return failure
            proto = self.directory / "model.pb"
            proto.write_bytes(xla.to_proto(built.text))
            imported = floe_command.run(proto, built.inputs, "--reference")
            if failure := mismatch("the imported proto differs from XLA", imported, expected):
                return failure
        if not self.with_simulator:
            return None
        # The nki mode's own check draws inputs that would leave the ranges which these programs rely on.
        executable = floe_command.compile_model(model, *recipe.flags, "--internal-disable-birsim-validation")
        simulated = floe_command.run(executable, built.inputs)
        return mismatch("the simulator differs from the reference executor", simulated, reference)
