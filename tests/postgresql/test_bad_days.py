"""Dumps, restores, missing rights and servers that stop taking writes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.healthy.support import problems, status, wait_until_right
from tests.operations.support import url_as
from tests.postgresql.support import NOTES, PARTITIONED, arrives, dump, follow
from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit import events
from toolkit.errors import Outage
from toolkit.harness.stack import local_database
from toolkit.harness.stack.postgresql import run_client
from toolkit.operations.rebuild.run import rebuilder

pytestmark = pytest.mark.postgresql_only


@pytest.fixture
def live(shop):
    shop.init(triggers=True)
    shop.backfill()
    return shop


def load(project, script):
    run_client("psql", project.stack.database, project.name, script=script)


def test_a_dump_taken_during_a_rebuild_cannot_harm_production(live, new_project, monkeypatch):
    dumps = []
    monkeypatch.setattr(
        events, "listeners", [lambda event, _: event == "rebuild.verifying" and dumps.append(dump(live))]
    )
    with rebuilder(live.deployment(), "product") as work:
        work.rebuild()
    before = [live.documents(index) for index in ("products_v1", "products_v2")]
    staging = new_project()
    load(staging, dumps[0])
    staging.sql("UPDATE products SET name = 'Staging'")

    staging.configure(SHOP_CONFIG.replace("$", f"{live.name}_"))
    for command in ("poll --drain", "rebuild"):
        assert "belongs to" in staging.run(*command.split(), expect=None).stderr
    staging.configure(SHOP_CONFIG)
    for command in ("init --triggers", "rebuild", "rebuild --drop-old", "poll --drain"):
        staging.run(*command.split())

    staging.assert_in_step()
    assert [live.documents(index) for index in ("products_v1", "products_v2")] == before
    assert status(live)["healthy"]


def test_the_same_name_on_another_server_is_another_database(live):
    with local_database("postgresql") as other:
        other.create_database(live.name)
        run_client("psql", other, live.name, script=dump(live, "--no-owner"))
        live.database_url = other.url(live.name)
        live.configure(SHOP_CONFIG)

        assert "belongs to" in live.run("backfill", expect=2).stderr


def test_a_restore_under_a_running_poller_takes_the_index_back_too(live):
    backup = dump(live, "--clean")
    live.configure(SHOP_CONFIG, audit=True, poller='max_backoff = "100ms"')
    live.start_poller()
    live.script("UPDATE products SET name = 'Lost' WHERE id = 1; DELETE FROM products WHERE id = 2")
    live.run("wait")

    load(live, backup)

    wait_until_right(live)
    live.sql("UPDATE brands SET name = 'After'")
    live.run("wait")
    live.assert_in_step()


def test_a_dropped_partition_is_mended(project):
    follow(project, PARTITIONED, NOTES)
    project.configure(NOTES, audit=True)
    project.start_poller()

    project.native("DROP TABLE middle")

    wait_until_right(project)


@pytest.mark.parametrize("privileges", ["SELECT, INSERT, UPDATE, DELETE", "SELECT, TRIGGER"])
def test_too_few_privileges_gives_the_grants_that_work(shop, privileges):
    shop.database_url = url_as(shop, shop.create_user(privileges))
    shop.configure(SHOP_CONFIG)

    shop.native(shop.run("init", "--triggers", expect=3).stderr.partition("administrator run: ")[2])
    shop.run("init", "--triggers")

    shop.sql("DELETE FROM countries WHERE id = 2")
    assert [3] in [row["entity_ids"] for row in shop.outbox("entity_type = 'product'")]


def test_a_read_only_database_is_named_and_the_poller_waits_for_it(live):
    live.configure(SHOP_CONFIG, poller='max_backoff = "100ms"')
    live.native(f"ALTER DATABASE {live.name} SET default_transaction_read_only = on")
    poller, row = live.start("poll"), live.signal("product", [1])

    wait_until(lambda: "read-only" in poller.log())
    wait_until(lambda: "read-only" in problems(live).get(("outage", None), ""))
    live.native(f"ALTER DATABASE {live.name} RESET default_transaction_read_only")

    live.wait_for_status(row, "done")
    assert live.row(row)["retry_count"] == 0


def test_a_product_that_moves_in_during_a_delete_ends_right(live):
    mover, deleter = live.connect(), live.connect()
    live.sql("UPDATE products SET brand_id = 1 WHERE id = 4", on=mover)
    with ThreadPoolExecutor() as pool:
        deleting = pool.submit(live.sql, "DELETE FROM countries WHERE id = 1", on=deleter)
        wait_until(live.row_lock_waits)
        mover.commit()
        deleting.result()
    live.drain()
    assert live.document("products", 4)["brand"]["name"] == "Kaze"

    deleter.commit()
    live.drain()

    assert live.document("products", 4)["brand"] is None


def test_rows_that_fail_where_before_and_after_signal_nothing(live):
    live.script("""
        UPDATE reviews SET stars = 2 WHERE id = 2; DELETE FROM reviews WHERE id = 2;
        INSERT INTO products (id, retired) VALUES (9, 1); DELETE FROM products WHERE id = 9
    """)
    assert live.outbox() == []

    arrives(live, "UPDATE reviews SET approved = 0 WHERE id = 1", "products")


def test_a_table_that_is_rewritten_behind_a_snapshot_is_not_taken_for_empty(live):
    session = live.session()
    entity = live.deployment().registry.entity("product", session)

    with session.snapshot(), pytest.raises(Outage, match="rewritten"):
        live.native("ALTER TABLE products ALTER stock TYPE bigint")
        entity.build(session, [1])
