"""Old done rows go; nothing else does, and nobody waits."""

from functools import partial

from tests.operations.support import let_time_pass, running, url_as
from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit.outbox.queue import prune as pruning
from toolkit.outbox.queue.prune import prune

DAY = 86400


def add_rows(project, status, count=1):
    values = ", ".join([f"('product', '[1]', 'direct_change', '{status}', UTC_TIMESTAMP())"] * count)
    project.sql(
        f"INSERT INTO reindex_outbox (entity_type, entity_ids, event_type, status, processed_at) VALUES {values}"
    )


def test_only_done_rows_past_the_retention_go(shop):
    for status in ("pending", "processing", "failed", "done"):
        add_rows(shop, status)
    let_time_pass(shop, 2 * DAY)
    add_rows(shop, "done")
    shop.sql("UPDATE reindex_outbox SET created_at = '2001-01-01'")

    assert shop.run_json("prune") == {"pruned": 1}
    assert [row["id"] for row in shop.outbox()] == [1, 2, 3, 5]
    assert shop.run("prune", "--older-than", "0s").stdout == "Pruned 1 done row.\n"


def test_a_quick_pass_ends_at_young_rows_and_a_thorough_one_goes_on(shop, monkeypatch):
    monkeypatch.setattr(pruning, "ROWS_PER_BATCH", 10)
    add_rows(shop, "done", 50)
    let_time_pass(shop, 2 * DAY)
    shop.sql("UPDATE reindex_outbox SET processed_at = UTC_TIMESTAMP() WHERE id BETWEEN 16 AND 30")

    assert list(prune(shop.session(), DAY, is_thorough=False)) == [10, 5]
    assert sum(prune(shop.session(), DAY)) == 20


def test_a_late_commit_survives_a_prune_that_does_not_wait_for_it(shop):
    add_rows(shop, "done", 3)
    late = shop.connect()
    shop.sql("UPDATE products SET name = 'Late' WHERE id = 1", on=late)
    shop.signal("product", [1], on=late)
    shop.signal("product", [2])
    shop.drain()
    session = shop.session()
    session.execute(shop.impatience)

    assert sum(prune(session, 0)) == 4
    late.commit()
    shop.drain()

    assert [document["name"] for _, document in sorted(shop.documents("products").items())] == [
        "Late",
        "Teapot",
    ]


def test_edits_arrive_while_the_pollers_pruning_is_held_up(shop):
    add_rows(shop, "done", 2500)
    let_time_pass(shop, 2 * DAY)
    blocker = shop.connect()
    shop.sql("SELECT id FROM reindex_outbox WHERE id = 1500 FOR UPDATE", on=blocker)
    shop.start_poller()
    wait_until(lambda: not shop.outbox("id = 1"))

    row = shop.signal("product", [1])
    shop.wait_for_status(row, "done")

    assert shop.outbox("id = 1500")
    blocker.rollback()
    wait_until(lambda: not shop.outbox(f"id < {row}"))


def test_a_poller_that_may_not_prune_says_so_and_works_on(shop):
    add_rows(shop, "done")
    user = shop.create_user("SELECT, INSERT, UPDATE")
    for table in ("reindex_poller", "reindex_mark"):
        shop.sql(f"GRANT DELETE ON {table} TO {user}@'%'")
    shop.database_url = url_as(shop, user)
    shop.configure(SHOP_CONFIG, poller='retention = "0s"')
    poller = shop.start_poller()

    poller.wait_for("poller.prune-refused")
    assert "Cannot prune the outbox" in poller.log()
    shop.wait_for_status(shop.signal("product", [1]), "done")


def test_eight_writers_never_wait_for_claim_watchdog_or_prune(shop):
    shop.configure(SHOP_CONFIG, poller='retention = "0s"\nstuck_after = "0s"')
    poller, session = shop.start_poller(), shop.session()
    # With no patience at all where the server allows it, any wait for a lock is an error.
    patience = int(shop.stack.database.flavour == "mysql")
    writers = [shop.connect(init_command=f"SET innodb_lock_wait_timeout = {patience}") for _ in range(8)]
    pruned = []

    def write(connection):
        shop.signal("product", [1, 2], on=connection)
        shop.signal("brand", [], "cascade_countries", {"entity_id": 1}, on=connection)
        connection.commit()

    steps = [*(partial(write, writer) for writer in writers), lambda: pruned.extend(prune(session, 0))]
    with running(steps, pause=0.005) as failed:
        wait_until(lambda: failed.is_set() or sum(pruned) > 2000, "2,000 rows to be pruned", 240)

    wait_until(lambda: not shop.sql("SELECT 1 FROM reindex_outbox LIMIT 1"), "the outbox to empty", 300)
    assert "WARNING" not in poller.log()
