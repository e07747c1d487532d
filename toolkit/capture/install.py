"""Bring the installed triggers in line with the config."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import OUR_NAME, Trigger, generate_triggers
from toolkit.database.ddl import without_stalling_writers
from toolkit.database.failures import PRIVILEGE_CODES, QueryError
from toolkit.database.session import Session
from toolkit.database.sql import quote
from toolkit.errors import ToolkitError
from toolkit.outbox.rows import INSERT_INTO

_NEEDS_SUPER_WITH_BINLOG = 1419


class Installed(NamedTuple):
    name: str
    table: str

    @property
    def drop_sql(self) -> str:
        return f"DROP TRIGGER IF EXISTS {quote(self.name)}"


@dataclass(frozen=True)
class TriggerState:
    wanted: list[Trigger]
    installed: list[Installed]
    """Only the toolkit's own. A user without the TRIGGER privilege may be shown none."""

    @property
    def missing(self) -> list[Trigger]:
        return [trigger for trigger in self.wanted if (trigger.name, trigger.table) not in self.installed]

    @property
    def outdated(self) -> list[Installed]:
        current = {(trigger.name, trigger.table) for trigger in self.wanted}
        return [trigger for trigger in self.installed if trigger not in current]

    def steps(self, to_create: list[Trigger]) -> list[Trigger | Installed]:
        """New triggers come before old ones go, so that no write falls between them.

        The exception is one that followed its table to another name, and is in the way of its successor.
        """
        names = {trigger.name for trigger in to_create}
        in_the_way = [trigger for trigger in self.outdated if trigger.name in names]
        return [*in_the_way, *to_create, *(old for old in self.outdated if old not in in_the_way)]


def trigger_state(session: Session, plan: CapturePlan | None) -> TriggerState:
    """With no plan, none is wanted."""
    rows = session.rows(
        "SELECT TRIGGER_NAME, EVENT_OBJECT_TABLE FROM information_schema.TRIGGERS "
        "WHERE TRIGGER_SCHEMA = DATABASE() ORDER BY 1"
    )
    installed = [Installed(*row) for row in rows if OUR_NAME.fullmatch(row[0])]
    return TriggerState(list(generate_triggers(plan)) if plan else [], installed)


def install_triggers(
    session: Session, plan: CapturePlan, *, keep_outdated: bool = False
) -> Iterator[Trigger | Installed]:
    """Yields each trigger as it is created, and each old one as it is dropped."""
    with _explaining_privileges(session):
        _rehearse(session, plan)
        state = trigger_state(session, plan)
        yield from _apply(session, state.missing if keep_outdated else state.steps(state.missing))


def drop_triggers(session: Session, only: Sequence[Installed] | None = None) -> Iterator[Trigger | Installed]:
    with _explaining_privileges(session):
        yield from _apply(session, trigger_state(session, None).installed if only is None else only)


def _apply(session: Session, steps: Sequence[Trigger | Installed]) -> Iterator[Trigger | Installed]:
    for step in steps:
        statement = step.sql if isinstance(step, Trigger) else step.drop_sql
        without_stalling_writers(session, statement, step.table, is_quick=True)
        yield step


def _rehearse(session: Session, plan: CapturePlan) -> None:
    """Triggers run with their creator's privileges. One that lacks them would fail the application's writes."""
    if session.is_mariadb:
        # There a trigger does not get what its creator holds through a role.
        session.execute("SET ROLE NONE")
    session.execute(f"EXPLAIN {INSERT_INTO} VALUES ('', '', '[]', NULL)")
    for table in plan.tables.values():
        session.execute(f"SELECT * FROM {table.sql} WHERE FALSE LOCK IN SHARE MODE")


@contextmanager
def _explaining_privileges(session: Session) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        if error.code not in PRIVILEGE_CODES:
            raise
        if error.code == _NEEDS_SUPER_WITH_BINLOG:
            fix = f"SET GLOBAL log_bin_trust_function_creators = 1; or {session.grant_sql('SUPER', '*.*')}"
        else:
            fix = session.grant_sql("SELECT, INSERT, TRIGGER")
        raise ToolkitError(
            f"This user may not manage the triggers: {error.server_message}.\nHave an administrator run: {fix}"
        ) from None
