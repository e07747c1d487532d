"""OpenSearch, and each entity's index in it."""

from collections.abc import Iterator
from typing import Any

from toolkit.config.durations import format_duration
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.operations.doctor.check import Check
from toolkit.search.client import SearchRefusal
from toolkit.search.condition import index_condition
from toolkit.search.indexes import write_alias

_OLDEST_TESTED = (2, 19)
_DRIFTS_NAMED = 10
_ALWAYS_SHOWN = ("analyzer", "normalizer")
_PIPELINE_SETTINGS = ("index.default_pipeline", "index.final_pipeline")


def version(deployment: Deployment) -> Check:
    try:
        about = deployment.search.request("GET", "/")
    except SearchRefusal as refusal:
        return Check("search", "problem", str(refusal), "Check search.url.")
    if "OpenSearch" not in about.get("tagline", ""):
        return Check("search", "problem", "The server is not OpenSearch.", "Check search.url.")
    if "distribution" not in about["version"]:
        return Check("search", "ok", "OpenSearch, which hides its version to pass for Elasticsearch.")
    number = about["version"]["number"].partition("-")[0]
    if tuple(map(int, number.split("."))) < _OLDEST_TESTED:
        return Check("search", "warning", f"OpenSearch {number} is untested.", "Upgrade to 2.19 or later.")
    return Check("search", "ok", f"OpenSearch {number}.")


def index(deployment: Deployment, entity_type: str, entity: Entity | None) -> Iterator[Check]:
    """`entity` is None if the database could not describe it."""
    name, indexes = f"index of {entity_type}", deployment.indexes
    condition = index_condition(indexes, deployment.config.read_alias(entity_type))
    if condition.problem:
        yield Check(name, "problem", condition.problem)
    if not condition.index:
        return
    state, wanted = indexes.require(condition.index), deployment.config.search.gc_deletes
    if write_alias(state.name) not in state.aliases:
        yield Check(
            name, "problem", f"{state.name} lacks the alias {write_alias(state.name)}.", "toolkit init"
        )
    if state.gc_deletes < wanted:
        detail = (
            f"index.gc_deletes of {state.name} is {format_duration(state.gc_deletes)}, under "
            f"{format_duration(wanted)}, so a late write could bring a deleted document back."
        )
        yield Check(name, "problem", detail, "toolkit init")
    settings = indexes.settings(state.name)
    for key in _PIPELINE_SETTINGS:
        if settings.get(key, "_none") != "_none":
            detail = f"{state.name} has an {key}. Whatever that changes or drops, reconcile reports as drift."
            yield Check(name, "warning", detail, "Do its work in a `transform`, and clear the setting.")
    if entity is None:
        return
    if entity.definition in state.replaces:
        detail = f"{state.name} was rebuilt from a later definition than this config's."
        yield Check(name, "problem", detail, "Deploy that config here, or run toolkit rebuild")
    drifts = list(mapping_drift(entity.index_body()["mappings"], indexes.mapping(state.name)))
    if drifts:
        more = f"; and {len(drifts) - _DRIFTS_NAMED} more" if len(drifts) > _DRIFTS_NAMED else ""
        detail = (
            f"The mapping of {state.name} is not the config's: {'; '.join(drifts[:_DRIFTS_NAMED])}{more}."
        )
        # Whoever made an index by hand may have meant its mapping.
        yield Check(name, "problem" if state.definition else "warning", detail, "toolkit rebuild")


def mapping_drift(wanted: dict[str, Any], present: dict[str, Any]) -> Iterator[str]:
    """The engine leaves out a parameter that has its default value, so only those it shows are compared."""
    mapped = dict(_fields(present))
    for path, field in _fields(wanted):
        if path not in mapped:
            yield f"{path} is not mapped"
            continue
        actual = {"type": "object"} | mapped[path]
        for parameter, value in ({"type": "object"} | field).items():
            shown = actual.get(parameter, "the default" if parameter in _ALWAYS_SHOWN else value)
            if isinstance(value, str) and value.lower() != str(shown).lower():
                yield f"{path} has {parameter} {shown}, not {value}"


def _fields(mapping: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for name, field in (mapping.get("properties", {}) | mapping.get("fields", {})).items():
        yield prefix + name, field
        yield from _fields(field, f"{prefix}{name}.")
