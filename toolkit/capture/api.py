"""The application's side of the outbox."""

import os
from collections.abc import Iterable
from typing import Any, Self

from toolkit.capture.cascades import CascadeWriter, Op
from toolkit.config import Config, load_config
from toolkit.database.catalog import Catalog
from toolkit.database.mysql.borrowed import Borrowed
from toolkit.database.tables import Column
from toolkit.documents.model.ids import usable_ids
from toolkit.documents.model.planning import root_key
from toolkit.errors import ConfigError
from toolkit.outbox.rows import DIRECT
from toolkit.outbox.signals import insert_rows, rows_for_ids


class Outbox:
    """Writes signals inside the caller's transaction, and never commits.

    `connection` is a SQLAlchemy Connection or Session, or a PyMySQL connection. Table definitions are read
    on it at first use and kept, so make one Outbox for the process. Both methods return the rows written.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._keys: dict[str, Column] = {}
        self._cascades = CascadeWriter(config)

    @classmethod
    def from_config(cls, path: str | os.PathLike[str] | None = None) -> Self:
        return cls(load_config(path))

    def enqueue(self, connection: Any, ids: Iterable[object], entity_type: str | None = None) -> int:
        """Rebuild these documents. A value that the key could not hold is dropped."""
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
        op: Op = "update",
        entity_type: str | None = None,
    ) -> int:
        """Rebuild the documents that hold one row of `table`, in every entity type unless one is given.

        `entity_id` is the row's primary key, or a dict of columns and values. Call this before a delete,
        and before an update that moves a child to another parent.
        """
        return self._cascades.write(Borrowed(connection), table, entity_id, op, entity_type)
