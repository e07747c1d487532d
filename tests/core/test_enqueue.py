"""The application's API, and the `enqueue` command."""

from decimal import Decimal

import pymysql
import pytest
import sqlalchemy
from sqlalchemy.orm import Session

from tests.support.shop import add_products
from toolkit import ConfigError, Outbox, read_alias


@pytest.fixture
def outbox(shop):
    return Outbox.from_config(shop.config_path)


def signals(project):
    return [
        (row["entity_type"], row["event_type"], row["entity_ids"], row["metadata"])
        for row in project.outbox()
    ]


def test_only_distinct_whole_numbers_are_kept(shop, outbox):
    given = [
        3,
        "4",
        " 5 ",
        3,
        "3",
        0,
        -1,
        "abc",
        None,
        True,
        1.5,
        6.0,
        Decimal(7),
        "",
        "1e3",
        2**64,
        2**64 - 1,
    ]
    outbox.enqueue(shop.connection, given, "product")

    assert signals(shop) == [("product", "direct_change", [3, 4, 5, 0, -1, 6, 7, 2**64 - 1], None)]


def test_ids_are_written_500_a_row_and_none_is_a_no_op(shop, outbox):
    assert outbox.enqueue(shop.connection, [], "product") == 0
    assert outbox.enqueue(shop.connection, range(1, 1202), "product") == 3
    assert [len(row["entity_ids"]) for row in shop.outbox()] == [500, 500, 201]


@pytest.mark.parametrize("kind", ["pymysql", "connection", "session"])
def test_a_signal_commits_and_rolls_back_with_the_callers_transaction(shop, outbox, kind):
    engine = sqlalchemy.create_engine(shop.database_url, poolclass=sqlalchemy.NullPool)
    opener = {
        "pymysql": lambda: shop.connect(cursorclass=pymysql.cursors.DictCursor),
        "connection": engine.connect,
        "session": lambda: Session(engine),
    }
    with opener[kind]() as connection:
        outbox.enqueue(connection, [1], "product")
        outbox.enqueue_cascade(connection, "brands", 1, op="delete")
        connection.rollback()
        outbox.enqueue(connection, [2], "product")
        assert shop.outbox() == []
        connection.commit()

    assert [row["entity_ids"] for row in shop.outbox()] == [[2]]


def test_a_cascade_goes_to_every_type_that_reads_the_table(shop, outbox):
    outbox.enqueue_cascade(shop.connection, "countries", "1")
    outbox.enqueue_cascade(shop.connection, "countries", 2, entity_type="brand")

    assert signals(shop) == [
        ("product", "cascade_countries", [], {"entity_id": 1, "op": "update"}),
        ("brand", "cascade_countries", [], {"entity_id": 1, "op": "update"}),
        ("brand", "cascade_countries", [], {"entity_id": 2, "op": "update"}),
    ]


def test_a_delete_pre_captures_its_ids(shop, outbox):
    outbox.enqueue_cascade(shop.connection, "brands", 1, op="delete", entity_type="product")

    assert signals(shop) == [("product", "cascade_brands", [1, 2], {"entity_id": 1, "op": "delete"})]


@pytest.mark.parametrize(
    ("table", "identity", "statement"),
    [
        ("countries", 1, "DELETE FROM countries WHERE id = 1"),
        ("categories", 1, "DELETE FROM categories WHERE id = 1"),
        ("reviews", 3, "DELETE FROM reviews WHERE id = 3"),
        ("products", 1, "DELETE FROM products WHERE id = 1"),
        (
            "product_categories",
            {"product_id": 1, "category_id": 4},
            "DELETE FROM product_categories WHERE product_id = 1",
        ),
    ],
)
def test_a_delete_reaches_documents_whose_links_cascade_away(shop, outbox, table, identity, statement):
    shop.backfill()
    before = shop.documents("products")
    connection = shop.connect()
    outbox.enqueue_cascade(connection, table, identity, op="delete")
    shop.sql(statement, on=connection)
    connection.commit()
    shop.drain()

    assert shop.documents("products") != before
    shop.assert_in_step()


