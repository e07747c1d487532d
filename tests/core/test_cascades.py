"""From a changed row of any table to its documents."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pymysql
import pytest

from tests.support.polling import poller_in_a_thread
from tests.support.shop import SHOP_CONFIG, add_products
from tests.support.waiting import wait_until
from toolkit import Outbox
from toolkit.documents.read.resolver import Resolver
from toolkit.outbox.lock import is_taken, poller_lock_name


def children(project):
    return project.outbox("event_type LIKE 'cascade%' AND JSON_LENGTH(entity_ids) > 0")


@pytest.mark.parametrize(
    ("entity_type", "table", "row_id", "ids"),
    [
        ("product", "countries", 1, [1, 2, 5]),
        ("brand", "countries", 1, [1, 5]),
        ("product", "brands", 2, [3]),
        ("brand", "brands", 99, [99]),
        ("product", "categories", 2, [1, 5]),
        ("product", "categories", 3, [5]),
        ("product", "reviews", 2, [1]),
        ("product", "brands", 99, []),
    ],
)
def test_children_inherit_the_entity_type_and_resolve_for_it(shop, entity_type, table, row_id, ids):
    parent = shop.cascade(entity_type, table, row_id)
    shop.cycle()

    assert shop.row(parent)["status"] == "done"
    assert [
        (row["entity_type"], row["event_type"], sorted(row["entity_ids"]), row["metadata"])
        for row in children(shop)
    ] == [(entity_type, f"cascade_{table}", ids, {"entity_id": row_id, "op": "update"})][: len(ids)]


def test_a_lazy_delete_resolves_through_the_links_that_survive(shop):
    shop.backfill()
    shop.script("SET foreign_key_checks = 0; DELETE FROM brands WHERE id = 1")
    shop.cascade("product", "brands", 1, "delete")
    shop.drain()

    assert shop.document("products", 1)["brand"] is None


def test_a_product_that_moves_in_between_a_pre_capture_and_its_delete_ends_right(shop):
    shop.backfill()
    outbox, deleter, mover = Outbox.from_config(shop.config_path), shop.connect(), shop.connect()

    def move():
        # A move that is made to wait loses to the foreign key, never to a deadlock.
        with suppress(pymysql.IntegrityError, psycopg.IntegrityError):
            shop.sql("UPDATE products SET brand_id = 1 WHERE id = 4", on=mover)
            outbox.enqueue(mover, [4], "product")
        mover.commit()

    outbox.enqueue_cascade(deleter, "countries", 1, "delete")
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(move)
        wait_until(lambda: moving.done() or shop.row_lock_waits())
        shop.drain()
        shop.sql("DELETE FROM countries WHERE id = 1", on=deleter)
        deleter.commit()
        moving.result()
    shop.drain()

    assert shop.document("products", 4)["brand"] is None
    shop.assert_in_step()


@pytest.mark.mysql_only
def test_a_crash_during_expansion_leaves_no_child_and_expands_again(shop):
    ids = add_products(shop, 21_000, brand_id=2)
    shop.script("""
        CREATE TRIGGER stall BEFORE INSERT ON reindex_outbox FOR EACH ROW
        IF JSON_LENGTH(NEW.entity_ids) = 1 THEN DO GET_LOCK(DATABASE(), 600), RELEASE_LOCK(DATABASE()); END IF;
        DO GET_LOCK(DATABASE(), 0)
    """)
    parent = shop.cascade("product", "brands", 2)
    poller = shop.start_poller()
    wait_until(lambda: shop.connections_in_state("User lock"), "the expansion to reach its last child")
    poller.kill()
    poller.wait()
    shop.sql("DO RELEASE_LOCK(DATABASE())")
    shop.sql("DROP TRIGGER stall")
    assert [row["id"] for row in shop.outbox()] == [parent]
    deployment, session = shop.deployment(), shop.session()
    wait_until(lambda: not is_taken(session, poller_lock_name(session, deployment.config.poller)))

    shop.cycle()

    assert [len(row["entity_ids"]) for row in children(shop)] == [100] * 210 + [1]
    assert sorted(number for row in children(shop) for number in row["entity_ids"]) == [3, *ids]


def test_an_edit_made_mid_cascade_goes_before_the_remaining_children(shop):
    add_products(shop, 1500)
    shop.cascade("product", "brands", 1)
    shop.cycle(batch=1)
    shop.cycle(batch=1)
    edit = shop.signal("product", [3])
    shop.cycle(batch=1)

    assert shop.row(edit)["status"] == "done"
    assert [row["status"] for row in children(shop)] == ["done", *["pending"] * 15]


def test_repeated_lazy_rows_for_one_record_expand_once(shop):
    shop.configure(SHOP_CONFIG, poller="batch = 300")
    for _ in range(300):
        shop.cascade("product", "brands", 1)
    tally = shop.drain()

    assert [sorted(row["entity_ids"]) for row in children(shop)] == [[1, 2]]
    assert (tally.rows_expanded, tally.documents_indexed) == (300, 2)


@pytest.mark.mysql_only
def test_a_bulk_update_drains_in_large_batches(shop):
    shop.configure(SHOP_CONFIG, poller="batch = 1000")
    add_products(shop, 5000)
    shop.init(triggers=True)
    shop.sql("UPDATE products SET price = 1")
    tally = shop.drain()

    assert (tally.rows_done, tally.documents_indexed, tally.cycles) == (5005, 5005, 7)


def test_a_table_name_too_long_for_the_event_type_goes_in_the_metadata(project):
    table = "a_very_long_table_name_that_does_not_fit_in_the_event_type"
    project.script(f"""
        CREATE TABLE {table} (id INT PRIMARY KEY, name TEXT);
        CREATE TABLE things (id INT PRIMARY KEY, other INT);
        INSERT INTO {table} VALUES (1, 'x');
        INSERT INTO things VALUES (1, 1);
    """)
    project.configure(f"""
        [entity.thing]
        table = "things"
        index = "$things"
        one.other = {{ table = "{table}", on = {{ other = "id" }}, fields = ["name"] }}
    """)
    project.init()
    Outbox.from_config(project.config_path).enqueue_cascade(project.connection, table, 1)
    project.drain()

    assert project.outbox()[0]["metadata"]["table"] == table
    assert project.document("things", 1) == {"other": {"name": "x"}}


def test_an_edit_lands_while_a_cascade_is_being_expanded(shop, monkeypatch):
    shop.backfill()
    resolving, may_go_on, resolve = threading.Event(), threading.Event(), Resolver.resolve

    def resolve_when_let(*arguments):
        resolving.set()
        may_go_on.wait()
        return resolve(*arguments)

    monkeypatch.setattr(Resolver, "resolve", resolve_when_let)
    shop.sql("UPDATE brands SET name = 'Renamed' WHERE id = 1")
    cascade = shop.cascade("product", "brands", 1)
    shop.signal("product", [4])
    with poller_in_a_thread(shop, monkeypatch):
        try:
            wait_until(resolving.is_set)
            shop.wait_for_status(shop.signal("product", [3]), "done")
            assert shop.row(cascade)["status"] == "processing"
        finally:
            may_go_on.set()
        wait_until(lambda: not shop.outbox("status <> 'done'"))

    assert shop.document("products", 2)["brand"]["name"] == "Renamed"
