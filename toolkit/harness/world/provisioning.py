"""`init` and `backfill`, in the runner's own process, where they cost no start-up."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from toolkit.config import Config
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.harness.checker.history import Inconclusive
from toolkit.operations.fill.backfill import backfill as backfill_entity
from toolkit.operations.setup.run import Setup


def init(
    config: Config, *, triggers: bool = False, drop_triggers: bool = False, tries_documents: bool = False
) -> None:
    """Trying documents makes an index for each entity, so it is for a mapping that is not yet known to fit."""
    with _connected(config) as (deployment, session):
        setup = Setup(
            deployment,
            session,
            triggers=triggers,
            drop_triggers=drop_triggers,
            tries_documents=tries_documents,
        )
        list(setup.apply())


def backfill(config: Config) -> None:
    with _connected(config) as (deployment, session):
        for entity in deployment.registry.entities(session):
            failures = backfill_entity(deployment, session, entity).failures
            if failures:
                document_id, reason = next(iter(failures.items()))
                raise Inconclusive(
                    f"Even with no fault, {entity.name} {document_id} cannot be indexed: {reason}"
                )


@contextmanager
def _connected(config: Config) -> Iterator[tuple[Deployment, Session]]:
    deployment = Deployment(config)
    with closing(deployment.search), deployment.database.connect() as session:
        yield deployment, session
