"""How a build reads the database: which rows it touches, and through which connection."""

import json

import pytest
from sqlalchemy import text

from tests.support.shop import SHOP_CONFIG, add_products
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
    assert set(entity.keys.as_stored(session, ids)) == set(ids)


@pytest.mark.mysql_only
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


@pytest.mark.mysql_only
def test_a_url_may_name_a_socket_and_a_driver(shop, monkeypatch):
    ((directory, socket),) = shop.sql("SELECT @@datadir, @@socket")
    monkeypatch.chdir(directory)
    server = shop.stack.database
    url = f"mariadb+pymysql://{server.user}:{server.password}@/{shop.name}?unix_socket={socket}&charset=utf8"

    with Database(DatabaseConfig(url=url)).connect() as session:
        assert session.value("SELECT DATABASE()") == shop.name


@pytest.mark.parametrize("collation", ["utf8mb4_bin", "utf8mb4_unicode_520_ci", "latin1_swedish_ci"])
@pytest.mark.mysql_only
def test_short_text_keys_come_in_the_servers_order_whether_packed_or_not(project, collation):
    project.script(f"""
        CREATE TABLE lists (id VARCHAR(9) PRIMARY KEY) COLLATE {collation};
        CREATE TABLE entries (list VARCHAR(9), name VARCHAR(64), PRIMARY KEY (list, name)) COLLATE {collation};
        INSERT INTO lists VALUES ('b'), ('A'), ('ö'), ('z');
        INSERT INTO entries SELECT id, name FROM lists, (
            SELECT 'Zed' AS name UNION ALL SELECT 'ärm' UNION ALL SELECT 'a' UNION ALL SELECT 'a\\t'
            UNION ALL SELECT 'B' UNION ALL SELECT '' UNION ALL SELECT '_' UNION ALL SELECT '10') AS names
    """)
    project.configure("""
        [entity.list]
        table = "lists"
        index = "$lists"
        many.entries = { table = "entries", on = { id = "list" }, fields = ["name"] }
    """)
    session = project.session()
    entity = project.deployment().registry.entity("list", session)
    ids = [each for (each,) in project.sql("SELECT id FROM lists ORDER BY id")]
    names = [name for (name,) in project.sql("SELECT name FROM entries WHERE list = 'b' ORDER BY name")]

    for longest_packed in (1_000_000, 4):
        session.execute(f"SET group_concat_max_len = {longest_packed}")
        assert list(entity.keys.pages(session, 3)) == [ids[:3], ids[3:]]
        for source in entity.build(session, ids).sources.values():
            assert [entry["name"] for entry in json.loads(source)["entries"]] == names


@pytest.mark.parametrize(
    ("order", "expected"), [("stars", [None, -1, 0, 1]), ("stars desc", [1, 0, -1, None])]
)
def test_null_sorts_below_every_number(shop, order, expected):
    shop.script(
        "DELETE FROM reviews; INSERT INTO reviews VALUES (1, 1, 0, 1), (2, 1, NULL, 1), (3, 1, -1, 1), (4, 1, 1, 1)"
    )
    shop.configure(SHOP_CONFIG.replace('where = "approved = 1"', f'order_by = "{order}"'))
    shop.backfill()

    assert [review["stars"] for review in shop.document("products", 1)["reviews"]] == expected
