"""The application's side of the outbox."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from toolkit.capture.plan import CapturePlan, identify
from toolkit.capture.precapture import Precapture
from toolkit.config import Config, load_config
from toolkit.database.borrowed import Borrowed
from toolkit.database.catalog import Catalog
from toolkit.database.tables import Column
from toolkit.documents.ids import usable_ids
from toolkit.documents.planning import root_key
from toolkit.documents.resolver import changed_row
from toolkit.errors import BadRow, BrokenEntity, ConfigError, did_you_mean
from toolkit.outbox.rows import DIRECT, NewRow, cascade_event, insert_rows, rows_for_ids

_OPS = ("insert", "update", "delete")


class Outbox:
    """Writes signals inside the caller's transaction, and never commits.

    `connection` is a SQLAlchemy Connection or Session, or a PyMySQL connection. Table definitions are read
    on it at first use and kept, so make one Outbox for the process. Both methods return the rows written.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._keys: dict[str, Column] = {}
        self._plan: CapturePlan | None = None
        self._unread_tables: set[str] = set()

    @classmethod
    def from_config(cls, path: str | os.PathLike[str] | None = None) -> Self:
        return cls(load_config(path))

    def enqueue(self, connection: Any, ids: Iterable[object], entity_type: str | None = None) -> int:
        """Rebuild these documents. For an integer key, anything but a positive number is dropped."""
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
            raise ConfigError(f"ids must be a list, such as [{ids!r:.50}].")
        name, borrowed = self._config.entity_name(entity_type), Borrowed(connection)
        if name not in self._keys:
            self._keys[name] = root_key(Catalog(borrowed).table(self._config.entity[name].table))
        return insert_rows(borrowed, rows_for_ids(name, DIRECT, usable_ids(self._keys[name], ids)))

    def enqueue_cascade(
        self,
        connection: Any,
        table: str,
        entity_id: object,
        op: Literal["insert", "update", "delete"] = "update",
        entity_type: str | None = None,
    ) -> int:
        """Rebuild the documents that hold one row of `table`, in every entity type unless one is given.

        `entity_id` is the row's primary key, or a dict of columns and values. Call this before a delete,
        and before an update that moves a child to another parent.
        """
        if op not in _OPS:
            raise ConfigError(f"{op!r} is not an op. {did_you_mean(str(op), _OPS)}")
        names = self._config.entity_names([entity_type] if entity_type else None)
        borrowed = Borrowed(connection)
        plan = self._plan = self._plan or CapturePlan(self._config, Catalog(borrowed))
        if (
            entity_type
            and self._config.entity[entity_type].builder
            and table not in plan.resolvers[entity_type].routes
        ):
            raise ConfigError(f"The entity {entity_type} has its own builder, so enqueue its ids instead.")
        try:
            if table in plan.tables:
                return insert_rows(borrowed, self._cascade(borrowed, plan, names, table, entity_id, op))
            # A table that no document reads needs no signal, but a misspelt one must not pass for it.
            if table not in self._unread_tables:
                self._unread_tables.add(Catalog(borrowed).table(table).name)
        except (BadRow, BrokenEntity) as error:
            raise ConfigError(f"Cannot queue the cascade: {error}") from None
        return 0

    def _cascade(
        self,
        borrowed: Borrowed,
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
        captured = Precapture(plan, borrowed, names)
        if op == "update":
            captured.present_parents(table, row)
        if not (op == "delete" and captured.delete(table, row)):
            for name in (name for name in names if table_name in plan.resolvers[name].routes):
                # An entity with its own builder takes only ids, and reads no table but its own.
                is_own_row = self._config.entity[name].builder and row.columns == table.primary_key
                ids = [value for value in row.values if is_own_row and value is not None]
                yield NewRow(name, event_type, ids, metadata)
        yield from captured.rows(event_type, metadata)
