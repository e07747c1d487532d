"""Memory and sockets stay level with more data, a slow engine and a long life."""

import gc
import sys
import threading
import tracemalloc
from pathlib import Path

import pytest

from tests.support.shop import SHOP_CONFIG, add_products
from toolkit.harness.sql import phrases
from toolkit.poller import housekeeping
from toolkit.poller.loop import Poller, PollOptions
from toolkit.poller.stopping import Interrupted

DOCUMENT_BYTES = 4000


@pytest.mark.slow
def test_ten_times_the_rows_against_a_slow_engine_take_no_more_memory(shop, monkeypatch):
    monkeypatch.setattr("toolkit.operations.ranges.work.BATCH_IDS", 50)
    link = shop.link_search()
    # A build asks the engine once. With ten requests a batch, sending is what falls behind.
    shop.configure(SHOP_CONFIG, search="bulk_documents = 5")
    link.delay(0.005)
    shop.sql("ALTER TABLE products MODIFY name TEXT")

    def peak_after_adding(count, first_id):
        add_products(shop, count, first_id=first_id)
        shop.sql(f"UPDATE products SET name = REPEAT('x ', {DOCUMENT_BYTES // 2})")
        tracemalloc.start()
        shop.backfill()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    shop.backfill()
    small, large = peak_after_adding(600, 100), peak_after_adding(5400, 2000)

    # Whether the copies of the few batches in flight coincide is chance, so the bound allows for all of them.
    assert large - small < 20 * 50 * DOCUMENT_BYTES


@pytest.mark.slow
def test_5000_cycles_with_edits_and_lost_connections_leak_nothing(shop, monkeypatch, caplog):
    # pytest would keep every log record, and with it the error's frames.
    caplog.set_level("CRITICAL", "toolkit")
    shop.configure(SHOP_CONFIG, poller='max_idle_wait = "0.01ms"')
    monkeypatch.setattr("toolkit.poller.loop.LONGEST_BETWEEN_CYCLES", 0)
    cycle, held = Poller._cycle, {}
    one_pass, between_passes = housekeeping._one_pass, threading.Lock()

    def guarded_pass(*arguments):
        with between_passes:
            return one_pass(*arguments)

    def busy_cycle(poller, leadership):
        number = poller.tally.cycles
        had_work = cycle(poller, leadership)
        if number % 20 == 0:
            shop.signal("product", [1, 2])
        if number % 500 == 250:
            shop.sql(f"KILL {leadership.session.value(phrases(shop.connection).connection_id)}")
        if number in (1000, 5000):
            # The pruner has a connection of its own while it works.
            with between_passes:
                gc.collect()
                held[number] = len(list(Path("/proc/self/fd").iterdir())), sys.getallocatedblocks()
        if number == 5000:
            raise Interrupted
        return had_work

    monkeypatch.setattr(housekeeping, "_one_pass", guarded_pass)
    monkeypatch.setattr(Poller, "_cycle", busy_cycle)
    Poller(shop.deployment(), PollOptions()).run()

    (early_files, early_blocks), (late_files, late_blocks) = held.values()
    # The engine's client keeps a second connection once two requests have overlapped.
    assert late_files <= early_files + 1
    assert late_blocks < early_blocks + 2000
