"""Lay an entity's config over the real tables, giving its tree."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from toolkit.config import EntityConfig, JunctionConfig, NodeConfig, RelationConfig
from toolkit.database.catalog import Catalog
from toolkit.database.tables import Column, Kind, Table
from toolkit.documents.model.tree import ANCESTORS, LINK, Condition, Join, Node, Ordering
from toolkit.errors import BrokenEntity, did_you_mean

_KEY_KINDS = (Kind.INTEGER, Kind.TEXT, Kind.OTHER)
# Their text form is inexact or depends on the session, so they cannot travel through the outbox.
_UNJOINABLE_KINDS = (Kind.FLOAT, Kind.DOUBLE, Kind.TIMESTAMP, Kind.JSON, Kind.SET, Kind.VECTOR)
ENGINE_FIELDS = {"_id", "_index", "_source", "_routing", "_version", "_seq_no", "_ignored", "_field_names"}


def root_key(table: Table) -> Column:
    if len(table.primary_key) != 1 or table.primary_key[0].kind not in _KEY_KINDS:
        raise BrokenEntity(f"{table.name} needs a primary key of one integer or text column.")
    return table.primary_key[0]


def is_joinable(column: Column) -> bool:
    return column.kind not in _UNJOINABLE_KINDS


def plan_tree(name: str, config: EntityConfig, catalog: Catalog) -> Node:
    place = f"entity.{name}"
    root = _node(name, config, catalog, place)
    with _at(f"{place}.table"):
        root_key(root.table)
    reserved = ENGINE_FIELDS.intersection([*config.fields, *config.one, *config.many])
    if reserved:
        raise BrokenEntity(f"{place}: OpenSearch keeps the field name {min(reserved)!r} for itself.")
    return root


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except BrokenEntity as error:
        raise BrokenEntity(f"{place}: {error}") from None


def _node(name: str, config: NodeConfig, catalog: Catalog, place: str) -> Node:
    with _at(f"{place}.table"):
        table = catalog.table(config.table)
    with _at(f"{place}.fields"):
        fields = tuple(_column(table, field) for field in dict.fromkeys(config.fields))
    with _at(f"{place}.where"):
        where = _condition(table, config.where) if config.where else None
    with _at(f"{place}.order_by"):
        order_by = _orderings(table, getattr(config, "order_by", ()))
    with _at(f"{place}.ancestors"):
        ancestors = getattr(config, "ancestors", None)
        hierarchy = _hierarchy(table, ancestors) if ancestors else None
    relations = tuple(
        _relation(relation_name, relation, table, kind == "many", catalog, f"{place}.{kind}.{relation_name}")
        for kind, named in (("one", config.one), ("many", config.many))
        for relation_name, relation in named.items()
    )
    node = Node(name, table, fields, where, order_by, relations, hierarchy=hierarchy)
    _refuse_repeated_names(node, place)
    return node


def _relation(
    name: str, config: RelationConfig, parent: Table, many: bool, catalog: Catalog, place: str
) -> Node:
    node = _node(name, config, catalog, place)
    if config.through is None:
        with _at(f"{place}.on"):
            return replace(node, many=many, join=_join(parent, node.table, config.on, child_refers=many))
    if config.on:
        raise BrokenEntity(f"{place}.on: with `through`, give the joins as through.parent and through.child.")
    return replace(_junction(node, config.through, parent, catalog, place), many=many)


def _junction(target: Node, config: JunctionConfig, parent: Table, catalog: Catalog, place: str) -> Node:
    junction = _node(target.name, config, catalog, f"{place}.through")
    if junction.fields or junction.relations:
        _refuse_repeated_names(target, place, LINK)
    with _at(f"{place}.through.parent"):
        near = _join(parent, junction.table, config.parent, child_refers=True)
    with _at(f"{place}.through.child"):
        far = _join(junction.table, target.table, config.child, child_refers=False)
    return replace(junction, join=near, target=replace(target, join=far))


def _refuse_repeated_names(node: Node, place: str, *added: str) -> None:
    names = [field.name for field in node.fields] + [relation.name for relation in node.relations]
    names += [*added, *([ANCESTORS] if node.hierarchy else [])]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise BrokenEntity(
            f"{place}: the document would have two fields named {repeated[0]!r}. Rename or drop one."
        )


def _column(table: Table, name: str) -> Column:
    if name not in table.columns:
        raise BrokenEntity(f"{table.name} has no column {name!r}. {did_you_mean(name, table.columns)}")
    column = table.columns[name]
    if column.is_volatile:
        raise BrokenEntity(
            f"{table.name}.{column.name} is computed from the clock, the session or chance, so it can change "
            "with no write to its row. Index the columns that it reads, and filter when you search."
        )
    return column


def _condition(table: Table, where: str) -> Condition:
    # sqlglot is slow to import, and many configs have no `where`.
    from toolkit.documents.model.conditions import column_mentions

    parts: list[str | Column] = ["("]
    position = 0
    for mention in column_mentions(where, table.name):
        (name,) = table.spell((mention.name,))
        parts += [where[position : mention.start], _column(table, name)]
        position = mention.end
    return Condition(f"({where})", (*parts, f"{where[position:]})"))


def _orderings(table: Table, written: str | tuple[str, ...]) -> tuple[Ordering, ...]:
    terms = [term.strip() for term in written.split(",")] if isinstance(written, str) else written
    orderings = []
    for term in terms:
        directed = None if term in table.columns else re.fullmatch(r"(?i)(.+?)\s+(asc|desc)", term)
        name, direction = directed.groups() if directed else (term, "asc")
        orderings.append(Ordering(_column(table, name), direction.lower() == "desc"))
    return tuple(orderings)


def _hierarchy(table: Table, parent_column: str) -> Join:
    parent = _column(table, parent_column)
    for on in _foreign_key_pairs(table, table):
        if list(on) == [parent_column]:
            return _explicit_join(table, table, on)
    if len(table.primary_key) != 1:
        raise BrokenEntity(f"{table.name} needs a one-column primary key for {parent_column} to name.")
    (key,) = table.primary_key
    if (parent.collation is None) != (key.collation is None):
        # The server would read the text as a number, so that the path '0002' named the row 2.
        raise BrokenEntity(
            f"cannot join {parent.name} ({parent.declared_type}) to {key.name} ({key.declared_type}). "
            "Name the column that holds the parent's key."
        )
    return _explicit_join(table, table, {parent_column: key.name})


def _join(parent: Table, child: Table, on: dict[str, str] | None, *, child_refers: bool) -> Join:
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
        tuple(_column(parent, name) for name in on), tuple(_column(child, name) for name in on.values())
    )
    for left, right in zip(join.parent, join.child, strict=True):
        one_is_binary = (left.kind is Kind.BINARY) != (right.kind is Kind.BINARY)
        if one_is_binary or not (is_joinable(left) and is_joinable(right)):
            raise BrokenEntity(
                f"cannot join {left.name} ({left.declared_type}) to {right.name} ({right.declared_type})."
            )
    return join
