"""Runs a program, and says what is wrong with Floe's answer."""

import math
import re
import subprocess
import warnings
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import compare
import floe
import floe_command
import numpy as np
import xla
from jax.errors import JaxRuntimeError

from generator import program
from generator.recipe import Hazard, Machine, Recipe
from generator.worker import Worker


@dataclass(frozen=True)
class Failure:
    # The same for failures that may have one cause, so that shrinking does not wander from one fault to another.
    kind: str
    details: str
    # XLA shows the same fault without Floe, so the program is set aside.
    is_xlas: bool = False

    @property
    def can_shrink(self) -> bool:
        return not self.is_xlas and self != DEATH


DEATH = Failure("the process died", "")


@dataclass
class Verdict:
    operators: set[str]
    failure: Failure | None = None
    # Whether a second core did some of the work.
    is_split: bool = False


def _faulty_passes(hazard: Hazard | None, built: program.Program) -> list[str]:
    """Those of XLA's that would break a rule which the program tests."""
    applies = {
        # It divides by a reciprocal.
        "algsimp": hazard is not None,
        # It fuses a product into one of its users.
        "fusion": hazard is Hazard.OWN_REDUCTION,
        # It counts -56 leading zeros in an int8 of -1.
        "constant_folding": "count_leading_zeros" in built.plain_text,
    }
    return [name for name, is_faulty in applies.items() if is_faulty]


def _on_cpu_devices(recipe: Recipe) -> list[np.ndarray]:
    # XLA refuses a donated argument that is sharded otherwise than its result.
    built = program.build(replace(recipe, donates=False))
    with Worker() as worker:
        return worker.call(xla.run_sharded, built.sharded_text, built.inputs, math.prod(recipe.mesh))


def _on_one_cpu(recipe: Recipe, built: program.Program) -> list[np.ndarray]:
    with Worker() as worker:
        return worker.call(
            partial(xla.run, without=_faulty_passes(recipe.hazard, built)), built.plain_text, built.inputs
        )


def _error_of(run: Callable[[], object]) -> Exception | None:
    try:
        run()
    except (BrokenProcessPool, JaxRuntimeError) as error:
        return error
    return None


def _dies(run: Callable[[], object]) -> bool:
    return isinstance(_error_of(run), BrokenProcessPool)


@dataclass(frozen=True)
class Judge:
    """The model and its inputs stay in `directory`."""

    directory: Path
    # Whether to hold the reference executor against XLA, and the compiled program against the reference executor.
    with_xla: bool
    with_simulator: bool = True

    def __call__(self, recipe: Recipe) -> Verdict:
        built = program.build(recipe)
        verdict = Verdict(built.operators)
        try:
            verdict.failure = self._compare(recipe, built)
            if not verdict.failure and self.with_simulator and recipe.machine is Machine.TRN2_TWO_CORES:
                cores = floe_command.profile(self.directory / "model.floe")["engines_by_core"]
                verdict.is_split = sum(core["dma"]["instructions"] > 0 for core in cores) == 2
        except floe_command.FloeError as error:
            message = re.search(r"error: (.*)", error.stderr)
            kind = re.sub(r"\d+", "N", message[1])[:60] if message else f"status {error.status}"
            verdict.failure = Failure(kind, str(error))
        except floe.Error as error:
            kind = "sharded: " + re.sub(r"\d+", "N", str(error).partition("error: ")[2])[:60]
            is_xlas = _error_of(lambda: _on_cpu_devices(recipe)) is not None
            verdict.failure = Failure("XLA refuses the sharded program" if is_xlas else kind, str(error), is_xlas)
        except subprocess.TimeoutExpired as error:
            verdict.failure = Failure("timeout", str(error))
        except JaxRuntimeError as error:
            verdict.failure = Failure("XLA cannot run the program", str(error))
        return verdict

    def after_death(self, recipe: Recipe) -> Verdict:
        """For a program that ended the process that judged it. XLA is to blame only if it dies without Floe too."""
        built = program.build(recipe)
        if built.sharded_text and _dies(lambda: _on_cpu_devices(recipe)):
            return Verdict(built.operators, Failure("XLA dies on the sharded program", "", is_xlas=True))
        if self.with_xla and _dies(lambda: _on_one_cpu(recipe, built)):
            failure = replace(self, with_xla=False)(recipe).failure
            return Verdict(built.operators, failure or Failure("XLA dies, and all else agrees", "", is_xlas=True))
        return Verdict(built.operators, DEATH)

    def _compare(self, recipe: Recipe, built: program.Program) -> Failure | None:
        def run(file: Path, *flags: str) -> list[np.ndarray]:
            return floe_command.retyped(floe_command.run(file, built.inputs, *flags), built.dtypes)

        def mismatch(kind: str, actual: list[np.ndarray], expected: list[np.ndarray]) -> Failure | None:
            fault = compare.difference(actual, expected, built.tolerances, typical=1)
            return Failure(kind, f"{kind}: {fault}") if fault else None

        self.directory.mkdir(parents=True, exist_ok=True)
        model = self.directory / "model.mlir"
        model.write_text(built.text)
        reference = run(model, "--reference")
        if self.with_xla:
            expected = xla.run(built.plain_text, built.inputs, without=_faulty_passes(recipe.hazard, built))
            if failure := mismatch("the reference executor differs from XLA", reference, expected):
                return failure
            proto = self.directory / "model.pb"
            proto.write_bytes(xla.to_proto(built.plain_text))
            if failure := mismatch("the imported proto differs from XLA", run(proto, "--reference"), expected):
                return failure
        if not self.with_simulator:
            return None
        # The nki mode's own check draws inputs that would leave the ranges which these programs rely on.
        flags = [*recipe.command_line, "--internal-disable-birsim-validation"]
        executable = floe_command.compile_model(model, *flags)
        failure = mismatch("the simulator differs from the reference executor", run(executable), reference)
        if failure or not built.sharded_text:
            return failure
        (self.directory / "sharded.mlir").write_text(built.sharded_text)
        with warnings.catch_warnings(action="ignore", category=floe.CompileWarning):
            sharded = floe.compile(self.directory / "sharded.mlir", verify="static", flags=flags)
        outputs = sharded.run(built.inputs)
        failure = mismatch("the sharded program differs from the whole", outputs, reference)
        if failure and not mismatch("", outputs, _on_cpu_devices(recipe)):
            return Failure("XLA's partitioner changes the result", failure.details, is_xlas=True)
        return failure
