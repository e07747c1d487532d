"""What triggers do to writers that compete, and what one entity type's trouble does to another's edits."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pymysql

from benchmarks.datasets import loaded
from benchmarks.latency import edit_while, spread
from benchmarks.site import Servers, Site
from benchmarks.throughput import Figures

_WRITERS = 8
_SECONDS_A_TURN = 10
_DEADLOCK = 1213
_BRANDS, _OFFERS_A_BRAND = 20, 10
_LOCKED_SECONDS = 60
_USERS = """
[entity.user]
table = "users"
index = "users"
fields = ["name"]
many.notes = { table = "notes", fields = ["id"] }
"""


def _write(site: Site, seed: int) -> Counter[str]:
    """Most transactions edit an offer. Some delete a brand, and with it its offers, and put them back."""
    chance, outcomes = random.Random(seed), Counter[str]()
    ends_at = time.monotonic() + _SECONDS_A_TURN
    with site.servers.database.connect(site.name) as connection, connection.cursor() as cursor:
        while time.monotonic() < ends_at:
            brand = chance.randint(1, _BRANDS)
            offers = range(brand * _OFFERS_A_BRAND, (brand + 1) * _OFFERS_A_BRAND)
            statements = [f"UPDATE offers SET price = price + 1 WHERE id = {chance.choice(offers)}"]
            if chance.random() < 0.1:
                rows = ", ".join(f"({offer}, {1 + offer % site.size}, {brand}, 0)" for offer in offers)
                statements = [
                    f"DELETE FROM brands WHERE id = {brand}",
                    f"INSERT INTO brands VALUES ({brand})",
                    f"INSERT INTO offers VALUES {rows}",
                ]
            try:
                for statement in ["BEGIN", *statements, "COMMIT"]:
                    cursor.execute(statement)
                outcomes["commits"] += 1
            except pymysql.OperationalError as error:
                if error.args[0] != _DEADLOCK:
                    raise
                outcomes["deadlocks"] += 1
    return outcomes


def contention(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "offers", 1000) as site:
        totals = {"--drop-triggers": Counter[str](), "--triggers": Counter[str]()}
        for turn in range(runs):
            for option, total in totals.items():
                site.toolkit("init", option)
                with ThreadPoolExecutor(_WRITERS) as pool:
                    seeds = range(turn * _WRITERS, (turn + 1) * _WRITERS)
                    total += sum(pool.map(lambda seed: _write(site, seed), seeds), Counter[str]())
        bare, captured = totals.values()
        yield (
            f"deadlocks of {_WRITERS} writers",
            f"{bare['deadlocks']} without triggers, {captured['deadlocks']} with",
        )
        ratio = captured["commits"] / bare["commits"]
        yield "commits", f"{bare['commits']:,} without triggers, {captured['commits']:,} with: {ratio:.2f} x"

        def delete_a_tree() -> float:
            site.session.execute("BEGIN")
            started = time.perf_counter()
            site.session.execute("DELETE FROM comments WHERE id = 1")
            seconds = time.perf_counter() - started
            site.session.execute("ROLLBACK")
            return seconds

        for fan_out in (3, 20, 16_000):
            seconds = []
            for option in totals:
                site.toolkit("init", "--drop-triggers")
                site.session.execute("DELETE FROM comments")
                parent = f"NULLIF((seq + {fan_out - 2}) DIV {fan_out}, 0)"
                site.session.execute(f"INSERT INTO comments SELECT seq, {parent}, 'text' FROM seq_1_to_16000")
                site.toolkit("init", option)
                seconds.append(median(delete_a_tree() for _ in range(3 * runs)))
            yield (
                f"a delete of 16,000 rows of its own table, {fan_out:,} children a row",
                f"{seconds[0] * 1000:.0f} ms, with triggers {seconds[1] / seconds[0]:.1f} x that",
            )


def isolation(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "shop", round(100_000 * scale)) as site:
        site.session.execute("CREATE TABLE notes (id INT PRIMARY KEY, user_id INT REFERENCES users (id))")
        path = servers.directory / "two_types.toml"
        path.write_text(site.config_path.read_text() + _USERS)
        site.environment["TOOLKIT_CONFIG"] = str(path)
        site.toolkit("init", "--triggers")
        site.toolkit("backfill")

        def edit_for_a_minute() -> str:
            ends_at = time.monotonic() + _LOCKED_SECONDS
            return spread(edit_while(site, lambda edits: time.monotonic() < ends_at))

        with (
            site.poller(),
            site.deployment.database.connect() as reader,
            site.deployment.database.connect() as admin,
        ):
            edit_while(site, lambda edits: edits < 200)
            yield "edits of products", edit_for_a_minute()
            with ThreadPoolExecutor() as pool, reader.transaction():
                reader.rows("SELECT * FROM notes")
                pool.submit(admin.execute, "ALTER TABLE notes ADD body TEXT")
                time.sleep(1)
                site.toolkit("enqueue", "--entity", "user", "1")
                yield "the same, while an ALTER blocks a table that users read", edit_for_a_minute()
                if site.session.rows(
                    "SELECT 1 FROM reindex_outbox WHERE entity_type = 'user' AND status = 'done'"
                ):
                    raise RuntimeError("The users were never blocked.")
