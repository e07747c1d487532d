"""An entity's config with its tables looked up and its joins spelled out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import sqlglot

from toolkit.config import NodeConfig, RelationConfig
from toolkit.errors import ConfigError
from toolkit.harness.checker.schema import Table
from toolkit.harness.sql import quoted


@dataclass(eq=False)
class Part:
    """One table's place in a document."""

    config: NodeConfig
    table: Table
    above: Part | None = None
    on: dict[str, str] = field(default_factory=dict)
    """The column of the part above, to this part's column."""
    many: bool = False
    relations: dict[str, Part] = field(default_factory=dict)
    target: Part | None = None
    """Set on a junction."""
    upward: dict[str, str] = field(default_factory=dict)
    """With `ancestors`: the parent column, to the column that it names."""

    @property
    def below(self) -> list[Part]:
        return [*self.relations.values(), *([self.target] if self.target else [])]

    def walk(self) -> Iterator[Part]:
        yield self
        for part in self.below:
            yield from part.walk()

    @property
    def order_by(self) -> list[tuple[str, str]]:
        """Columns and their directions."""
        written = getattr(self.config, "order_by", ())
        terms = []
        for term in map(str.strip, written.split(",") if isinstance(written, str) else written):
            name, direction = (term, "ASC") if term in self.table.columns else term.rsplit(None, 1)
            terms.append((name, direction))
        return terms

    @property
    def filter_columns(self) -> list[str]:
        condition = sqlglot.parse_one(self.config.where or "TRUE", read="mysql")
        by_folded_name = {name.lower(): name for name in self.table.columns}
        return [by_folded_name[named.name.lower()] for named in condition.find_all(sqlglot.exp.Column)]

    @property
    def outward_columns(self) -> list[str]:
        """Those that lead from a row to its ancestors and its relations."""
        return [*self.upward, *self.upward.values(), *(name for part in self.below for name in part.on)]

    @property
    def columns_used(self) -> list[str]:
        used = [
            *self.table.primary_key,
            *self.on.values(),
            *self.config.fields,
            *self.filter_columns,
            *(name for name, _ in self.order_by),
            *self.outward_columns,
        ]
        return list(dict.fromkeys(used))


def shape_of(config: NodeConfig, tables: dict[str, Table]) -> Part:
    table = tables[config.table]
    part = Part(config, table)
    parent_column = getattr(config, "ancestors", None)
    if parent_column:
        declared = [pairs for pairs in _references(table, table) if list(pairs) == [parent_column]]
        part.upward = declared[0] if declared else {parent_column: table.primary_key[0]}
    for many, relations in ((False, config.one), (True, config.many)):
        for name, relation in relations.items():
            part.relations[name] = _related(part, relation, many, tables)
            part.relations[name].many = many
    return part


def _related(above: Part, config: RelationConfig, many: bool, tables: dict[str, Table]) -> Part:
    part = shape_of(config, tables)
    if config.through is None:
        return _hang(part, above, config.on, prefer_its_key=many)
    junction = _hang(shape_of(config.through, tables), above, config.through.parent, prefer_its_key=True)
    junction.target = _hang(part, junction, config.through.child, prefer_its_key=False)
    return junction


def _hang(part: Part, above: Part, on: dict[str, str] | None, *, prefer_its_key: bool) -> Part:
    to_it = _references(above.table, part.table)
    from_it = [dict(zip(each.values(), each, strict=True)) for each in _references(part.table, above.table)]
    choices = [on] if on else (from_it or to_it) if prefer_its_key else (to_it or from_it)
    if not choices or any(choice != choices[0] for choice in choices):
        raise ConfigError(f"No single foreign key joins {above.table.name} and {part.table.name}. Set `on`.")
    part.above, part.on = above, choices[0]
    return part


def _references(referring: Table, referenced: Table) -> list[dict[str, str]]:
    return [key.pairs for key in referring.foreign_keys.values() if key.referenced_table == referenced.name]


def joined(part_table: Table, on: dict[str, str], above_alias: str, alias: str) -> str:
    """The join as SQL. Text compares by the collation of `part_table`'s column."""
    equalities = []
    for above_name, name in on.items():
        column, value = part_table.columns[name], f"{above_alias}.{quoted(above_name)}"
        if column.collation:
            value = f"CONVERT({value} USING {column.charset}) COLLATE {column.collation}"
        equalities.append(f"{alias}.{quoted(name)} = {value}")
    return " AND ".join(equalities)
