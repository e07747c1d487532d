"""Which of the toolkit's triggers a database has, and how they differ from those that a plan needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import OUR_NAME, Installed, Step, Trigger, entity_types_signalled, generator_for
from toolkit.database.session import Session
from toolkit.outbox.capture_record import CaptureRecord, capture_record_sql, read_capture_record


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
    return [
        Installed(name, table)
        for name, table, _ in generator_for(session).visible()
        if OUR_NAME.fullmatch(name)
    ]


def other_entity_types(session: Session, known: Iterable[str]) -> list[str]:
    """Those that installed triggers signal, apart from the known ones. The outbox ignores letter case."""
    folded = {name.lower() for name in known}
    signalled = {
        entity_type
        for name, _, body in generator_for(session).visible()
        if OUR_NAME.fullmatch(name)
        for entity_type in entity_types_signalled(body)
    }
    return sorted(name for name in signalled if name.lower() not in folded)


def trigger_state(session: Session, plan: CapturePlan) -> TriggerState:
    generator, installed = generator_for(session), installed_triggers(session)
    return TriggerState(generator.in_firing_order(list(generator.generate(plan)), installed), installed)


def recorded_triggers(session: Session) -> list[Installed]:
    """The triggers last installed, even if this user may not see them."""
    return [Installed(name, table) for name, table in read_capture_record(session).triggers]


def record_sql(session: Session, triggers: Sequence[Step]) -> str:
    return session.text(capture_record_sql(session, [(trigger.name, trigger.table) for trigger in triggers]))


def altered_tables(session: Session, record: CaptureRecord) -> set[str]:
    """Those that have been altered or replaced since their triggers were recorded."""
    names = {table for _, table in record.triggers}
    stamps = session.table_stamps(names) if names else {}
    return {
        name
        for name in names
        if name not in stamps or stamps[name].created != record.tables_created.get(name)
    }
