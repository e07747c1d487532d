"""The triggers never fail, block or flood the application, whatever has happened to the schema since."""

from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from tests.healthy.support import problems, wait_until_right
from tests.support.shop import SHOP_CONFIG, add_products
from tests.support.waiting import wait_until
from tests.upgrade.stored_state import dump_database

OFFERS = """
    CREATE TABLE makers (code {key} PRIMARY KEY);
    CREATE TABLE things (id INT PRIMARY KEY);
    CREATE TABLE offers (
        id INT PRIMARY KEY, thing_id INT, maker {key}, price INT, KEY (thing_id), KEY (maker),
        CONSTRAINT made_by FOREIGN KEY (maker) REFERENCES makers (code) ON DELETE CASCADE);
    INSERT INTO makers VALUES ('1'), ('2'), ('3');
    INSERT INTO things VALUES (1), (2);
    INSERT INTO offers VALUES (1, 1, '1', 10), (2, 2, '2', 20)
"""
OFFERS_TREE = 'many.offers = { table = "offers", on = { id = "thing_id" }, fields = ["price"] }'


def capture(project, script, tree):
    project.script(script)
    project.configure(f'[entity.thing]\ntable = "things"\nindex = "$things"\n{tree}', audit=True)
    project.init(triggers=True)
    project.backfill()


@pytest.fixture
def captured(shop):
    shop.init(triggers=True)
    shop.backfill()
    return shop


def wait_for_lock_waits(project, count):
    waits = "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'"
    wait_until(lambda: int(project.sql(waits)[0][1]) >= count, f"{count} lock waits")


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_cascading_delete_does_not_deadlock_with_a_writer_that_queued_behind_it(project):
    capture(project, OFFERS.format(key="INT"), OFFERS_TREE)
    holder, deleter, updater = project.connect(), project.connect(True), project.connect(True)
    project.sql("UPDATE offers SET price = 11 WHERE id = 1", on=holder)
    with ThreadPoolExecutor() as pool:
        deleting = pool.submit(project.sql, "DELETE FROM makers WHERE code = 1", on=deleter)
        wait_for_lock_waits(project, 1)
        updating = pool.submit(project.sql, "UPDATE offers SET price = 12 WHERE id = 1", on=updater)
        wait_for_lock_waits(project, 2)

        holder.commit()

        deleting.result(), updating.result()
    project.drain()
    project.assert_in_step()


@pytest.mark.mysql_only
def test_a_delete_that_also_reads_the_child_table_is_captured(project):
    capture(project, OFFERS.format(key="INT"), OFFERS_TREE)

    project.sql("DELETE makers FROM makers JOIN offers ON maker = code WHERE price = 10")

    assert [row["entity_ids"] for row in project.outbox()] == [[1]]


@pytest.mark.parametrize("tables", [["makers", "offers"], ["makers"], ["offers"]])
@pytest.mark.parametrize(
    ("before", "after"),
    [("latin1", "utf8mb4"), ("utf8mb3", "utf8mb4"), ("utf8mb4", "utf8mb4 COLLATE utf8mb4_bin")],
)
@pytest.mark.mysql_only
def test_a_converted_text_key_fails_no_delete_and_locks_no_other_rows(project, before, after, tables):
    capture(project, OFFERS.format(key=f"VARCHAR(9) CHARACTER SET {before}"), OFFERS_TREE)
    project.sql("ALTER TABLE offers DROP FOREIGN KEY made_by")
    for table in tables:
        project.sql(f"ALTER TABLE {table} CONVERT TO CHARACTER SET {after}")
    if len(tables) == 2:
        project.sql("ALTER TABLE offers ADD FOREIGN KEY (maker) REFERENCES makers (code) ON DELETE CASCADE")

    deleter = project.connect()
    project.sql("DELETE FROM makers WHERE code IN ('1', '3')", on=deleter)
    project.script("SET innodb_lock_wait_timeout = 1; UPDATE offers SET price = 21 WHERE id = 2")
    deleter.commit()

    assert [row["entity_ids"] for row in project.outbox()] == [[1], [2]]


@pytest.mark.mysql_only
def test_a_childs_key_may_go_from_a_number_to_text(project):
    capture(project, OFFERS.format(key="INT"), OFFERS_TREE)
    project.script("""
        ALTER TABLE things MODIFY id VARCHAR(9); ALTER TABLE offers MODIFY thing_id VARCHAR(9);
        UPDATE things SET id = 'a]b' WHERE id = '1'; UPDATE offers SET thing_id = 'a]b' WHERE id = 1;
        DELETE FROM reindex_outbox
    """)

    project.sql("DELETE FROM makers WHERE code = 1")

    assert [row["entity_ids"] for row in project.outbox()] == [["a]b"]]


