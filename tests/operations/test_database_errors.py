"""A refusal that says nothing about one document spends no attempt."""

from collections import deque

import pytest

from tests.operations.support import url_as
from tests.support.shop import SHOP_CONFIG
from toolkit.errors import Outage
from toolkit.harness.sql import phrases


@pytest.mark.mysql_only
def test_a_table_whose_data_cannot_be_read_is_an_outage(project):
    project.script("CREATE TABLE notes (id INT PRIMARY KEY, body TEXT)")
    project.configure('[entity.note]\ntable = "notes"\nindex = "$notes"\nfields = ["body"]')
    project.init()
    project.sql("ALTER TABLE notes DISCARD TABLESPACE")
    row = project.signal("note", [1])

    with pytest.raises(Outage, match="discarded"):
        project.drain()

    assert (project.row(row)["status"], project.row(row)["retry_count"]) == ("pending", 0)


@pytest.mark.mysql_only
def test_an_expired_password_is_a_refused_login(shop):
    user = shop.create_user("SELECT")
    shop.sql(f"ALTER USER {user}@'%' PASSWORD EXPIRE")
    shop.database_url = url_as(shop, user)
    shop.configure(SHOP_CONFIG)

    with pytest.raises(Outage, match="refused the login"):
        shop.session()


@pytest.mark.mysql_only
def test_a_server_that_allows_only_read_only_transactions_is_an_outage(shop):
    session = shop.session()
    session.execute("SET SESSION TRANSACTION READ ONLY")

    with pytest.raises(Outage, match="cannot take the work now"):
        session.execute("DELETE FROM reindex_mark")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_connection_that_dies_in_the_middle_of_a_result_is_an_outage(shop):
    session = shop.session()
    connection_id = session.value(phrases(shop.connection).connection_id)
    tables = ", ".join(f"products AS copy{number}" for number in range(7))
    rows = session.stream(f"SELECT REPEAT('x', 10000) FROM {tables}")
    next(rows)
    shop.sql(f"KILL {connection_id}")

    with pytest.raises(
        Outage, match=r"Cannot reach|terminating connection" if shop.is_postgresql else "Cannot reach"
    ):
        deque(rows, maxlen=0)


@pytest.mark.parametrize("setting", ["completion_type = 1", "completion_type = 2", "max_join_size = 1"])
@pytest.mark.mysql_only
def test_the_servers_own_defaults_change_nothing(shop, setting):
    row = shop.signal("product", [1, 3, 5])
    shop.sql(f"SET GLOBAL {setting}")
    try:
        shop.drain()
    finally:
        shop.sql(f"SET GLOBAL {setting.split()[0]} = DEFAULT")

    assert shop.row(row)["status"] == "done"
