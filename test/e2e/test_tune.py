"""`floe tune` picks the fastest setting, and each row's flags reproduce it."""

import json
import re
from pathlib import Path

import pytest
from floe_command import FloeError, floe, profile

MODEL = Path(__file__).parent.parent / "tools/Inputs/dense.mlir"


def test_the_best_is_no_slower_than_the_start_and_can_be_reproduced(tmp_path):
    start = "--internal-backend-options=--optlevel 0"
    report = json.loads(floe("tune", MODEL, start, "--json", "--output", tmp_path / "tuned.floe"))
    best, settings = report["best"], report["settings"]
    [first] = [setting for setting in settings if setting["flags"] == [start]]
    assert best["latency_us"] == min(setting["latency_us"] for setting in settings) < first["latency_us"]
    assert not any("auto-cast" in flag for setting in settings for flag in setting["flags"])

    floe("compile", MODEL, *best["flags"], "--output", tmp_path / "again.floe")
    assert (tmp_path / "again.floe").read_bytes() == (tmp_path / "tuned.floe").read_bytes()
    assert profile(tmp_path / "again.floe")["latency_us"] == best["latency_us"]


def test_the_budget_stops_even_the_first_compile():
    with pytest.raises(FloeError, match="the budget of 0ns ran out"):
        floe("tune", MODEL, "--budget", "0")


def test_the_autotuner_keeps_the_fastest_plan_that_it_tried(tmp_path):
    log, tuned = tmp_path / "log", tmp_path / "tuned.floe"
    wide = "--tensorizer-options=--internal-autotune --internal-autotune-tritium-use-more-tripcounts"
    floe("compile", MODEL, wide, "--logfile", log, "--output", tuned)
    tried = [float(latency) for latency in re.findall(r"has a simulated latency of (\S+) us", log.read_text())]
    assert len(set(tried)) > 1
    assert profile(tuned)["latency_us"] == pytest.approx(min(tried), abs=0.05)
