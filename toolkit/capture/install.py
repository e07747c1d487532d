"""Bring the installed triggers in line with the config."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import BEFORE_UPDATE, OUR_NAME, Trigger, generate_triggers
from toolkit.database.ddl import without_stalling_writers
from toolkit.database.failures import PRIVILEGE_CODES, QueryError
from toolkit.database.session import Session
from toolkit.database.sql import literal, quote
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
        "SELECT TRIGGER_NAME, EVENT_OBJECT_TABLE, CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION) "
        "FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE() ORDER BY 2, 3, ACTION_ORDER"
    )
    installed = [Installed(name, table) for name, table, _ in rows if OUR_NAME.fullmatch(name)]
    fired_last = {table: name for name, table, event in rows if event == BEFORE_UPDATE}

    def in_last_place(trigger: Trigger) -> Trigger:
        """A user's trigger that fires after ours could change a key that ours has seen unchanged."""
        is_installed = (trigger.name, trigger.table) in installed
        is_overtaken = is_installed and fired_last[trigger.table] != trigger.name
        twin = replace(trigger, is_twin=True)
        return twin if is_overtaken or fired_last.get(trigger.table) == twin.name else trigger

    generated = generate_triggers(plan) if plan else ()
    return TriggerState(
        [in_last_place(each) if each.event == BEFORE_UPDATE else each for each in generated], installed
    )


def recorded_triggers(session: Session) -> list[Installed]:
    """Those last installed, even if this user may not see them."""
    if not session.rows("SHOW TABLES LIKE 'reindex\\_capture'"):
        return []
    listed = session.value("SELECT triggers FROM reindex_capture ORDER BY id DESC LIMIT 1")
    return [Installed(*pair) for pair in json.loads(listed or "[]")]


def record_sql(triggers: Sequence[Trigger | Installed]) -> str:
    listed = json.dumps(sorted([trigger.name, trigger.table] for trigger in triggers), ensure_ascii=False)
    return f"INSERT INTO reindex_capture (triggers) VALUES ({literal(listed)})"


def record_falls_short(recorded: Sequence[Installed], plan: CapturePlan) -> bool:
    """For a user who is shown no triggers: whether those on record leave out something that the plan needs."""
    return not all(
        (trigger.name, trigger.table) in recorded
        or (replace(trigger, is_twin=True).name, trigger.table) in recorded
        for trigger in generate_triggers(plan)
    )


def install_triggers(
    session: Session, plan: CapturePlan, *, keep_outdated: bool = False
) -> Iterator[Trigger | Installed]:
    """Yields each trigger as it is created, and each old one as it is dropped."""
    with _explaining_privileges(session):
        state = trigger_state(session, plan)
        with _without_role(session) if state.missing else nullcontext():
            if state.missing:
                _rehearse(session, plan)
            yield from _apply(session, state.missing if keep_outdated else state.steps(state.missing))


def drop_triggers(session: Session, only: Sequence[Installed] | None = None) -> Iterator[Trigger | Installed]:
    with _explaining_privileges(session):
        steps = only
        if steps is None:
            # Trying those on record tells a user who cannot see them which privilege is missing.
            steps = trigger_state(session, None).installed or recorded_triggers(session)
        if steps:
            yield from _apply(session, steps)


def _apply(session: Session, steps: Sequence[Trigger | Installed]) -> Iterator[Trigger | Installed]:
    for step in steps:
        statement = step.sql if isinstance(step, Trigger) else step.drop_sql
        without_stalling_writers(session, statement, step.table, is_quick=True)
        yield step
    if set(installed := trigger_state(session, None).installed) != set(recorded_triggers(session)):
        session.execute(record_sql(installed))


def _rehearse(session: Session, plan: CapturePlan) -> None:
    """Triggers run with their creator's privileges. One that lacks them would fail the application's writes."""
    session.execute(f"EXPLAIN {INSERT_INTO} VALUES ('', '', '[]', NULL)")
    for table in plan.tables.values():
        session.execute(f"SELECT * FROM {table.sql} WHERE FALSE LOCK IN SHARE MODE")


@contextmanager
def _without_role(session: Session) -> Iterator[None]:
    """On MariaDB a trigger does not get what its creator holds through a role."""
    if not (role := session.is_mariadb and session.value("SELECT CURRENT_ROLE()")):
        yield
        return
    session.execute("SET ROLE NONE")
    try:
        yield
    finally:
        session.execute(f"SET ROLE {quote(role)}")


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
