"""Why is this document wrong?"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.filters import requirement
from toolkit.documents.model.ids import Id
from toolkit.documents.model.tree import Node
from toolkit.documents.steps.vectors import detach
from toolkit.operations.reconcile.confirm import Confirmed, look_until_steady
from toolkit.operations.reconcile.coverage import Cover, documents_named, scheduled_covers
from toolkit.operations.reconcile.difference import (
    ABSENT,
    Difference,
    difference,
    field_differences,
    innermost_differences,
    parse_exactly,
)
from toolkit.operations.reconcile.report import Coverage
from toolkit.operations.reconcile.scope import document_id
from toolkit.outbox.note_codec import NoteCodec
from toolkit.outbox.reports.ages import age_of
from toolkit.outbox.reports.display import row_as_json
from toolkit.outbox.reports.mentions import finished_candidates, rows_by_id, status_of, unfinished_candidates
from toolkit.outbox.rows import PARKED, WAITING, OutboxRow
from toolkit.search.client import SearchClient
from toolkit.search.reading import fetch

_ROWS_SHOWN = 10


@dataclass
class Explanation:
    entity_type: str
    id: Id
    index: str
    state: str = "in_step"
    """Or missing, stale or orphaned."""
    coverage: Coverage | None = None
    built: Any = None
    why_not_built: str | None = None
    cannot_be_built: bool = False
    """As opposed to rightly having no document."""
    indexed: Any = None
    version: int | None = None
    differences: list[dict[str, Any]] = field(default_factory=list)
    """Each has its `field`, and the `built` and `indexed` values where there are any."""
    outbox: list[dict[str, Any]] = field(default_factory=list)
    """The latest waiting, parked and finished rows that concern it."""
    is_due: bool = False
    """A moment in one of its conditions has passed, and no poller has queued it yet."""


def explain(deployment: Deployment, session: Session, entity: Entity, given: str) -> Explanation:
    index = deployment.indexes.require(entity.index).name
    subject = _subject(deployment, session, entity, index, given)
    stories: list[Explanation] = []

    def look(_: list[Id]) -> list[tuple[Confirmed, int | None]]:
        story, found = _look(deployment.search, session, entity, index, subject)
        stories.append(story)
        return [(Confirmed(subject, found, _cover(story)), story.version)] if found else []

    (before,) = fetch(deployment.search, index, [subject])
    confirmed = next(look_until_steady(session, {subject: before.version}, look), None)
    story = stories[-1]
    if confirmed:
        story.state, story.coverage = confirmed.difference.kind, confirmed.cover.coverage
    return story


def _look(
    client: SearchClient, session: Session, entity: Entity, index: str, subject: Id
) -> tuple[Explanation, Difference | None]:
    story = Explanation(entity.name, subject, index)
    with session.snapshot():
        built = entity.build(session, [subject])
        (stored,) = fetch(client, index, [subject])
        source = built.sources.get(subject)
        if not source:
            story.why_not_built = built.failed.get(subject) or _absence(session, entity, subject)
        story.cannot_be_built = subject in built.failed
        story.outbox = _history(session, entity, subject)
        story.is_due = bool(scheduled_covers(session, entity, [subject], math.inf))
    indexed, wrong_vectors = stored.source, list[str]()
    if indexed and subject in built.passages:
        indexed, wrong_vectors = detach(indexed, built.passages[subject])
    story.built, story.indexed, story.version = _shown(source), _shown(indexed), stored.version
    if source and stored.source:
        story.differences = [
            {"field": path}
            | {side: value for side, value in (("built", ours), ("indexed", theirs)) if value is not ABSENT}
            for found in field_differences(story.built, story.indexed)
            for path, ours, theirs in innermost_differences(found)
        ]
    story.differences += [
        {"field": name, "built": "the vector of its present text", "indexed": "another vector, or none"}
        for name in wrong_vectors
    ]
    return story, difference(built, subject, stored.source)


def _cover(story: Explanation) -> Cover:
    statuses = {row["status"] for row in story.outbox}
    if story.is_due or statuses.intersection(WAITING):
        return Cover.IN_FLIGHT
    return Cover.DEAD_LETTER if PARKED in statuses else Cover.NONE


def _shown(source: bytes | None) -> Any:
    """A lone surrogate, which no output could hold, is spelled out."""
    return source and parse_exactly(re.sub(rb"\xed[\xa0-\xbf].", _spelled_out, source))


def _spelled_out(surrogate: re.Match[bytes]) -> bytes:
    return rb"\\u%x" % ord(surrogate[0].decode(errors="surrogatepass"))


def _subject(deployment: Deployment, session: Session, entity: Entity, index: str, given: str) -> Id:
    """A document under exactly this _id, which may be a stray; or else the row that it names."""
    if given and fetch(deployment.search, index, [given])[0].source:
        return document_id(entity, given)
    key = entity.parse_id(given)
    return entity.keys.as_stored(session, [key]).get(key, key)


def _absence(session: Session, entity: Entity, subject: Id) -> str:
    table, keys = entity.root.table.name, list(filter(entity.is_key, [subject]))
    if subject not in entity.keys.as_stored(session, keys).values():
        return f"{table} has no row with exactly this key"
    root = entity.root
    if root.where and not entity.keys.as_stored(session, keys, root.where.of()):
        return f"its row in {table} fails the entity's where: {root.where.sql}"
    for relation in root.relations:
        if relation.require and not entity.keys.as_stored(session, keys, requirement(root, relation)):
            return _unmet(relation)
    return f"the entity's {'builder' if entity.has_own_builder else 'transform'} leaves it out"


def _unmet(relation: Node) -> str:
    found = relation.target or relation
    tests = [f"{key} {each.sql}" for key, each in (("when", relation.when), ("where", found.where)) if each]
    tests += [f"through.where {relation.where.sql}"] if relation.target and relation.where else []
    tests += [f'{inner.name}.require = "{inner.require}"' for inner in found.relations if inner.require]
    passing = f" that passes {' and '.join(tests)}" if tests else ""
    count = "no row" if relation.require == "some" else "a row"
    return f'{relation.name} has require = "{relation.require}", and {found.table.name} has {count} for it{passing}'


def _history(session: Session, entity: Entity, subject: Id) -> list[dict[str, Any]]:
    codec, history = NoteCodec(session), []
    for row_ids in (
        unfinished_candidates(session, entity, subject, *WAITING),
        unfinished_candidates(session, entity, subject, PARKED),
        finished_candidates(session, entity, subject),
    ):
        for row in list(islice(_latest_concerning(session, entity, subject, row_ids), _ROWS_SHOWN)):
            history.append(
                row_as_json(row._replace(error=row.error and codec.from_column(row.error)))
                | {
                    "status": status_of(session, row.id),
                    "age_seconds": age_of(session, row.id).seconds,
                }
            )
    return sorted(history, key=lambda row: row["id"])


def _latest_concerning(
    session: Session, entity: Entity, subject: Id, row_ids: Sequence[int]
) -> Iterator[OutboxRow]:
    def among(rows: list[OutboxRow]) -> Iterator[OutboxRow]:
        """By halves, so that a long backlog of cascades is not resolved one row at a time."""
        if not sum(named == subject for named in documents_named(session, entity, rows)):
            return
        if len(rows) == 1:
            yield rows[0]
            return
        yield from among(rows[len(rows) // 2 :])
        yield from among(rows[: len(rows) // 2])

    for page in rows_by_id(session, row_ids):
        yield from among(page)
