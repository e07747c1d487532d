"""Composite, binary and unique keys."""

from datetime import date
from uuid import UUID

import pytest

from tests.language.support import after
from toolkit import Outbox

PRICES = """
    CREATE TABLE prices (
        product INT, zone VARCHAR(9), since DATE, kind ENUM('z', 'a'), amount INT,
        PRIMARY KEY (product, zone, since, kind),
        FOREIGN KEY (product) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO prices VALUES
        (1, 'a:b', '2024-01-31', 'z', 1), (1, 'a:b', '2024-01-31', 'a', 2), (2, '9%3A', '2024-02-01', 'a', 3),
        (2, 'É', '2024-02-01', 'a', 4)
"""
TREE = 'fields = ["amount"]\none.product = { table = "products", fields = ["name"], pluck = "name" }'
IDS = ["1:a%3Ab:2024-01-31:a", "1:a%3Ab:2024-01-31:z", "2:9%253A:2024-02-01:a", "2:É:2024-02-01:a"]


@pytest.fixture
def prices(declare):
    return declare(TREE, PRICES, table="prices")


def test_a_composite_id_is_its_parts_joined_and_escaped(prices):
    assert sorted(prices.documents("products")) == IDS

    prices.sql("UPDATE prices SET amount = 9 WHERE amount = 3")
    assert [row["entity_ids"] for row in prices.outbox()] == [[IDS[2]]]
    assert after(prices, "UPDATE products SET name = 'New'")[IDS[2]] == {"amount": 9, "product": "New"}


def test_a_foreign_key_can_move_and_delete_such_documents(prices):
    products = after(prices, "UPDATE products SET id = 7 WHERE id = 1; DELETE FROM products WHERE id = 2")

    assert sorted(products) == [each.replace("1:a", "7:a", 1) for each in IDS[:2]]


def test_a_scan_meets_each_key_once_across_pages(prices):
    session = prices.session()
    entity = prices.deployment().registry.entity("product", session)

    scanned = [each for page in entity.keys.pages(session, 1) for each in page]
    # PostgreSQL orders an enum by its place in the type, and not by its text.
    assert sorted(scanned) == sorted(IDS) if prices.is_postgresql else scanned == IDS


@pytest.mark.slow
def test_every_command_takes_such_ids(prices):
    prices.http("DELETE", f"/{prices.index('products')}/_doc/2:9%25253A:2024-02-01:a")
    for stray in ("1:x:2024-01-01:a", "1:x:soon:a", "stray"):
        prices.http("PUT", f"/{prices.index('products')}/_doc/{stray}", {})

    ranged = prices.run_json("reconcile", "--from-id", IDS[1], "--to-id", IDS[2], expect=1)["entities"][
        "product"
    ]
    assert {each["id"] for each in ranged["findings"]} == {"1:x:2024-01-01:a", IDS[2]}
    assert "is missing" in prices.run("explain", IDS[2], expect=1).stdout
    prices.run("enqueue", IDS[2])
    assert prices.run_json("explain", IDS[2])["coverage"] == "in_flight"
    assert "product:zone:since:kind" in prices.run("enqueue", "1:2", expect=2).stderr
    prices.run("reconcile", "--repair")
    prices.run("rebuild")
    prices.assert_in_step()


def test_the_api_takes_the_parts_as_a_tuple(prices):
    prices.init(drop_triggers=True)
    outbox = Outbox.from_config(prices.config_path)

    outbox.enqueue(prices.connection, [(1, "a:b", date(2024, 1, 31), "a"), IDS[2], (1, "too short")])
    assert prices.outbox()[0]["entity_ids"] == [IDS[0], IDS[2]]
    outbox.enqueue_cascade(prices.connection, "products", 2, "delete")
    assert sorted(after(prices, "DELETE FROM products WHERE id = 2")) == IDS[:2]


def test_a_binary_key_is_lower_case_hex(declare):
    key = UUID("00ABCDEF-0000-4000-8000-0000000000FF")
    shop = declare(
        'fields = ["name"]\nmany.parts = { table = "parts", fields = ["name"], pluck = "name" }',
        f"""CREATE TABLE things (id BINARY(16) PRIMARY KEY, name TEXT);
        CREATE TABLE parts (thing BINARY(16), name TEXT, FOREIGN KEY (thing) REFERENCES things (id) ON DELETE CASCADE);
        INSERT INTO things VALUES (x'{key.hex}', 'a')""",
        table="things",
    )
    assert after(shop, f"INSERT INTO parts VALUES (x'{key.hex}', 'b')") == {
        key.hex: {"name": "a", "parts": ["b"]}
    }

    Outbox.from_config(shop.config_path).enqueue(shop.connection, [key, key.bytes, key.hex.upper()])
    assert shop.outbox()[-1]["entity_ids"] == [key.hex]
    shop.run("reconcile")
    assert after(shop, "DELETE FROM things") == {}


def test_a_unique_column_can_be_the_key(declare):
    shop = declare(
        'key = "name"\nmany.reviews = { table = "reviews", fields = ["stars"], pluck = "stars" }',
        "ALTER TABLE products MODIFY name VARCHAR(50) NOT NULL; ALTER TABLE products ADD UNIQUE (name)",
    )

    products = after(
        shop, "UPDATE products SET name = 'KETTLE' WHERE id = 1; DELETE FROM reviews WHERE id = 2"
    )

    assert products["KETTLE"] == {"reviews": [5]} and "Kettle" not in products
    assert "Grinder" not in after(shop, "DELETE FROM products WHERE id = 3")
