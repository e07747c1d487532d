"""What the audit costs an edit, how soon it finds what no signal covered, and whether it cries wolf."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

from benchmarks.datasets import loaded
from benchmarks.latency import edit_while
from benchmarks.site import Servers, Site
from benchmarks.throughput import Figures
from toolkit.operations.status.report import read_status
from toolkit.operations.status.timeouts import deployment_with_short_timeouts
from toolkit.outbox.verification import read_record

_EDITS_A_TURN = 1200
_RANDOM_WRITE_SECONDS = 600
_GIVE_UP_AFTER = 1800
# The audit spends what it has saved up as soon as it starts.
_SETTLING_EDITS = 160


@contextmanager
def _filled(servers: Servers, scale: float) -> Iterator[Site]:
    with loaded(servers, "shop", round(100_000 * scale)) as site:
        site.toolkit("init", "--triggers")
        site.toolkit("backfill")
        yield site


def _with_share(site: Site, share: float) -> None:
    path = site.servers.directory / "audited.toml"
    path.write_text(f"[poller]\naudit_share = {share}\n{site.config_path.read_text()}")
    site.environment["TOOLKIT_CONFIG"] = str(path)


def _audit_cpu_seconds(poller: int) -> float:
    (child,) = Path(f"/proc/{poller}/task/{poller}/children").read_text().split()
    user, system = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / 100


def audit_cost(servers: Servers, scale: float, runs: int) -> Figures:
    delays: dict[float, list[float]] = {0: [], 0.01: []}
    shares = []
    with _filled(servers, scale) as site:
        for turn in range(2 * runs):
            # Off, on, on, off: neither is always the later one.
            share = 0.01 if turn % 4 in (1, 2) else 0
            _with_share(site, share)
            with site.poller() as poller:
                edit_while(site, lambda edits: edits < _SETTLING_EDITS)
                started, before = time.monotonic(), _audit_cpu_seconds(poller.pid) if share else 0
                delays[share] += edit_while(site, lambda edits: edits < _EDITS_A_TURN)
                if share:
                    shares.append((_audit_cpu_seconds(poller.pid) - before) / (time.monotonic() - started))
    for name, measure in (("p50", median), ("p99", lambda some: quantiles(some, n=100)[98])):
        off, on = (measure(each) for each in delays.values())
        yield f"an edit's {name}", f"{off:.1f} ms without the audit, {on:.1f} ms with it: {on / off:.2f} x"
    yield "the audit's process", f"{median(shares):.2%} of a core"


def _seconds_until(condition: Callable[[], object]) -> float:
    started = time.monotonic()
    while not condition():
        if time.monotonic() - started > _GIVE_UP_AFTER:
            raise RuntimeError("It never happened.")
        time.sleep(0.5)
    return time.monotonic() - started


def audit_repairs(servers: Servers, scale: float, runs: int) -> Figures:
    with _filled(servers, scale) as site, site.poller():
        session, watcher = site.session, deployment_with_short_timeouts(site.deployment.config)

        def is_healthy() -> bool:
            return read_status(watcher, session, max_lag=60).healthy

        def timeline(mend: Callable[[], object] = lambda: None) -> str:
            failing = _seconds_until(lambda: not is_healthy())
            mend()
            healthy = failing + _seconds_until(is_healthy)
            site.toolkit("reconcile")
            # Or the next fault would be verified at the slower pace of a repeat.
            session.execute("UPDATE reindex_verification SET progress = NULL")
            return (
                f"status fails after {failing:.0f} s, and passes with the index right after {healthy:.0f} s"
            )

        _seconds_until(lambda: read_record(session, site.entity).progress)
        for statement in (
            "CREATE TABLE images_new LIKE images",
            "INSERT INTO images_new SELECT * FROM images",
            "ALTER TABLE images_new ADD CONSTRAINT swapped FOREIGN KEY (product_id) REFERENCES products (id)",
            "RENAME TABLE images TO images_old, images_new TO images",
            "DROP TABLE images_old",
            "UPDATE images SET path = 'missed' WHERE id % 100 = 0",
        ):
            session.execute(statement)
        yield "a table swap, then init --triggers", timeline(lambda: site.toolkit("init", "--triggers"))

        _seconds_until(lambda: read_record(session, site.entity).progress)
        session.execute("TRUNCATE reviews")
        yield "a truncated child table", timeline()

        _seconds_until(lambda: read_record(session, site.entity).progress)
        search = site.deployment.search
        search.call(search.api.delete, index=site.index, id=site.size)
        yield "the last document, deleted by hand as a pass begins", timeline()


def audit_alarms(servers: Servers, scale: float, runs: int) -> Figures:
    with _filled(servers, scale) as site:
        # At this share the audit covers the index many times over while the writes go on.
        _with_share(site, 0.5)
        session, chance = site.session, random.Random(1)
        writes = passes = checked = 0
        doubts_before = read_record(session, site.entity).doubts_raised
        session.execute("SET foreign_key_checks = 0")
        with site.poller():
            ends_at = time.monotonic() + _RANDOM_WRITE_SECONDS * scale
            while time.monotonic() < ends_at:
                number, text = chance.randint(1, site.size), f"'w{writes}'"
                statements = [
                    f"UPDATE products SET name = {text} WHERE id = {number}",
                    f"DELETE FROM products WHERE id = {number}",
                    f"INSERT INTO products (id, name) VALUES ({site.size + writes + 1}, {text})",
                    f"UPDATE reviews SET product_id = {number} WHERE id = {chance.randint(1, site.size)}",
                    f"DELETE FROM images WHERE id = {number}",
                    f"UPDATE brands SET name = {text} WHERE id = {chance.randint(1, 1000)}",
                ]
                session.execute(chance.choice(statements))
                writes += 1
                record = read_record(session, site.entity)
                checked_now = record.progress.checked if record.progress else 0
                passes += checked_now < checked
                checked = checked_now
                time.sleep(0.02)
        findings = record.doubts_raised - doubts_before
        yield (
            f"{writes:,} random writes during {passes} whole passes",
            f"{findings} findings, {record.repaired} repairs",
        )