@pytest.mark.parametrize("brands", [1, 2, 1200])
@pytest.mark.mysql_only
def test_a_delete_locks_no_other_parents_rows(shop, outbox, brands):
    more_brands = ", ".join(f"({number}, 9)" for number in range(10, 10 + brands))
    shop.sql("INSERT INTO countries VALUES (9, 'Large')")
    shop.sql(f"INSERT INTO brands (id, country_id) VALUES {more_brands}")
    add_products(shop, 900, brand_id=10)
    others = add_products(shop, 100, brand_id=2, first_id=2000)
    shop.sql("ANALYZE TABLE products, brands")

    outbox.enqueue_cascade(shop.connect(), "countries", 9, op="delete")

    unlocked = shop.sql(
        "SELECT id FROM products FORCE INDEX (PRIMARY) WHERE id >= 2000 FOR UPDATE SKIP LOCKED"
    )
    assert [row[0] for row in unlocked] == others


@pytest.mark.mysql_only
def test_a_foreign_keys_index_may_be_replaced_under_a_running_application(shop, outbox):
    outbox.enqueue_cascade(shop.connection, "brands", 2, op="delete", entity_type="product")
    shop.sql("ALTER TABLE products ADD KEY wider (brand_id, price)")
    outbox.enqueue_cascade(shop.connection, "brands", 5, op="delete", entity_type="product")

    assert [row["entity_ids"] for row in shop.outbox()] == [[3], [5]]


@pytest.mark.mysql_only
def test_the_connections_select_limit_does_not_cut_a_delete_short(shop, outbox):
    ids = add_products(shop, 150, brand_id=2)
    limited = shop.connect(autocommit=True, init_command="SET sql_select_limit = 1")

    outbox.enqueue_cascade(limited, "brands", 2, op="delete", entity_type="product")

    assert [sorted(row["entity_ids"]) for row in shop.outbox()] == [[3, *ids]]
    assert shop.sql("SELECT @@sql_select_limit", on=limited) == [(1,)]


def test_a_moved_child_signals_its_old_and_its_new_parent(shop, outbox):
    shop.backfill()
    connection = shop.connect()
    outbox.enqueue_cascade(connection, "reviews", 3)
    shop.sql("UPDATE reviews SET product_id = 2 WHERE id = 3", on=connection)
    connection.commit()
    shop.drain()

    assert [shop.document("products", number)["reviews"] for number in (2, 3)] == [[{"stars": 4}], []]


def test_an_unread_table_queues_nothing_but_a_misspelt_one_is_refused(shop, outbox):
    assert outbox.enqueue_cascade(shop.connection, "warehouses", 1) == 0
    with pytest.raises(ConfigError, match="Did you mean 'brands'"):
        outbox.enqueue_cascade(shop.connection, "brand", 1)
    with pytest.raises(ConfigError, match="Say which entity"):
        outbox.enqueue(shop.connection, [1])
    with pytest.raises(ConfigError, match="must be a list"):
        outbox.enqueue(shop.connection, "12", "product")
    assert shop.outbox() == []


def test_the_command_queues_all_of_its_ids_or_none(shop):
    assert "'x' cannot be an id of product" in shop.run("enqueue", 1, "x", "-e", "product", expect=2).stderr
    (shop.directory / "ids.txt").write_bytes(b"\xef\xbb\xbf2\r\n\r\n 3 \r\n")
    shop.run("enqueue", 1, "--file", "ids.txt", "--entity", "product")
    shop.run("enqueue", 2, "--cascade", "countries", "--entity", "brand")

    assert [row[:3] for row in signals(shop)] == [
        ("product", "direct_change", [1, 2, 3]),
        ("brand", "cascade_countries", []),
    ]


def test_applications_read_the_alias_that_the_poller_fills(shop):
    shop.backfill()

    assert shop.http("GET", f"/{read_alias('brand', shop.config_path)}/_count")["count"] == 3