@pytest.mark.parametrize("update", ["UPDATE", "UPDATE IGNORE"])
@pytest.mark.mysql_only
def test_a_value_over_max_allowed_packet_fails_no_write_and_hides_no_edit(project, request, update):
    capture(
        project, "CREATE TABLE things (id INT PRIMARY KEY, body LONGTEXT, other INT)", 'fields = ["body"]'
    )
    project.script("INSERT INTO things VALUES (1, REPEAT('x', 2e6), 0), (2, REPEAT('y', 2e6), 0)")
    project.sql("SET GLOBAL max_allowed_packet = 1048576")
    request.addfinalizer(lambda: project.sql("SET GLOBAL max_allowed_packet = DEFAULT"))
    writer = project.connect(autocommit=True)

    project.sql(f"{update} things SET other = 1", on=writer)
    project.sql("DELETE FROM reindex_outbox")
    project.sql(
        f"{update} things AS a, things AS b SET a.body = b.body WHERE a.id = 1 AND b.id = 2", on=writer
    )

    assert [1] in [row["entity_ids"] for row in project.outbox()]


@pytest.mark.mysql_only
def test_writes_succeed_in_a_copy_that_has_the_triggers_and_no_outbox(captured, new_project):
    copy = new_project()
    for statement in dump_database(captured):
        copy.sql(statement)
    copy.script("DROP TABLE reindex_outbox, reindex_verification, reviews")

    copy.script("""
        INSERT INTO products (id, brand_id) VALUES (9, 1); UPDATE brands SET id = 7, name = 'x' WHERE id = 1;
        DELETE FROM categories WHERE id = 1; DELETE FROM countries; DELETE FROM products
    """)

    assert copy.value("SELECT COUNT(*) FROM brands") == 0


@pytest.mark.slow
def test_a_lost_outbox_fails_no_write_and_what_it_missed_arrives(captured):
    captured.configure(SHOP_CONFIG, audit=True)
    captured.start_poller()

    captured.script("DROP TABLE reindex_outbox; UPDATE products SET name = 'Unsignalled'")

    assert "toolkit init" in captured.run("status", expect=3).stderr
    captured.run("init")
    wait_until_right(captured)


@pytest.mark.slow
def test_a_renamed_join_column_is_one_finding_that_goes_once_it_is_mended(captured):
    captured.configure(SHOP_CONFIG, audit=True)
    add_products(captured, 3000)
    captured.sql("INSERT INTO reviews SELECT id, id, 1, 1 FROM products WHERE id >= 100")
    captured.drain()

    captured.script("ALTER TABLE reviews RENAME COLUMN product_id TO item_id; UPDATE reviews SET stars = 2")

    assert [row["event_type"] for row in captured.outbox("status <> 'done'")] == ["capture_missed"]
    captured.run("init", "--triggers")
    captured.start_poller()
    wait_until_right(captured)
    assert not captured.outbox("status <> 'done'")


@pytest.mark.parametrize("broken", [1, 2, 3])
def test_after_one_read_of_children_has_failed_the_others_are_still_right(project, broken):
    children = {number: f"parts{number}" for number in (1, 2, 3)}
    tables = [
        f"CREATE TABLE {table} (id INT PRIMARY KEY, thing_id INT, maker INT, "
        f"FOREIGN KEY (maker) REFERENCES makers (code) ON DELETE CASCADE); INSERT INTO {table} VALUES (1, {number}, 1)"
        for number, table in children.items()
    ]
    relation = 'many.{0} = {{ table = "{0}", on = {{ id = "thing_id" }}, fields = ["id"] }}'
    script = "CREATE TABLE things (id INT PRIMARY KEY); CREATE TABLE makers (code INT PRIMARY KEY); "
    script += "; ".join(["INSERT INTO makers VALUES (1)", *tables])
    capture(project, script, "\n".join(map(relation.format, children.values())))
    project.sql(f"ALTER TABLE {children.pop(broken)} RENAME COLUMN thing_id TO gone")

    project.sql("DELETE FROM makers")

    assert sorted(row["entity_ids"] for row in project.outbox()) == [[], *([number] for number in children)]


@pytest.mark.mysql_only
def test_an_error_that_leaves_no_trace_in_the_schema_makes_only_its_entity_unverified(captured):
    captured.sql(
        "CREATE TRIGGER refuse BEFORE INSERT ON reindex_outbox FOR EACH ROW "
        "IF NEW.event_type = 'cascade_brands' THEN SIGNAL SQLSTATE '45000'; END IF"
    )

    captured.sql("UPDATE brands SET name = 'New' WHERE id = 1")
    captured.drain()

    assert problems(captured).keys() == {("unverified", "product")}
    assert captured.document("brands", 1)["name"] == "New"


