"""Several pollers, a Dask cluster, and a rebuild that is killed and resumed."""

import os
import random
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.datasets import loaded
from benchmarks.site import TOOLKIT, Servers, Site
from toolkit.harness.dask_cluster import dask_scheduler, dask_worker
from toolkit.harness.stack import tethered
from toolkit.outbox.fills import unfinished_fills
from toolkit.outbox.queue.settle import Settler
from toolkit.outbox.rows import DIRECT
from toolkit.outbox.signals import NewRow, insert_rows
from toolkit.outbox.versions import versioned_snapshot
from toolkit.poller.claiming import Claimer

Figures = Iterator[tuple[str, str]]

_WAITING = "SELECT 1 FROM reindex_outbox WHERE status IN ('pending', 'processing') LIMIT 1"


def scaling(servers: Servers, scale: float, runs: int) -> Figures:
    """Two cores cannot show more than twice the work, so each document waits 2 ms in its transform."""
    with loaded(servers, "waiting", round(32_000 * scale)) as site:
        log = servers.directory / "built"
        site.environment["BUILT_LOG"] = str(log)
        for name, measure in (("pollers", _drain), ("Dask workers", _fill)):
            seconds = {}
            for count in (1, 4):
                site.empty_index()
                seconds[count] = measure(site, count, log)
                site.require_full_index()
                twice = log.stat().st_size - site.size
                yield (
                    f"{count} {name}",
                    f"{seconds[count]:.1f} s, {twice:,} of {site.size:,} documents built twice",
                )
            yield f"4 {name} against 1", f"{seconds[1] / seconds[4]:.2f} x"


def _drain(site: Site, count: int, log: Path) -> float:
    with ExitStack() as running:
        for _ in range(count):
            running.enter_context(site.poller("--shared"))
        log.write_bytes(b"")
        with site.session.transaction():
            insert_rows(site.session, (NewRow(site.entity, DIRECT, [each + 1]) for each in range(site.size)))
        started = time.perf_counter()
        while site.session.rows(_WAITING):
            time.sleep(0.05)
        return time.perf_counter() - started


def _fill(site: Site, count: int, log: Path) -> float:
    with ExitStack() as running:
        address = running.enter_context(dask_scheduler(site.servers.directory))
        for _ in range(count):
            running.enter_context(dask_worker(address, os.environ | site.environment, site.servers.directory))
        # A cluster is up, and has imported the toolkit, long before a large fill ends.
        site.toolkit("reconcile", "--cluster", address, "--sample", "1000", expect=None)
        log.write_bytes(b"")
        return site.toolkit("backfill", "--cluster", address).seconds


def resume(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "million", round(1_000_000 * scale)) as site:
        site.toolkit("init", "--triggers")
        with site.poller(), _live_writes(site) as writes:
            with tethered(
                [TOOLKIT, "rebuild"], env=os.environ | site.environment, stderr=subprocess.DEVNULL
            ) as rebuild:
                while _written(site) < 0.8 * site.size:
                    time.sleep(0.05)
                rebuild.kill()
                rebuild.wait()
            written, recorded = _written(site), unfinished_fills(site.session)[0].documents
            yield "killed", f"after {written:,} index operations, with {recorded:,} documents on record"
            seconds = site.toolkit("rebuild", "--resume").seconds
        total = _written(site)
        yield "resumed", f"{seconds:.1f} s, under {len(writes):,} live writes"
        yield (
            "written again",
            f"{(total - site.size) / site.size:.1%} of {site.size:,} documents, the live writes included",
        )
        site.toolkit("poll", "--drain")
        yield "reconcile afterwards", f"no difference, in {site.toolkit('reconcile').seconds:.1f} s"


def _written(site: Site) -> int:
    search = site.deployment.search
    stats = search.call(search.api.indices.stats, index=f"{site.index}_v2*", metric="indexing")
    return int(stats["_all"]["primaries"].get("indexing", {}).get("index_total", 0))


@contextmanager
def _live_writes(site: Site) -> Iterator[list[int]]:
    ended, written = threading.Event(), []

    def write() -> None:
        with site.deployment.database.connect() as session:
            while not ended.wait(0.02):
                written.append(random.randint(1, site.size))
                session.execute(f"UPDATE notes SET body = UUID() WHERE id = {written[-1]}")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield written
    finally:
        ended.set()
        writer.join()


def limits(servers: Servers, scale: float, runs: int) -> Figures:
    """The steps that all pollers go through, each by itself."""
    with loaded(servers, "million", round(200_000 * scale)) as site:
        started = time.perf_counter()
        for _ in range(1000):
            with versioned_snapshot(site.session):
                pass
        yield "versions, on one connection", f"{1000 / (time.perf_counter() - started):,.0f} a second"
        with site.session.transaction():
            insert_rows(site.session, (NewRow(site.entity, DIRECT, [each + 1]) for each in range(site.size)))
        claimer, settler = Claimer(site.session, 1, 2000, 3000), Settler(site.session, 1)
        started = time.perf_counter()
        while rows := claimer.claim():
            settler.complete(row.id for row in rows)
        yield (
            "claim and settle, on one connection",
            f"{site.size / (time.perf_counter() - started):,.0f} rows a second",
        )
        keys = site.deployment.registry.entity(site.entity, site.session).keys
        started = time.perf_counter()
        list(keys.split(site.session, 32_000))
        yield "cutting ranges", f"{site.size / (time.perf_counter() - started):,.0f} keys a second"
