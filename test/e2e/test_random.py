"""A seeded run of random programs, and tests of the search itself."""

import os
import subprocess
import sys
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace

import floe
import floe_command
import pytest
import search
from generator import program, recipe
from generator.judge import DEATH, Judge
from generator.recipe import Hazard, Machine, Recipe, Size
from generator.shrink import shrink
from generator.worker import Worker
from harness import Road


@pytest.mark.parametrize("seed", range(60))
def test_a_random_program_under_random_planes(check, seed):
    # A build without optimisation is too slow for the other sizes, which the search draws.
    drawn = recipe.draw(seed, size=Size.SMALL)
    judge = Judge(check.directory, with_xla=seed % 4 == 0, with_simulator=Road.SIMULATOR in check.roads)
    if failure := judge(drawn).failure:
        pytest.fail(f"{failure.details}\nShrink it with `python test/e2e/search.py {seed} --size small --xla-every 4`.")


@pytest.mark.parametrize("hazard", list(Hazard))
def test_each_hazard_agrees_with_xla(check, hazard):
    judge = Judge(check.directory, with_xla=True, with_simulator=Road.SIMULATOR in check.roads)
    assert judge(recipe.draw(100, size=Size.SMALL, hazard=hazard, planes=False)).failure is None


@pytest.mark.parametrize("seed", range(200, 208))
def test_a_random_program_with_random_shardings(check, seed):
    judge = Judge(check.directory, with_xla=False, with_simulator=Road.SIMULATOR in check.roads)
    assert judge(recipe.draw(seed, size=Size.SMALL, sharded=True)).failure is None


def test_a_planted_fault_is_found_and_shrunk(tmp_path, monkeypatch):
    def miscompile(model, *flags):
        wrong = model.with_name("wrong.mlir")
        wrong.write_text(model.read_text().replace("stablehlo.tanh", "stablehlo.sine"))
        return compile_model(wrong, *flags)

    compile_model = floe_command.compile_model
    monkeypatch.setattr(floe_command, "compile_model", miscompile)
    judge = Judge(tmp_path, with_xla=False)
    recipes = (
        Recipe(seed, 5, (5, 7), 1000, ("float32",), ("-O1",), machine=Machine.TRN2_ONE_CORE) for seed in range(100)
    )
    failing = next(drawn for drawn in recipes if "stablehlo.tanh" in program.build(drawn).text and judge(drawn).failure)
    smallest = shrink(failing, lambda candidate: judge(candidate).failure is not None)
    assert (smallest.flags, smallest.machine) == ((), Machine.TRN1)
    assert len(program.build(smallest).text) < len(program.build(failing).text) / 2


def test_a_recipe_gives_one_program():
    drawn = recipe.draw(3)
    assert program.build(drawn).text == program.build(drawn).text != program.build(replace(drawn, seed=4)).text


def test_every_machine_meets_every_size_and_every_plane():
    planes = ["-O", "--internal-tensorizer-opt-level", "--internal-backend-options"]
    recipes = [recipe.draw(seed) for seed in range(20_000)]
    for machine in Machine:
        own = [drawn for drawn in recipes if drawn.machine is machine]
        assert {drawn.size for drawn in own} == set(Size)
        assert {drawn.hazard for drawn in own} == {*Hazard, None}
        assert {level for drawn in own for level in drawn.opt_levels} > set(recipe.FUNCTION_LEVELS)
        assert all(any(flag.startswith(plane) for drawn in own for flag in drawn.flags) for plane in planes)


def test_jobs_report_their_totals(tmp_path):
    options = ["--first=1", "--count=4", "--jobs=2", "--size=small", "--machine=trn2x2", f"--into={tmp_path}"]
    totals = subprocess.check_output([sys.executable, search.__file__, *options], text=True)
    assert "4 of 4 programs pass" in totals and " 4 with --target trn2 --lnc 2" in totals
    assert " 0 split over two cores" not in totals


def test_a_worker_goes_on_after_its_process_dies():
    with Worker() as worker:
        with pytest.raises(BrokenProcessPool):
            worker.call(os._exit, 1)
        assert worker.call(abs, -1) == 1


def test_a_death_that_xla_does_not_share_is_floes(tmp_path):
    drawn = recipe.draw(200, size=Size.SMALL, sharded=True)
    assert Judge(tmp_path, with_xla=True).after_death(drawn).failure == DEATH


def test_a_sharded_result_that_xla_does_not_share_is_floes(tmp_path, monkeypatch):
    def miscompile(model, **options):
        model.write_text(model.read_text().replace("stablehlo.tanh", "stablehlo.sine"))
        return compile_model(model, **options)

    compile_model = floe.compile
    monkeypatch.setattr(floe, "compile", miscompile)
    recipes = (Recipe(seed, 5, (6, 8), 1000, ("float32",), ("-O1",), mesh=(2,)) for seed in range(100))
    verdicts = (Judge(tmp_path, False)(drawn) for drawn in recipes if "stablehlo.tanh" in program.build(drawn).text)
    failure = next(verdict.failure for verdict in verdicts if verdict.failure)
    assert failure.kind == "the sharded program differs from the whole" and not failure.is_xlas
