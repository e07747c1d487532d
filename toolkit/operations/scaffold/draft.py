"""Propose a document tree for each table, from the database's foreign keys."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from toolkit.database.catalog import Catalog
from toolkit.database.sql import Queryable
from toolkit.database.tables import ForeignKey, Kind, Table
from toolkit.documents.model.joins import is_joinable
from toolkit.documents.model.planning import ENGINE_FIELDS, root_key
from toolkit.documents.model.tree import ANCESTORS, LINK
from toolkit.errors import BrokenEntity
from toolkit.operations.scaffold.guessing import likely_keys
from toolkit.operations.scaffold.names import (
    holds_history,
    holds_people,
    looks_personal,
    looks_secret,
    snake_case,
)
from toolkit.operations.scaffold.sampling import likely_type

_LOOKUP_DEPTH = 3
# An index takes 1,000 mapped fields by default, and a text column counts twice.
_COLUMN_BUDGET = 450
_MOST_OWN_COLUMNS_IN_A_JUNCTION = 3
_BOOKKEEPING = re.compile(r"slug|(created|updated|modified)(_at|_on)?")


@dataclass
class Draft:
    """One section of the config."""

    kind: str
    name: str
    table: str
    fields: list[str]
    on: dict[str, str] = field(default_factory=dict)
    ancestors: str | None = None
    junction: Draft | None = None
    relations: list[Draft] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    pluck: str | None = None
    guesses: list[Draft] | None = None
    """Set on an entity whose table no foreign key joins: the relations that names suggest."""


def draft_entities(
    connection: Queryable, table_names: Sequence[str], included: Sequence[str] = ()
) -> list[Draft]:
    """`included` are wanted even if they hold history, people or personal details."""
    catalog = Catalog(connection)
    roots = [catalog.table(name) for name in dict.fromkeys(table_names)]
    asked = {catalog.table(name).name for name in (*table_names, *included)}
    drafts: list[Draft] = []
    for table in roots:
        ascii_name = re.sub(r"[^a-z0-9]+", "_", snake_case(table.name)).strip("_")[:45] or "document"
        name = _unused(ascii_name, [draft.name for draft in drafts])
        draft = _Drafter(connection, catalog, table, asked).entity(name)
        if not any(table.name in (key.table, key.referenced_table) for key in _declared_keys(catalog)):
            draft.guesses = (
                _Drafter(connection, catalog, table, asked, likely_keys(catalog))
                .entity(name, depth=1)
                .relations
            )
        drafts.append(draft)
    return drafts


def _declared_keys(catalog: Catalog) -> Iterator[ForeignKey]:
    return (key for name in catalog.table_names for key in catalog.table(name).foreign_keys)


def _key_of(table: Table) -> tuple[str, ...]:
    """Nothing if the primary key will do, or else the first unique index that does."""
    for names in ((), *(index.columns for index in table.indexes if index.unique)):
        with suppress(BrokenEntity):
            root_key(table, names)
            return names
    root_key(table)
    return ()


class _Drafter:
    def __init__(
        self,
        connection: Queryable,
        catalog: Catalog,
        root: Table,
        asked: Collection[str],
        guessed: Sequence[ForeignKey] = (),
    ) -> None:
        self._connection = connection
        self._catalog = catalog
        self._root = root
        self._asked = asked
        self._guessed = guessed
        self._columns_left = _COLUMN_BUDGET

    def entity(self, name: str, depth: int = _LOOKUP_DEPTH) -> Draft:
        table = self._root
        root = self._draft("entity", name, table)
        root.key = _key_of(table)
        # Breadth first, so that the nearest tables are the ones that fit the budget.
        level = self._add_lookups(root, {table.name}) + list(self._add_children(root, table))
        for _ in range(depth - 1):
            level = [added for draft, above in level for added in self._add_lookups(draft, above)]
        return root

    def _draft(self, kind: str, name: str, table: Table, on: dict[str, str] | None = None) -> Draft:
        draft = Draft(kind, name, table.name, [], on or {})
        for column in table.columns.values():
            if looks_secret(column.name):
                draft.left_out.append(f"{column.name} (looks like a secret)")
                continue
            if looks_personal(column.name) and table.name not in self._asked:
                draft.left_out.append(f"{column.name} (personal; add --include {table.name})")
                continue
            type_name = likely_type(self._connection, table, column)
            if column.kind is Kind.BINARY and not type_name:
                draft.left_out.append(f"{column.name} (binary)")
            elif column.is_volatile:
                draft.left_out.append(f"{column.name} (changes with no write)")
            elif column.name in (*ENGINE_FIELDS, ANCESTORS) or re.search(r"^\s*$|\.", column.name):
                draft.left_out.append(f"{column.name} (not usable as a field name)")
            else:
                draft.fields.append(column.name)
                draft.types |= {column.name: type_name} if type_name else {}
        parents = [key.columns for key in self._keys(table) if key.referenced_table == table.name]
        # created_by and the like point at the same table without making a hierarchy of it.
        parents = [columns for columns in parents if len(columns) == 1 and not columns[0].endswith("_by")]
        if parents:
            draft.ancestors = max(
                (columns[0] for columns in parents), key=lambda name: "parent" in name.lower()
            )
        return draft

    def _keys(self, table: Table) -> list[ForeignKey]:
        """Those that a tree can follow."""
        return [
            replace(
                key,
                referenced_columns=self._catalog.table(key.referenced_table).spell(key.referenced_columns),
            )
            for key in (*table.foreign_keys, *(key for key in self._guessed if key.table == table.name))
            if key.referenced_database is None
            and key.referenced_table in self._catalog.table_names
            and all(is_joinable(table.columns[name]) for name in key.columns)
        ]

    def _attach(self, parent: Draft, child: Draft) -> bool:
        columns = len(child.fields) * (2 if child.ancestors else 1) + 1
        columns += len(child.junction.fields) if child.junction else 0
        unasked = self._why_unasked(child.table)
        if looks_secret(child.table):
            parent.left_out.append(f"the table {child.table} (looks like it holds secrets)")
        elif unasked:
            parent.left_out.append(f"the table {child.table} ({unasked}; add --include {child.table})")
        elif columns > self._columns_left:
            parent.left_out.append(f"the table {child.table} (the index would have too many fields)")
        else:
            self._columns_left -= columns
            taken = [
                *parent.fields,
                *(other.name for other in parent.relations),
                *ENGINE_FIELDS,
                ANCESTORS,
                LINK,
            ]
            child.name = _unused(child.name or "related", taken)
            parent.relations.append(child)
            return True
        return False

    def _why_unasked(self, table: str) -> str | None:
        """Every write to such a table would rebuild documents, and a search would show who did what."""
        if table in self._asked:
            return None
        if holds_history(table) and not holds_history(self._root.name):
            return "history"
        return "people" if holds_people(table) and not holds_people(self._root.name) else None

    def _add_lookups(self, draft: Draft, above: set[str]) -> list[tuple[Draft, set[str]]]:
        added = []
        for key in self._keys(self._catalog.table(draft.table)):
            is_second_self_reference = draft.kind == "entity" and key.columns != (draft.ancestors,)
            if key.referenced_table in above and not is_second_self_reference:
                continue
            name = _role(key) if len(key.columns) == 1 else snake_case(key.referenced_table)
            lookup = self._draft("one", name, self._catalog.table(key.referenced_table), _pairs(key))
            if self._attach(draft, lookup):
                added.append((lookup, above | {lookup.table}))
        return added

    def _add_children(self, root: Draft, table: Table) -> Iterator[tuple[Draft, set[str]]]:
        referring = [
            (child, key)
            for child in map(self._catalog.table, self._catalog.table_names)
            for key in self._keys(child)
            if key.referenced_table == table.name and child is not table
        ]
        ways = Counter(child for child, _ in referring)
        for child, key in referring:
            on = {right: left for left, right in _pairs(key).items()}
            far = self._far_key(child, key)
            if far:
                target = self._catalog.table(far.referenced_table)
                draft = self._draft("many", snake_case(target.name), target, _pairs(far))
                draft.junction = self._draft("through", "", child, on)
                own_columns = _own_columns(child, self._keys(child))
                draft.junction.fields = [name for name in draft.junction.fields if name in own_columns]
                if LINK in draft.fields:
                    # The junction's own fields would need that name.
                    draft.junction.fields = []
                _flatten_if_only_a_name(draft, target, self._keys(target))
            else:
                is_single = child.is_unique(tuple(child.columns[name] for name in key.columns))
                draft = self._draft("one" if is_single else "many", snake_case(child.name), child, on)
            if ways[child] > 1:
                draft.name += f"_by_{_role(key)}"
            if self._attach(root, draft):
                yield draft, {table.name, child.name, draft.table}

    def _far_key(self, table: Table, near: ForeignKey) -> ForeignKey | None:
        """If the table is a junction: its other foreign key."""
        keys = self._keys(table)
        if len(keys) != 2 or any(key.referenced_table == table.name for key in keys):
            return None
        is_pair_unique = any(
            index.unique and set(index.columns) == {*keys[0].columns, *keys[1].columns}
            for index in table.indexes
        )
        if len(_own_columns(table, keys)) > (_MOST_OWN_COLUMNS_IN_A_JUNCTION if is_pair_unique else 0):
            return None
        return keys[1] if keys[0] == near else keys[0]


def _flatten_if_only_a_name(draft: Draft, table: Table, keys: Sequence[ForeignKey]) -> None:
    """As tags are."""
    names = [
        name
        for name in draft.fields
        if name in _own_columns(table, keys) and not _BOOKKEEPING.fullmatch(snake_case(name))
    ]
    is_bare = not keys and draft.junction is not None and not draft.junction.fields
    if (
        is_bare
        and len(names) == 1
        and (table.columns[names[0]].kind is Kind.TEXT or draft.types.get(names[0]) == "text")
    ):
        draft.fields, draft.pluck = names, names[0]


def _own_columns(table: Table, keys: Sequence[ForeignKey]) -> set[str]:
    """Those that are not keys."""
    linking = {name for key in keys for name in key.columns}
    return table.columns.keys() - linking - {column.name for column in table.primary_key}


def _pairs(key: ForeignKey) -> dict[str, str]:
    return dict(zip(key.columns, key.referenced_columns, strict=True))


def _role(key: ForeignKey) -> str:
    return re.sub(r"^id_|_(id|code|key)$", "", snake_case(key.columns[0]))


def _unused(name: str, taken: Sequence[str]) -> str:
    candidates = (name, f"{name}_record", *(f"{name}_{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate not in taken)
