"""Which of a node's rows are kept: those that pass its `where`, and whose relations meet their `require`."""

from toolkit.database.sql import all_of
from toolkit.documents.model.tree import Node


def row_filter(node: Node, now: str | None = None, alias: str | None = None, depth: int = 0) -> str | None:
    """For a query that reads the table under its own name, unless `alias` gives another."""
    tests = [node.where.of(alias, now)] if node.where else []
    tests += [
        requirement(node, relation, now, alias, depth) for relation in node.relations if relation.require
    ]
    return all_of(tests) if tests else None


def requirement(
    node: Node, relation: Node, now: str | None = None, alias: str | None = None, depth: int = 0
) -> str:
    applies = f"{relation.when.of(alias, now)} IS TRUE" if relation.when else None
    has_some = all_of([applies, _exists(relation, now, alias or node.table.alias, depth + 1)])
    return has_some if relation.require == "some" else f"NOT ({has_some})"


def _exists(node: Node, now: str | None, above: str, depth: int) -> str:
    assert node.join, "only the root has no join"
    alias = f"reindex_required_{depth}"
    has_target = _exists(node.target, now, alias, depth + 1) if node.target else None
    tests = all_of([node.join.between(above, alias), row_filter(node, now, alias, depth), has_target])
    return f"EXISTS (SELECT 1 FROM {node.table.sql} AS {alias} WHERE {tests})"
