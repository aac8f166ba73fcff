"""A seeded run of random programs, and a test that the search can see a fault and shrink it."""

from dataclasses import replace

import floe_command
import pytest
from generator import program, recipe
from generator.judge import Judge
from generator.shrink import shrink
from harness import Road


@pytest.mark.parametrize("seed", range(100))
def test_a_random_program_under_random_planes(check, seed):
    judge = Judge(check.directory, with_xla=seed % 4 == 0, with_simulator=Road.SIMULATOR in check.roads)
    if failure := judge(recipe.draw(seed)):
        pytest.fail(f"{failure.details}\nShrink it with `python test/e2e/search.py --first {seed} --count 1`.")


def test_a_planted_fault_is_found_and_shrunk(tmp_path, monkeypatch):
    def miscompile(model, *flags):
        wrong = model.with_name("wrong.mlir")
        wrong.write_text(model.read_text().replace("stablehlo.tanh", "stablehlo.sine"))
        return compile_model(wrong, *flags)

    compile_model = floe_command.compile_model
    monkeypatch.setattr(floe_command, "compile_model", miscompile)
    judge = Judge(tmp_path, with_xla=False)
    recipes = (recipe.Recipe(seed, 5, (5, 7), 1000, ("float32",), ("-O1",)) for seed in range(100))
    failing = next(drawn for drawn in recipes if "stablehlo.tanh" in program.build(drawn).text and judge(drawn))
    smallest = shrink(failing, lambda candidate: judge(candidate) is not None)
    assert smallest.flags == ()
    assert len(program.build(smallest).text) < len(program.build(failing).text) / 2


def test_a_recipe_gives_one_program():
    drawn = recipe.draw(3)
    assert program.build(drawn).text == program.build(drawn).text != program.build(replace(drawn, seed=4)).text
