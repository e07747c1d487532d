"""A refusal that says nothing about one document spends no attempt."""

import pytest

from tests.operations.support import url_as
from tests.support.shop import SHOP_CONFIG
from toolkit.errors import Outage


def test_a_table_whose_data_cannot_be_read_is_an_outage(project):
    project.script("CREATE TABLE notes (id INT PRIMARY KEY, body TEXT)")
    project.configure('[entity.note]\ntable = "notes"\nindex = "$notes"\nfields = ["body"]')
    project.init()
    project.sql("ALTER TABLE notes DISCARD TABLESPACE")
    row = project.signal("note", [1])

    with pytest.raises(Outage, match="discarded"):
        project.drain()

    assert (project.row(row)["status"], project.row(row)["retry_count"]) == ("pending", 0)


def test_an_expired_password_is_a_refused_login(shop):
    user = shop.create_user("SELECT")
    shop.sql(f"ALTER USER {user}@'%' PASSWORD EXPIRE")
    shop.database_url = url_as(shop, user)
    shop.configure(SHOP_CONFIG)

    with pytest.raises(Outage, match="refused the login"):
        shop.session()


def test_a_server_that_allows_only_read_only_transactions_is_an_outage(shop):
    session = shop.session()
    session.execute("SET SESSION TRANSACTION READ ONLY")

    with pytest.raises(Outage, match="cannot take the work now"):
        session.execute("DELETE FROM reindex_mark")
