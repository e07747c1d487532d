"""How a build reads the database: which rows it touches, and through which connection."""

import pytest
from sqlalchemy import text

from tests.support.shop import add_products
from toolkit.config import DatabaseConfig
from toolkit.database.session import Database


@pytest.mark.parametrize("left_out", [[], [101], [101, 102, 150, 198], range(101, 200, 2)])
def test_keys_that_lie_close_together_build_what_each_builds_alone(shop, left_out):
    add_products(shop, 102, first_id=99)
    shop.sql(
        "INSERT INTO reviews (id, product_id, stars, approved) SELECT id, id, id, 1 FROM products WHERE id > 98"
    )
    session = shop.session()
    entity = shop.deployment().registry.entity("product", session)
    ids = sorted(set(range(100, 200)).difference(left_out))

    assert entity.build(session, ids).sources == {
        each: entity.build(session, [each]).sources[each] for each in ids
    }
    assert set(entity.spellings(session, ids)) == set(ids)


def test_the_children_of_a_key_between_those_asked_for_are_not_read(shop):
    add_products(shop, 20_000, first_id=100)
    shop.sql(
        "INSERT INTO reviews (id, product_id, stars, approved) "
        "SELECT id, IF(id < 5100, 110, id), 1, 1 FROM products WHERE id >= 100"
    )
    shop.sql("ANALYZE TABLE reviews, products")
    session = shop.session()
    entity = shop.deployment().registry.entity("product", session)

    def rows_read():
        # MariaDB counts index entries that it filters out apart from those that it returns.
        names = "Variable_name LIKE 'Handler_read%' OR Variable_name = 'Handler_icp_attempts'"
        return sum(int(count) for _, count in session.rows(f"SHOW SESSION STATUS WHERE {names}"))

    before = rows_read()
    entity.build(session, [each for each in range(100, 120) if each != 110])

    assert rows_read() - before < 1000


def test_sqlalchemy_first_used_inside_a_snapshot_reads_that_snapshot(shop):
    session = shop.session()
    with session.snapshot():
        shop.sql("UPDATE products SET name = 'Later' WHERE id = 1")

        assert session.connection.scalar(text("SELECT name FROM products WHERE id = 1")) == "Kettle"


def test_a_url_may_name_a_socket_and_a_driver(shop, monkeypatch):
    ((directory, socket),) = shop.sql("SELECT @@datadir, @@socket")
    monkeypatch.chdir(directory)
    server = shop.stack.database
    url = f"mariadb+pymysql://{server.user}:{server.password}@/{shop.name}?unix_socket={socket}&charset=utf8"

    with Database(DatabaseConfig(url=url)).connect() as session:
        assert session.value("SELECT DATABASE()") == shop.name
