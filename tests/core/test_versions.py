"""Old data never overwrites new, and writing never creates an index."""

import threading
import time
from random import Random

import pytest

from tests.support.shop import SHOP_CONFIG, add_products
from tests.support.waiting import wait_until
from toolkit.errors import Outage
from toolkit.search.bulk import Push
from toolkit.sync.pipeline import Syncer


@pytest.fixture
def sync_with_a_pause(shop, monkeypatch):
    """Sync product 1, doing something else between building it and sending it."""

    def sync(meanwhile, afterwards=lambda: None):
        run, first = Push.run, threading.Lock()

        def paused(push, patience):
            if not first.acquire(blocking=False):
                return run(push, patience)
            meanwhile()
            pushed = run(push, patience)
            afterwards()
            return pushed

        monkeypatch.setattr(Push, "run", paused)
        return sync_product()

    def sync_product():
        deployment, session = shop.deployment(), shop.session()
        return list(Syncer(deployment, session, deployment.registry.entity("product", session)).sync([[1]]))

    sync.now = sync_product
    return sync


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("UPDATE products SET name = 'Newer' WHERE id = 1", "Newer"),
        ("DELETE FROM products WHERE id = 1", None),
    ],
)
def test_a_stale_write_loses(shop, sync_with_a_pause, change, name):
    seen = []

    def look():
        seen.append((shop.document("products", 1) or {}).get("name"))

    outcomes = sync_with_a_pause(lambda: (shop.sql(change), sync_with_a_pause.now()), look)
    look()

    assert seen == [name, name]
    assert [number for outcome in outcomes for number in outcome.done] == [1]


def test_a_batch_that_outlived_its_tombstone_is_built_again(shop, sync_with_a_pause, monkeypatch):
    canary = f"/{shop.index('products')}/_doc/canary?version_type=external&version="
    resurrected, now = [], time.time

    def delete_and_outwait_the_tombstone():
        shop.sql("DELETE FROM products WHERE id = 1")
        sync_with_a_pause.now()
        # An hour passes for both sides. The canary's tombstone is the younger, so it expires last.
        monkeypatch.setattr(time, "time", lambda: now() + 3600)
        shop.http("DELETE", f"{canary}2")
        shop.change_settings("products", {"index.gc_deletes": "1ms"})
        wait_until(lambda: "error" not in shop.http("PUT", f"{canary}1", {}), "the tombstones to expire")

    sync_with_a_pause(
        delete_and_outwait_the_tombstone, lambda: resurrected.append(shop.document("products", 1))
    )

    assert resurrected[0]["name"] == "Kettle"
    assert shop.document("products", 1) is None


def test_an_edit_lands_when_the_index_is_ahead_of_the_counter(shop):
    """As after a restore from a backup, or a spell with a wrong clock."""
    shop.backfill()
    shop.sql("UPDATE reindex_version SET counter = counter + 1e12")
    shop.backfill()
    shop.script(
        "DELETE FROM reindex_version; UPDATE products SET name = 'Restored'; DELETE FROM products WHERE id = 2"
    )
    shop.signal("product", [1, 2])
    shop.drain()

    assert shop.document("products", 1)["name"] == "Restored"
    assert shop.document("products", 2) is None


def test_a_late_commit_arrives_even_across_a_backfill(shop):
    slow = shop.connect()
    shop.sql("UPDATE products SET name = 'Late' WHERE id = 1", on=slow)
    shop.signal("product", [1], on=slow)
    shop.signal("product", [2])
    shop.drain()
    assert list(shop.documents("products")) == ["2"]
    shop.backfill()
    slow.commit()
    shop.drain()

    assert shop.document("products", 1)["name"] == "Late"


@pytest.mark.slow
def test_a_backfill_beside_the_poller_and_a_writer_ends_in_step(shop):
    add_products(shop, 3000)
    shop.init(triggers=True)
    shop.start_poller()
    backfill, chance = shop.start("backfill", "--workers", "2"), Random(1)
    while backfill.poll() is None:
        some = tuple(chance.sample(range(100, 3100), 3))
        shop.sql(
            f"UPDATE products SET price = RAND() * 100, retired = FLOOR(RAND() * 1.2) WHERE id IN {some}"
        )
        wait_until(lambda: not shop.outbox("status <> 'done'"), "the outbox to drain")

    assert backfill.returncode == 0, backfill.log()
    shop.assert_in_step()


@pytest.mark.parametrize("is_delete", [False, True])
def test_an_index_deleted_just_before_a_write_is_not_created_by_it(shop, sync_with_a_pause, is_delete):
    shop.sql("UPDATE products SET retired = %s", [int(is_delete)])

    with pytest.raises(Outage, match="index_not_found"):
        sync_with_a_pause(lambda: shop.http("DELETE", f"/{shop.index('products')}_v1"))

    assert shop.http("GET", f"/{shop.index('products')}*") == {}


@pytest.mark.slow
def test_rows_wait_while_the_index_is_gone_from_under_a_running_poller_and_status_says_why(shop):
    shop.configure(SHOP_CONFIG, poller='retry_delays = []\nmax_backoff = "100ms"')
    poller = shop.start_poller()
    shop.wait_for_status(shop.signal("product", [1, 2]), "done")
    shop.http("DELETE", f"/{shop.index('products')}_v1")
    edit = shop.signal("product", [1])
    poller.wait_for("poller.waiting", "product")
    assert "has no index" in poller.log()
    shop.sql("DELETE FROM products WHERE id = 2")
    delete = shop.signal("product", [2])

    assert f"no index {shop.index('products')}. Run `toolkit init`" in shop.run("status", expect=1).stdout
    assert shop.http("GET", f"/{shop.index('products')}*") == {}
    assert not shop.outbox(f"id >= {edit} AND (status IN ('done', 'failed') OR retry_count > 0)")

    shop.init()
    for row in (edit, delete):
        shop.wait_for_status(row, "done")
    assert list(shop.documents("products")) == ["1"]


def test_an_existing_concrete_index_is_adopted_and_overwritten(shop):
    shop.http("PUT", f"/{shop.index('legacy')}/_doc/1", {"name": "Old"})
    shop.configure(SHOP_CONFIG.replace("$products", "$legacy"))
    shop.signal("product", [1])
    shop.drain()

    assert shop.document("legacy", 1)["name"] == "Kettle"
    (index,) = shop.http("GET", f"/{shop.index('legacy')}*").values()
    assert index["settings"]["index"]["gc_deletes"] == "600s"
