"""What triggers capture, and that they stay out of the application's way."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.shop import add_products
from tests.support.waiting import wait_until


@pytest.fixture
def captured(shop):
    shop.init(triggers=True)
    shop.backfill()
    return shop


WRITES = [
    "UPDATE countries SET name = 'Nippon' WHERE id = 1",
    "UPDATE categories SET parent_id = 4 WHERE id = 2",
    "INSERT INTO reviews VALUES (9, 4, 3, 1)",
    "DELETE FROM reviews WHERE id = 9",
    "UPDATE reviews SET product_id = 2 WHERE id = 3",
    "UPDATE reviews SET approved = NOT approved",
    "UPDATE products SET id = 40 WHERE id = 1",
    "UPDATE brands SET id = 20, name = 'Luna' WHERE id = 2",
    (
        "REPLACE INTO products (id, name, brand_id) VALUES (40, 'Replaced', 1)",
        "WITH gone AS (DELETE FROM reviews RETURNING id) UPDATE products SET name = 'Replaced' WHERE id = 40",
    ),
    (
        "INSERT INTO brands (id) VALUES (1) ON DUPLICATE KEY UPDATE name = 'Upserted'",
        "INSERT INTO brands (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET name = 'Upserted'",
    ),
    "DELETE FROM categories WHERE id = 1",
    "DELETE FROM countries WHERE id = 1",
    (
        "DELETE products FROM products JOIN brands ON brands.id = brand_id",
        "DELETE FROM products USING brands WHERE brands.id = brand_id",
    ),
]
"""A pair has MySQL's statement and then PostgreSQL's."""


def test_each_kind_of_write_arrives(captured, subtests):
    for written in WRITES:
        statement = written if isinstance(written, str) else written[captured.is_postgresql]
        with subtests.test(statement):
            before = captured.documents("products")
            captured.sql(statement)
            captured.drain()
            assert captured.documents("products") != before
            captured.assert_in_step()


def test_every_small_edit_of_a_value_arrives(captured):
    for value in (None, "a", "A", "A ", "", None, "e", "é", "😀", "😁"):
        captured.sql("UPDATE brands SET name = %s WHERE id = 1", [value])
        captured.drain()
        assert captured.document("products", 1)["brand"]["name"] == value


@pytest.mark.mysql_only
def test_only_a_column_that_matters_signals_and_fan_out_stays_lazy(captured):
    captured.script("UPDATE products SET stock = 7; UPDATE brands SET note = 'x', name = name")
    assert captured.outbox() == []

    captured.sql("UPDATE brands SET name = 'New' WHERE id = 1")
    assert [
        (row["entity_type"], row["event_type"], row["entity_ids"], row["metadata"])
        for row in captured.outbox()
    ] == [
        ("product", "cascade_brands", [], {"entity_id": 1, "op": "update"}),
        ("brand", "direct_change", [1], None),
    ]


def test_a_rolled_back_write_leaves_no_signal(captured):
    connection = captured.connect()
    captured.sql("DELETE FROM countries", on=connection)
    connection.rollback()

    assert captured.outbox() == []


def test_a_delete_in_a_table_that_no_tree_reads_is_followed(shop):
    shop.script("""
        INSERT INTO warehouses VALUES (1, 'Main');
        CREATE TABLE shelves (id INT PRIMARY KEY, warehouse INT,
            FOREIGN KEY (warehouse) REFERENCES warehouses (id) ON DELETE CASCADE);
        INSERT INTO shelves VALUES (1, 1);
        ALTER TABLE reviews ADD shelf INT DEFAULT 1, ADD FOREIGN KEY (shelf) REFERENCES shelves (id) ON DELETE CASCADE
    """)
    shop.init(triggers=True)
    shop.backfill()
    shop.sql("DELETE FROM warehouses")
    shop.drain()

    assert [document["reviews"] for document in shop.documents("products").values()] == [[]] * 5


def test_a_deep_and_circular_self_reference_is_followed_to_its_end(captured):
    for number in range(10, 22):
        captured.sql(
            "INSERT INTO categories VALUES (%s, 'Deep', %s)", [number, number - 1 if number > 10 else None]
        )
    captured.script(
        "UPDATE categories SET parent_id = 21 WHERE id = 10; INSERT INTO product_categories VALUES (4, 21)"
    )
    captured.drain()
    assert len(captured.document("products", 4)["categories"][0]["ancestors"]) == 11

    captured.sql("DELETE FROM categories WHERE id = 10")
    captured.drain()

    assert captured.document("products", 4)["categories"] == []


@pytest.mark.mysql_only
@pytest.mark.slow
def test_5000_children_arrive_with_a_small_group_concat_max_len(captured):
    add_products(captured, 5000)
    captured.drain()
    captured.script("SET group_concat_max_len = 1024; DELETE FROM brands WHERE id = 1")
    captured.drain()

    documents = captured.documents("products")
    assert len(documents) == 5005
    assert {key for key, document in documents.items() if document["brand"]} == {"3", "5"}


def test_a_writers_select_limit_does_not_cut_a_delete_short(captured):
    """The command-line client's --safe-updates sets one, as does JDBC's setMaxRows."""
    captured.sql(
        "DELETE FROM brands WHERE id = 1", on=captured.connect(True, init_command="SET sql_select_limit = 1")
    )
    captured.drain()

    captured.assert_in_step()


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.mysql_only
def test_a_product_that_moves_in_during_a_delete_ends_right(captured, isolation):
    mover = captured.connect()
    deleter = captured.connect(init_command=f"SET SESSION TRANSACTION ISOLATION LEVEL {isolation}")
    if captured.sql("SHOW VARIABLES LIKE 'innodb_snapshot_isolation'"):
        # With it, which is MariaDB 11.8's default, this delete is refused whether or not there are triggers.
        captured.sql("SET innodb_snapshot_isolation = OFF", on=deleter)
    captured.sql("SELECT * FROM products", on=deleter)
    captured.sql("UPDATE products SET brand_id = 1 WHERE id = 4", on=mover)
    with ThreadPoolExecutor() as pool:
        deleting = pool.submit(captured.sql, "DELETE FROM countries WHERE id = 1", on=deleter)
        wait_until(captured.row_lock_waits)
        mover.commit()
        deleting.result()
    captured.drain()
    assert captured.document("products", 4)["brand"]["name"] == "Kaze"

    deleter.commit()
    captured.drain()
    assert captured.document("products", 4)["brand"] is None


def test_open_writers_do_not_wait_for_each_others_signals(captured):
    first, second = captured.connect(), captured.connect(init_command="SET innodb_lock_wait_timeout = 1")
    captured.script("INSERT INTO countries VALUES (9, 'Childless')")
    captured.sql("UPDATE brands SET name = 'x' WHERE id = 1", on=first)
    captured.sql("DELETE FROM countries WHERE id = 9", on=first)
    captured.sql("UPDATE products SET name = 'y' WHERE id = 1", on=second)
    second.commit()

    assert captured.outbox()[-1]["entity_ids"] == [1]


@pytest.mark.mysql_only
def test_the_writer_sees_its_own_insert_id_row_count_and_no_warning(captured):
    captured.script(
        "SET foreign_key_checks = 0; ALTER TABLE reviews MODIFY id INT AUTO_INCREMENT; SET foreign_key_checks = 1"
    )
    with captured.connection.cursor() as cursor:
        assert cursor.execute("INSERT INTO reviews (product_id) VALUES (1), (2)") == 2
        assert cursor.lastrowid == captured.value("SELECT LAST_INSERT_ID()") == 4
        assert cursor.execute("DELETE FROM categories WHERE id = 2") == 1
        assert cursor.warning_count == 0


@pytest.mark.parametrize("change", ["DROP name", "RENAME COLUMN name TO title"])
def test_a_field_that_has_gone_keeps_both_the_write_and_its_signal(captured, change):
    captured.script(f"ALTER TABLE products {change}; UPDATE products SET stock = 1 WHERE id = 2")

    assert [(row["entity_ids"], row["status"]) for row in captured.outbox()] == [([2], "pending")]


@pytest.mark.mysql_only
def test_generated_columns_and_tiny_float_changes_are_seen(project):
    project.script("""
        CREATE TABLE things (id INT PRIMARY KEY, a INT, twice INT AS (a * 2) VIRTUAL, f FLOAT);
        INSERT INTO things (id, a, f) VALUES (1, 1, 1234567)
    """)
    project.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["twice", "f"]')
    project.init(triggers=True)
    for change, expected in (
        ("a = 2", {"twice": 4, "f": 1234567}),
        ("f = 1234568", {"twice": 4, "f": 1234568}),
    ):
        project.sql(f"UPDATE things SET {change}")
        project.drain()
        assert project.document("things", 1) == expected


def test_a_timestamp_that_has_become_a_datetime_is_seen_outside_its_old_range(project):
    project.sql("CREATE TABLE things (id INT PRIMARY KEY, seen TIMESTAMP NULL)")
    project.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["seen"]')
    project.init(triggers=True)
    project.script("ALTER TABLE things MODIFY seen DATETIME; INSERT INTO things VALUES (1, '1950-01-01')")

    project.sql("UPDATE things SET seen = '1951-01-01'")

    assert [row["entity_ids"] for row in project.outbox()] == [[1], [1]]


@pytest.mark.mysql_only
def test_a_timestamp_that_moves_by_the_hour_that_the_clocks_repeat_is_seen(project):
    clocks_go_back = 1_700_000_000
    project.script(f"""
        INSERT INTO mysql.time_zone (Use_leap_seconds) VALUES ('N'); SET @zone = LAST_INSERT_ID();
        INSERT INTO mysql.time_zone_name VALUES ('{project.name}', @zone);
        INSERT INTO mysql.time_zone_transition_type VALUES (@zone, 0, 3600, 1, 'S'), (@zone, 1, 0, 0, 'W');
        INSERT INTO mysql.time_zone_transition VALUES (@zone, 1, 0), (@zone, {clocks_go_back}, 1);
        SET time_zone = '+00:00';
        CREATE TABLE things (id INT PRIMARY KEY, seen TIMESTAMP NULL);
        INSERT INTO things VALUES (1, FROM_UNIXTIME({clocks_go_back - 60}))
    """)
    project.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["seen"]')
    project.init(triggers=True)

    project.script(f"""
        SET time_zone = '{project.name}', timestamp = {clocks_go_back - 60 + 3600};
        ALTER TABLE things ADD other INT, MODIFY seen TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP;
        UPDATE things SET other = 1
    """)

    assert project.value("SELECT UNIX_TIMESTAMP(seen) FROM things") == clocks_go_back - 60 + 3600
    assert [row["entity_ids"] for row in project.outbox()] == [[1]]


def captured_table(project, script, tree):
    project.script(script)
    project.configure(f'[entity.thing]\ntable = "things"\nindex = "$things"\n{tree}')
    project.init(triggers=True)
    project.backfill()


@pytest.mark.mysql_only
def test_a_cascade_reaches_a_text_key_that_is_spelled_differently_from_its_parents(project):
    captured_table(
        project,
        """
        CREATE TABLE users (name VARCHAR(20) PRIMARY KEY);
        CREATE TABLE things (name VARCHAR(20) PRIMARY KEY,
            FOREIGN KEY (name) REFERENCES users (name) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO users VALUES ('ann'), ('bob');
        INSERT INTO things VALUES ('Ann'), ('Bob')
        """,
        'fields = ["name"]',
    )
    project.script("DELETE FROM users WHERE name = 'ann'; UPDATE users SET name = 'rob'")
    project.drain()

    assert list(project.documents("things")) == ["rob"]


@pytest.mark.mysql_only
def test_set_null_reaches_a_virtual_column(project):
    captured_table(
        project,
        """
        CREATE TABLE users (id INT PRIMARY KEY);
        CREATE TABLE things (id INT PRIMARY KEY, owner INT, is_owned BOOL AS (owner IS NOT NULL) VIRTUAL,
            FOREIGN KEY (owner) REFERENCES users (id) ON DELETE SET NULL);
        INSERT INTO users VALUES (1);
        INSERT INTO things (id, owner) VALUES (1, 1)
        """,
        'fields = ["is_owned"]',
    )
    project.sql("DELETE FROM users")
    project.drain()

    assert project.document("things", 1) == {"is_owned": 0}


@pytest.mark.mysql_only
def test_init_moves_ours_behind_a_users_trigger_that_changes_a_key(project):
    captured_table(
        project,
        """
        CREATE TABLE tags (slug VARCHAR(20) PRIMARY KEY, name VARCHAR(20));
        CREATE TABLE things (id INT PRIMARY KEY, slug VARCHAR(20),
            FOREIGN KEY (slug) REFERENCES tags (slug) ON UPDATE CASCADE);
        INSERT INTO tags VALUES ('a', 'A');
        INSERT INTO things VALUES (1, 'a')
        """,
        'fields = ["slug"]',
    )
    for name in ("B", "C"):
        project.sql("DROP TRIGGER IF EXISTS mine")
        project.sql("CREATE TRIGGER mine BEFORE UPDATE ON tags FOR EACH ROW SET NEW.slug = LOWER(NEW.name)")
        assert len(project.init(triggers=True)) == 2
        assert project.init(triggers=True) == []
        project.sql("UPDATE tags SET name = %s", [name])
        project.drain()
        assert project.document("things", 1) == {"slug": name.lower()}


@pytest.mark.mysql_only
def test_deleting_a_large_parent_locks_no_other_parents_rows(captured):
    add_products(captured, 900, brand_id=1)
    add_products(captured, 100, brand_id=2, first_id=2000)
    captured.sql("ANALYZE TABLE products")
    captured.sql("DELETE FROM brands WHERE id = 1", on=captured.connect())

    captured.script("SET innodb_lock_wait_timeout = 1; UPDATE products SET name = 'Free' WHERE id = 2050")

    assert captured.outbox()[-1]["entity_ids"] == [2050]


@pytest.mark.mysql_only
def test_a_foreign_keys_index_may_be_replaced(captured):
    captured.sql("ALTER TABLE products ADD KEY wider (brand_id, price)")
    assert "brand_id" not in [row[2] for row in captured.sql("SHOW INDEX FROM products")]
    captured.sql("DELETE FROM brands WHERE id = 1")
    captured.drain()

    assert not captured.outbox("status = 'failed'")
    captured.assert_in_step()
