"""Find, by trial, a column of each table whose stamp gets past the constraints, transform and mapping."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from random import Random
from typing import Any

from toolkit.config import Config
from toolkit.errors import describe
from toolkit.harness.checker import expected_documents
from toolkit.harness.checker.history import Inconclusive
from toolkit.harness.checker.schema import Column, reflect
from toolkit.harness.checker.shape import Part, shape_of
from toolkit.harness.workload.routes import Route, routes_of
from toolkit.harness.workload.rows import TEXT_TYPES, Key, Rows
from toolkit.harness.workload.stamps import DIGITS, RowName, Stamps
from toolkit.harness.workload.writer import Refused, Writer

# A smaller table is filled up with copies of its rows.
_FEWEST_DOCUMENTS = 30
_FEWEST_EDITABLE = 6
_DOCUMENTS_TRIED = 60
_RELATED_ROWS_TRIED = 10
_COLUMNS_TRIED_IN_RELATED_TABLE = 2

Accepts = Callable[[str, Sequence[Any]], bool]
"""Whether an entity's index would take these documents."""


@dataclass(frozen=True)
class SharedRow:
    """A related row, and the documents of one entity that show its stamp."""

    rows: Rows
    key: Key
    entity: str
    ids: list[str]


@dataclass
class Survey:
    tables: dict[str, Rows]
    roots: dict[str, Rows]
    editable: dict[str, list[str]] = field(default_factory=dict)
    """For each entity that has any, the documents that show their own row's stamp."""
    shared: SharedRow | None = None
    """The widest cascade that was found."""
    routes: list[Route] = field(default_factory=list)


