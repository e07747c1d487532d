"""Create and drop triggers, on tables that an application is writing to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from toolkit.capture.inventory import (
    Installed,
    Step,
    altered_tables,
    installed_triggers,
    record_sql,
    trigger_state,
)
from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import Trigger
from toolkit.database.ddl import without_stalling_writers
from toolkit.database.failures import PRIVILEGE_CODES, QueryError
from toolkit.database.session import Session
from toolkit.database.sql import quote
from toolkit.errors import ToolkitError
from toolkit.outbox.capture_record import read_capture_record
from toolkit.outbox.signals import TRIAL_INSERT
from toolkit.outbox.verification import doubt_sql

_NEEDS_SUPER_WITH_BINLOG = 1419


def install_triggers(session: Session, plan: CapturePlan, *, keep_outdated: bool = False) -> Iterator[Step]:
    """Yields each trigger as it is created, and each old one as it is dropped.

    `keep_outdated` is for a rebuild, whose new triggers capture for an index that is yet to be filled.
    """
    with _explaining_privileges(session):
        state = trigger_state(session, plan)
        doubts = [] if keep_outdated else doubts_for(state.missing)
        with _without_role(session) if state.missing else nullcontext():
            if state.missing:
                _rehearse(session, plan)
            # Before, in case this is cut short; and after, to outdate a verification that began meanwhile.
            for statement in doubts:
                session.execute(statement)
            yield from _apply(session, state.missing if keep_outdated else state.steps(state.missing))
            for statement in doubts:
                session.execute(statement)


def doubts_for(created: Sequence[Trigger]) -> list[str]:
    """Statements that mark as unverified each entity that these triggers signal."""
    signalled = {name for trigger in created for name in trigger.entity_types}
    reason = "Its triggers have changed, and writes before that may have gone uncaptured."
    return [doubt_sql(name, reason, is_urgent=True) for name in sorted(signalled)]


def drop_triggers(session: Session, triggers: Sequence[Installed]) -> Iterator[Step]:
    if triggers:
        with _explaining_privileges(session):
            yield from _apply(session, triggers)


def _apply(session: Session, steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        without_stalling_writers(session, step.sql, step.table, is_quick=True)
        yield step
    installed, record = installed_triggers(session), read_capture_record(session)
    if set(installed) != set(record.triggers) or altered_tables(session, record):
        session.execute(record_sql(installed))


def _rehearse(session: Session, plan: CapturePlan) -> None:
    """Triggers run with their creator's privileges. One that lacks them would fail the application's writes."""
    session.execute(TRIAL_INSERT)
    for table in plan.tables.values():
        session.execute(f"SELECT * FROM {table.sql} WHERE FALSE LOCK IN SHARE MODE")


@contextmanager
def _without_role(session: Session) -> Iterator[None]:
    """On MariaDB a trigger does not get what its creator holds through a role."""
    role = session.value("SELECT CURRENT_ROLE()") if session.is_mariadb else None
    if not role:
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
            fix = (
                f"SET GLOBAL log_bin_trust_function_creators = 1; or {session.grant_sql('SUPER', '*.*')}\n"
                "On a managed server such as RDS, set log_bin_trust_function_creators in its parameter group."
            )
        else:
            fix = session.grant_sql("SELECT, INSERT, UPDATE, TRIGGER")
        raise ToolkitError(
            f"This user may not manage the triggers: {error.server_message}.\nHave an administrator run: {fix}"
        ) from None
