"""Real servers for the whole run, and a fresh database and set of indexes for each test."""

import os
import signal
from contextlib import ExitStack

import pytest

from tests.support.project import Project
from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from toolkit.harness.stack import Stack, local_database, local_search
from toolkit.harness.stack.local_proxy import local_proxy

pytest_plugins = ["pytester"]


def pytest_configure():
    """No test may reach a server, or read a config, that the developer's shell points to."""
    for variable in ("TOOLKIT_CONFIG", "TOOLKIT_DATABASE_URL", "TOOLKIT_SEARCH_URL"):
        os.environ.pop(variable, None)
    # botocore would otherwise look for an instance's metadata address.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _whole_engine(request):
    if (
        request.node.get_closest_marker("whole_engine")
        and not request.getfixturevalue("search_server").is_whole
    ):
        pytest.skip("This build of Elasticsearch lacks something that the test needs.")


def pytest_collection_modifyitems(config, items):
    """A test runs on every kind of database, unless it is marked as being about one."""
    other = "mysql_only" if config.getoption("database") == "postgresql" else "postgresql_only"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]


def pytest_addoption(parser):
    parser.addoption(
        "--database", default="auto", help="mariadb, mysql or postgresql. Default: MariaDB if installed."
    )
    parser.addoption("--search", default=None, help="OpenSearch 2.19 or 3.5, or 8.19 for Elasticsearch.")
    parser.addoption("--seeds", default=None, help="The property tests' seeds, as FIRST-LAST.")


@pytest.fixture(scope="session")
def database_server(pytestconfig):
    with local_database(pytestconfig.getoption("database")) as server:
        yield server


@pytest.fixture(scope="session")
def search_server(pytestconfig):
    # A low request limit lets a test go past it cheaply.
    settings = {"http.max_content_length": "8mb", "action.destructive_requires_name": False}
    with local_search(pytestconfig.getoption("search"), settings, vectors=True) as server:
        yield server


@pytest.fixture(scope="session")
def stack(database_server, search_server):
    with Stack("local", database_server, search_server, local_proxy) as started:
        yield started


@pytest.fixture
def new_project(stack, tmp_path_factory):
    with ExitStack() as cleanup:
        yield lambda: cleanup.enter_context(Project(stack, tmp_path_factory.mktemp("project")))


@pytest.fixture
def project(new_project):
    """An empty database, with no config yet."""
    return new_project()


@pytest.fixture
def shop(project):
    """The shop's tables and config, after `toolkit init`. Nothing is indexed yet."""
    project.script(SHOP_SQL)
    project.configure(SHOP_CONFIG)
    project.init()
    return project
