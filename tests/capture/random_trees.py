"""Seeded random configs over the schemas that random_world.py makes. They draw every key of the language."""

from itertools import count

import tomli_w

CONDITIONS = [
    "shown = 1",
    "shown = 1",
    "place < ${limit}",
    "due <= NOW()",
    "shown <> 0 OR NOW() - INTERVAL 1 DAY < due",
]
EXPRESSIONS = {
    "label": None,
    "place": "keyword",
    "place + 1": None,
    "shown > 0": "boolean",
    "CONCAT(label, place)": "keyword",
}
AGGREGATES = ["COUNT(*)", "SUM(place)", "MAX(place) > 0", "COUNT(DISTINCT place)", "MIN(due)"]
PYTHON = """
def drop_some(document):
    return None if document["label"] == "" else document
"""


def random_config(random, tables):
    """Its transform is in `PYTHON`, which goes into trees.py."""
    roots = [table for table in tables if not table.is_junction]
    trees, entities = _Trees(random, tables), {}
    for number in range(random.randint(1, 2)):
        tree = trees.node(random.choice(roots), depth=3)
        tree["fields"] += ["id", "label"]
        tree |= {"index": f"$e{number}_${{limit}}", "for_each": {"limit": random.choice([[2], [2], [1, 2]])}}
        if random.random() < 0.4:
            tree["key"] = random.choice([["zone", "slot"], ["slot", "id"]])
        if random.random() < 0.2:
            tree["transform"] = "trees:drop_some"
        entities[f"e{number}"] = tree
    return tomli_w.dumps({"entity": entities})


class _Trees:
    """Every field has a name of its own, so that any relation can be inlined."""

    def __init__(self, random, tables):
        self._random, self._tables, self._numbers = random, tables, count()

    def node(self, table, depth, *, may_have_ancestors=True):
        random = self._random
        node = {"table": table.name, "fields": [], "types": {}}
        for expression in random.sample(sorted(EXPRESSIONS), random.randint(1, 2)):
            name = self._name()
            node["fields"].append(f"{expression} AS {name}")
            if EXPRESSIONS[expression] and random.random() < 0.6:
                node["types"][name] = EXPRESSIONS[expression]
        self._maybe(node, 0.3, "where", CONDITIONS)
        parents = [column for column, target in table.links.items() if target is table]
        if parents and may_have_ancestors and random.random() < 0.6:
            parent = random.choice(parents)
            node["ancestors"] = random.choice([parent, {"on": {parent: "id"}, "relations": True}])
        elif may_have_ancestors and random.random() < 0.05:
            node["ancestors"] = {"on": {"place": "slot", "zone": "zone"}, "relations": random.random() < 0.5}
        edges = [(target, {column: "id"}) for column, target in table.links.items()]
        edges += [
            (other, {"id": column})
            for other in self._tables
            for column, to in other.links.items()
            if to is table
        ]
        edges += [(table, {"slot": "slot", "zone": "zone"})] * (random.random() < 0.1)
        for other, on in random.sample(edges, min(len(edges), random.randint(depth // 2, depth))):
            self._add_relation(node, other, on, depth - 1)
        return node

    def _add_relation(self, parent, table, on, depth):
        random, name = self._random, self._name()
        is_aggregate = random.random() < 0.2
        kind = "many" if "id" in on and not is_aggregate and random.random() < 0.7 else "one"
        is_inlined = kind == "one" and random.random() < 0.4
        far = "far" if on.get("id") == "near" else "near"
        items = table.links[far] if table.is_junction else table
        if is_aggregate:
            relation = {
                "table": items.name,
                "fields": [f"{each} AS {self._name()}" for each in random.sample(AGGREGATES, 2)],
            }
            self._maybe(relation, 0.3, "where", CONDITIONS)
        else:
            relation = self.node(items, depth, may_have_ancestors=not is_inlined)
            self._maybe(relation, 0.4, "order_by", ["place", "place desc"])
        if table.is_junction:
            relation["through"] = self._junction(
                table, on, far, has_fields=not is_aggregate, is_inlined=is_inlined
            )
        else:
            relation["on"] = on
        self._maybe(relation, 0.2, "when", CONDITIONS)
        self._maybe(relation, 0.2, "require", ["some", "some", "none"])
        if is_inlined:
            relation["inline"] = True
        else:
            self._maybe(relation, 0.3, "pluck", _plain_names(relation))
            self._maybe(relation, 0 if is_aggregate else 0.25, "key_by", _plain_names(relation))
        if kind == "many" and not relation.keys() & {"pluck", "key_by"} and random.random() < 0.2:
            parent["types"][name] = "nested"
        parent.setdefault(kind, {})[name] = relation

    def _junction(self, table, on, far, *, has_fields, is_inlined):
        junction = {"table": table.name, "parent": on, "child": {far: "id"}}
        self._maybe(junction, 0.4, "where", CONDITIONS)
        if has_fields:
            self._maybe(junction, 0.4, "fields", [[f"label AS {self._name()}"]])
            self._maybe(junction, 0.4, "order_by", ["place"])
            # Two links that were inlined into one item would share the name `link`.
            self._maybe(junction, 1 if is_inlined else 0.5, "inline", [True])
        return junction

    def _maybe(self, section, chance, key, choices):
        if self._random.random() < chance:
            section[key] = self._random.choice(choices)

    def _name(self):
        return f"f{next(self._numbers)}"


def _plain_names(relation):
    """Its own fields, and those that were inlined into its items."""
    inlined = [
        each
        for each in (*relation.get("one", {}).values(), relation.get("through", {}))
        if each.get("inline")
    ]
    own = [field.rpartition(" ")[2] for field in relation.get("fields", [])]
    return own + [name for each in inlined for name in _plain_names(each)]
