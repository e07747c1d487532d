"""Work that goes on beside other work, and work that must not."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.polling import poller_in_a_thread
from tests.support.shop import SHOP_CONFIG, add_products, with_product_setting
from tests.support.waiting import wait_until
from toolkit.operations.fill.run import sync_batches
from toolkit.operations.ranges.work import do_parts
from toolkit.poller.claiming import Claimer
from toolkit.search.bulk import Push

LONELY = """
import threading, time

inside = threading.Lock()

def transform(document):
    assert inside.acquire(blocking=False), "Another thread is here."
    time.sleep(0.005)
    inside.release()
    return document
"""


class Hold:
    """Keeps back each request that holds one of some ids, until it is left."""

    def __init__(self, monkeypatch, *ids):
        self.met = set()
        self._may_go_on = threading.Event()
        run = Push.run

        def run_when_let(push, patience):
            held = push._sources.keys() & ids
            if held:
                self.met.update(held)
                self._may_go_on.wait()
            return run(push, patience)

        monkeypatch.setattr(Push, "run", run_when_let)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._may_go_on.set()


@pytest.fixture
def wait_for_a_claim(monkeypatch):
    """Returns once a claim has begun and ended since the call, to show that some row was passed over."""
    claims, claim = [], Claimer.claim

    def counted_claim(*arguments):
        claims.append(None)
        return claim(*arguments)

    def wait():
        enough = len(claims) + 2
        wait_until(lambda: len(claims) >= enough)

    monkeypatch.setattr(Claimer, "claim", counted_claim)
    return wait


def statuses(project, *row_ids):
    return [project.row(row_id)["status"] for row_id in row_ids]


def test_an_edit_lands_while_a_cascades_request_is_under_way(shop, monkeypatch):
    hold = Hold(monkeypatch, 1)
    first = shop.signal("product", [1], "cascade_brands")
    with poller_in_a_thread(shop, monkeypatch), hold:
        wait_until(lambda: hold.met)
        second = shop.signal("product", [2], "cascade_brands")
        shop.wait_for_status(shop.signal("product", [3]), "done")

        assert statuses(shop, first, second) == ["processing", "pending"]


def test_an_entity_type_has_two_batches_in_hand_at_most(shop, monkeypatch, wait_for_a_claim):
    shop.configure(SHOP_CONFIG, poller="batch = 1")
    hold = Hold(monkeypatch, 1, 2, 3)
    rows = [shop.signal("product", [number]) for number in (1, 2, 3)]
    with poller_in_a_thread(shop, monkeypatch), hold:
        wait_until(lambda: len(hold.met) >= 2)
        wait_for_a_claim()

        assert statuses(shop, *rows) == ["processing", "processing", "pending"]


def test_a_row_that_workers_died_on_waits_for_the_others_to_land(shop, monkeypatch, wait_for_a_claim):
    hold = Hold(monkeypatch, 1)
    other, suspect = (shop.signal("product", [number]) for number in (1, 2))
    shop.sql(f"UPDATE reindex_outbox SET crashes = 2 WHERE id = {suspect}")
    with poller_in_a_thread(shop, monkeypatch):
        with hold:
            wait_until(lambda: hold.met)
            wait_for_a_claim()
            assert statuses(shop, other, suspect) == ["processing", "pending"]
        shop.wait_for_status(suspect, "done")


def test_a_transform_runs_on_one_thread_at_a_time(shop):
    shop.write("lonely.py", LONELY)
    shop.configure(with_product_setting('transform = "lonely:transform"'), poller="batch = 5")
    for number in add_products(shop, 100):
        shop.signal("product", [number])

    tally = shop.drain()

    assert (tally.documents_indexed, tally.rows_retrying) == (100, 0)


def test_a_slow_request_holds_up_no_later_range_and_keeps_its_own_unfinished(shop, monkeypatch):
    add_products(shop, 50)
    deployment, session = shop.deployment(), shop.session()
    entity = deployment.registry.entity("product", session)
    ranges = list(entity.keys.split(session, 10))
    hold, finished = Hold(monkeypatch, 1), []

    def fill():
        for keys, result in do_parts(sync_batches, deployment, session, entity, ranges):
            finished.append((keys, result.indexed))

    with ThreadPoolExecutor() as pool:
        filling = pool.submit(fill)
        with hold:
            wait_until(lambda: len(shop.documents("products")) == 45)
            assert not finished
        filling.result()

    assert finished == list(zip(ranges, [10, 10, 10, 10, 10, 5], strict=True))
