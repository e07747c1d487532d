"""`wait` returns only once what was committed before it can be searched, whatever is written meanwhile."""

import threading
from contextlib import contextmanager
from itertools import count

import pytest

from tests.support.shop import SHOP_CONFIG, add_products
from toolkit import Outbox, Parked, TimedOut


@pytest.fixture
def live(shop):
    shop.init(triggers=True)
    shop.backfill()
    # Only `wait` can make a write searchable here.
    for index in ("products", "brands"):
        shop.change_settings(index, {"index.refresh_interval": -1})
    return shop


def found(project, field, word):
    search = {"query": {"match": {field: word}}, "size": 0}
    return project.http("POST", f"/{project.index('products')}/_search", search)["hits"]["total"]["value"]


@contextmanager
def steady_writes(project):
    """Edits and cascades, in transactions that stay open for a while and so commit out of id order."""
    ended = threading.Event()

    def write(connection, statement):
        for number in count():
            project.sql(statement, [f"load{number}"], on=connection)
            is_over = ended.wait(0.01)
            connection.commit()
            if is_over:
                return

    statements = ["UPDATE products SET name = %s WHERE id = 3", "UPDATE countries SET name = %s WHERE id = 2"]
    writers = [threading.Thread(target=write, args=(project.connect(), each)) for each in statements]
    for writer in writers:
        writer.start()
    try:
        yield
    finally:
        ended.set()
        for writer in writers:
            writer.join()


@pytest.mark.slow
def test_a_search_finds_the_write_500_times_in_a_row_under_load(live):
    holders = 3 + len(add_products(live, 20))
    live.start_poller()
    outbox = Outbox.from_config(live.config_path)
    with steady_writes(live):
        for number in range(250):
            live.sql("UPDATE products SET name = %s WHERE id = 4", [f"edit{number}"])
            outbox.wait()
            assert found(live, "name", f"edit{number}") == 1
            live.sql("UPDATE countries SET name = %s WHERE id = 1", [f"land{number}"])
            outbox.wait("product")
            assert found(live, "brand.country.name", f"land{number}") == holders


@pytest.mark.slow
def test_it_waits_for_a_row_below_one_that_is_done(live):
    slow = live.connect()
    live.sql("UPDATE products SET name = 'late' WHERE id = 1", on=slow)
    live.sql("UPDATE products SET name = 'early' WHERE id = 2")
    live.drain()
    live.run("wait")
    slow.commit()
    assert "No poller is running" in live.run("wait", "--timeout", "100ms", expect=3).stderr
    live.drain()
    assert live.run_json("wait") == {"is_searchable": True, "reason": None}
    assert found(live, "name", "late") == 1


def test_it_waits_for_the_children_of_a_cascade_and_for_no_later_edit(live, monkeypatch):
    live.sql("UPDATE countries SET name = 'Nippon' WHERE id = 1")
    rests = []

    def work_between_looks(_):
        """The first cycle expands the cascade, and the second indexes its children."""
        live.cycle()
        rests.append(live.sql("UPDATE products SET name = %s WHERE id = 4", [f"later{len(rests)}"]))

    monkeypatch.setattr("toolkit.capture.waiting.Wait._rest", work_between_looks)
    Outbox.from_config(live.config_path).wait("product")
    assert len(rests) == 2
    assert found(live, "brand.country.name", "Nippon") == 3
    assert live.outbox("status = 'pending'")


@pytest.mark.slow
def test_a_parked_change_fails_it_and_the_rest_is_searchable(live):
    row_id = live.signal("product", ["not a number"])
    live.sql("UPDATE products SET name = 'fine' WHERE id = 1")
    live.drain()
    assert f"row {row_id}" in live.run("wait", expect=1).stderr
    assert found(live, "name", "fine") == 1
    live.run("wait", "--entity", "brand")
    with pytest.raises(Parked):
        Outbox.from_config(live.config_path).wait()


def test_an_index_that_was_never_filled_is_not_searchable(shop):
    with pytest.raises(TimedOut, match="toolkit backfill"):
        Outbox.from_config(shop.config_path).wait(timeout=0.1)


def test_an_outage_is_named_when_the_time_is_up(live):
    link = live.link_search()
    live.configure(SHOP_CONFIG)
    link.cut()
    assert "Cannot reach the search engine" in live.run("wait", "--timeout", "200ms", expect=3).stderr
