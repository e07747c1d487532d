"""Try real documents against the real mapping, in an index of their own that nothing reads."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id
from toolkit.errors import ToolkitError
from toolkit.operations.standing.needs import find_need
from toolkit.search.bulk import Push
from toolkit.search.drift import fields_by_path, unmapped_fields
from toolkit.search.indexes import IndexState

_DOCUMENTS_FROM_EACH_END = 100
_MOST_BYTES = 16 * 2**20
_LEFT_BEHIND_AFTER_MS = 3_600_000
_NAMED_FIELD = re.compile(r"(?:field|mapping for|mapper|introduction of) \[([^\]]+)\]")
_WAYS = {
    "boolean": 'For true or false, give it a type in the config: types = { NAME = "boolean" }.',
    "geo_point": 'For a latitude and longitude, give it a type in the config: types = { NAME = "geo_point" }.',
    "date": "Dates are written in ISO 8601, as in 2024-01-31T09:30:00, so its `format` must allow that.",
}
_GENERAL_WAY = "Change its type in the mapping file, or its value with `types` or a `transform`."


@dataclass
class Trial:
    misfits: list[str] = field(default_factory=list)
    """Each names a field that took no document's value."""
    oddities: list[str] = field(default_factory=list)
    """Each names a field that took some values and not others."""


def try_documents(deployment: Deployment, session: Session, entity: Entity, live: IndexState | None) -> Trial:
    sources = _sample(session, entity)
    if not sources:
        return Trial(oddities=list(_why_none(session, entity)))
    with _trial_index(deployment, entity, live) as name:
        pushed = Push(deployment.search, name, sources, version=1).run(patience=3)
        if pushed.outage:
            raise pushed.outage
        refused = {each: _refusal(reason) for each, reason in pushed.rejected.items()}
        refused |= _ignored(deployment, name, list(sources))
        types = {path: each.get("type") for path, each in fields_by_path(deployment.indexes.mapping(name))}
    taken = [json.loads(source) for each, source in sources.items() if each not in refused]
    trial, described = Trial(), set()
    for document_id, (path, reason) in refused.items():
        if path in described:
            continue
        described.add(path)
        if any(_has_value(document, path) for document in taken):
            trial.oddities.append(
                f"In {entity.name} {document_id}, the mapping does not take {path}: {reason}."
            )
        else:
            way = _WAYS.get(types.get(path) or "", _GENERAL_WAY)
            trial.misfits.append(
                f"entity.{entity.name}: the mapping does not fit {path or 'the documents'}. "
                f"For id {document_id}: {reason}. {way}"
            )
    return trial


def _why_none(session: Session, entity: Entity) -> Iterator[str]:
    with session.snapshot():
        ids = entity.keys.outermost(session, 1) if entity.transform else []
        if ids and not entity.build(session, ids).failed:
            yield f"The transform of {entity.name} returned None, and so no document, for every row that was tried."


def _sample(session: Session, entity: Entity) -> dict[Id, bytes]:
    """The oldest rows and the newest, which are the likeliest to differ."""
    sources: dict[Id, bytes] = {}
    with session.snapshot():
        ids = entity.keys.outermost(session, _DOCUMENTS_FROM_EACH_END)
        for _, built in entity.build_all(session, [ids]):
            sources |= {each: source for each, source in built.sources.items() if source}
            if sum(map(len, sources.values())) > _MOST_BYTES:
                break
    return sources


@contextmanager
def _trial_index(deployment: Deployment, entity: Entity, live: IndexState | None) -> Iterator[str]:
    """Like the live index as `init` would leave it, unless that is to be replaced."""
    indexes, now = deployment.indexes, time.time_ns() // 10**6
    body = indexes.own_body(entity.index_body(is_for_creation=True))
    need = live and find_need(indexes, entity, live)
    if live and need and need.command == "rebuild":
        live = None
    # Named like a generation, so that the same index templates apply.
    prefix = f"{entity.index}_v0_trial_"
    for earlier in indexes.starting_with(prefix):
        made_at = earlier.removeprefix(prefix)
        is_old = made_at.isdigit() and int(made_at) < now - _LEFT_BEHIND_AFTER_MS
        if is_old and indexes.require(earlier).meta.get("toolkit") == {"is_trial": True}:
            indexes.delete(earlier)
    name = f"{prefix}{now}"
    try:
        indexes.create_unread(name, indexes.copy_body(live.name) if live else body, is_trial=True)
        if live and live.has_config_mapping:
            added = unmapped_fields(body["mappings"], indexes.mapping(name))
            if added:
                indexes.add_fields(name, added)
        yield name
    finally:
        with suppress(ToolkitError):
            indexes.delete(name)


def _refusal(reason: str) -> tuple[str, str]:
    named = _NAMED_FIELD.search(reason)
    return named[1] if named else "", reason[:400].rstrip(".")


def _ignored(deployment: Deployment, index: str, ids: list[Id]) -> dict[Id, tuple[str, str]]:
    """The engine accepts a document whose value `ignore_malformed` passes over, and notes the field."""
    deployment.indexes.refresh(index)
    search = {"query": {"exists": {"field": "_ignored"}}, "_source": False, "size": len(ids)}
    hits = deployment.search.call(deployment.search.api.search, index=index, body=search)["hits"]["hits"]
    paths = {hit["_id"]: hit["_ignored"][0] for hit in hits}
    reason = "the engine ignores its value, so that no search would find it"
    return {each: (paths[str(each)], reason) for each in ids if str(each) in paths}


def _has_value(part: Any, path: str) -> bool:
    if isinstance(part, list):
        return any(_has_value(item, path) for item in part)
    if not (path and isinstance(part, dict)):
        # Any rest of the path names a multi-field of this value.
        return part is not None
    first, _, rest = path.partition(".")
    return part.get(path) not in (None, []) or _has_value(part.get(first), rest)
