"""Relations that the names of columns suggest, for a schema that declares no foreign keys."""

import re
from collections.abc import Iterator

from toolkit.database.catalog import Catalog
from toolkit.database.tables import Column, ForeignKey, Table
from toolkit.operations.scaffold.names import singular, snake_case


def likely_keys(catalog: Catalog) -> list[ForeignKey]:
    names = [name for name in catalog.table_names if not name.startswith("reindex_")]
    # As wp_ is in WordPress.
    prefixes = {"".join(name.lower().partition("_")[:2]) for name in names}
    prefix = prefixes.pop() if len(prefixes) == 1 and len(names) > 1 else ""
    tables = list(map(catalog.table, names))
    by_subject = {
        singular(snake_case(table.name[len(prefix) :])): table
        for table in tables
        if len(table.primary_key) == 1
    }
    keys = []
    for table in tables:
        for column in table.columns.values():
            target = next(
                (by_subject[subject] for subject in _subjects(column) if subject in by_subject), None
            )
            if target and _could_refer(table, column, target):
                keys.append(
                    ForeignKey(table.name, (column.name,), target.name, (target.primary_key[0].name,), "", "")
                )
    return keys


def _subjects(column: Column) -> Iterator[str]:
    """For comment_post_id: comment_post, then post."""
    named = re.fullmatch(r"id_(.+)|(.+)_id", snake_case(column.name))
    words = (named[1] or named[2]).split("_") if named else []
    yield from ("_".join(words[start:]) for start in range(len(words)))


def _could_refer(table: Table, column: Column, target: Table) -> bool:
    return table is not target and column.kind is target.primary_key[0].kind
