"""Ids kept in a temporary file, because every document of an index of any size may differ."""

import sqlite3
from collections.abc import Iterator

from toolkit.documents.entity import Entity
from toolkit.operations.reconcile.compare import Suspects
from toolkit.operations.reconcile.scope import document_id


class Ledger:
    def __init__(self, entity: Entity) -> None:
        self._entity = entity
        # With no name, the file is private and goes with the process.
        self._file = sqlite3.connect("", check_same_thread=False)
        self._file.execute("CREATE TABLE documents (id TEXT UNIQUE, version INTEGER)")

    def add(self, documents: Suspects) -> None:
        """An id that is already there is not added twice."""
        entries = ((str(each), version) for each, version in documents.items())
        self._file.executemany("INSERT OR IGNORE INTO documents VALUES (?, ?)", entries)

    def pages(self, size: int) -> Iterator[Suspects]:
        cursor = self._file.execute("SELECT id, version FROM documents ORDER BY rowid")
        while entries := cursor.fetchmany(size):
            yield {document_id(self._entity, text): version for text, version in entries}

    def close(self) -> None:
        self._file.close()
