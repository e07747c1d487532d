"""From an edit's commit until a realtime GET returns it."""

import random
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

from benchmarks.datasets import loaded
from benchmarks.site import Servers, Site
from benchmarks.throughput import Figures

_EDITS_A_SECOND = 20
_LOOK_EVERY = 0.003
_GIVE_UP_AFTER = 60
_IDLE_SECONDS = 60


def _until_indexed(site: Site, product: int, name: str, committed_at: float) -> float:
    search = site.deployment.search
    while time.perf_counter() < committed_at + _GIVE_UP_AFTER:
        if name in search.call_for_text(search.api.get, index=site.index, id=product):
            return (time.perf_counter() - committed_at) * 1000
        time.sleep(_LOOK_EVERY)
    raise RuntimeError(f"The edit of product {product} never arrived.")


def edit_while(site: Site, is_wanted: Callable[[int], bool]) -> list[float]:
    """Milliseconds for each edit. Edits keep their pace however slowly they arrive."""
    watched: list[Future[float]] = []
    products = iter(random.sample(range(1, site.size + 1), site.size))
    with ThreadPoolExecutor(8) as watchers:
        started = time.perf_counter()
        while is_wanted(len(watched)):
            time.sleep(max(started + len(watched) / _EDITS_A_SECOND - time.perf_counter(), 0))
            product, name = next(products), f"edit{time.time_ns()}"
            site.session.execute("UPDATE products SET name = %s WHERE id = %s", (name, product))
            watched.append(watchers.submit(_until_indexed, site, product, name, time.perf_counter()))
    return [future.result() for future in watched]


def spread(delays: list[float]) -> str:
    p99 = quantiles(delays, n=100, method="inclusive")[98]
    return f"p50 {median(delays):.0f} ms, p99 {p99:.0f} ms, of {len(delays)} edits"


def _cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def latency(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "shop", round(100_000 * scale)) as site:
        site.toolkit("init", "--triggers")
        site.toolkit("backfill")

        def is_cascading(edits: int) -> bool:
            unfinished = "status IN ('pending', 'processing') AND event_type = 'cascade_countries'"
            return edits < 2 or bool(
                site.session.rows(f"SELECT 1 FROM reindex_outbox WHERE {unfinished} LIMIT 1")
            )

        with site.poller() as poller:
            edit_while(site, lambda edits: edits < 100)
            yield "20 edits a second", spread(edit_while(site, lambda edits: edits < 200 * runs))
            during = []
            for _ in range(runs):
                site.session.execute("UPDATE countries SET name = REVERSE(name)")
                during += edit_while(site, is_cascading)
            yield "during a cascade to every document", spread(during)
            after_idling, shares = [], []
            for _ in range(runs):
                before = _cpu_seconds(poller.pid)
                time.sleep(_IDLE_SECONDS + random.random())
                shares.append((_cpu_seconds(poller.pid) - before) / _IDLE_SECONDS)
                after_idling += edit_while(site, lambda edits: edits < 1)
            yield "after a minute's idling", ", ".join(f"{delay:.0f} ms" for delay in after_idling)
            yield "idle poller", f"{median(shares):.2%} of a core"
