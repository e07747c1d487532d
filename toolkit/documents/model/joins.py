"""The columns that a config names, and the joins between them."""

from dataclasses import dataclass

from toolkit.config import AncestorsConfig
from toolkit.database.sql import all_of
from toolkit.database.tables import Column, Kind, Table
from toolkit.errors import BrokenEntity, did_you_mean


@dataclass(frozen=True)
class Join:
    """Equal columns, pair by pair. Text compares by the child's collation."""

    parent: tuple[Column, ...]
    child: tuple[Column, ...]

    def between(self, parent_alias: str, child_alias: str) -> str:
        return all_of(
            f"{child.of(child_alias)} = {child.comparable(parent, parent.of(parent_alias))}"
            for parent, child in zip(self.parent, self.child, strict=True)
        )


def is_joinable(column: Column) -> bool:
    return column.kind not in column.dialect.unjoinable_kinds


def readable_column(table: Table, name: str) -> Column:
    if name not in table.columns:
        raise BrokenEntity(f"{table.name} has no column {name!r}. {did_you_mean(name, table.columns)}")
    column = table.columns[name]
    if column.is_volatile:
        raise BrokenEntity(
            f"{table.name}.{column.name} is computed from the clock, the session or chance, so it can change "
            "with no write to its row. Index the columns that it reads, and filter when you search."
        )
    return column


def plan_hierarchy(table: Table, declared: str | AncestorsConfig) -> Join:
    if isinstance(declared, AncestorsConfig):
        return _explicit_join(table, table, declared.on)
    parent_column = declared
    parent = readable_column(table, parent_column)
    for on in _foreign_key_pairs(table, table):
        if list(on) == [parent_column]:
            return _explicit_join(table, table, on)
    if len(table.primary_key) != 1:
        raise BrokenEntity(
            f"{table.name} needs a one-column primary key for {parent_column} to name. "
            f'Name another column with: ancestors = {{ on = {{ {parent_column} = "column" }} }}'
        )
    (key,) = table.primary_key
    if (parent.collation is None) != (key.collation is None):
        # The server would read the text as a number, so that the path '0002' named the row 2.
        raise BrokenEntity(
            f"cannot join {parent.name} ({parent.declared_type}) to {key.name} ({key.declared_type}). "
            "Name the column that holds the parent's key."
        )
    return _explicit_join(table, table, {parent_column: key.name})


def plan_join(parent: Table, child: Table, on: dict[str, str] | None, *, child_refers: bool) -> Join:
    """With no `on`, a foreign key decides; one in the relation's usual direction comes first."""
    if on:
        return _explicit_join(parent, child, on)
    downward = _foreign_key_pairs(parent, child)
    upward = [{right: left for left, right in pairs.items()} for pairs in _foreign_key_pairs(child, parent)]
    candidates = (upward or downward) if child_refers else (downward or upward)
    if len(candidates) == 1:
        return _explicit_join(parent, child, candidates[0])
    choices = " or ".join(
        "{ " + ", ".join(f'{left} = "{right}"' for left, right in pairs.items()) + " }"
        for pairs in candidates or [{f"{parent.name}_column": f"{child.name}_column"}]
    )
    count = "several foreign keys join" if candidates else "no foreign key joins"
    raise BrokenEntity(f"{count} {parent.name} and {child.name}. Set it to {choices}.")


def _foreign_key_pairs(referring: Table, referenced: Table) -> list[dict[str, str]]:
    distinct = dict.fromkeys(
        tuple(zip(key.columns, referenced.spell(key.referenced_columns), strict=True))
        for key in referring.foreign_keys
        if key.referenced_table == referenced.name and key.referenced_database is None
    )
    return [dict(pairs) for pairs in distinct]


def _explicit_join(parent: Table, child: Table, on: dict[str, str]) -> Join:
    join = Join(
        tuple(readable_column(parent, name) for name in on),
        tuple(readable_column(child, name) for name in on.values()),
    )
    for left, right in zip(join.parent, join.child, strict=True):
        one_is_binary = (left.kind is Kind.BINARY) != (right.kind is Kind.BINARY)
        if one_is_binary or not (is_joinable(left) and is_joinable(right)):
            raise BrokenEntity(
                f"cannot join {left.name} ({left.declared_type}) to {right.name} ({right.declared_type})."
            )
    return join
