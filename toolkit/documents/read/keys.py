"""The keys of an entity's root table: which exist, how the table spells them, and ranges of them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from toolkit.database.session import Session
from toolkit.database.sql import all_of
from toolkit.database.tables import Column
from toolkit.documents.model.filters import row_filter
from toolkit.documents.model.ids import Id, chunked
from toolkit.documents.model.key import RootKey
from toolkit.documents.model.tree import Node
from toolkit.documents.read.lookup import look_up, selected_key
from toolkit.documents.read.packing import select_packed, select_plain
from toolkit.patience import patiently

_TESTS_PER_QUERY = 500
_MOST_COUNTED = 3_000_000


@dataclass(frozen=True)
class KeyRange:
    """`first` and `last` are included, and `after` is not. A bound of None is no bound."""

    first: Id | None = None
    last: Id | None = None
    after: Id | None = None


EVERY_KEY = KeyRange()


class RootKeys:
    """Unless a method says otherwise, only rows that pass the entity's `where` and `require` count."""

    def __init__(self, root: Node) -> None:
        self._root_table, self._table = root.table, root.table.sql
        self._filter = row_filter(root)
        self._key = RootKey(root.key)
        self._select = list(map(selected_key, root.key))
        self._sort_terms = list(map(root.table.dialect.sort_term, root.key))

    def count(self, session: Session, within: KeyRange = EVERY_KEY) -> int:
        return int(session.value(f"SELECT COUNT(*) FROM {self._rows(within)}"))

    def estimate(self, session: Session, within: KeyRange = EVERY_KEY) -> int:
        """The count, unless the table is so large that counting would take long."""
        rows = f"(SELECT 1 FROM {self._rows(within)} LIMIT {_MOST_COUNTED}) AS counted"
        counted = int(session.value(f"SELECT COUNT(*) FROM {rows}"))
        return counted if counted < _MOST_COUNTED else max(counted, session.estimated_rows(self._root_table))

    def split(
        self, session: Session, size: int, within: KeyRange = EVERY_KEY, *, outage_seconds: float = 0
    ) -> Iterator[KeyRange]:
        """Ranges of `size` rows each, however the keys are spread. The server counts, and sends only their ends."""
        while True:
            find_end = partial(self._first, session, 1, self._sort_terms, within, skipping=size - 1)
            ends = patiently(session, outage_seconds, find_end)
            if not ends:
                yield within
                return
            yield replace(within, last=ends[0])
            within = replace(within, first=None, after=ends[0])

    def pages(
        self, session: Session, size: int, within: KeyRange = EVERY_KEY, *, outage_seconds: float = 0
    ) -> Iterator[list[Id]]:
        """In key order."""
        columns, order = self._key.columns, ", ".join(self._sort_terms)
        fetch = select_packed if all(map(session.dialect.sorts_alike, columns)) else select_plain
        names = ", ".join(column.sql for column in columns)
        while True:
            page = f"(SELECT {names} FROM {self._rows(within)} ORDER BY {order} LIMIT {size}) AS page"
            read_page = partial(fetch, session, self._select, page, f" ORDER BY {order}")
            ids = self._key.ids_of(patiently(session, outage_seconds, read_page))
            if not ids:
                return
            yield ids
            within = replace(within, first=None, after=ids[-1])

    def sample(self, session: Session, count: int, within: KeyRange) -> list[Id]:
        return sorted(self._first(session, count, [session.dialect.random], within))

    def outermost(self, session: Session, count: int) -> list[Id]:
        """That many from each end of the table."""
        lowest = self._first(session, count, self._sort_terms, EVERY_KEY)
        highest = self._first(session, count, [f"{term} DESC" for term in self._sort_terms], EVERY_KEY)
        return list(dict.fromkeys([*lowest, *highest]))

    def as_stored(self, session: Session, ids: Collection[Id], condition: str | None = None) -> dict[Id, Id]:
        """For each id that has a row, the key as that row spells it. Only `condition` filters the rows."""
        key = self._key
        keys = key.lookup_keys(ids)
        asked, result = look_up(session, self._table, key.columns, keys, self._select, condition)
        stored = key.ids_of(result[: len(key.columns)])
        return dict(zip(key.ids_looked_up(asked), stored, strict=True))

    def passing(self, session: Session, ids: Collection[Id]) -> list[Id]:
        """Those that should have a document, as their rows spell them."""
        return list(dict.fromkeys(self.as_stored(session, ids, self._filter).values()))

    def in_range(self, session: Session, ids: Sequence[Id], within: KeyRange) -> list[Id]:
        """Whether or not they have a row. The server decides, because text is ordered by the key's collation."""
        inside = []
        for some in chunked(ids, _TESTS_PER_QUERY):
            tests = (all_of(self._bounds(self._literals(each), within)) for each in some)
            (answers,) = session.rows(f"SELECT {', '.join(tests)}")
            inside += [each for each, is_inside in zip(some, answers, strict=True) if is_inside]
        return inside

    def _first(
        self, session: Session, count: int, order: Sequence[str], within: KeyRange, skipping: int = 0
    ) -> list[Id]:
        select = ", ".join(each.sql for each in self._select)
        rows = session.rows(
            f"SELECT {select} FROM {self._rows(within)} ORDER BY {', '.join(order)} LIMIT {count} OFFSET {skipping}"
        )
        return list(map(self._key.id_of, rows))

    def _rows(self, within: KeyRange) -> str:
        return f"{self._table} WHERE {all_of([*self._bounds(self._sort_terms, within), self._filter])}"

    def _literals(self, document_id: Id) -> list[str]:
        return list(map(Column.key_literal, self._key.columns, self._key.values_of(document_id), strict=True))

    def _bounds(self, subject: Sequence[str], within: KeyRange) -> list[str]:
        bounds = {">=": within.first, "<=": within.last, ">": within.after}
        return [
            _compared(subject, test, self._literals(bound))
            for test, bound in bounds.items()
            if bound is not None
        ]


def _compared(subject: Sequence[str], test: str, bound: Sequence[str]) -> str:
    """Part by part. The servers would not use an index for a comparison of two rows."""
    if len(subject) == 1:
        return f"{subject[0]} {test} {bound[0]}"
    rest = _compared(subject[1:], test, bound[1:])
    return f"({subject[0]} {test[0]} {bound[0]} OR ({subject[0]} = {bound[0]} AND {rest}))"
