import pytest

from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from toolkit.harness.stack import local_database


@pytest.fixture
def live(project):
    """The shop with triggers, filled and healthy, and with the audit on as it is by default."""
    project.script(SHOP_SQL)
    project.configure(SHOP_CONFIG, audit=True)
    project.init(triggers=True)
    project.backfill()
    return project


@pytest.fixture(scope="session")
def second_database_server(database_server):
    with local_database(database_server.flavour, ["--lower-case-table-names=1"]) as server:
        yield server
