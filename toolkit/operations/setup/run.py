"""Create whatever is missing: tables, indexes, aliases, mapped fields and triggers."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from toolkit.capture.gaps import find_gaps
from toolkit.capture.install import doubts_for, drop_triggers, install_triggers
from toolkit.capture.inventory import (
    describe_step,
    installed_triggers,
    other_entity_types,
    record_sql,
    recorded_triggers,
    trigger_state,
)
from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import Installed, generator_for
from toolkit.database.catalog import Catalog
from toolkit.database.ddl import without_stalling_writers
from toolkit.database.failures import Cause, QueryError
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import ConfigError, ToolkitError
from toolkit.operations.setup.indexes import IndexSetup
from toolkit.outbox.marks import leave_mark
from toolkit.outbox.migrations import Migration, full_script, pending_migrations


class Setup:
    def __init__(
        self,
        deployment: Deployment,
        session: Session,
        *,
        triggers: bool = False,
        drop_triggers: bool = False,
        forget: Sequence[str] = (),
        adopt: bool = False,
        tries_documents: bool = True,
    ) -> None:
        """`forget` names entity types that the config lacks, and whose capture may end."""
        self._deployment = deployment
        self._session = session
        self._installs_triggers = triggers
        self._only_drops = drop_triggers
        self._adopts = adopt
        self._tries_documents = tries_documents
        if triggers or drop_triggers:
            self._refuse_to_end_others_capture(forget)

    def apply(self) -> Iterator[str]:
        """Yields a sentence for each change as it is made. A mistake in the config is found before any."""
        session = self._session
        if self._only_drops:
            yield from map(describe_step, drop_triggers(session, self._to_drop()))
            return
        migrations = pending_migrations(session)
        entities = self._deployment.registry.entities(session)
        self._refuse_untransactional_tables()
        for entity in entities:
            self._indexes.check(entity)
        yield from self._migrate(migrations)
        for entity in entities:
            yield from self._indexes.apply(entity)
        if self._installs_triggers:
            yield from map(describe_step, install_triggers(session, self._plan))

    def warnings(self) -> list[str]:
        """What is left for the user to do or to know."""
        return [] if self._only_drops else [*self._capture_warnings(), *self._indexes.warnings()]

    def statements(self) -> list[str]:
        """The DDL in full, for a database like this one. Only an added column or key cannot be run twice."""
        session, generator = self._session, generator_for(self._session)
        if self._only_drops:
            return [*map(generator.sql, self._to_drop()), record_sql(session, [])]
        tables = full_script(session)
        if not self._installs_triggers:
            return tables
        state = trigger_state(session, self._plan)
        steps = [*generator.preamble(), *map(generator.sql, state.steps(state.wanted))]
        return [
            *tables,
            *steps,
            record_sql(session, state.wanted),
            *map(session.text, doubts_for(state.wanted)),
        ]

    def script(self) -> str:
        return self._session.dialect.script(self.statements())

    @cached_property
    def _plan(self) -> CapturePlan:
        return CapturePlan(self._deployment.config, Catalog(self._session))

    @cached_property
    def _indexes(self) -> IndexSetup:
        return IndexSetup(
            self._deployment, self._session, adopts=self._adopts, tries_documents=self._tries_documents
        )

    def _to_drop(self) -> list[Installed]:
        """A user who cannot see them gets those on record: as SQL for a DBA, or with the missing privilege."""
        return installed_triggers(self._session) or recorded_triggers(self._session)

    def _refuse_to_end_others_capture(self, forget: Sequence[str]) -> None:
        config = self._deployment.config
        others = other_entity_types(self._session, [*config.entity, *forget])
        if others:
            raise ConfigError(
                f"This would end the capture of {', '.join(others)}, which {config.path} does not define. "
                "All the entities of a database belong in one config.\n"
                f"If they were removed or renamed, add: {' '.join(f'--forget {name}' for name in others)}"
            )

    def _capture_warnings(self) -> Iterator[str]:
        if not self._installs_triggers:
            if find_gaps(self._session, self._deployment.config).are_stale:
                yield "The triggers do not match this config. Run `toolkit init --triggers`."
            return
        for key in self._plan.keys_to_other_databases:
            yield (
                f"Changes that {key.referenced_database}.{key.referenced_table} makes to {key.table} through a "
                "foreign key are not captured, because it is in another database."
            )
        for name, entity in self._deployment.config.entity.items():
            if entity.builder:
                watched = sorted(self._plan.resolvers[name].routes)
                tables = (
                    f"the table {watched[0]}" if len(watched) == 1 else f"the tables {', '.join(watched)}"
                )
                yield f"Triggers capture only {tables} for {name}, which has its own builder."

    def _refuse_untransactional_tables(self) -> None:
        for table in self._plan.tables.values():
            if table.flaw:
                kind, fix = table.flaw
                raise ConfigError(
                    f"{table.name} is {kind}, so a change and its outbox row would not be one transaction. Run: {fix}"
                )

    def _migrate(self, migrations: Sequence[Migration]) -> Iterator[str]:
        for migration in migrations:
            try:
                without_stalling_writers(self._session, migration.sql, migration.table)
            except QueryError as error:
                if error.cause is not Cause.PRIVILEGE:
                    raise
                grant = self._session.grant_to_migrate_sql()
                raise ToolkitError(
                    f"This user may not create the {migration.subject}.\n"
                    f"Have an administrator run the output of `toolkit init --sql`, or: {grant}"
                ) from None
            yield f"Created the {migration.subject}."
        leave_mark(self._session)
