"""Whatever the schema, the tree and the writes, triggers and the poller leave the index right."""

import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import psycopg
import pymysql

from tests.capture.random_migrations import random_migration
from tests.capture.random_trees import PYTHON, random_config
from tests.capture.random_world import (
    random_tables,
    random_write,
    refill_script,
    schema_script,
)
from tests.healthy.support import run_a_pass
from tests.support.polling import poller_in_a_thread
from tests.support.waiting import wait_until
from toolkit.operations.audit.entity import EntityAudit
from toolkit.outbox.verification import read_record

# Few writes between checks, or a later rebuild of the same document would hide a missed signal.
ROUNDS = 8
MIGRATION_ROUNDS = 2
WRITES_PER_TRANSACTION = 2
ISOLATION_LEVELS = ["READ COMMITTED", "REPEATABLE READ", "REPEATABLE READ"]
DUPLICATE_KEY, BROKEN_LINK, CASCADE_TOO_DEEP, DEADLOCK = (
    {1062, 1761, 1762, "23505"},
    {1451, 1452, "23001", "23503"},
    {1296, 3008},
    {1020, 1213, "40001", "40P01"},
)


def pytest_generate_tests(metafunc):
    first, _, last = (metafunc.config.getoption("seeds") or "1-10").partition("-")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


def connect_at(project, level):
    connection = project.connect()
    scope = "CHARACTERISTICS AS" if project.is_postgresql else ""
    project.sql(f"SET SESSION {scope} TRANSACTION ISOLATION LEVEL {level}", on=connection)
    connection.commit()
    return connection


def write(project, connection, statements, tables, together):
    # Opens the snapshot first, so that the other writers commit behind it.
    project.sql(f"SELECT COUNT(*) FROM {tables[0].name}", on=connection)
    together.wait()
    for statement in statements:
        try:
            project.sql(statement, on=connection)
        except (pymysql.MySQLError, psycopg.Error) as error:
            if (
                error.sqlstate if project.is_postgresql else error.args[0]
            ) not in DUPLICATE_KEY | BROKEN_LINK | CASCADE_TOO_DEEP | DEADLOCK:
                connection.rollback()
                raise
    connection.commit()


def test_the_index_equals_the_database(project, monkeypatch, seed):
    random = Random(seed)
    tables = random_tables(random)
    project.script(schema_script(random, tables))
    project.write("trees.py", PYTHON)
    project.configure(random_config(random, tables), poller='max_idle_wait = "10ms"')
    project.init(triggers=True)
    writers = [connect_at(project, level) for level in ISOLATION_LEVELS]
    together = threading.Barrier(len(writers))

    def drain():
        wait_until(lambda: not project.outbox("status IN ('pending', 'processing')"), "the outbox to drain")

    with poller_in_a_thread(project, monkeypatch), ThreadPoolExecutor(len(writers)) as pool:
        for number in range(ROUNDS):
            if number % 3 == 0:
                project.script(refill_script(random, tables))
                drain()
            plans = [
                [random_write(random, tables, project.is_postgresql) for _ in range(WRITES_PER_TRANSACTION)]
                for _ in writers
            ]
            print(f"round {number}:", *plans, sep="\n  ")
            for done in [
                pool.submit(write, project, writer, plan, tables, together)
                for writer, plan in zip(writers, plans, strict=True)
            ]:
                done.result()
            drain()
            assert not project.outbox("status = 'failed'")
            project.assert_in_step()


def error_of(project, statement):
    try:
        project.sql(statement)
    except (pymysql.MySQLError, psycopg.Error) as error:
        return error.args
    return None


def let_the_poller_repair(project):
    """Its queue, and then its audit until each entity is verified."""
    project.drain()
    # A signal that was written while a key had another type names no row now, and rightly parks.
    project.sql(
        "DELETE FROM reindex_outbox WHERE status = 'failed' AND error REGEXP 'be a value of|not a list of'"
    )
    deployment, session = project.deployment(), project.session()
    for name in deployment.config.entity:
        audit = EntityAudit(deployment, name)
        for _ in range(2):
            run_a_pass(audit, session)
        if doubt := read_record(session, name).doubt:
            assert "--force" in doubt or "wrong database" in doubt, doubt
            project.run("reconcile", "--repair", "--force")


def test_no_migration_fails_a_write_or_leaves_the_index_wrong(project, new_project, seed):
    random, twin = Random(seed), new_project()
    tables = random_tables(random)

    def on_both(statements):
        for statement in statements:
            print(statement)
            bare, captured = error_of(twin, statement), error_of(project, statement)
            assert not captured or bare, captured
            assert not bare or captured, "the twins have diverged"

    def some_writes(count):
        return [random_write(random, tables, project.is_postgresql) for _ in range(count)]

    script = schema_script(random, tables)
    project.script(script)
    twin.script(script)
    project.write("trees.py", PYTHON)
    project.configure(random_config(random, tables))
    project.init(triggers=True)
    project.backfill()
    for _ in range(MIGRATION_ROUNDS):
        on_both(refill_script(random, tables).split(";\n"))
        project.drain()
        undo = []
        for _ in range(random.randint(1, 3)):
            migration = random_migration(random, project, tables)
            on_both([*migration.statements, *some_writes(8)])
            undo = migration.undo + undo
        on_both(undo)
        project.init(triggers=True)
        let_the_poller_repair(project)
        project.assert_in_step()

        on_both(some_writes(4))
        project.drain()
        project.assert_in_step()
        assert not project.outbox("status <> 'done'")
