"""Whether each entity type can be worked on, and the definition that the poller holds for it."""

import logging
from contextlib import suppress
from functools import partial

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import BrokenEntity, ConfigError, Outage, ToolkitError
from toolkit.outbox.pauses import paused_entities
from toolkit.patience import Paused, Superseded
from toolkit.poller.crew import Job, Reader
from toolkit.poller.cycle import naming_blocked_table
from toolkit.poller.health import Health
from toolkit.poller.membership import Membership
from toolkit.poller.reloading import ConfigWatch, RestartNeeded
from toolkit.sync.fencing import writable_index

log = logging.getLogger(__name__)


class EntityWatch:
    def __init__(self, deployment: Deployment, health: Health, *, is_bounded: bool) -> None:
        self._deployment = deployment
        self._registry = deployment.registry
        self._health = health
        self._is_bounded = is_bounded
        self._config_watch = ConfigWatch(deployment)
        self._paused: set[str] = set()
        self.definitions: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return list(self._deployment.config.entity)

    def is_wanted(self, entity_type: str) -> bool:
        """False while it is paused or backing off."""
        name = self._registry.canonical_name(entity_type)
        return name not in self._paused and not self._health.seconds_until_due(name)

    def read_pauses(self, session: Session) -> None:
        earlier, self._paused = self._paused, paused_entities(session)
        for name in sorted(self._paused - earlier):
            log.warning("%s is paused, so its rows wait for `toolkit resume`.", name)
            # Its index may well be closed or missing meanwhile.
            self._health.forget(name)
        for name in sorted(earlier - self._paused):
            log.info("%s is no longer paused.", name)

    def is_left_to_peers(self, membership: Membership, name: str) -> bool:
        """Its rows need not wait for this poller, which lacks it or is in trouble, while another can take them."""
        is_served_here = name in self._deployment.config.entity and name not in self._health.errors
        return not is_served_here and membership.peers.serve(name)

    def check_all(self, membership: Membership, *, at_start_up: bool) -> None:
        """At start-up, a config that fits nothing is an error; one broken entity among others is not."""
        errors: dict[str, ToolkitError] = {}
        self.read_pauses(membership.session)
        for name in self.names:
            try:
                self._check(name, membership.reader())
            except ToolkitError as error:
                errors[name] = error
        if at_start_up:
            nothing_fits = all(isinstance(errors.get(name), BrokenEntity) for name in self.names)
            mistakes = [error for error in errors.values() if isinstance(error, ConfigError)]
            fatal = [error for error in mistakes if nothing_fits or not isinstance(error, BrokenEntity)]
            if fatal:
                raise fatal[0]
        for name, failure in errors.items():
            self.note_failure(membership, name, failure)

    def look_again(self, membership: Membership, name: str) -> None:
        """Read an entity's tables afresh, and end a trouble that no waiting row puts to the test."""
        if not membership.crew.is_free(name):
            return
        if name in self.names:
            membership.crew.give(Job(name, partial(self._probe, name)))
        elif name in self._health.errors and membership.settler.has_rows_left_for_watchdog(name):
            self._health.failed(name, self._health.errors[name])
        else:
            self._health.forget(name)

    def take_up_edits(self, session: Session | None, *, at_once: bool = False) -> list[str]:
        """Returns the entities that have changed. Raises RestartNeeded, unless the run is bounded."""
        # Not its subclass NotOurs, which no new definition can mend.
        broken = {name for name, error in self._health.errors.items() if type(error) is BrokenEntity}
        try:
            changed = self._config_watch.take_up_edits(session, broken, at_once=at_once)
        except RestartNeeded:
            if not self._is_bounded:
                raise
            return []
        for name in changed:
            self._health.forget(name)
            self.definitions.pop(name, None)
            with suppress(ConfigError):
                self.definitions[name] = self._registry.definition(name).hash
        return changed

    def note_failure(
        self, membership: Membership, name: str, error: ToolkitError, *, made_headway: bool = False
    ) -> None:
        if isinstance(error, Paused):
            self.read_pauses(membership.session)
            return
        if isinstance(error, Superseded) and name in self.take_up_edits(membership.reader(), at_once=True):
            return
        if isinstance(error, ConfigError):
            self._registry.forget_tables(name)
            if membership.peers.serve(name):
                membership.recover_stuck(None)
        # A bounded run ends by reporting its outage, and must not try that entity again meanwhile.
        is_final = self._is_bounded and isinstance(error, Outage)
        self._health.failed(name, error, made_headway=made_headway, is_final=is_final)

    def _check(self, name: str, session: Session) -> Entity:
        """Raise what would stop this entity's next batch, as far as can be told without reading a row."""
        self._registry.forget_tables(name)
        entity = self._registry.entity(name, session)
        self.definitions[name] = entity.definition.hash
        entity.new_builder()
        if name not in self._paused:
            writable_index(self._deployment, session, entity)
        return entity

    def _probe(self, name: str, reader: Reader) -> None:
        session = reader()
        entity = self._check(name, session)
        with naming_blocked_table(session, entity), session.snapshot():
            entity.follow_schema(session)
