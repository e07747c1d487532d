"""Several workers on one outbox, each behind links of its own."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from toolkit.harness.checker.history import History
from toolkit.harness.sql import Connection, query
from toolkit.harness.stack import Stack
from toolkit.harness.world.commands import Addresses, Commands
from toolkit.harness.world.links import RecordedLink
from toolkit.harness.world.options import Options
from toolkit.harness.world.processes import Process


@dataclass(frozen=True)
class Member:
    process: Process
    database_link: RecordedLink
    search_link: RecordedLink


@dataclass
class Team:
    stack: Stack
    database: str
    connection: Connection
    commands: Commands
    options: Options
    history: History
    cleanup: ExitStack

    def add(self, expect_alive: Callable[[Process], None]) -> Member:
        stack = self.stack
        database_link = self.cleanup.enter_context(stack.link(stack.database))
        search_link = self.cleanup.enter_context(stack.link(stack.search))
        addresses = Addresses(
            stack.database.through(database_link).url(self.database), stack.search.through(search_link).url
        )
        process = self.commands.process(
            "shared", [*self.options.worker_command, "--shared"], addresses=addresses
        )
        process.start()
        expect_alive(process)
        return Member(
            process,
            RecordedLink(database_link, f"the database of the {process.name} worker", self.history),
            RecordedLink(search_link, f"the engine of the {process.name} worker", self.history),
        )

    def stamps_of(self, member: Member) -> set[int]:
        """The numbers with which it marks its claims. It has none until it is ready for work."""
        rows = query(self.connection, "SELECT id, report FROM reindex_poller")
        reports = {stamp: json.loads(report) for stamp, report in rows}
        return {
            stamp
            for stamp, each in reports.items()
            if each["definitions"] and member.process.includes(each["pid"])
        }
