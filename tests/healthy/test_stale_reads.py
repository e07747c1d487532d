"""A write is never made from, or left in, a state that the database has moved on from."""

import threading

import pymysql
import pytest

from tests.support.waiting import wait_until
from toolkit import Outbox
from toolkit.errors import Outage
from toolkit.search.bulk import Push


def behind_a_proxy(project, monkeypatch, *, goes_to_replica):
    """Transactions that `goes_to_replica` picks are answered from the database as it is now, for ever."""
    replica, query, diverted = project.connect(), pymysql.cursors.Cursor._query, set()
    project.sql("START TRANSACTION WITH CONSISTENT SNAPSHOT", on=replica)

    def proxied(cursor, sql):
        client = cursor.connection
        if sql.startswith("START TRANSACTION") and goes_to_replica(sql):
            diverted.add(client)
        elif sql in ("COMMIT", "ROLLBACK"):
            diverted.discard(client)
        elif client in diverted:
            cursor.connection = replica
        return query(cursor, sql)

    monkeypatch.setattr(pymysql.cursors.Cursor, "_query", proxied)


@pytest.mark.mysql_only
def test_builds_stay_on_the_primary_behind_a_proxy_that_splits_reads(live, monkeypatch):
    behind_a_proxy(live, monkeypatch, goes_to_replica=lambda start: "READ ONLY" in start)
    live.sql("UPDATE products SET name = 'Newer' WHERE id = 1")

    live.drain()

    assert live.document("products", 1)["name"] == "Newer"


@pytest.mark.parametrize("write", ["UPDATE products SET name = 'x'", "UPDATE countries SET name = 'x'"])
@pytest.mark.mysql_only
def test_a_snapshot_from_a_replica_is_never_used(live, monkeypatch, write):
    behind_a_proxy(live, monkeypatch, goes_to_replica=lambda start: "SNAPSHOT" in start)
    live.sql(write)

    with pytest.raises(Outage, match="replica behind a proxy"):
        live.drain()

    assert {(row["status"], row["retry_count"]) for row in live.outbox()} == {("pending", 0)}


def test_a_document_stays_deleted_when_its_shard_forgets_the_tombstone(live, monkeypatch):
    run, first, index = Push.run, threading.Lock(), live.index("products_v1")
    landed = []

    def late(push, patience):
        if not first.acquire(blocking=False):
            return run(push, patience)
        live.sql("DELETE FROM products WHERE id = 1")
        live.run("reconcile", "--repair")
        live.sql("DELETE FROM reindex_outbox WHERE status = 'pending'")
        for action in ("_flush", "_close", "_open?wait_for_active_shards=1"):
            live.http("POST", f"/{index}/{action}")
        wait_until(lambda: "found" in live.http("GET", f"/{index}/_doc/2"))
        pushed = run(push, patience)
        landed.append(live.document("products", 1))
        return pushed

    monkeypatch.setattr(Push, "run", late)
    live.signal("product", [1])
    live.drain()

    assert landed[0], "the stale batch should have got past the tombstone"
    assert live.document("products", 1) is None


@pytest.mark.parametrize(
    ("before", "after", "written", "indexed"),
    [
        ("FLOAT", "DOUBLE", "51.50735091", "51.50735091"),
        ("INT", "DECIMAL(8, 3)", "1.125", "1.125"),
        ("VARCHAR(9)", "INT", "7", "7"),
    ],
)
def test_a_column_that_is_retyped_under_a_running_poller_is_read_by_its_new_type(
    project, before, after, written, indexed
):
    project.script(
        f"CREATE TABLE places (id INT PRIMARY KEY, lat {before}); INSERT INTO places VALUES (1, 0)"
    )
    project.configure('[entity.place]\ntable = "places"\nindex = "$places"\nfields = ["lat"]')
    project.init()
    project.start_poller()
    project.wait_for_status(project.signal("place", [1]), "done")

    project.script(f"ALTER TABLE places MODIFY lat {after}; UPDATE places SET lat = {written}")
    project.wait_for_status(project.signal("place", [1]), "done")

    assert repr(project.document("places", 1)["lat"]) in (indexed, f"Decimal('{indexed}')")


def test_a_delete_is_signalled_from_any_time_zone(project):
    project.script("""
        CREATE TABLE posts (id INT PRIMARY KEY, posted TIMESTAMP NULL);
        SET time_zone = '+00:00'; INSERT INTO posts VALUES (1, '2024-01-01 02:00:00')
    """)
    project.configure(
        """[entity.post]\ntable = "posts"\nindex = "$posts"\nfields = ["id"]\nwhere = "posted >= '2024-01-01'" """
    )
    project.init()
    writer = project.connect(init_command="SET time_zone = '-05:00'")

    assert Outbox.from_config(project.config_path).enqueue_cascade(writer, "posts", 1, op="delete") == 1
    writer.rollback()


@pytest.mark.parametrize(
    ("key", "queued"),
    [("INT", [0, -7, 1]), pytest.param("INT UNSIGNED", [0, 1], marks=pytest.mark.mysql_only)],
)
def test_every_value_that_the_key_can_hold_is_queued(project, key, queued):
    project.sql(f"CREATE TABLE things (id {key} PRIMARY KEY)")
    project.sql(f"INSERT INTO things VALUES {', '.join(f'({number})' for number in queued)}")
    project.configure('[entity.thing]\ntable = "things"\nindex = "$things"\nfields = ["id"]')
    project.init()

    Outbox.from_config(project.config_path).enqueue(project.connection, [0, -7, 1, None, "x"])

    assert project.outbox()[0]["entity_ids"] == queued
    project.drain()
    project.assert_in_step()
