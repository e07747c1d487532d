"""Keep the triggers, where they are in use, capturing for both the old definition and the new."""

import logging
from collections.abc import Iterable

from toolkit.capture.gaps import Gaps, find_gaps
from toolkit.capture.install import drop_triggers, install_triggers
from toolkit.capture.inventory import (
    describe_step,
    installed_triggers,
    other_entity_types,
    recorded_triggers,
)
from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import Installed, Step, Trigger
from toolkit.database.catalog import Catalog
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import ToolkitError
from toolkit.outbox.verification import raise_doubt

log = logging.getLogger(__name__)


class RebuildTriggers:
    def __init__(self, deployment: Deployment, session: Session) -> None:
        self._deployment = deployment
        self._session = session
        self._are_shown = bool(installed_triggers(session))
        self._added: list[Installed] = []

    def add_missing(self) -> None:
        """The new tree may read columns and tables that nothing captures yet."""
        if self._are_shown:
            if not set(recorded_triggers(self._session)) <= set(installed_triggers(self._session)):
                for name in self._deployment.config.entity:
                    raise_doubt(self._session, name, "Some triggers were gone for a time.", is_urgent=True)
            self._apply(install_triggers(self._session, self._plan(), keep_outdated=True))
        elif self._gaps().missing:
            raise ToolkitError(
                "The triggers do not capture all that this config reads, and this user cannot see them. Run "
                "`toolkit init --triggers` as a user with the TRIGGER privilege, or `--drop-triggers` if they are gone."
            )

    def take_back(self) -> None:
        self._apply(drop_triggers(self._session, list(self._added)))

    def drop_outdated(self) -> None:
        """Not while some entity's index still depends on an earlier definition, or on another config."""
        if not self._are_shown or not self._gaps().outdated:
            return
        others = other_entity_types(self._session, self._deployment.config.entity)
        if others:
            log.info(
                "The earlier triggers stay: they capture %s, which this config lacks.", ", ".join(others)
            )
            return
        for entity in self._deployment.registry.entities(self._session):
            live = self._deployment.indexes.find(entity.index)
            if live and live.definition != entity.definition.hash:
                log.info("The earlier triggers stay until %s has been rebuilt too.", entity.name)
                return
        self._apply(install_triggers(self._session, self._plan()))

    def _gaps(self) -> Gaps:
        return find_gaps(self._session, self._deployment.config)

    def _plan(self) -> CapturePlan:
        return CapturePlan(self._deployment.config, Catalog(self._session))

    def _apply(self, steps: Iterable[Step]) -> None:
        for step in steps:
            log.info("%s", describe_step(step))
            if isinstance(step, Trigger):
                self._added.append(Installed(step.name, step.table))
