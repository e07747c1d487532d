"""Whether changes are arriving."""

import json

import pytest

from tests.operations.support import let_time_pass, problems, status, url_as
from tests.support.shop import SHOP_CONFIG
from tests.support.waiting import wait_until
from toolkit.outbox.marks import leave_mark
from toolkit.outbox.migrations import table_names
from toolkit.outbox.rebuilds import Rebuild, begin_rebuild
from toolkit.outbox.reports import backlog

# A wrong time zone is out by a multiple of this, which is longer than any test may run.
ZONE_STEP = 15 * 60


def test_each_entity_shows_its_backlog_and_its_index(shop):
    shop.backfill()
    shop.signal("product", "not a list")
    shop.drain()
    shop.signal("product", [1])
    shop.cascade("product" if shop.is_postgresql else "PRODUCT", "brands", 1)
    retrying = shop.signal("brand", [1])
    shop.sql(
        f"UPDATE reindex_outbox SET retry_after = UTC_TIMESTAMP() + INTERVAL 1 HOUR WHERE id = {retrying}"
    )

    report = shop.run_json("status", "--max-lag", "1h")

    product, brand = report["entities"]["product"], report["entities"]["brand"]
    assert report["healthy"]
    assert (product["pending"], product["dead_letters"], product["documents"]) == (2, 1, 5)
    assert (product["alias"], product["index"]) == (shop.index("products"), shop.index("products_v1"))
    assert (brand["pending"], brand["retrying"], brand["lag_seconds"], brand["documents"]) == (1, 1, 0, 3)


def test_a_missing_poller_matters_once_a_change_waits_or_one_has_died(shop):
    shop.backfill()
    assert status(shop).healthy
    shop.signal("product", [1])
    assert "No poller is running" in shop.run("status", expect=1).stdout

    poller = shop.start_poller()
    wait_until(lambda: (now := status(shop)).healthy and now.poller.pid == poller.pid)
    poller.kill()

    wait_until(lambda: problems(shop).keys() == {("poller", None)})


@pytest.mark.parametrize("zone", ["-11:00", "+00:00", "+05:45", "+13:00"])
@pytest.mark.mysql_only
def test_lag_is_true_in_any_writers_time_zone(shop, zone):
    shop.sql(f"SET time_zone = '{zone}'")
    shop.signal("product", [1])
    assert status(shop).entities["product"].lag_seconds < ZONE_STEP

    let_time_pass(shop, 300)

    entity = status(shop).entities["product"]
    assert 0 <= entity.lag_seconds - 300 < ZONE_STEP and not entity.lag_is_estimate
    leave_mark(shop.session())
    let_time_pass(shop, 3 * 3600)
    assert 0 <= status(shop).entities["product"].lag_seconds - 300 - 3 * 3600 < ZONE_STEP
    assert ("lag", "product") in problems(shop)


@pytest.mark.mysql_only
def test_after_hours_unwatched_lag_assumes_the_zone_of_the_last_dated_row(shop):
    shop.sql("SET time_zone = '-01:00'")
    shop.signal("product", [1])
    let_time_pass(shop, 60)
    shop.drain()
    let_time_pass(shop, 3 * 3600)
    shop.signal("product", [2])
    let_time_pass(shop, 40 * 60)

    entity = status(shop).entities["product"]

    assert 0 <= entity.lag_seconds - 40 * 60 < ZONE_STEP and entity.lag_is_estimate


def test_marks_of_an_earlier_outbox_do_not_age_new_rows(shop):
    shop.sql("INSERT INTO reindex_mark VALUES (UTC_TIMESTAMP() + INTERVAL 1 SECOND, 500)")
    let_time_pass(shop, 3600)
    shop.sql("TRUNCATE reindex_outbox")
    shop.signal("product", [1])

    assert status(shop).entities["product"].lag_seconds < ZONE_STEP


def test_a_write_block_fails_status_until_it_is_lifted(shop):
    shop.backfill()
    shop.configure(SHOP_CONFIG, poller='retry_delays = ["1ms"]\nmax_backoff = "100ms"')
    poller = shop.start_poller()
    shop.change_settings("products", {"index.blocks.write": True})
    assert "index.blocks.write" in shop.run("status", expect=1).stdout
    row = shop.signal("product", [1])
    poller.wait_for("poller.waiting", "product")

    shop.change_settings("products", {"index.blocks.write": None})

    wait_until(lambda: status(shop).healthy and shop.row(row)["status"] == "done")
    assert shop.row(row)["retry_count"] == 0


