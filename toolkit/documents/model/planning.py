"""Lay an entity's config over the real tables, giving its tree."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from toolkit.config import AncestorsConfig, EntityConfig, JunctionConfig, NodeConfig, RelationConfig
from toolkit.database.catalog import Catalog
from toolkit.database.tables import Table
from toolkit.documents.model.expression import Expression
from toolkit.documents.model.fields import plan_field
from toolkit.documents.model.joins import is_joinable, plan_hierarchy, plan_join, readable_column
from toolkit.documents.model.key import RootKey
from toolkit.documents.model.outputs import outputs
from toolkit.documents.model.tree import Node, Ordering, Shape
from toolkit.errors import BrokenEntity, did_you_mean

ENGINE_FIELDS = {"_id", "_index", "_source", "_routing", "_version", "_seq_no", "_ignored", "_field_names"}

Types = Mapping[str, str]


def root_key(table: Table, declared: str | tuple[str, ...] = ()) -> RootKey:
    names = (declared,) if isinstance(declared, str) else declared
    columns = tuple(readable_column(table, name) for name in dict.fromkeys(names)) or table.primary_key
    if not columns:
        raise BrokenEntity(f"{table.name} needs a primary key, or a `key` that names unique columns.")
    for column in columns:
        if not is_joinable(column):
            raise BrokenEntity(
                f"{column.name} ({column.declared_type}) cannot be part of an _id. Set `key` to other unique columns."
            )
        if column.nullable:
            raise BrokenEntity(
                f"{table.name}.{column.name} can be NULL, so it cannot name a document. Make it NOT NULL."
            )
    if not table.is_unique(columns):
        raise BrokenEntity(
            f"two rows of {table.name} could share a {', '.join(names)}. Add a unique index, or more columns."
        )
    return RootKey(columns)


def plan_tree(name: str, config: EntityConfig, catalog: Catalog) -> Node:
    place = f"entity.{name}"
    root = _node(name, config, catalog, place, {})
    with _at(f"{place}.key" if config.key else f"{place}.table"):
        root = replace(root, key=root_key(root.table, config.key).columns)
    if root.is_aggregate:
        raise BrokenEntity(
            f"{place}.fields: an aggregate goes in a `one` relation, on the table whose rows it counts."
        )
    reserved = ENGINE_FIELDS.intersection(_checked_names(root, config, place))
    if reserved:
        raise BrokenEntity(f"{place}: the search engine keeps the field name {min(reserved)!r} for itself.")
    return root


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except BrokenEntity as error:
        raise BrokenEntity(f"{place}: {error}") from None


def _node(name: str, config: NodeConfig, catalog: Catalog, place: str, types_from_above: Types) -> Node:
    types = {**types_from_above, **config.types}
    with _at(f"{place}.table"):
        table = catalog.table(config.table)
    with _at(f"{place}.fields"):
        fields = tuple(plan_field(written, table, types, catalog) for written in dict.fromkeys(config.fields))
    with _at(f"{place}.where"):
        where = _condition(table, config.where)
    with _at(f"{place}.order_by"):
        order_by = _orderings(table, getattr(config, "order_by", ()))
    with _at(f"{place}.ancestors"):
        ancestors = getattr(config, "ancestors", None)
        hierarchy = plan_hierarchy(table, ancestors) if ancestors else None
    relations = tuple(
        _relation(
            relation_name, relation, table, kind == "many", catalog, f"{place}.{kind}.{relation_name}", types
        )
        for kind, named in (("one", config.one), ("many", config.many))
        for relation_name, relation in named.items()
    )
    has_relations = isinstance(ancestors, AncestorsConfig) and ancestors.relations
    return Node(
        name,
        table,
        fields,
        where,
        order_by,
        relations,
        hierarchy=hierarchy,
        ancestors_have_relations=has_relations,
    )


def _relation(
    name: str,
    config: RelationConfig,
    parent: Table,
    many: bool,
    catalog: Catalog,
    place: str,
    parents_types: Types,
) -> Node:
    shape = Shape(
        many,
        config.inline,
        config.pluck,
        config.key_by,
        is_nested=parents_types.get(name) == "nested" and not config.inline,
    )
    with _at(place):
        types = _types_passed_down(name, shape, parents_types)
    node = _node(name, config, catalog, place, types)
    if config.through is None:
        with _at(f"{place}.on"):
            node = replace(node, join=plan_join(parent, node.table, config.on, child_refers=many))
    elif config.on:
        raise BrokenEntity(f"{place}.on: with `through`, give the joins as through.parent and through.child.")
    else:
        node = _junction(node, config.through, parent, catalog, f"{place}.through", {**types, **config.types})
    with _at(f"{place}.when"):
        node = replace(node, shape=shape, when=_condition(parent, config.when), require=config.require)
    names = _checked_names(node, config, place)
    for key, chosen in (("pluck", shape.pluck), ("key_by", shape.key_by)):
        if chosen is not None and chosen not in names:
            raise BrokenEntity(
                f"{place}.{key}: its items have no field {chosen!r}. Add it to `fields`. {did_you_mean(chosen, names)}"
            )
    if shape.key_by and dict(outputs(node))[shape.key_by].get("type", "object") in (
        "object",
        "nested",
        "flat_object",
        "geo_point",
    ):
        raise BrokenEntity(
            f"{place}.key_by: {shape.key_by} is not a plain value, so it cannot be a key. Pluck or inline one."
        )
    if node.is_aggregate:
        with _at(place):
            _check_aggregate(node)
    return node


def _types_passed_down(name: str, shape: Shape, parents_types: Types) -> Types:
    """A type is set where its name appears in the document, and applied where the value is read."""
    if shape.inline:
        return parents_types
    type_name = parents_types.get(name)
    if type_name is None:
        return {}
    if shape.pluck and not shape.key_by:
        return {shape.pluck: type_name}
    if type_name == "object" or (type_name == "nested" and not shape.key_by):
        return {}
    raise BrokenEntity(
        f"it gives objects, which cannot have the type {type_name}. Set `types` inside it, for its own fields."
    )


def _junction(
    target: Node, config: JunctionConfig, parent: Table, catalog: Catalog, place: str, types: Types
) -> Node:
    junction = _node(target.name, config, catalog, place, types if config.inline else {})
    _checked_names(junction, config, place)
    if junction.is_aggregate:
        raise BrokenEntity(
            f"{place}.fields: to aggregate a junction's own rows, name it as the relation's `table`."
        )
    with _at(f"{place}.parent"):
        near = plan_join(parent, junction.table, config.parent, child_refers=True)
    with _at(f"{place}.child"):
        far = plan_join(junction.table, target.table, config.child, child_refers=False)
    return replace(junction, join=near, target=replace(target, join=far), inlines_link=config.inline)


def _checked_names(node: Node, config: NodeConfig, place: str) -> list[str]:
    names = [name for name, _ in outputs(node)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise BrokenEntity(
            f"{place}: the document would have two fields named {repeated[0]!r}. Rename one with AS, or drop it."
        )
    unknown = [name for name in config.types if name not in names]
    if unknown:
        raise BrokenEntity(
            f"{place}.types: there is no field {unknown[0]!r} here. {did_you_mean(unknown[0], names)}"
        )
    return names


def _check_aggregate(node: Node) -> None:
    counted = node.target or node
    plain = [field.name for field in counted.fields if not field.is_aggregate and field.reads]
    if plain:
        raise BrokenEntity(
            f"{plain[0]} is no aggregate, and stands beside one. Give it a relation of its own."
        )
    if node.shape.many or node.shape.key_by:
        raise BrokenEntity(
            "aggregates give one object for all the rows. Put them in a `one`, with no key_by."
        )
    if len(outputs(node)) > len(counted.fields) or counted.order_by:
        raise BrokenEntity(
            "aggregates cannot have other fields, ancestors or an order beside them. Remove those."
        )


def _condition(table: Table, text: str | None) -> Expression | None:
    if not text:
        return None
    # sqlglot is slow to import, and many configs have no SQL of their own.
    from toolkit.documents.model.parsing import parse_condition

    return parse_condition(text, table)


def _orderings(table: Table, written: str | tuple[str, ...]) -> tuple[Ordering, ...]:
    terms = [term.strip() for term in written.split(",")] if isinstance(written, str) else written
    orderings = []
    for term in terms:
        directed = None if term in table.columns else re.fullmatch(r"(?i)(.+?)\s+(asc|desc)", term)
        name, direction = directed.groups() if directed else (term, "asc")
        orderings.append(Ordering(readable_column(table, name), direction.lower() == "desc"))
    return tuple(orderings)
