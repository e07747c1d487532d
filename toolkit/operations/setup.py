"""Create whatever is missing: tables, indexes, aliases, mapped fields and triggers."""

from collections.abc import Iterator
from typing import Any

from toolkit.capture.install import (
    drop_triggers,
    install_triggers,
    record_falls_short,
    record_sql,
    recorded_triggers,
    trigger_state,
)
from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import Trigger
from toolkit.database.catalog import Catalog
from toolkit.database.ddl import without_stalling_writers
from toolkit.database.failures import PRIVILEGE_CODES, QueryError
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import ToolkitError
from toolkit.outbox.ages import leave_mark
from toolkit.outbox.schema import missing_ddl, table_definitions
from toolkit.search.client import SearchRefusal


class Setup:
    def __init__(
        self, deployment: Deployment, session: Session, *, triggers: bool = False, drop_triggers: bool = False
    ) -> None:
        self._deployment = deployment
        self._session = session
        self._only_drops = drop_triggers
        self._plan = CapturePlan(deployment.config, Catalog(session)) if triggers else None
        self._to_backfill: list[str] = []
        self._warnings: list[str] = []

    def apply(self) -> Iterator[str]:
        """Yields a sentence for each change as it is made. A mistake in the config is found before any."""
        if self._only_drops:
            yield from (f"Dropped the trigger {step.name}." for step in drop_triggers(self._session))
            return
        bodies = {entity: entity.index_body() for entity in self._deployment.registry.entities(self._session)}
        yield from self._create_tables()
        for entity, body in bodies.items():
            yield from self._create_index(entity, body)
        for step in install_triggers(self._session, self._plan) if self._plan else ():
            yield f"{'Created' if isinstance(step, Trigger) else 'Dropped'} the trigger {step.name}."

    def warnings(self) -> list[str]:
        """What is left for the user to do or to know."""
        warnings = list(self._warnings)
        if self._plan:
            warnings += [
                f"Changes that {key.referenced_database}.{key.referenced_table} makes to {key.table} through a "
                "foreign key are not captured, because it is in another database."
                for key in self._plan.keys_to_other_databases
            ]
            warnings += [
                f"Triggers capture only the table {entity.table} for {name}, which has its own builder."
                for name, entity in self._deployment.config.entity.items()
                if entity.builder
            ]
        elif not self._only_drops and self._has_stale_triggers():
            warnings.append("The triggers do not match this config. Run `toolkit init --triggers`.")
        if self._to_backfill:
            warnings.append(f"Next, run `toolkit backfill` to fill {', '.join(self._to_backfill)}.")
        return warnings

    def statements(self) -> list[str]:
        """The DDL in full, for a database like this one. Only an added key cannot be run twice."""
        tables = (
            [] if self._only_drops else [*table_definitions().values(), *missing_ddl(self._session).values()]
        )
        if not (self._plan or self._only_drops):
            return list(dict.fromkeys(tables))
        state = trigger_state(self._session, self._plan)
        steps = [
            step.sql if isinstance(step, Trigger) else step.drop_sql for step in state.steps(state.wanted)
        ]
        return [*dict.fromkeys(tables), *steps, record_sql(state.wanted)]

    def script(self) -> str:
        """The statements as a file for the command-line client."""
        parts = (
            f"DELIMITER ;;\n{sql};;\nDELIMITER ;" if sql.startswith("CREATE TRIGGER") else f"{sql};"
            for sql in ["SET NAMES utf8mb4", *self.statements()]
        )
        return "\n\n".join(parts)

    def _has_stale_triggers(self) -> bool:
        session, config = self._session, self._deployment.config
        if trigger_state(session, None).installed:
            state = trigger_state(session, CapturePlan(config, Catalog(session)))
            return bool(state.missing or state.outdated)
        recorded = recorded_triggers(session)
        return bool(recorded) and record_falls_short(recorded, CapturePlan(config, Catalog(session)))

    def _create_tables(self) -> Iterator[str]:
        for name, statement in missing_ddl(self._session).items():
            try:
                without_stalling_writers(self._session, statement, "reindex_outbox")
            except QueryError as error:
                if error.code not in PRIVILEGE_CODES:
                    raise
                grant = self._session.grant_sql("CREATE, ALTER, INSERT")
                raise ToolkitError(
                    f"This user may not create the {name}.\n"
                    f"Have an administrator run the output of `toolkit init --sql`, or: {grant}"
                ) from None
            yield f"Created the {name}."
        leave_mark(self._session)

    def _create_index(self, entity: Entity, body: dict[str, Any]) -> Iterator[str]:
        indexes = self._deployment.indexes
        state = indexes.find(entity.index)
        if state is None:
            name = indexes.next_generation(entity.index)
            aliases = {entity.index: {}} | body.get("aliases", {})
            indexes.create(
                name, body | {"aliases": aliases}, definition=entity.definition, tables=entity.tables
            )
            self._to_backfill.append(entity.index)
            yield f"Created the index {name} behind the alias {entity.index}."
            return
        indexes.make_writable(state)
        # An index that someone else made keeps the mapping that they gave it.
        if state.definition and (added := _unmapped(body["mappings"], indexes.mapping(state.name))):
            try:
                indexes.add_fields(state.name, added)
            except SearchRefusal as refusal:
                self._warnings.append(
                    f"Cannot add the new fields to {state.name}: {refusal.reason}. Run `toolkit rebuild`."
                )
                return
            indexes.record(
                state, mapped_for=entity.definition, tables=sorted({*state.tables, *entity.tables})
            )
            self._to_backfill.append(entity.index)
            yield f"Mapped the new fields of {state.name}, in {', '.join(added)}."


def _unmapped(wanted: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    added = {}
    for name, field in wanted.get("properties", {}).items():
        existing = _find_field(present, name)
        if existing is None:
            added[name] = field
        elif "properties" in existing and (inner := _unmapped(field, existing)):
            added[name] = {"type": existing.get("type", "object"), "properties": inner}
    return added


def _find_field(mapping: dict[str, Any], name: str) -> dict[str, Any] | None:
    """The engine stores a dotted name as nested objects."""
    first, _, rest = name.partition(".")
    field: dict[str, Any] | None = mapping.get("properties", {}).get(first)
    return _find_field(field, rest) if field and rest else field
