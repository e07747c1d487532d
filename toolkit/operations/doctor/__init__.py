"""Checks of the whole set-up, each with its fix. Nothing that lasts is changed."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import ConfigError, Outage
from toolkit.operations.doctor import database, engine, sources
from toolkit.operations.doctor.check import Check
from toolkit.operations.doctor.triggers import triggers
from toolkit.outbox.migrations import is_current_format

__all__ = ["Check", "examine"]


def examine(deployment: Deployment) -> Iterator[Check]:
    """One server is checked even if the other cannot be reached."""
    entities: dict[str, Entity] = {}
    with ExitStack() as cleanup:
        try:
            session = cleanup.enter_context(deployment.database.connect())
            yield from _database_checks(deployment, session, entities)
        except Outage as outage:
            session = None
            yield Check("database", "unreachable", str(outage))
        try:
            yield from _engine_checks(deployment, session, entities)
        except Outage as outage:
            yield Check("search", "unreachable", str(outage))


def _engine_checks(
    deployment: Deployment, session: Session | None, entities: dict[str, Entity]
) -> Iterator[Check]:
    yield engine.version(deployment)
    is_set_up = session is not None and is_current_format(session)
    standings = list(engine.standings(deployment, session)) if session and is_set_up else []
    for name in deployment.config.entity:
        subject = f"index of {name}"
        faults = list(engine.index(deployment, name, entities.get(name)))
        faults += [check for check in standings if check.name == subject]
        if session and name in entities:
            faults += engine.trial(deployment, session, entities[name])
        yield from _or_ok(subject, faults, "Ready, and made for this config.")


def _database_checks(
    deployment: Deployment, session: Session, entities: dict[str, Entity]
) -> Iterator[Check]:
    """Fills `entities` with those that fit the database."""
    yield from database.server(session)
    yield from _or_ok("tables", database.tables(session), "All there.")
    yield from _or_ok("privileges", database.privileges(session), "None is lacking on the tables that exist.")
    for name in deployment.config.entity:
        try:
            entity = deployment.registry.entity(name, session)
            entity.index_body()
            yield sources.trial_build(session, entity)
            yield from (sources.trial_embedding(name, vector) for vector in entity.vectors)
            entities[name] = entity
        except ConfigError as error:
            yield Check(f"entity {name}", "problem", str(error), "Mend the config, the table or the grant.")
    if entities:
        yield from _or_ok(
            "source tables", sources.tables(entities.values()), "Transactional, with indexed joins."
        )
    if len(entities) == len(deployment.config.entity):
        yield from triggers(deployment.config, session)
    yield from database.poller(deployment, session, entities.values())


def _or_ok(name: str, faults: Iterable[Check], detail: str) -> list[Check]:
    return list(dict.fromkeys(faults)) or [Check(name, "ok", detail)]