class Surveyor:
    def __init__(
        self, config: Config, writer: Writer, stamps: Stamps, random: Random, accepts: Accepts
    ) -> None:
        self._config, self._writer, self._stamps, self._random = config, writer, stamps, random
        self._accepts = accepts
        tables = reflect(writer.connection)
        self._routes: list[Route] = []
        self._parts: dict[str, list[Part]] = defaultdict(list)
        for name in sorted(config.entity, key=lambda name: name != config.default_entity):
            root = shape_of(config.entity[name], tables)
            self._routes += routes_of(name, root)
            for part in root.walk():
                self._parts[part.table.name].append(part)
        self._referenced = {
            (link.referenced_table, name)
            for table in tables.values()
            for link in table.foreign_keys.values()
            for name in link.pairs.values()
        }
        self._tables = {
            name: Rows(tables[name], _distinct(part.columns_used for part in parts), writer, stamps, random)
            for name, parts in self._parts.items()
        }
        self._roots: dict[str, Rows] = {}
        for route in self._routes:
            root, *below = route.parts
            rows = self._tables[root.table.name]
            rows.document_key = rows.document_key or root.key
            # A table's rows have one name, so a second entity with another key is changed only through the first.
            if not below and rows.document_key == root.key:
                self._roots[route.entity] = rows
        self._tried: dict[Rows, dict[RowName, Key]] = defaultdict(dict)
        self._sightings: dict[RowName, dict[str, list[str]]] = {}

    def untouched(self) -> Survey:
        """With nothing to edit, for a scenario whose writes are not the workload's."""
        return Survey(self._tables, self._roots, routes=self._routes)

    def survey(self) -> Survey:
        self._choose_rows()
        untried = {rows: self._candidates(rows) for rows in self._tables.values()}
        while trial := {
            rows: names.pop(0) for rows, names in untried.items() if names and not rows.stamp_column
        }:
            self._try(trial)
        found = {name: self._editable(name) for name in self._roots}
        editable = {name: ids for name, ids in found.items() if len(ids) >= _FEWEST_EDITABLE}
        if not editable:
            raise Inconclusive(
                f"The workload found too few documents to edit. An entity needs {_FEWEST_EDITABLE} rows that pass "
                "its `where` (or one that can be copied), and a "
                f"text or number field that holds {DIGITS} digits, is no key or filter, and survives the transform."
            )
        return Survey(self._tables, self._roots, editable, self._widest_cascade(), self._routes)

    def _choose_rows(self) -> None:
        for name, rows in self._roots.items():
            documents = self.documents(name)
            self._stamps.avoid(repr(documents))
            keys = [rows.key_of(document_id) for document_id in sorted(documents)]
            for key in islice(cycle(list(keys)), max(_FEWEST_DOCUMENTS - len(keys), 0)):
                with suppress(Refused):
                    keys.append(rows.clone(key)[0])
            for key in self._random.sample(keys, min(len(keys), _DOCUMENTS_TRIED)):
                self._tried[rows][rows.name_of(key)] = key
        for rows in self._tables.values():
            if rows.table.primary_key and rows not in self._roots.values():
                self._tried[rows] = {rows.name_of(key): key for key in rows.pick(_RELATED_ROWS_TRIED)}

    def documents(self, entity: str) -> dict[str, Any]:
        try:
            return expected_documents(self._config, entity, self._writer.connection)
        except Exception as error:
            raise Inconclusive(
                f"The {entity} documents cannot be built from this data: {describe(error)}"
            ) from None

    def _candidates(self, rows: Rows) -> list[str]:
        """Columns that decide nothing but their own field. Text comes first."""
        table, parts = rows.table, self._parts[rows.table.name]
        fields = _distinct(
            table.columns if getattr(part.config, "builder", None) else part.field_columns for part in parts
        )
        deciding = {
            name
            for part in parts
            for name in (*part.filter_columns, *part.on.values(), *part.outward_columns)
        }
        deciding.update(_computed_from(parts))
        deciding.update(
            table.primary_key, rows.document_key, *(link.pairs for link in table.foreign_keys.values())
        )
        names = [
            name
            for name in fields
            if name not in deciding
            and (table.name, name) not in self._referenced
            and _holds_stamp(table.columns[name])
        ]
        names.sort(key=lambda name: table.columns[name].type not in TEXT_TYPES)
        return names if rows in self._roots.values() else names[:_COLUMNS_TRIED_IN_RELATED_TABLE]

    def _try(self, trial: Mapping[Rows, str]) -> None:
        """Keeps each column that works. One that breaks a document is found by halving."""
        sightings = self._sight(trial)
        for rows, name in trial.items():
            seen = {row: where for row, where in (sightings or {}).items() if row.table == rows.table.name}
            own = [entity for entity, root in self._roots.items() if root is rows]
            shows = any(row.key[0] in where.get(entity, ()) for row, where in seen.items() for entity in own)
            rows.stamp_column = name if (shows if own else seen) else None
            if rows.stamp_column:
                self._sightings |= seen
        if sightings is None and len(trial) > 1:
            pairs = list(trial.items())
            self._try(dict(pairs[::2]))
            self._try(dict(pairs[1::2]))

    def _sight(self, trial: Mapping[Rows, str]) -> dict[RowName, dict[str, list[str]]] | None:
        """The documents in which each row's stamp shows, or None if a stamp spoils one."""
        sightings: dict[RowName, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        with self._writer.transaction(commit=False):
            for rows, name in trial.items():
                rows.stamp_column = name
                with suppress(Refused):
                    for key in self._tried[rows].values():
                        rows.stamp(key)
            for entity in self._roots:
                try:
                    documents = self.documents(entity)
                except Inconclusive:
                    return None
                examples = {}
                for document_id, document in documents.items():
                    for row in self._stamps.read(repr(document)):
                        sightings[row][entity].append(document_id)
                        examples[row.table] = document
                if not self._accepts(entity, list(examples.values())):
                    return None
        return sightings

    def _editable(self, entity: str) -> list[str]:
        shown_in = {
            row.key[0]: ids
            for row in self._tried[self._roots[entity]]
            if row.key[0] in (ids := self._sightings.get(row, {}).get(entity, []))
        }
        # A trap laid for one of these cannot catch a sibling.
        alone = [document_id for document_id, ids in shown_in.items() if len(ids) == 1]
        return alone if len(alone) >= _FEWEST_DOCUMENTS / 2 else list(shown_in)

    def _widest_cascade(self) -> SharedRow | None:
        shared = [
            SharedRow(rows, self._tried[rows][row], entity, ids)
            for row, where in self._sightings.items()
            for rows in [self._tables[row.table]]
            for entity, ids in where.items()
            if rows is not self._roots[entity] or ids != [row.key[0]]
        ]
        return max(shared, key=lambda each: len(each.ids), default=None)


def _computed_from(parts: Iterable[Part]) -> set[str]:
    """Arithmetic on a stamp, or a total of several, could pass for another row's."""
    return {
        column
        for part in parts
        for name, sql in part.fields.items()
        if not part.column_behind(name)
        for column in part.columns_in(sql)
        if part.is_aggregate
        or part.table.columns[column].type not in TEXT_TYPES
        or "AS" in sql.upper().split()
    }


def _holds_stamp(column: Column) -> bool:
    digits = re.match(r"decimal\((\d+),(\d+)\)", column.declaration)
    if digits:
        fits = int(digits[1]) - int(digits[2]) >= DIGITS
    elif column.type in TEXT_TYPES:
        fits = (column.length or 0) >= DIGITS
    else:
        fits = column.type in ("mediumint", "int", "bigint", "double")
    return fits and not (column.generated or column.is_array)


def _distinct(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))
