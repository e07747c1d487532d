"""From an edit's commit until a realtime GET returns it."""

import os
import random
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median, median_low, quantiles
from unittest import mock

from benchmarks.datasets import loaded
from benchmarks.site import Servers, Site
from benchmarks.throughput import Figures
from toolkit import Outbox

_EDITS_A_SECOND = 10
_LOOK_EVERY = 0.003
_GIVE_UP_AFTER = 60
_IDLE_SECONDS = 60
# By then the poller's wait between looks is at its longest.
_QUIET_SECONDS = 2
_EDITS = 100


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
    return f"p50 {median(delays):.1f} ms, p99 {p99:.0f} ms, of {len(delays)} edits"


def _cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def rename(site: Site, wait: Callable[[], None] = lambda: None) -> tuple[float, int]:
    """The seconds until a search finds a country's new name in all of its products, and their number."""
    search, name = site.deployment.search, f"land{time.time_ns()}"
    held = site.session.value(
        "SELECT COUNT(*) FROM products JOIN brands ON brands.id = brand_id WHERE country_id = 1"
    )
    site.session.execute("UPDATE countries SET name = %s WHERE id = 1", [name])
    started = time.perf_counter()
    wait()
    while search.call(search.api.count, index=site.index, q=f"brand.country.name:{name}")["count"] < held:
        if time.perf_counter() - started > 10 * _GIVE_UP_AFTER:
            raise RuntimeError("The rename never arrived.")
        time.sleep(0.2)
    return time.perf_counter() - started, held


def _rename_and_wait(site: Site) -> tuple[float, int]:
    """The same, but ending with a refresh as a backfill does, and not with the engine's own timer."""
    with mock.patch.dict(os.environ, site.environment):
        return rename(site, partial(Outbox.from_config(site.config_path).wait, timeout=600))


def _bare_requests(site: Site, count: int) -> list[float]:
    """Milliseconds for the engine to store one document durably, at the pace of the edits."""
    search, delays = site.deployment.search, []
    document = search.call(search.api.get, index=site.index, id=1)["_source"]
    for _ in range(count):
        time.sleep(1 / _EDITS_A_SECOND)
        started = time.perf_counter()
        search.call(search.api.index, index=site.index, id="bare", body=document)
        delays.append((time.perf_counter() - started) * 1000)
    search.call(search.api.delete, index=site.index, id="bare")
    return delays


def after_quiet(site: Site, count: int) -> list[float]:
    delays = []
    for _ in range(count):
        time.sleep(_QUIET_SECONDS + random.random())
        delays += edit_while(site, lambda edits: edits < 1)
    return delays


def idle_share(pid: int) -> float:
    before = _cpu_seconds(pid)
    time.sleep(_IDLE_SECONDS)
    return (_cpu_seconds(pid) - before) / _IDLE_SECONDS


def latency(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "shop", round(100_000 * scale)) as site:
        site.toolkit("init", "--triggers")
        site.toolkit("backfill")
        # Over a full index, as a cascade's writes are.
        filling = site.size / site.toolkit("backfill").seconds

        def is_cascading(edits: int) -> bool:
            unfinished = "status IN ('pending', 'processing') AND event_type = 'cascade_countries'"
            return edits < 2 or bool(
                site.session.rows(f"SELECT 1 FROM reindex_outbox WHERE {unfinished} LIMIT 1")
            )

        with site.poller() as poller:
            seconds, held = median_low(_rename_and_wait(site) for _ in range(runs))
            yield (
                f"a rename in {held:,} documents",
                f"{seconds:.1f} s: {held / seconds / filling:.0%} of backfill's rate",
            )
            edit_while(site, lambda edits: edits < _EDITS)
            yield "10 edits a second", spread(edit_while(site, lambda edits: edits < _EDITS * runs))
            yield "a bare index request", spread(_bare_requests(site, _EDITS))
            during = []
            for _ in range(runs):
                site.session.execute("UPDATE countries SET name = REVERSE(name)")
                during += edit_while(site, is_cascading)
            yield "during a cascade to every document", spread(during)
            yield "idle poller", f"{idle_share(poller.pid):.2%} of a core"
            yield "after that minute, and after further silences", spread(after_quiet(site, 15 * runs))
