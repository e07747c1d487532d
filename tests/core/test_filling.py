"""What a backfill does to its index to be quick."""

import threading

from tests.support.shop import SHOP_SQL, add_products, with_product_setting
from tests.support.waiting import wait_until
from toolkit.errors import Outage
from toolkit.search.indexes import Indexes

STALLING = """import pathlib, time
def transform(document):
    while pathlib.Path("stall").exists():
        time.sleep(0.05)
    return document"""


def idle_after(project):
    (index,) = project.http("GET", f"/{project.index('products')}/_settings?flat_settings").values()
    return index["settings"].get("index.search.idle.after")


def test_refreshes_are_on_demand_only_during_a_first_fill_even_if_it_is_killed(project):
    project.script(SHOP_SQL)
    project.write("stalling.py", STALLING)
    project.configure(with_product_setting('transform = "stalling:transform"'))
    project.init()
    project.write("stall", "")
    filling = project.start("backfill", "--entity", "product")
    wait_until(lambda: idle_after(project) == "1ms")
    filling.kill()
    (project.directory / "stall").unlink()
    project.signal("product", [1])
    project.drain()

    project.run("backfill")

    assert idle_after(project) is None


def test_an_operators_own_setting_stays(shop):
    shop.change_settings("products", {"index.search.idle.after": "7s"})

    shop.backfill()

    assert idle_after(shop) == "7s"


def test_a_refresh_that_fails_near_the_end_fails_nothing(shop, monkeypatch):
    add_products(shop, 20_000)
    refresh, early = Indexes.refresh, []

    def refuse_early_ones(indexes, name):
        if threading.current_thread() is not threading.main_thread():
            early.append(name)
            raise Outage("It is busy.")
        refresh(indexes, name)

    monkeypatch.setattr(Indexes, "refresh", refuse_early_ones)

    assert shop.backfill()["product"].indexed == 20_005
    assert early
    assert shop.http("GET", f"/{shop.index('products')}/_count")["count"] == 20_005
