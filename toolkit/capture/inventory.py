"""Which of the toolkit's triggers a database has, and how they differ from those that a plan needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from toolkit.capture.plan import CapturePlan
from toolkit.capture.trigger_sql import entity_types_signalled
from toolkit.capture.triggers import (
    BEFORE_UPDATE,
    OUR_NAME,
    Trigger,
    generate_triggers,
)
from toolkit.database.server import table_stamps
from toolkit.database.session import Session
from toolkit.database.sql import quote
from toolkit.outbox.capture_record import CaptureRecord, capture_record_sql, read_capture_record

# To a user without the TRIGGER privilege, MySQL shows no triggers and MariaDB may show them with no body.
_VISIBLE = "information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE() AND ACTION_STATEMENT IS NOT NULL"


class Installed(NamedTuple):
    name: str
    table: str

    @property
    def sql(self) -> str:
        return f"DROP TRIGGER IF EXISTS {quote(self.name)}"


Step = Trigger | Installed
"""A trigger to create, or one to drop."""


def describe_step(step: Step) -> str:
    return f"{'Created' if isinstance(step, Trigger) else 'Dropped'} the trigger {step.name}."


@dataclass(frozen=True)
class TriggerState:
    wanted: list[Trigger]
    installed: list[Installed]

    @property
    def missing(self) -> list[Trigger]:
        return [trigger for trigger in self.wanted if (trigger.name, trigger.table) not in self.installed]

    @property
    def outdated(self) -> list[Installed]:
        current = {(trigger.name, trigger.table) for trigger in self.wanted}
        return [trigger for trigger in self.installed if trigger not in current]

    def steps(self, to_create: list[Trigger]) -> list[Step]:
        """New triggers come before old ones go, so that no write falls between them.

        The exception is one that followed its table to another name, and is in the way of its successor.
        """
        names = {trigger.name for trigger in to_create}
        in_the_way = [trigger for trigger in self.outdated if trigger.name in names]
        return [*in_the_way, *to_create, *(old for old in self.outdated if old not in in_the_way)]


def installed_triggers(session: Session) -> list[Installed]:
    """The toolkit's own, as far as this user can see them."""
    rows = session.rows(f"SELECT TRIGGER_NAME, EVENT_OBJECT_TABLE FROM {_VISIBLE} ORDER BY 2, 1")
    return [Installed(name, table) for name, table in rows if OUR_NAME.fullmatch(name)]


def other_entity_types(session: Session, known: Iterable[str]) -> list[str]:
    """Those that installed triggers signal, apart from the known ones. The outbox ignores letter case."""
    folded = {name.lower() for name in known}
    signalled = {
        entity_type
        for name, body in session.rows(f"SELECT TRIGGER_NAME, ACTION_STATEMENT FROM {_VISIBLE}")
        if OUR_NAME.fullmatch(name)
        for entity_type in entity_types_signalled(body)
    }
    return sorted(name for name in signalled if name.lower() not in folded)


def trigger_state(session: Session, plan: CapturePlan) -> TriggerState:
    installed = installed_triggers(session)
    fired_last: dict[str, str] = dict(
        session.rows(
            f"SELECT EVENT_OBJECT_TABLE, TRIGGER_NAME FROM {_VISIBLE} "
            f"AND CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION) = '{BEFORE_UPDATE}' ORDER BY ACTION_ORDER"
        )
    )

    def in_last_place(trigger: Trigger) -> Trigger:
        """A user's trigger that fires after ours could change a key that ours has seen unchanged."""
        is_installed = (trigger.name, trigger.table) in installed
        is_overtaken = is_installed and fired_last[trigger.table] != trigger.name
        twin = replace(trigger, is_twin=True)
        return twin if is_overtaken or fired_last.get(trigger.table) == twin.name else trigger

    wanted = [
        in_last_place(each) if each.event == BEFORE_UPDATE else each for each in generate_triggers(plan)
    ]
    return TriggerState(wanted, installed)


def recorded_triggers(session: Session) -> list[Installed]:
    """The triggers last installed, even if this user may not see them."""
    return [Installed(name, table) for name, table in read_capture_record(session).triggers]


def record_sql(triggers: Sequence[Step]) -> str:
    return capture_record_sql([(trigger.name, trigger.table) for trigger in triggers])


def altered_tables(session: Session, record: CaptureRecord) -> set[str]:
    """Those that have been altered or replaced since their triggers were recorded."""
    names = {table for _, table in record.triggers}
    stamps = table_stamps(session, names) if names else {}
    return {
        name
        for name in names
        if name not in stamps or stamps[name].created != record.tables_created.get(name)
    }
