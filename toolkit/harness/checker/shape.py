"""An entity's config with its tables looked up and its joins spelled out."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

import sqlglot

from toolkit.config import AncestorsConfig, NodeConfig, RelationConfig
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
    rules: RelationConfig | None = None
    """How it appears in the part above. A junction has those of its relation, and the target has none."""
    types: dict[str, str] = field(default_factory=dict)
    """Its own, and those that the parts above give to its fields."""

    @cached_property
    def fields(self) -> dict[str, str]:
        """The SQL of each, by output name."""
        return dict(_named_sql(written, self.table) for written in self.config.fields)

    @property
    def key(self) -> list[str]:
        """Only for a root."""
        declared = getattr(self.config, "key", ())
        return [declared] if isinstance(declared, str) else list(declared) or self.table.primary_key

    @cached_property
    def is_aggregate(self) -> bool:
        fields = (self.target or self).fields.values()
        return any(_parsed(sql, self.table.flavour.grammar).find(sqlglot.exp.AggFunc) for sql in fields)

    @property
    def ancestors_have_relations(self) -> bool:
        return bool(getattr(getattr(self.config, "ancestors", None), "relations", False))

    @property
    def whens(self) -> dict[str, str]:
        """By relation, the condition on this part's row."""
        return {
            name: part.rules.when for name, part in self.relations.items() if part.rules and part.rules.when
        }

    def columns_in(self, sql: str) -> list[str]:
        by_folded_name = {name.lower(): name for name in self.table.columns}
        names = [
            named.name for named in _parsed(sql, self.table.flavour.grammar).find_all(sqlglot.exp.Column)
        ]
        return [name if name in self.table.columns else by_folded_name[name.lower()] for name in names]

    def column_behind(self, name: str) -> str | None:
        """The column that a field shows as it is, perhaps under another name."""
        return next((column for column in self.table.columns if quoted(column) == self.fields[name]), None)

    @property
    def field_columns(self) -> list[str]:
        return [column for sql in self.fields.values() for column in self.columns_in(sql)]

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
        conditions = [self.config.where or "TRUE", *self.whens.values()]
        return [column for condition in conditions for column in self.columns_in(condition)]

    @property
    def outward_columns(self) -> list[str]:
        """Those that lead from a row to its ancestors and its relations."""
        return [*self.upward, *self.upward.values(), *(name for part in self.below for name in part.on)]

    @property
    def columns_used(self) -> list[str]:
        used = [
            *self.table.primary_key,
            *self.on.values(),
            *(() if self.above else self.key),
            *self.field_columns,
            *self.filter_columns,
            *(name for name, _ in self.order_by),
            *self.outward_columns,
        ]
        return list(dict.fromkeys(used))


@cache
def _parsed(sql: str, grammar: str) -> sqlglot.exp.Expr:
    # A plain column comes in the harness's own quotes.
    grammar = "mysql" if sql.startswith("`") else grammar
    return sqlglot.parse_one(re.sub(r"(?i)\butc_timestamp\b(?!`)", "CURRENT_TIMESTAMP", sql), read=grammar)


def _named_sql(written: str, table: Table) -> tuple[str, str]:
    if written in table.columns:
        return written, quoted(written)
    *_, last = re.finditer(r"(?i)\sas\s", written)
    sql, name = written[: last.start()].strip(), written[last.end() :].strip().strip('`"')
    renamed = [column for column in table.columns if column.lower() == sql.strip('`"').lower()]
    return name, quoted(renamed[0]) if renamed else sql


def shape_of(config: NodeConfig, tables: dict[str, Table], types_from_above: Mapping[str, str] = {}) -> Part:
    table = tables[config.table]
    part = Part(config, table, types={**types_from_above, **config.types})
    ancestors = getattr(config, "ancestors", None)
    if isinstance(ancestors, AncestorsConfig):
        part.upward = ancestors.on
    elif ancestors:
        declared = [pairs for pairs in _references(table, table) if list(pairs) == [ancestors]]
        part.upward = declared[0] if declared else {ancestors: table.primary_key[0]}
    for many, relations in ((False, config.one), (True, config.many)):
        for name, relation in relations.items():
            types = part.types if relation.inline else {}
            if relation.pluck and not relation.key_by and name in part.types:
                types = {relation.pluck: part.types[name]}
            related = part.relations[name] = _related(part, relation, many, tables, types)
            related.many, related.rules = many, relation
    return part


def _related(
    above: Part, config: RelationConfig, many: bool, tables: dict[str, Table], types: Mapping[str, str]
) -> Part:
    part = shape_of(config, tables, types)
    if config.through is None:
        return _hang(part, above, config.on, prefer_its_key=many)
    junction = shape_of(config.through, tables, part.types if config.through.inline else {})
    _hang(junction, above, config.through.parent, prefer_its_key=True)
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
            value = part_table.flavour.collated(column, value)
        equalities.append(f"{alias}.{quoted(name)} = {value}")
    return " AND ".join(equalities)


def kept_rows(part: Part) -> str:
    """A derived table of the rows that pass its `where` and meet each `require`."""
    tests = [f"({part.config.where or 'TRUE'})"]
    for relation in part.relations.values():
        if relation.rules and relation.rules.require:
            has_some = f"({relation.rules.when or 'TRUE'}) IS TRUE AND {has_rows(relation, part.table.alias)}"
            tests.append(f"{'NOT' if relation.rules.require == 'none' else ''} ({has_some})")
    return f"(SELECT * FROM {part.table.sql} WHERE {' AND '.join(tests)})"


def has_rows(part: Part, above_alias: str) -> str:
    alias = f"{above_alias.strip('`')[-40:]}_below"
    tests = [joined(part.table, part.on, above_alias, quoted(alias))]
    tests += [has_rows(part.target, quoted(alias))] if part.target else []
    return f"EXISTS (SELECT 1 FROM {kept_rows(part)} AS {quoted(alias)} WHERE {' AND '.join(tests)})"
