"""The toolkit beside PGSync on PostgreSQL, which is that tool's own ground."""

import time
from statistics import median

from benchmarks.datasets import loaded
from benchmarks.latency import after_quiet, edit_while, idle_share, rename
from benchmarks.pgsync import PgSync
from benchmarks.site import Servers, Site
from benchmarks.throughput import Figures, alternate, backfill
from toolkit.harness.stack import local_database

# PGSync needs logical replication. Durability stays at the server's defaults.
_OPTIONS = ["--shared_buffers=2GB", "--wal_level=logical", "--max_wal_size=4GB"]
_EDITS = 100
# At its default of 0.1 s, it holds edits back for as long as they keep coming ten a second.
_PROMPT = {"POLL_TIMEOUT": "0.01"}


def postgresql(servers: Servers, scale: float, runs: int) -> Figures:
    with (
        local_database("postgresql", _OPTIONS) as database,
        loaded(servers._replace(database=database), "shop", round(100_000 * scale)) as site,
    ):
        pgsync = PgSync(site)
        backfill(site)
        seconds = alternate({"backfill": lambda: backfill(site), "PGSync": pgsync.run}, runs)
        yield "backfill", _against(seconds["backfill"], seconds["PGSync"], "s")
        with pgsync.following({}):
            their_lone_edit = median(after_quiet(site, 7))
        with pgsync.following(_PROMPT):
            their_edit, their_rename = _follow(site, runs)
        pgsync.remove()
        bare = _bulk_update(site, runs)
        site.drop_indexes()
        site.toolkit("init", "--triggers")
        site.toolkit("backfill")
        with site.poller() as poller:
            own_edit, own_rename = _follow(site, runs)
            yield "an edit's p50", _against(own_edit, their_edit, "ms")
            yield "a rename in a quarter of the documents", _against(own_rename, their_rename, "s")
            yield "idle poller", f"{idle_share(poller.pid):.2%} of a core"
            own_lone_edit = median(after_quiet(site, 7))
            yield (
                "an edit after a silence, with PGSync's defaults",
                _against(own_lone_edit, their_lone_edit, "ms"),
            )
        captured = _bulk_update(site, runs)
        yield (
            "UPDATE of every product",
            f"{bare:.2f} s, with triggers {captured:.2f} s: {captured / bare:.2f} x",
        )


def _follow(site: Site, runs: int) -> tuple[float, float]:
    edit_while(site, lambda edits: edits < _EDITS)
    delays = edit_while(site, lambda edits: edits < _EDITS * runs)
    return median(delays), median(rename(site)[0] for _ in range(runs))


def _bulk_update(site: Site, runs: int) -> float:
    seconds = []
    for _ in range(3 * runs):
        site.session.execute("VACUUM products")
        with site.session.transaction(end="ROLLBACK"):
            started = time.perf_counter()
            site.session.execute("UPDATE products SET price = price + 1")
            seconds.append(time.perf_counter() - started)
    return median(seconds)


def _against(own: float, theirs: float, unit: str) -> str:
    return f"{own:.1f} {unit}, PGSync {theirs:.1f} {unit}: {theirs / own:.1f} x as fast"
