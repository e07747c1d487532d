"""The application's tables, as the entities read them."""

from collections.abc import Iterable, Iterator

from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.database.sql import row_of
from toolkit.database.tables import Column, Table
from toolkit.documents.entity import Entity
from toolkit.documents.model.tree import routes
from toolkit.documents.steps.vectors import Vector, checked
from toolkit.errors import BrokenEntity, describe
from toolkit.operations.doctor.check import Check
from toolkit.operations.doctor.database import transactional
from toolkit.terminal import counted

_TRIAL_DOCUMENTS = 20


def trial_build(session: Session, entity: Entity) -> Check:
    try:
        with session.snapshot():
            ids = next(entity.keys.pages(session, _TRIAL_DOCUMENTS), [])
            failed = entity.build(session, ids).failed
    except QueryError as error:
        raise BrokenEntity(f"entity.{entity.name}: {error.server_message}.") from None
    name = f"entity {entity.name}"
    if failed:
        document_id, reason = next(iter(failed.items()))
        return Check(
            name, "problem", f"id {document_id} {reason}", "Mend the row, the builder or the transform."
        )
    return Check(name, "ok", f"Built {counted(len(ids), 'document')} as a trial.")


def trial_embedding(entity_name: str, vector: Vector) -> Check:
    name = f"vector {entity_name}.{vector.name}"
    try:
        numbers = checked(vector.embedder.embed_query("trial"), vector.embedder.dimensions)
    except Exception as error:
        return Check(
            name,
            "problem",
            f"A word cannot be embedded: {describe(error)}",
            "Mend the embedder, or `dimensions`.",
        )
    return Check(name, "ok", f"Embedded a word as {len(numbers)} numbers.")


def tables(entities: Iterable[Entity]) -> Iterator[Check]:
    for entity in entities:
        for *above, node in routes(entity.root):
            yield from transactional("source tables", node.table)
            if node.join:
                # A build goes down a join, and a cascade comes back up it.
                yield from _indexed(node.table, node.join.child)
                yield from _indexed(above[-1].table, node.join.parent)
            if node.hierarchy:
                yield from _indexed(node.table, node.hierarchy.parent)
                yield from _indexed(node.table, node.hierarchy.child)
            for moment in node.moments:
                yield from _indexed(
                    node.table, (moment.column,), "The condition on NOW() on", "each look at the clock"
                )


def _indexed(
    table: Table, columns: tuple[Column, ...], use: str = "The join on", when: str = "every batch"
) -> Iterator[Check]:
    names = [column.name for column in columns]
    if not any(index.columns and index.columns[0] in names for index in table.indexes):
        detail = f"{use} {table.name} {row_of(names)} has no index, so {when} scans that table."
        yield Check("source tables", "warning", detail, table.dialect.add_index_sql(table, columns))
