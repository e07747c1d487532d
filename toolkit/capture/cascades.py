"""Signal a change to one row of any table, to every entity type that reads it."""

from collections.abc import Iterator
from typing import Literal, get_args

from toolkit.capture.plan import CapturePlan, identify
from toolkit.capture.precapture import Precapture
from toolkit.config import Config
from toolkit.database.catalog import Catalog
from toolkit.database.sql import Queryable
from toolkit.documents.read.resolver import changed_row
from toolkit.errors import BadRow, BrokenEntity, ConfigError, did_you_mean
from toolkit.outbox.rows import cascade_event
from toolkit.outbox.signals import NewRow, insert_rows

Op = Literal["insert", "update", "delete"]


class CascadeWriter:
    """Table definitions are read at first use, and kept."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._plan: CapturePlan | None = None
        self._unread_tables: set[str] = set()

    def write(
        self, connection: Queryable, table: str, entity_id: object, op: Op, entity_type: str | None
    ) -> int:
        if op not in get_args(Op):
            raise ConfigError(f"{op!r} is not an op. {did_you_mean(str(op), get_args(Op))}")
        table = connection.dialect.table_name(table)
        names = self._config.entity_names([entity_type] if entity_type else None)
        plan = self._plan = self._plan or CapturePlan(self._config, Catalog(connection))
        if (
            entity_type
            and self._config.entity[names[0]].builder
            and table not in plan.resolvers[names[0]].routes
        ):
            raise ConfigError(
                f"The entity {entity_type} has its own builder and does not watch {table}, so enqueue its ids instead."
            )
        try:
            if table in plan.tables:
                return insert_rows(connection, self._cascade(connection, plan, names, table, entity_id, op))
            # A table that no document reads needs no signal, but a misspelt one must not pass for it.
            if table not in self._unread_tables:
                self._unread_tables.add(Catalog(connection).table(table).name)
        except (BadRow, BrokenEntity) as error:
            raise ConfigError(f"Cannot queue the cascade: {error}") from None
        return 0

    def _cascade(
        self,
        connection: Queryable,
        plan: CapturePlan,
        names: list[str],
        table_name: str,
        identity: object,
        op: str,
    ) -> Iterator[NewRow]:
        table = plan.tables[table_name]
        row = changed_row(table, identity)
        event_type, naming = cascade_event(table_name)
        metadata = {**identify(table, dict(zip(row.columns, row.values, strict=True))), "op": op, **naming}
        captured = Precapture(plan, connection, names)
        if op == "update":
            captured.present_parents(table, row)
        if not (op == "delete" and captured.delete(table, row)):
            for name in (name for name in names if table_name in plan.resolvers[name].routes):
                yield NewRow(name, event_type, [], metadata)
        yield from captured.rows(event_type, metadata)
