"""The keys of an entity's root table: which exist, how the table spells them, and ranges of them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from toolkit.database.session import Session
from toolkit.database.sql import all_of
from toolkit.documents.model.ids import Id, chunked
from toolkit.documents.model.tree import Node
from toolkit.documents.read.lookup import look_up, selected_key
from toolkit.documents.read.packing import select_packed, select_plain, sorts_alike
from toolkit.patience import patiently

_TESTS_PER_QUERY = 500


@dataclass(frozen=True)
class KeyRange:
    """`first` and `last` are included, and `after` is not. A bound of None is no bound."""

    first: Id | None = None
    last: Id | None = None
    after: Id | None = None


EVERY_KEY = KeyRange()


class RootKeys:
    """Unless a method says otherwise, only rows that pass the entity's `where` count."""

    def __init__(self, root: Node) -> None:
        self._root = root
        self._key = root.table.primary_key[0]

    def count(self, session: Session, within: KeyRange = EVERY_KEY) -> int:
        return int(session.value(f"SELECT COUNT(*) FROM {self._rows(within)}"))

    def pages(
        self, session: Session, size: int, within: KeyRange = EVERY_KEY, *, outage_seconds: float = 0
    ) -> Iterator[list[Id]]:
        """In key order."""
        key = self._key
        fetch = select_packed if sorts_alike(key) else select_plain
        while True:
            page = f"(SELECT {key.sql} FROM {self._rows(within)} ORDER BY {key.sql} LIMIT {size}) AS page"
            read_page = partial(fetch, session, [selected_key(key)], page, f" ORDER BY {key.sql}")
            (ids,) = patiently(session, outage_seconds, read_page)
            if not ids:
                return
            yield list(ids)
            within = replace(within, first=None, after=ids[-1])

    def sample(self, session: Session, count: int, within: KeyRange) -> list[Id]:
        return sorted(self._first(session, count, "RAND()", within))

    def outermost(self, session: Session, count: int) -> list[Id]:
        """That many from each end of the table."""
        lowest = self._first(session, count, self._key.sql, EVERY_KEY)
        highest = self._first(session, count, f"{self._key.sql} DESC", EVERY_KEY)
        return list(dict.fromkeys([*lowest, *highest]))

    def as_stored(self, session: Session, ids: Collection[Id]) -> dict[Id, Id]:
        """For each id that has a row, even one that fails `where`, the key as that row spells it."""
        return self._look_up(session, ids, None)

    def passing(self, session: Session, ids: Collection[Id]) -> list[Id]:
        """Those that should have a document, as their rows spell them."""
        return list(dict.fromkeys(self._look_up(session, ids, self._root.where_sql).values()))

    def in_range(self, session: Session, ids: Sequence[Id], within: KeyRange) -> list[Id]:
        """Whether or not they have a row. The server decides, because text is ordered by the key's collation."""
        inside = []
        for some in chunked(ids, _TESTS_PER_QUERY):
            tests = (all_of(self._bounds(self._key.key_literal(each), within)) for each in some)
            (answers,) = session.rows(f"SELECT {', '.join(tests)}")
            inside += [each for each, is_inside in zip(some, answers, strict=True) if is_inside]
        return inside

    def _look_up(self, session: Session, ids: Collection[Id], where: str | None) -> dict[Id, Id]:
        asked, result = look_up(
            session, self._root.table, (self._key,), ids, [selected_key(self._key)], where
        )
        return dict(zip(asked, result[0], strict=True))

    def _first(self, session: Session, count: int, order: str, within: KeyRange) -> list[Id]:
        key = self._key.as_key(self._key.sql)
        rows = session.rows(f"SELECT {key} FROM {self._rows(within)} ORDER BY {order} LIMIT {count}")
        return [row[0] for row in rows]

    def _rows(self, within: KeyRange) -> str:
        wanted = all_of([*self._bounds(self._key.sql, within), self._root.where_sql])
        return f"{self._root.table.sql} WHERE {wanted}"

    def _bounds(self, subject: str, within: KeyRange) -> list[str]:
        bounds = {">=": within.first, "<=": within.last, ">": within.after}
        return [
            f"{subject} {test} {self._key.key_literal(bound)}"
            for test, bound in bounds.items()
            if bound is not None
        ]
