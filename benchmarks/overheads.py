"""What the toolkit costs: its writers, its queue under a backlog, its memory and its start."""

import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from unittest import mock

from benchmarks.datasets import loaded
from benchmarks.site import Servers, Site
from benchmarks.throughput import Figures, alternate
from toolkit import Outbox
from toolkit.outbox.queue.settle import Settler
from toolkit.poller.claiming import Claimer
from toolkit.web.status_page import Readings

_BULK_UPDATE = "UPDATE of every product"
_PLAINEST_TRIGGER = """CREATE TRIGGER plainest AFTER UPDATE ON products FOR EACH ROW
    INSERT INTO reindex_outbox (entity_type, event_type, entity_ids)
    VALUES ('product', 'direct_change', JSON_ARRAY(NEW.id))"""


def _seconds(work: Callable[[], object], repeats: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats


def writers(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "shop", round(100_000 * scale)) as site:
        session = site.session

        def rolled_back(statement: str) -> float:
            session.execute("BEGIN")
            seconds = _seconds(partial(session.execute, statement))
            session.execute("ROLLBACK")
            return seconds

        one_row = partial(session.execute, "UPDATE products SET price = price + 1 WHERE id = 7")
        writes: dict[str, Callable[[], float]] = {
            "UPDATE of one row, committed": lambda: _seconds(one_row, 1000),
            _BULK_UPDATE: lambda: rolled_back("UPDATE products SET price = price + 1"),
            "the same, of a column that is not indexed": lambda: rolled_back("UPDATE products SET stock = 1"),
            "UPDATE of a country": lambda: rolled_back("UPDATE countries SET name = 'x' WHERE id = 1"),
            "DELETE of 50 brands (SET NULL)": lambda: rolled_back("DELETE FROM brands WHERE id <= 50"),
        }
        bare = alternate(writes, runs)
        session.execute(_PLAINEST_TRIGGER)
        plainest = median(writes[_BULK_UPDATE]() for _ in range(runs)) / bare[_BULK_UPDATE]
        yield f"{_BULK_UPDATE}, under a trigger of one bare INSERT", f"{plainest:.1f} x"
        session.execute("DROP TRIGGER plainest")
        site.toolkit("init", "--triggers")
        for name, seconds in alternate(writes, runs).items():
            yield (
                name,
                f"{bare[name] * 1000:.2f} ms, with triggers {seconds * 1000:.2f} ms: {seconds / bare[name]:.1f} x",
            )

        outbox, connection = Outbox.from_config(site.config_path), servers.database.connect(site.name)
        connection.begin()
        insert = "INSERT INTO reindex_outbox (entity_type, event_type, entity_ids) VALUES (%s, %s, %s)"
        seconds_each = alternate(
            {
                "insert": lambda: _seconds(
                    lambda: connection.cursor().execute(insert, ("product", "direct_change", "[7]")), 2000
                ),
                "enqueue": lambda: _seconds(lambda: outbox.enqueue(connection, [7]), 2000),
            },
            runs,
        )
        connection.close()
        enqueue = seconds_each["enqueue"]
        yield (
            "enqueue() of one id",
            f"{enqueue * 1e6:.0f} µs: {enqueue / seconds_each['insert']:.2f} x a bare INSERT",
        )


def _add_rows(site: Site, count: int, status: str, event_type: str = "direct_change") -> None:
    site.session.execute(
        "INSERT INTO reindex_outbox (entity_type, event_type, entity_ids, status, processed_at) "
        f"SELECT 'product', '{event_type}', '[1]', '{status}', IF('{status}' = 'done', NOW(), NULL) "
        f"FROM seq_1_to_{count}"
    )


def queue(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "shop", 1000) as site:
        site.session.execute("SET sql_log_bin = 0")
        claimer, settler = Claimer(site.session, 7, 100, 2000), Settler(site.session, 7)

        def claim_seconds() -> float:
            times = []
            for _ in range(20 * runs):
                started = time.perf_counter()
                rows = claimer.claim()
                times.append(time.perf_counter() - started)
                settler.release(row.id for row in rows)
            return median(times)

        _add_rows(site, 100, "pending")
        _add_rows(site, 100, "pending", "cascade_brands")
        near_empty, pending, done = claim_seconds(), round(1e6 * scale), round(5e6 * scale)
        _add_rows(site, done, "done")
        _add_rows(site, pending // 2, "pending", "cascade_brands")
        _add_rows(site, pending // 2, "pending")
        loaded_down = claim_seconds()
        yield (
            f"claim of 100 rows, {pending:,} pending and {done:,} done",
            f"{loaded_down * 1000:.1f} ms: {loaded_down / near_empty:.2f} x a near-empty table",
        )
        status = median(site.toolkit("status", "--max-lag", "1ms", expect=1).seconds for _ in range(runs))
        yield "status on that table", f"{status:.2f} s"
        yield "an open status page on that table", _page_cost(site)
        for command in (["deadletters"], ["explain", "1"]):
            yield f"{command[0]} on that table", f"{site.toolkit(*command, expect=None).seconds:.2f} s"


def _page_cost(site: Site) -> str:
    readings, started = Readings(site.config_path, max_lag=60), time.monotonic()
    with mock.patch.dict(os.environ, site.environment):
        readings.as_json()
        first = readings.query_seconds
        while readings.query_seconds < 3 * first:
            time.sleep(0.1)
            readings.as_json()
    share = (readings.query_seconds - first) / (time.monotonic() - started)
    return f"{first * 1000:.0f} ms of queries a reading, and {share:.2%} of the time"


def footprint(servers: Servers, scale: float, runs: int) -> Figures:
    peaks: dict[str, list[str]] = {}
    for size in (round(30_000 * scale), round(300_000 * scale)):
        with loaded(servers, "shop", size) as site:
            site.toolkit("init", "--triggers")
            site.session.execute("UPDATE countries SET name = REVERSE(name)")
            for command in ("backfill", "poll --drain", "reconcile", "rebuild"):
                peaks.setdefault(command, []).append(
                    f"{site.toolkit(*command.split()).megabytes:.0f} MB at {size:,}"
                )
    yield from ((f"memory of {command}", ", ".join(figures)) for command, figures in peaks.items())
    with loaded(servers, "shop", 100) as site:
        commands = [
            "--help",
            "init",
            "backfill",
            "enqueue 1",
            "poll --drain",
            "status",
            "reconcile",
            "explain 1",
        ]
        commands += ["search *", "deadletters", "prune", "doctor", "scaffold products", "rebuild"]
        for command in commands:
            seconds = median(site.toolkit(*command.split(), expect=None).seconds for _ in range(runs))
            yield f"{command}, 100 documents", f"{seconds * 1000:.0f} ms"
