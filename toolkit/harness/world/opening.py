"""Make a world, converged and with its worker running, and leave nothing of it behind."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from random import Random
from typing import Any

import urllib3

from toolkit.harness.checker.history import History
from toolkit.harness.stack import Stack, scratch_directory
from toolkit.harness.stack.arrangements import arranged
from toolkit.harness.subject.subjects import Subject
from toolkit.harness.workload.edits import Workload
from toolkit.harness.workload.stamps import Stamps
from toolkit.harness.workload.survey import Surveyor
from toolkit.harness.workload.widening import widen
from toolkit.harness.workload.writer import Writer
from toolkit.harness.world import provisioning
from toolkit.harness.world.background import Repeating
from toolkit.harness.world.commands import Addresses, Commands
from toolkit.harness.world.connections import Connections
from toolkit.harness.world.derived_config import DerivedConfig
from toolkit.harness.world.engine import Engine
from toolkit.harness.world.links import RecordedLink
from toolkit.harness.world.lock import PollerLock
from toolkit.harness.world.monitor import Monitor
from toolkit.harness.world.needs import Needs
from toolkit.harness.world.options import Options
from toolkit.harness.world.outbox import Outbox
from toolkit.harness.world.referee import Referee
from toolkit.harness.world.servers import Servers
from toolkit.harness.world.team import Team
from toolkit.harness.world.traps import Traps
from toolkit.harness.world.world import World

_SAMPLE_INTERVAL = 0.1


@contextmanager
def open_world(
    shared: Stack,
    subject: Subject,
    settings: Mapping[str, Any],
    needs: Needs,
    options: Options,
    seed: int,
    history: History,
) -> Iterator[World]:
    prefix = f"scenario_{secrets.token_hex(4)}"
    database = subject.database or prefix
    with ExitStack() as cleanup:
        if needs.servers != "shared":
            history.record("step", f"start {needs.servers} servers for this scenario")
        own = cleanup.enter_context(arranged(shared, needs.servers))
        stack = own.stack
        other_nodes = [url for url in own.node_urls.values() if url != stack.search.url]
        direct = Addresses(stack.database.url(database), ",".join([stack.search.url, *other_nodes]))

        history.record("step", "load a fresh database")
        directory = cleanup.enter_context(scratch_directory("scenario")).path
        config = DerivedConfig(subject.config_path, directory, prefix, direct.database_url, direct.search_url)
        config.change(settings)
        if subject.is_bundled and not stack.search.is_whole:
            config.drop_analysis()
        engine = Engine(cleanup.enter_context(urllib3.PoolManager(maxsize=2)), stack.search, config, history)
        stack.database.create_database(database)
        # A scenario's own servers go with all that they hold, and may be dead by then.
        if stack.search is shared.search:
            cleanup.callback(engine.remove_everything)
        if stack.database is shared.database:
            cleanup.callback(stack.database.drop_database, database)
        subject.load(stack.database, database, seed)
        provisioning.init(config.direct, tries_documents=not subject.is_bundled)

        connections = cleanup.enter_context(closing(Connections(stack.database, database)))
        connection, writer = connections.new(), Writer(connections.new(), history)
        outbox, lock = Outbox(connection, writer, history), PollerLock(connection, config.lock_name, history)
        traps = Traps(directory / "traps", history)
        database_link = cleanup.enter_context(stack.link(stack.database))
        search_link = cleanup.enter_context(stack.link(stack.search))
        linked = Addresses(
            stack.database.through(database_link).url(database),
            ",".join([stack.search.through(search_link).url, *other_nodes]),
        )
        # Made before the commands, so that the links outlive the workers behind them.
        own_links = cleanup.enter_context(ExitStack())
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

        history.record("step", "derive the workload, set up capture and backfill")
        stamps, writes = Stamps(), Random(seed)
        surveyor = Surveyor(config.declared, writer, stamps, writes, engine.accepts)
        survey = surveyor.untouched() if needs.users_writer else surveyor.survey()
        if needs.cascade_width:
            survey.shared = widen(survey, writer, needs.cascade_width, surveyor.documents) or survey.shared
        workload = Workload(
            survey,
            config.direct.default_entity,
            writer,
            lambda: Writer(connections.new(), history),
            history,
            writes,
            surveyor.documents,
        )
        workload.stamp_every_editable_document()
        # A dump may have brought the toolkit's triggers with it.
        provisioning.init(config.direct, triggers=not needs.users_writer, drop_triggers=needs.users_writer)
        provisioning.backfill(config.direct)

        monitor = Monitor(connections.new(), engine, config, workload, stamps, history)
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
            search_link=RecordedLink(search_link, "the engine", history),
            database_link=RecordedLink(database_link, "the database", history),
            worker=worker,
            commands=commands,
            monitor=monitor,
            connections=connections,
            team=Team(stack, database, connection, commands, options, history, own_links),
            servers=Servers(own, connections, engine, monitor, Referee(history, options.patience)),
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
