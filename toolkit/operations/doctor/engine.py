"""The engine, and each entity's index in it."""

from collections.abc import Iterator

from toolkit.config.durations import format_duration
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import ConfigError, ToolkitError
from toolkit.operations.doctor.check import Check
from toolkit.operations.setup.trial import try_documents
from toolkit.operations.standing.assess import assess
from toolkit.operations.standing.needs import listed, mapping_differences
from toolkit.search.client import SearchRefusal
from toolkit.search.condition import index_condition
from toolkit.search.engines import OPENSEARCH
from toolkit.search.indexes import write_alias
from toolkit.terminal import counted

_PIPELINE_SETTINGS = ("index.default_pipeline", "index.final_pipeline")


def version(deployment: Deployment) -> Check:
    search = deployment.search
    try:
        engine, numbers = search.engine, search.version
    except SearchRefusal as refusal:
        return Check("search", "problem", str(refusal), "Check search.url.")
    if engine is OPENSEARCH and "OpenSearch" not in search.call(search.api.info).get("tagline", ""):
        return Check(
            "search", "problem", "The server is not OpenSearch or Elasticsearch.", "Check search.url."
        )
    if not numbers:
        return Check("search", "ok", f"{engine.name}, which hides its version.")
    found, oldest = (".".join(map(str, parts)) for parts in (numbers, engine.oldest_tested))
    if numbers < engine.oldest_tested:
        return Check(
            "search", "warning", f"{engine.name} {found} is untested.", f"Upgrade to {oldest} or later."
        )
    return Check("search", "ok", f"{engine.name} {found}.")


def index(deployment: Deployment, entity_type: str, entity: Entity | None) -> Iterator[Check]:
    """`entity` is None if the database could not describe it."""
    name, indexes = f"index of {entity_type}", deployment.indexes
    condition = index_condition(indexes, deployment.config.read_alias(entity_type))
    if condition.problem:
        yield Check(name, "problem", condition.problem)
    if not condition.state:
        return
    state, wanted = condition.state, deployment.config.search.gc_deletes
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
    ignored = indexes.ignored_values(state.name) if condition.documents else {}
    for path, count in ignored.items():
        detail = (
            f"No search finds {path} in {counted(count, 'document')}, because the engine ignored its value."
        )
        yield Check(
            name, "warning", detail, f"Mend the rows: toolkit search -e {entity_type} _ignored:{path}"
        )
    if entity is not None and not state.has_config_mapping:
        conflicts, unmapped = mapping_differences(indexes, entity, state)
        if conflicts or unmapped:
            # Whoever made an index by hand may have meant its mapping.
            detail = f"The mapping of {state.name} is not the config's: {listed(conflicts + unmapped)}."
            yield Check(name, "warning", detail, "toolkit rebuild")


def standings(deployment: Deployment, session: Session) -> Iterator[Check]:
    """The entities and the triggers have checks of their own."""
    found = {
        name: index_condition(deployment.indexes, each.index)
        for name, each in deployment.config.entity.items()
    }
    live = {name: each.state for name, each in found.items() if each.state and each.documents is not None}
    for entity_type, standing in assess(deployment, session, live).items():
        for kind, reason in standing.faults.items():
            if kind in ("owner", "config"):
                yield Check(f"index of {entity_type}", "problem", reason)


def trial(deployment: Deployment, session: Session, entity: Entity) -> Iterator[Check]:
    name = f"index of {entity.name}"
    try:
        tried = try_documents(deployment, session, entity, deployment.indexes.find(entity.index))
    except ConfigError as error:
        yield Check(name, "problem", str(error), "Mend the mapping file.")
    except ToolkitError as error:
        detail = f"Documents could not be tried against the mapping: {error}"
        yield Check(name, "warning", detail, "Run `toolkit doctor` as a user who may create an index.")
    else:
        yield from (Check(name, "problem", misfit) for misfit in tried.misfits)
        yield from (Check(name, "warning", oddity) for oddity in tried.oddities)
