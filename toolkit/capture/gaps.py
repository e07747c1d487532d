"""Where the triggers are in use, whether they still capture all that a config reads. Every command asks here."""

from dataclasses import dataclass, field, replace

from toolkit.capture.inventory import altered_tables, installed_triggers, trigger_state
from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import Installed, Trigger, generator_for
from toolkit.config import Config
from toolkit.database.catalog import Catalog
from toolkit.database.session import Session
from toolkit.outbox.capture_record import CaptureRecord, read_capture_record


@dataclass
class Gaps:
    are_in_use: bool = False
    visible: list[Installed] = field(default_factory=list)
    """Empty for a user without the TRIGGER privilege, who has only the record to go by."""
    outdated: list[Installed] = field(default_factory=list)
    """Those of `visible` that the config no longer needs."""
    missing: list[Trigger] = field(default_factory=list)
    unconfirmed: list[Trigger] = field(default_factory=list)
    """They exist, but this user cannot see whether they are still on their table."""

    @property
    def are_stale(self) -> bool:
        return bool(self.missing or self.outdated)

    def reason_for(self, entity_type: str) -> str | None:
        tables = _tables_of(self.missing, entity_type)
        if tables:
            return f"Triggers on {tables} are missing or outdated. Run `toolkit init --triggers`."
        tables = _tables_of(self.unconfirmed, entity_type)
        if tables:
            return (
                f"{tables} has been altered or replaced, and this user cannot see whether the triggers survived. "
                "Run `toolkit init --triggers`."
            )
        return None


def find_gaps(session: Session, config: Config, catalog: Catalog | None = None) -> Gaps:
    """The config's tables are read only where triggers are in use."""
    catalog = catalog or Catalog(session)
    if installed_triggers(session):
        state = trigger_state(session, CapturePlan(config, catalog))
        return Gaps(are_in_use=True, visible=state.installed, outdated=state.outdated, missing=state.missing)
    record = read_capture_record(session)
    if not record.triggers:
        return Gaps()
    gaps, altered = Gaps(are_in_use=True), altered_tables(session, record)
    for trigger in generator_for(session).generate(CapturePlan(config, catalog)):
        if not _is_there(session, record, trigger):
            gaps.missing.append(trigger)
        elif trigger.table in altered:
            gaps.unconfirmed.append(trigger)
    return gaps


def _is_there(session: Session, record: CaptureRecord, trigger: Trigger) -> bool:
    names = (trigger.name, replace(trigger, is_twin=True).name)
    exists = generator_for(session).exists_unseen
    return any((name, trigger.table) in record.triggers and exists(name) for name in names)


def _tables_of(triggers: list[Trigger], entity_type: str) -> str:
    return ", ".join(sorted({each.table for each in triggers if entity_type in each.entity_types}))
