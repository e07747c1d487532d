"""An application's own test suite, with the `toolkit` fixture."""

import pytest

from tests.support.porting import ported_script
from tests.support.shop import SHOP_CONFIG, SHOP_SQL

APPLICATION_TESTS = """
import pytest
import sqlalchemy
from toolkit import Parked


def write(toolkit, statement):
    with sqlalchemy.create_engine(toolkit.database_url, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.execute(sqlalchemy.text(statement))


def test_a_rename_is_found(toolkit):
    write(toolkit, "UPDATE countries SET name = 'Nippon' WHERE id = 1")
    toolkit.wait()
    assert set(toolkit.search("Nippon", "product")) == {"1", "2", "5"}


def test_each_test_starts_afresh(toolkit):
    assert toolkit.search("Nippon", "product") == {}
    write(toolkit, "INSERT INTO reindex_outbox (entity_type, event_type, entity_ids) VALUES ('brand', 'x', '[]')")
    with pytest.raises(Parked):
        toolkit.wait()
"""
PRODUCTION = """
[database]
url = "${PRODUCTION_URL}"
password_env = "NOT_SET"
[search]
url = "${PRODUCTION_SEARCH}"
api_key_env = "NOT_SET"
"""


@pytest.mark.slow
def test_it_gives_servers_a_poller_and_wait(pytester, database_server):
    is_postgresql = database_server.flavour == "postgresql"
    pytester.makefile(".toml", toolkit=PRODUCTION + SHOP_CONFIG.replace('"$', '"'))
    pytester.makefile(".sql", schema=";\n".join(ported_script(SHOP_SQL)) if is_postgresql else SHOP_SQL)
    pytester.makeini(
        f"[pytest]\ntoolkit_load = schema.sql\ntoolkit_stack = local\ntoolkit_database = {database_server.flavour}"
    )
    pytester.makepyfile(APPLICATION_TESTS)
    pytester.runpytest_subprocess().assert_outcomes(passed=2)
