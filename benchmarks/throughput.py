"""Documents a second: each command against the ceiling, PGSync and backfill."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import median

from benchmarks.ceiling import Ceiling
from benchmarks.datasets import CHINOOK, loaded
from benchmarks.pgsync import PgSync
from benchmarks.site import Servers, Site

Figures = Iterator[tuple[str, str]]


def alternate(contestants: Mapping[str, Callable[[], float]], runs: int) -> dict[str, float]:
    """Median seconds. They take turns, so that a slow spell of the machine touches them all."""
    rounds = [{name: run() for name, run in contestants.items()} for _ in range(runs)]
    return {name: median(times[name] for times in rounds) for name in contestants}


def backfill(site: Site, *options: str) -> float:
    site.empty_index()
    seconds = site.toolkit("backfill", "--entity", site.entity, *options).seconds
    site.require_full_index()
    return seconds


def drain(site: Site, write: str) -> float:
    """Into an empty index, as backfill's time is."""
    site.drop_indexes()
    site.toolkit("init", "--triggers")
    site.session.execute("TRUNCATE reindex_outbox")
    site.session.execute(write)
    seconds = site.toolkit("poll", "--drain").seconds
    site.require_full_index()
    site.toolkit("init", "--drop-triggers")
    return seconds


def shop(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "shop", round(100_000 * scale)) as site:
        ceiling, pgsync = Ceiling(site), PgSync(site)
        contestants: dict[str, Callable[[], float]] = {
            "ceiling": ceiling.run,
            "PGSync": pgsync.run,
            "PGSync with the engine's defaults": lambda: pgsync.run({}),
            "backfill": lambda: backfill(site),
            "reconcile": lambda: site.toolkit("reconcile").seconds,
            "rebuild": lambda: site.toolkit("rebuild").seconds,
            "drain one-id rows": lambda: drain(site, "UPDATE products SET price = price + 1"),
        }
        # The engine compiles its code only as it is used.
        ceiling.run()
        backfill(site)
        seconds = alternate(contestants, runs)
        yield "documents", f"{site.size:,} of {ceiling.bytes_per_document:,} bytes"
        for name, taken in seconds.items():
            ratios = ", ".join(
                f"{seconds[other] / taken:.2f} x {other}" for other in ("ceiling", "PGSync", "backfill")
            )
            yield name, f"{taken:.1f} s, {site.size / taken:,.0f}/s: {ratios}"


def _against_ceiling(servers: Servers, name: str, size: int, runs: int, *variants: str) -> Figures:
    with loaded(servers, name, size) as site:
        ceiling = Ceiling(site)
        ceiling.run()
        contestants: dict[str, Callable[[], float]] = {"ceiling": ceiling.run}
        for options in ("", *variants):
            contestants[f"backfill {options}".strip()] = partial(backfill, site, *options.split())
        contestants["reconcile"] = lambda: site.toolkit("reconcile", "--entity", site.entity).seconds
        seconds = alternate(contestants, runs)
        times = (
            f"{each} {taken:.1f} s ({seconds['ceiling'] / taken:.0%})" for each, taken in seconds.items()
        )
        yield (
            f"{name}, {site.size:,} of {ceiling.bytes_per_document:,} bytes",
            f"{', '.join(times)}; at most {site.peak_megabytes:.0f} MB",
        )


def cdli(servers: Servers, scale: float, runs: int) -> Figures:
    return _against_ceiling(servers, "cdli", round(419_480 * scale), runs, "--workers 2")


def others(servers: Servers, scale: float, runs: int) -> Figures:
    for name, size in (("chinook", 100_000), ("wide", 30_000), ("fanout", 500), ("textkeys", 100_000)):
        if name != "chinook" or CHINOOK.exists():
            yield from _against_ceiling(servers, name, round(size * scale), runs)
