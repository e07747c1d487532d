"""While an entity is paused its rows wait, and nothing writes to its index."""

import pytest

from tests.support.shop import SHOP_CONFIG, with_product_setting
from tests.support.waiting import wait_until
from toolkit.patience import Paused
from toolkit.sync.pipeline import Syncer

STALLING = """
import pathlib, time

HERE = pathlib.Path(__file__).parent

def stall(document):
    while document["name"] == "Slow" and not (HERE / "go").exists():
        (HERE / "stalled").touch()
        time.sleep(0.01)
    return document
"""


@pytest.mark.slow
def test_rows_wait_across_a_restart_and_other_entities_go_on(shop):
    shop.init(triggers=True)
    shop.backfill()
    poller = shop.start_poller()
    shop.run("pause", "--entity", "product")
    shop.sql("UPDATE products SET name = 'Held' WHERE id = 1")
    poller.kill()
    poller.wait()
    shop.start_poller()
    shop.sql("UPDATE brands SET name = 'Moving' WHERE id = 2")
    shop.run("wait", "--entity", "brand")
    assert shop.document("products", 1)["name"] == "Kettle"
    assert "product is paused" in shop.run("wait", "--timeout", "100ms", expect=3).stderr
    status = shop.run_json("status", expect=1)
    assert [(each["kind"], each["entity"]) for each in status["problems"]] == [("paused", "product")]

    shop.run("resume")
    shop.run("wait")
    shop.assert_in_step()
    assert not shop.outbox("retry_count > 0")
    shop.run("status")


@pytest.mark.parametrize("command", ["backfill", "rebuild", "reconcile --repair"])
def test_no_command_writes_to_a_paused_index(shop, command):
    shop.backfill()
    before = shop.documents("products")
    shop.sql("UPDATE products SET name = 'Unsignalled'")
    shop.run("pause")
    assert "toolkit resume" in shop.run(*command.split(), expect=3).stderr
    assert shop.documents("products") == before


def test_a_writer_that_began_before_the_pause_stops_at_its_next_batch(shop):
    deployment, session = shop.deployment(), shop.session()
    syncer = Syncer(deployment, session, deployment.registry.entity("product", session))
    shop.run("pause")
    with pytest.raises(Paused):
        list(syncer.sync([[1]]))
    assert shop.documents("products") == {}


@pytest.mark.slow
def test_the_audit_leaves_a_paused_index_alone(shop):
    shop.configure(SHOP_CONFIG, audit=True)
    shop.backfill()
    shop.run("pause", "--entity", "product")
    shop.sql("UPDATE brands SET name = 'Unsignalled' WHERE id = 1")
    shop.start_poller()
    wait_until(lambda: shop.document("brands", 1)["name"] == "Unsignalled")
    assert shop.document("products", 1)["brand"]["name"] == "Kaze"
    shop.run("resume")
    wait_until(lambda: shop.document("products", 1)["brand"]["name"] == "Unsignalled")


@pytest.mark.slow
def test_pause_returns_only_when_the_batch_in_hand_has_landed(shop):
    shop.write("stalling.py", STALLING)
    shop.configure(with_product_setting('transform = "stalling:stall"'))
    shop.init(triggers=True)
    shop.backfill()
    shop.start_poller()
    shop.sql("UPDATE products SET name = 'Slow' WHERE id = 1")
    wait_until((shop.directory / "stalled").exists)
    assert "a poller is still at work" in shop.run("pause", "--timeout", "100ms", expect=3).stderr
    shop.write("go", "")
    shop.run("pause")
    assert shop.document("products", 1)["name"] == "Slow"
