"""The columns that name a document, and the `_id` that they make.

One integer or text column is its own id. Any other id is text: binary parts are lower-case hex, and several
parts are joined by ":", with "%" and ":" inside a part percent-encoded.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any
from uuid import UUID

from toolkit.database.sql import Row
from toolkit.database.tables import Column, KeyValue, Kind
from toolkit.documents.model.ids import Id, parse_key

# MySQL raises an error when it compares a column with text of another form.
_FORMS = {
    Kind.DATE: re.compile(r"\d{4}-\d\d-\d\d"),
    Kind.DATETIME: re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d{1,6})?"),
    Kind.TIME: re.compile(r"-?\d{2,3}:\d\d:\d\d(\.\d{1,6})?"),
    Kind.DECIMAL: re.compile(r"-?\d+(\.\d+)?"),
}


@dataclass(frozen=True)
class RootKey:
    columns: tuple[Column, ...]

    @cached_property
    def is_plain(self) -> bool:
        """The id is the column's own KeyValue."""
        return len(self.columns) == 1 and self.columns[0].kind is not Kind.BINARY

    @property
    def is_whole_number(self) -> bool:
        return self.is_plain and self.columns[0].is_whole_number

    @property
    def form(self) -> str:
        """For a message."""
        return ":".join(column.declared_type if self.is_plain else column.name for column in self.columns)

    def parse(self, given: object) -> Id | None:
        """The id that `given` means, or None if it could not be one. Several parts may come as a tuple or a list."""
        if self.is_plain:
            return _parse_part(self.columns[0], given)
        parts: Sequence[object] = [given]
        if len(self.columns) > 1 and isinstance(given, str):
            parts = _split(given)
        elif len(self.columns) > 1 and isinstance(given, tuple | list):
            parts = given
        values = tuple(map(_parse_part, self.columns, parts, strict=False))
        return None if len(parts) != len(self.columns) or None in values else self.id_of(values)

    def usable(self, given: Iterable[object]) -> list[Id]:
        """What an application may enqueue: the distinct ids that a row could have."""
        is_unsigned = self.is_whole_number and "unsigned" in self.columns[0].declared_type
        parsed = (each for each in dict.fromkeys(map(self.parse, given)) if each is not None)
        return [each for each in parsed if not (is_unsigned and int(each) < 0)]

    def id_of(self, values: Row) -> Id:
        if self.is_plain:
            own: Id = values[0]
            return own
        texts = (
            str(value).lower()
            if column.kind is Kind.BINARY
            else str(value).replace("%", "%25").replace(":", "%3A")
            for column, value in zip(self.columns, values, strict=True)
        )
        return ":".join(texts)

    def ids_of(self, values_by_column: Sequence[Sequence[Any]]) -> list[Id]:
        if self.is_plain:
            return list(values_by_column[0])
        return list(map(self.id_of, zip(*values_by_column, strict=False)))

    def id_sql(self, stored: Mapping[Column, str]) -> str:
        """`id_of`, for a trigger. It is NULL if any part is."""
        values = [column.as_key(stored[column]) for column in self.columns]
        if self.is_plain:
            return values[0]
        dialect = self.columns[0].dialect
        texts = (
            f"LOWER({value})"
            if column.kind is Kind.BINARY
            else f"REPLACE(REPLACE({dialect.text_operand(value)}, '%', '%25'), ':', '%3A')"
            for column, value in zip(self.columns, values, strict=True)
        )
        return dialect.joined_text([part for text in texts for part in ("':'", text)][1:])

    def lookup_keys(self, ids: Collection[Id]) -> Collection[Any]:
        """As `look_up` takes them: a tuple for several columns, and a bare value for one."""
        return list(map(self.values_of, ids)) if len(self.columns) > 1 else ids

    def ids_looked_up(self, keys: Iterable[Any]) -> Iterable[Id]:
        """The way back from `lookup_keys`."""
        return map(self.id_of, keys) if len(self.columns) > 1 else keys

    def values_of(self, document_id: Id) -> tuple[KeyValue, ...]:
        """For an id that `parse` has given."""
        if len(self.columns) == 1:
            return (document_id,)
        parts = zip(self.columns, _split(str(document_id)), strict=True)
        return tuple(int(part) if column.is_whole_number else part for column, part in parts)


def _split(text: str) -> list[str]:
    return [part.replace("%3A", ":").replace("%25", "%") for part in text.split(":")]


def _parse_part(column: Column, given: object) -> KeyValue | None:
    if column.kind is Kind.INTEGER:
        return parse_key(column, given)
    if column.kind is Kind.BINARY and isinstance(given, UUID):
        given = given.bytes
    value = parse_key(column, str(given) if isinstance(given, date) else given)
    form = None if column.key_form else _FORMS.get(column.kind)
    return None if form and not form.fullmatch(str(value)) else value
