"""The application's side of the outbox."""

import os
from collections.abc import Iterable
from typing import Any, Self

from toolkit.capture.cascades import CascadeWriter, Op
from toolkit.config import Config, load_config, parse_duration
from toolkit.database.borrowed import Borrowed
from toolkit.database.catalog import Catalog
from toolkit.documents.model.key import RootKey
from toolkit.documents.model.planning import root_key
from toolkit.errors import ConfigError
from toolkit.outbox.rows import DIRECT
from toolkit.outbox.signals import insert_rows, rows_for_ids


class Outbox:
    """Writes signals inside the caller's transaction, and never commits.

    `connection` is a SQLAlchemy Connection or Session, or a PyMySQL or psycopg connection. Table definitions are read
    on it at first use and kept, so make one Outbox for the process. Enqueuing returns the rows written.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._keys: dict[str, RootKey] = {}
        self._cascades = CascadeWriter(config)

    @classmethod
    def from_config(cls, path: str | os.PathLike[str] | None = None) -> Self:
        return cls(load_config(path))

    def enqueue(self, connection: Any, ids: Iterable[object], entity_type: str | None = None) -> int:
        """Rebuild these documents. A value that the key could not hold is dropped. A composite key may be a tuple."""
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
            raise ConfigError(f"ids must be a list, such as [{ids!r:.50}].")
        names, borrowed, given = self._config.entities_meant(entity_type), self._borrow(connection), list(ids)
        rows = (
            row
            for name in names
            for row in rows_for_ids(name, DIRECT, self._key(borrowed, name).usable(given))
        )
        return insert_rows(borrowed, rows)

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
        return self._cascades.write(self._borrow(connection), table, entity_id, op, entity_type)

    def wait(self, entity_type: str | None = None, timeout: float | str = 30) -> None:
        """Return once all that was committed before this call can be searched. Raises Parked or TimedOut.

        It opens connections of its own, to the servers in the config. By default it waits for every entity.
        """
        # An application that only enqueues should not pay for importing the clients.
        from toolkit.capture.waiting import Wait

        names = self._config.entity_names([entity_type] if entity_type else None)
        Wait(self._config, names, parse_duration(timeout)).run()

    def _borrow(self, connection: Any) -> Borrowed:
        return Borrowed(connection, self._config.database.url)

    def _key(self, connection: Borrowed, name: str) -> RootKey:
        if name not in self._keys:
            declared = self._config.entity[name]
            self._keys[name] = root_key(Catalog(connection).table(declared.table), declared.key)
        return self._keys[name]
