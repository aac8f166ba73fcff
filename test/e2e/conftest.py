"""The fixtures of the end-to-end tests."""

from pathlib import Path

import harness
import pytest
from harness import Check, Road


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--road", action="append", type=Road, choices=list(Road), help="take only this road")


@pytest.fixture(autouse=True)
def seeded(request: pytest.FixtureRequest) -> None:
    harness.reseed(request.node.name)


@pytest.fixture
def check(request: pytest.FixtureRequest, tmp_path: Path) -> Check:
    return Check(tmp_path, request.config.getoption("--road") or [Road.REFERENCE, Road.PROTO, Road.SIMULATOR])
