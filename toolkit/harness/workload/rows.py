"""Every kind of write to one table. New values come from its other rows, so they suit the application."""

import string
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any
from urllib.parse import unquote

from toolkit.harness.checker.schema import Column, ForeignKey, Table
from toolkit.harness.checker.values import INTEGER_TYPES, id_text
from toolkit.harness.sql import quoted
from toolkit.harness.workload.stamps import RowName, Stamps
from toolkit.harness.workload.writer import Refused, Writer

TEXT_TYPES = ("char", "varchar", "tinytext", "text", "mediumtext", "longtext")

Key = dict[str, Any]
"""The values that name a row."""


@dataclass(eq=False)
class Rows:
    table: Table
    columns_used: list[str]
    writer: Writer
    stamps: Stamps
    random: Random
    stamp_column: str | None = None
    document_key: list[str] = field(default_factory=list)
    """Set for the root table of an entity."""
    _highest: dict[str, int] = field(default_factory=dict)

    @property
    def key_columns(self) -> list[str]:
        return self.document_key or self.table.primary_key or self.columns_used

    @property
    def key_types(self) -> list[str]:
        kinds = (self.table.columns[name].type for name in self.key_columns)
        return ["int" if kind in INTEGER_TYPES else "text" if kind in TEXT_TYPES else kind for kind in kinds]

    def key_of(self, document_id: str) -> Key:
        names = self.key_columns
        parts = [document_id] if len(names) == 1 else list(map(unquote, document_id.split(":")))
        readers: dict[str, Callable[[str], Any]] = {
            "int": int,
            "binary": bytes.fromhex,
            "varbinary": bytes.fromhex,
        }
        return {
            name: readers.get(kind, str)(part)
            for name, kind, part in zip(names, self.key_types, parts, strict=True)
        }

    def name_of(self, key: Key) -> RowName:
        """A root's row goes by its document's id."""
        return RowName(self.table.name, (id_text(list(key.values())),))

    def pick(self, count: int = 1) -> list[Key]:
        return self._pick(self.table.name, self.key_columns, count)

    def read(self, key: Key, names: Iterable[str]) -> list[Any]:
        rows = self.writer.read(f"SELECT {', '.join(map(quoted, names))} FROM {self._matching(key)}")
        return list(self._choose(list(rows)))

    def unused_with(self, name: str, other: Rows, other_name: str) -> object:
        """A value that neither this column nor the other has, or will be given later. None if there is none."""
        values = [self._unused(self.table.columns[name]), other._unused(other.table.columns[other_name])]
        numbers = [value for value in values if isinstance(value, int)]
        if numbers:
            self._highest[name] = other._highest[other_name] = max(numbers)
            return max(numbers)
        return None if None in values else min(values, key=lambda value: len(str(value)))

    def stamp(self, key: Key) -> int:
        return self._update(key, {})

    def delete(self, key: Key) -> None:
        self.writer.write(f"DELETE FROM {self._matching(key)}")

    def copy_value(self, key: Key, source: Key) -> None:
        """Give the row one of another row's values: a field, a filter, an order or a link."""
        fixed = {*self.table.primary_key, *self.document_key, self.stamp_column}
        names = [name for name in self.columns_used if name in self._writable and name not in fixed]
        name = self._choose(names)
        self._update(
            key, {}, {name: f"(SELECT * FROM (SELECT {quoted(name)} FROM {self._matching(source)}) AS s)"}
        )

    def relink(self, key: Key) -> None:
        self._update(key, self._any_parent(self._choose(list(self.table.foreign_keys.values()))))

    def change_key(self, key: Key) -> Key:
        return self.assign(key, self._distinct(self.document_key or self.table.primary_key))

    def assign(self, key: Key, changes: Mapping[str, Any]) -> Key:
        """Gives the row's key afterwards."""
        self._update(key, changes)
        return _changed(key, changes)

    def clone(self, key: Key, wanted: Mapping[str, Any] = {}) -> tuple[Key, int]:
        """A new row like this one, changed only as wanted and as the unique keys demand, and its stamp."""
        changes = dict(wanted)
        for names in self.table.unique_keys.values():
            if {*changes, self.stamp_column}.isdisjoint(names):
                changes |= self._distinct(names)
        stamp, values = self._stamped(key, changes)
        self.writer.write(
            f"INSERT INTO {self.table.sql} ({', '.join(map(quoted, self._writable))}) "
            f"{self.table.flavour.phrases.overriding} "
            f"SELECT {', '.join(values.get(name, quoted(name)) for name in self._writable)} "
            f"FROM {self._matching(key)}"
        )
        return _changed(key, changes), stamp

    @property
    def _writable(self) -> list[str]:
        return [name for name, column in self.table.columns.items() if not column.generated]

    def _update(self, key: Key, changes: Mapping[str, Any], expressions: Mapping[str, str] = {}) -> int:
        stamp, values = self._stamped(key, changes)
        assignments = [f"{quoted(name)} = {sql}" for name, sql in {**values, **expressions}.items()]
        if not assignments:
            raise Refused(f"{self.table.name} has no column to change")
        self.writer.write(f"UPDATE {self.table.sql} SET {', '.join(assignments)} {self._where(key)}")
        return stamp

    def _stamped(self, key: Key, changes: Mapping[str, Any]) -> tuple[int, dict[str, str]]:
        """Every write renews the row's stamp, so no later state of it can pass for an earlier one."""
        stamp = self.stamps.issue(self.name_of(_changed(key, changes)))
        values = {**changes, **({self.stamp_column: stamp} if self.stamp_column else {})}
        return stamp, {name: self.writer.literal(value) for name, value in values.items()}

    def _where(self, key: Key) -> str:
        equal = (
            f"{quoted(name)} {'IS' if value is None else '='} {self.writer.literal(value)}"
            for name, value in key.items()
        )
        return self.table.flavour.one_row(self.table, " AND ".join(equal))

    def _matching(self, key: Key) -> str:
        return f"{self.table.sql} {self._where(key)}"

    def _pick(self, table: str, names: list[str], count: int) -> list[Key]:
        flavour, columns = self.table.flavour, ", ".join(map(quoted, names))
        seeded = flavour.shuffled(columns, self.random.randrange(2**31))
        rows = self.writer.read(
            f"SELECT {columns} FROM {flavour.table_sql(table)} ORDER BY {seeded} LIMIT {count}"
        )
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _choose(self, options: list[Any]) -> Any:
        if not options:
            raise Refused(f"{self.table.name} has nothing of the kind to change")
        return self.random.choice(options)

    def _any_parent(self, link: ForeignKey) -> dict[str, Any]:
        parent = self._choose(self._pick(link.referenced_table, list(link.pairs.values()), 1))
        return {name: parent[referenced] for name, referenced in link.pairs.items()}

    def _distinct(self, names: list[str]) -> dict[str, Any]:
        """A change that is likely to give these columns a combination that no row has."""
        links = [link for link in self.table.foreign_keys.values() if not link.pairs.keys().isdisjoint(names)]
        own = [
            name for name in names if name in self._writable and all(name not in link.pairs for link in links)
        ]
        for name in own:
            value = self._unused(self.table.columns[name])
            if value is not None:
                return {name: value}
        nullable = [name for name in names if name in self._writable and self.table.columns[name].nullable]
        if nullable:
            return {nullable[0]: None}
        return self._any_parent(self._choose(links))

    def _unused(self, column: Column) -> object:
        if column.is_array:
            return None
        if column.type in (*INTEGER_TYPES, "decimal"):
            ((stored,),) = self.writer.read(f"SELECT MAX({quoted(column.name)}) FROM {self.table.sql}")
            highest = max(self._highest.get(column.name, 0), int(stored or 0))
            self._highest[column.name] = self.stamps.reserve(highest + 1)
            return self._highest[column.name]
        if column.type in TEXT_TYPES:
            return "".join(self.random.choices(string.ascii_lowercase, k=min(column.length or 0, 12)))
        if column.type in ("binary", "varbinary"):
            return self.random.randbytes(min(column.length or 0, 16))
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4)) if column.type == "uuid" else None


def _changed(key: Key, changes: Mapping[str, Any]) -> Key:
    return {name: changes.get(name, value) for name, value in key.items()}
