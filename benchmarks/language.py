"""What the config's own keys cost: shaping against a transform, a wide count, and a scheduled row's delay."""

import time
from functools import partial

from benchmarks.datasets import SCHEMAS, loaded
from benchmarks.site import Servers, Site
from benchmarks.throughput import Figures, alternate, backfill
from toolkit.search.reading import fetch_versions

_SCHEDULED_ROWS = 20
_GIVE_UP_AFTER = 30


def language(servers: Servers, scale: float, runs: int) -> Figures:
    size = round(100_000 * scale)
    with loaded(servers, "shop", size):
        shaped, transformed, counted, scheduled = (
            Site(servers, "shop", SCHEMAS / f"shop_{name}.toml", "product")
            for name in ("shaped", "transformed", "counted", "scheduled")
        )
        contestants = {"config": partial(backfill, shaped), "transform": partial(backfill, transformed)}
        alternate(contestants, 1)
        # The index now holds the transform's documents, and this exits 1 unless the config's are the same.
        shaped.toolkit("reconcile")
        seconds = alternate(contestants, runs)
        yield (
            "backfill, shaped by the config and by a transform",
            f"{seconds['config']:.1f} s and {seconds['transform']:.1f} s: "
            f"{seconds['transform'] / seconds['config']:.2f} x as fast",
        )
        yield "a scheduled row arrives after", _scheduled_delays(scheduled)
        counted.session.execute("UPDATE reviews SET product_id = 1")
        counted.empty_index()
        run = counted.toolkit("backfill")
        yield f"counting {size * 2:,} children of one row", f"{run.seconds:.2f} s, {run.megabytes:.0f} MB"


def _scheduled_delays(site: Site) -> str:
    site.session.execute("ALTER TABLE products ADD INDEX (added)")
    site.session.execute(f"UPDATE products SET added = '2100-01-01' WHERE id <= {_SCHEDULED_ROWS}")
    site.drop_indexes()
    site.toolkit("init", "--triggers")
    site.toolkit("backfill")
    search, delays = site.deployment.search, []
    with site.poller():
        for product in range(1, _SCHEDULED_ROWS + 1):
            moment = int(time.time()) + 2
            site.session.execute(
                "UPDATE products SET added = '1970-01-01' + INTERVAL %s SECOND WHERE id = %s",
                (moment, product),
            )
            while fetch_versions(search, site.index, [product]) == [None]:
                if time.time() > moment + _GIVE_UP_AFTER:
                    raise RuntimeError(f"Product {product} never arrived.")
                time.sleep(0.005)
            delays.append(time.time() - moment)
    site.toolkit("init", "--drop-triggers")
    return f"{min(delays):.2f} to {max(delays):.2f} s, of {len(delays)} rows"
