"""Create and drop triggers, on tables that an application is writing to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from toolkit.capture.inventory import (
    altered_tables,
    installed_triggers,
    record_sql,
    trigger_state,
)
from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import Installed, Step, Trigger, generator_for
from toolkit.database.ddl import without_stalling_writers
from toolkit.database.failures import Cause, QueryError
from toolkit.database.session import Session
from toolkit.database.sql import Spelled
from toolkit.errors import ToolkitError
from toolkit.outbox.capture_record import read_capture_record
from toolkit.outbox.verification import doubt_sql


def install_triggers(session: Session, plan: CapturePlan, *, keep_outdated: bool = False) -> Iterator[Step]:
    """Yields each trigger as it is created, and each old one as it is dropped.

    `keep_outdated` is for a rebuild, whose new triggers capture for an index that is yet to be filled.
    """
    with _explaining_privileges(session):
        generator, state = generator_for(session), trigger_state(session, plan)
        doubts = [] if keep_outdated else doubts_for(state.missing)
        with generator.as_creator() if state.missing else nullcontext():
            if state.missing:
                generator.rehearse(plan)
            # Before, in case this is cut short; and after, to outdate a verification that began meanwhile.
            for statement in doubts:
                session.execute(statement)
            yield from _apply(session, state.missing if keep_outdated else state.steps(state.missing))
            for statement in doubts:
                session.execute(statement)


def doubts_for(created: Sequence[Trigger]) -> list[Spelled]:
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
        without_stalling_writers(session, generator_for(session).sql(step), step.table, is_quick=True)
        yield step
    installed, record = installed_triggers(session), read_capture_record(session)
    if set(installed) != set(record.triggers) or altered_tables(session, record):
        session.execute(record_sql(session, installed))


@contextmanager
def _explaining_privileges(session: Session) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        if error.cause is not Cause.PRIVILEGE:
            raise
        fix = generator_for(session).grant_sql(error)
        raise ToolkitError(
            f"This user may not manage the triggers: {error.server_message}.\nHave an administrator run: {fix}"
        ) from None