def test_a_deleted_or_closed_index_is_seen_without_a_poller(shop):
    shop.http("DELETE", f"/{shop.index('products_v1')}")
    shop.http("POST", f"/{shop.index('brands_v1')}/_close")

    found = problems(shop)

    assert f"no index {shop.index('products')}" in found["outage", "product"]
    assert "is closed" in found["outage", "brand"]


@pytest.mark.parametrize("fault", ["cut", "hold"])
def test_an_unreachable_engine_is_a_finding_and_not_an_error(shop, fault):
    link = shop.link_search()
    shop.configure(SHOP_CONFIG, search='timeout = "200ms"')
    getattr(link, fault)()

    report = shop.run_json("status", expect=1)

    assert [(problem["kind"], problem["entity"]) for problem in report["problems"]] == [("outage", None)]


@pytest.mark.mysql_only
def test_a_broken_group_is_read_from_its_rows_and_shown_as_text(shop):
    shop.signal("[red]\x1b[2J", [1])
    shop.drain()

    shown = shop.run("status", expect=1).stdout

    assert "[red]\\x1b[2j: The config has no entity" in shown and "\x1b" not in shown


def test_a_rebuild_that_nobody_runs_is_shown(shop):
    begin_rebuild(shop.session(), Rebuild("product", shop.index("products_v2"), "any"))

    rebuild = status(shop).entities["product"].rebuild

    assert (rebuild.index, rebuild.is_running) == (shop.index("products_v2"), False)


@pytest.mark.mysql_only
def test_reading_stops_at_the_cap_whatever_the_outbox_holds(shop, monkeypatch):
    monkeypatch.setattr(backlog, "COUNT_LIMIT", 50)
    values = ", ".join(
        f"('product', '[1]', 'direct_change', '{state}')" for state in ["done", "pending"] * 3000
    )
    shop.sql(f"INSERT INTO reindex_outbox (entity_type, entity_ids, event_type, status) VALUES {values}")
    # Or the plan would depend on whether the server's background thread had got to it yet.
    shop.sql("ANALYZE TABLE reindex_outbox")
    session = shop.session()
    # MySQL counts the reads that fill its dictionary cache.
    backlog.read_backlogs(session, str)

    def rows_read():
        return sum(int(count) for _, count in session.rows("SHOW SESSION STATUS LIKE 'Handler_read%'"))

    before = rows_read()
    found = backlog.read_backlogs(session, str)["product"]

    assert (found.pending, found.is_capped) == (50, True)
    assert rows_read() - before < 500


def test_status_writes_nothing(shop):
    shop.backfill()
    shop.signal("product", [1])
    let_time_pass(shop, 3600)
    before = [shop.sql(f"SELECT * FROM {table}") for table in table_names()]

    status(shop)

    assert [shop.sql(f"SELECT * FROM {table}") for table in table_names()] == before


def test_a_user_who_can_only_read_gets_a_status(shop):
    shop.backfill()
    let_time_pass(shop, 3600)
    shop.database_url = url_as(shop, shop.create_user("SELECT"))
    shop.configure(SHOP_CONFIG)

    assert status(shop).healthy


def test_watch_outlasts_a_database_outage(shop):
    shop.backfill()
    link = shop.link_database()
    shop.configure(SHOP_CONFIG)
    link.cut()
    watcher = shop.start("status", "--watch", "--json")
    wait_until(lambda: watcher.log().endswith("\n"), "the first report")
    assert "Cannot reach the database" in watcher.log()

    link.heal()

    wait_until(lambda: '"healthy":true' in watcher.log() and watcher.log().endswith("\n"))
    assert json.loads(watcher.log().splitlines()[0])["healthy"] is False


@pytest.mark.mysql_only
def test_a_read_only_database_is_named_and_the_poller_waits_for_it(shop, request):
    shop.backfill()
    shop.database_url = url_as(shop, shop.create_user("SELECT, INSERT, UPDATE, DELETE"))
    shop.configure(SHOP_CONFIG, poller='max_backoff = "100ms"')
    shop.sql("SET GLOBAL read_only = 1")
    request.addfinalizer(lambda: shop.sql("SET GLOBAL read_only = 0"))
    poller, row = shop.start("poll"), shop.signal("product", [1])

    wait_until(lambda: "cannot take the work" in poller.log())
    wait_until(lambda: "read-only" in problems(shop).get(("outage", None), ""))
    shop.sql("SET GLOBAL read_only = 0")

    shop.wait_for_status(row, "done")
    assert len(poller.heard("poller.started")) == 1
