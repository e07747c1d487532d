"""Make a world, converged and with its worker running, and leave nothing of it behind."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from random import Random
from typing import Any

import urllib3

from toolkit.harness.checker.history import History
from toolkit.harness.sql import Connection, query
from toolkit.harness.stack import Stack, scratch_directory
from toolkit.harness.subject.subjects import Subject
from toolkit.harness.workload.edits import Workload
from toolkit.harness.workload.stamps import Stamps
from toolkit.harness.workload.survey import Surveyor
from toolkit.harness.workload.writer import Writer
from toolkit.harness.world import provisioning
from toolkit.harness.world.background import Repeating
from toolkit.harness.world.commands import Addresses, Commands
from toolkit.harness.world.derived_config import DerivedConfig
from toolkit.harness.world.engine import Engine
from toolkit.harness.world.links import RecordedLink
from toolkit.harness.world.lock import PollerLock
from toolkit.harness.world.monitor import Monitor
from toolkit.harness.world.outbox import Outbox
from toolkit.harness.world.referee import Referee
from toolkit.harness.world.traps import Traps
from toolkit.harness.world.world import Options, World

_SAMPLE_INTERVAL = 0.1
# Strict, so that a value is refused and never cut short; but stored zero dates can still be copied.
_SESSION = "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES'"


@contextmanager
def open_world(
    stack: Stack, subject: Subject, settings: Mapping[str, Any], options: Options, seed: int, history: History
) -> Iterator[World]:
    name = f"scenario_{secrets.token_hex(4)}"
    direct = Addresses(stack.database.url(name), stack.search.url)
    with ExitStack() as cleanup:

        def connect() -> Connection:
            connection = cleanup.enter_context(stack.database.connect(name))
            query(connection, _SESSION)
            return connection

        history.record("step", "load a fresh database")
        directory = cleanup.enter_context(scratch_directory("scenario")).path
        config = DerivedConfig(subject.config_path, directory, name, direct.database_url, direct.search_url)
        config.change(settings)
        engine = Engine(
            cleanup.enter_context(urllib3.PoolManager(maxsize=2)), stack.search.url, config, history
        )
        cleanup.callback(engine.remove_everything)
        stack.database.create_database(name)
        cleanup.callback(stack.database.drop_database, name)
        subject.load(stack.database, name, seed)
        provisioning.init(config.direct)

        connection, writer = connect(), Writer(connect(), history)
        outbox, lock = Outbox(connection, writer, history), PollerLock(connection, config.lock_name, history)
        traps = Traps(directory / "traps", history)
        database_link = cleanup.enter_context(stack.link(stack.database))
        search_link = cleanup.enter_context(stack.link(stack.search))
        linked = Addresses(
            stack.database.through(database_link).url(name), stack.search.through(search_link).url
        )
        commands = cleanup.enter_context(
            closing(Commands(config.path, traps.directory, linked, direct, history))
        )
        worker = commands.process(
            "worker",
            options.worker_command,
            # The server takes a moment to see that a killed worker has gone, and a new one would exit meanwhile.
            before_start=lambda: Referee(history, options.patience).comes_true(lambda: not lock.holder()),
        )
        # Early, so that it starts up while the rest is made ready.
        worker.start()

        history.record("step", "derive the workload, install the triggers and backfill")
        stamps, writes = Stamps(), Random(seed)
        survey = Surveyor(config.declared, writer, stamps, writes, engine.accepts).survey()
        workload = Workload(
            survey, config.direct.default_entity, writer, lambda: Writer(connect(), history), history, writes
        )
        workload.stamp_every_editable_document()
        provisioning.init(config.direct, triggers=True)
        provisioning.backfill(config.direct)

        world = World(
            history=history,
            options=options,
            random=Random(f"faults {seed}"),
            config=config,
            connection=connection,
            workload=workload,
            outbox=outbox,
            engine=engine,
            lock=lock,
            traps=traps,
            search_link=RecordedLink(search_link, "OpenSearch", history),
            database_link=RecordedLink(database_link, "the database", history),
            worker=worker,
            commands=commands,
            monitor=Monitor(connect(), engine, config, workload, stamps, history),
        )
        world.wait_until_working()
        world.expect_drained()
        outbox.start_afresh()
        history.begin_story()
        world.monitor.look()
        world.alarms.append(
            cleanup.enter_context(Repeating(world.monitor.look, _SAMPLE_INTERVAL)).raise_if_failed
        )
        yield world