@pytest.mark.mysql_only
def test_a_write_that_meets_a_full_outbox_succeeds_and_leaves_a_doubt(captured):
    captured.sql(
        "CREATE TRIGGER is_full BEFORE INSERT ON reindex_outbox FOR EACH ROW "
        "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114"
    )

    captured.sql("UPDATE products SET name = 'New'")

    assert "The outbox was full" in problems(captured)["unverified", "product"]


@pytest.mark.mysql_only
def test_lock_tables_on_a_captured_table_also_locks_the_outbox_as_the_manual_says(captured):
    captured.sql("LOCK TABLES reviews WRITE", on=captured.connect())

    with pytest.raises(pymysql.OperationalError, match="Lock wait timeout"):
        captured.script(
            "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1; INSERT INTO countries VALUES (9, '')"
        )


@pytest.mark.mysql_only
def test_rows_that_fail_where_before_and_after_signal_nothing(project):
    capture(
        project,
        """
        CREATE TABLE things (id INT PRIMARY KEY, shown BOOL);
        CREATE TABLE owners (id INT PRIMARY KEY);
        CREATE TABLE meta (
            id INT PRIMARY KEY, thing_id INT, name VARCHAR(20), content TEXT, owner INT,
            FOREIGN KEY (owner) REFERENCES owners (id) ON DELETE CASCADE);
        INSERT INTO things VALUES (1, 1); INSERT INTO owners VALUES (1)
        """,
        """where = "things.`shown` = 1"
        many.meta = { table = "meta", on = { id = "thing_id" }, fields = ["content"], where = "name NOT LIKE '\\\\_%'" }
        """,
    )
    project.script("""
        INSERT INTO meta VALUES (1, 1, '_lock', 'a', 1), (2, 1, '_seen', 'a', 1), (3, 1, NULL, 'a', NULL);
        UPDATE meta SET content = 'b'; DELETE FROM meta WHERE id = 1; DELETE FROM owners;
        INSERT INTO things VALUES (2, 0); UPDATE things SET id = 3 WHERE id = 2; DELETE FROM things WHERE id = 3
    """)
    assert project.outbox() == []

    for name in ("colour", "_hidden"):
        project.sql("UPDATE meta SET name = %s", [name])
        assert len(project.outbox("status = 'pending'")) == 1
        project.drain()
        project.assert_in_step()


@pytest.mark.mysql_only
def test_a_where_on_a_timestamp_signals_from_any_time_zone(project):
    capture(
        project,
        "CREATE TABLE things (id INT PRIMARY KEY, posted TIMESTAMP NULL)",
        """fields = ["id"]\nwhere = "posted >= '2024-01-01'" """,
    )

    project.script("SET time_zone = '-05:00'; INSERT INTO things VALUES (1, '2023-12-31 21:00:00')")
    project.drain()

    assert project.document("things", 1)


@pytest.mark.mysql_only
def test_a_wide_delete_waits_as_a_cascade_and_an_edit_goes_first(captured):
    add_products(captured, 2887)
    captured.drain()

    captured.script("DELETE FROM brands WHERE id = 1; UPDATE products SET name = 'Edited' WHERE id = 3")

    waiting = captured.outbox(
        "status = 'pending' AND entity_type = 'product' AND event_type = 'cascade_brands'"
    )
    assert len(waiting) < 10 and sum(len(row["entity_ids"]) for row in waiting) == 2889
    captured.cycle(batch=2)
    assert captured.document("products", 3)["name"] == "Edited"
    captured.drain()
    captured.assert_in_step()


@pytest.mark.parametrize("key", ["INT", "VARCHAR(9) CHARACTER SET latin1", "VARBINARY(9)"])
@pytest.mark.mysql_only
def test_a_delete_that_cascades_through_its_own_table_writes_few_rows_and_reads_no_others(project, key):
    capture(
        project,
        f"""
        CREATE TABLE things (id INT PRIMARY KEY, code {key} UNIQUE, parent {key},
            FOREIGN KEY (parent) REFERENCES things (code) ON DELETE CASCADE);
        INSERT INTO things VALUES (1, '1', '1'), (9001, '9001', NULL), (9002, '9002', '9001'), (9003, '9003', '9002'),
            {", ".join(f"({number}, '{number}', '{number // 2}')" for number in range(2, 2000))}
        """,
        'fields = ["id"]',
    )
    deleter = project.connect()

    project.sql("DELETE FROM things WHERE id = 1", on=deleter)
    project.script("SET innodb_lock_wait_timeout = 1; SELECT * FROM things WHERE id = 9003 FOR UPDATE")
    deleter.commit()

    signalled = sorted(each for row in project.outbox() for each in row["entity_ids"])
    assert signalled == list(range(1, 2000)) and len(project.outbox()) < 25
