"""The fixtures of the end-to-end tests."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import floe_command
import harness
import jax
import pytest
import xla
from harness import Check, Road


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--road", action="append", type=Road, choices=list(Road), help="take only this road")


@pytest.fixture(autouse=True)
def seeded(request: pytest.FixtureRequest) -> None:
    harness.reseed(request.node.name)


@pytest.fixture(autouse=True)
def embedded_constants() -> Iterator[None]:
    """Newer JAX would export large constants as inputs. The tests of `floe.jit` must keep that default."""
    setting = "jax_embedded_constants_max_bytes"
    before = jax.config.values.get(setting)
    if before is not None:
        jax.config.update(setting, -1)
    yield
    if before is not None:
        jax.config.update(setting, before)


@pytest.fixture
def check(request: pytest.FixtureRequest, tmp_path: Path) -> Check:
    return Check(tmp_path, request.config.getoption("--road") or [Road.REFERENCE, Road.PROTO, Road.SIMULATOR])


@pytest.fixture
def check_large(check: Check) -> Check:
    """For a program of real size, which the reference executor would take minutes over."""
    return Check(check.directory, {Road.SIMULATOR, Road.NKI}.intersection(check.roads))


@pytest.fixture
def profile(tmp_path: Path) -> Callable[..., dict[str, Any]]:
    """Compiles a JAX function or StableHLO text, and gives its profile as JSON. `limit` is flags for the profile."""

    def of(program: Any, *arguments: Any, flags: Sequence[str] = (), limit: Sequence[str] = ()) -> dict[str, Any]:
        text = program if isinstance(program, str) else xla.export(program, *arguments)
        (tmp_path / "model.mlir").write_text(text)
        return floe_command.profile(floe_command.compile_model(tmp_path / "model.mlir", *flags), *limit)

    return of
