"""The `toolkit` fixture, for an application's own tests. pytest loads this file in every run, so it imports little."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from toolkit.errors import needs_extra

if TYPE_CHECKING:
    from toolkit.harness.stack import Stack
    from toolkit.harness.testbed import Testbed


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "toolkit_config", "The toolkit's config. Its servers are never used.", default="toolkit.toml"
    )
    parser.addini("toolkit_load", "SQL files that create the application's tables.", type="paths")
    parser.addini(
        "toolkit_triggers", "False if the application enqueues by itself.", type="bool", default=True
    )
    parser.addini("toolkit_database", "mariadb, mysql or postgresql.", default="auto")
    parser.addini("toolkit_engine", "opensearch or elasticsearch.", default="opensearch")
    parser.addini("toolkit_stack", "docker or local.", default="auto")


@pytest.fixture(scope="session")
def toolkit_servers(pytestconfig: pytest.Config) -> Iterator[Stack]:
    """Throwaway servers, started once for the whole run."""
    with needs_extra("harness", "The `toolkit` fixture"):
        from toolkit.harness.stack import start_stack
        from toolkit.harness.testbed import needs_vectors

        option = pytestconfig.getini
        with start_stack(
            option("toolkit_stack"),
            option("toolkit_database"),
            engine=option("toolkit_engine"),
            vectors=needs_vectors(_config_path(pytestconfig)),
        ) as servers:
            yield servers


@pytest.fixture
def toolkit_migrate() -> Callable[[str], object]:
    """Override it with a function that creates the application's tables in the database at a URL."""
    return lambda database_url: None


@pytest.fixture
def toolkit(
    toolkit_servers: Stack,
    toolkit_migrate: Callable[[str], object],
    pytestconfig: pytest.Config,
    monkeypatch: pytest.MonkeyPatch,
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Testbed]:
    """A fresh database and indexes, with a running poller. Call its `wait()` between a write and a search."""
    from toolkit.harness.testbed import Testbed

    with Testbed(toolkit_servers, _config_path(pytestconfig), tmp_path_factory.mktemp("toolkit")) as testbed:
        for name, value in testbed.environment.items():
            monkeypatch.setenv(name, value)
        testbed.load(pytestconfig.getini("toolkit_load"))
        toolkit_migrate(testbed.database_url)
        testbed.start(triggers=pytestconfig.getini("toolkit_triggers"))
        yield testbed


def _config_path(pytestconfig: pytest.Config) -> Path:
    return pytestconfig.rootpath / str(pytestconfig.getini("toolkit_config"))
