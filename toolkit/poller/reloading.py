"""Take up an edited config while running.

An entity keeps the definition that it has for as long as that works and is the one in its index, so an edit
can wait in the file for its rebuild. Python cannot be unloaded, so new code needs a new process.
"""

import logging
from collections.abc import Container

from msgspec.structs import replace

from toolkit.config import Config, load_config
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.registry import Registry
from toolkit.errors import ConfigError, ToolkitError
from toolkit.events import announce
from toolkit.outbox.verification import raise_doubt

log = logging.getLogger(__name__)


class RestartNeeded(Exception):
    """Only a new process can take up the edit."""


class ConfigWatch:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._held = deployment.registry
        self._text: bytes | None = None
        self._on_disk: Deployment | None = None
        self._complaint: str | None = None

    def take_up_edits(
        self, session: Session | None, broken: Container[str] = (), *, at_once: bool = False
    ) -> list[str]:
        """Returns the entities that have changed. With no session, only the settings are looked at."""
        try:
            is_settled = self._read_files()
            if not (self._on_disk and (is_settled or at_once)):
                return []
            return self._take_up(self._on_disk, session, broken)
        except (ToolkitError, OSError) as error:
            if str(error) != self._complaint:
                log.warning("Carrying on with the config as it was: %s", error)
                announce("poller.config-refused")
            self._complaint = str(error)
            return []

    def _read_files(self) -> bool:
        """False if they have changed since the last look, as they may be half written."""
        path = self._held.config.path
        text = path.read_bytes()
        if self._on_disk and text == self._text and not self._on_disk.registry.sources.have_changed():
            return True
        self._on_disk, self._text = None, text
        self._on_disk = Deployment(load_config(path), runs_user_code=False)
        return False

    def _take_up(self, on_disk: Deployment, session: Session | None, broken: Container[str]) -> list[str]:
        held, newer = self._held, on_disk.registry
        has_new_code = held.sources.have_changed() or held.config.base_dir != newer.config.base_dir
        if held.config == newer.config and not has_new_code:
            return []
        edited = [name for name in held.config.entity | newer.config.entity if self._differs(name, newer)]
        due = [name for name in edited if session and self._is_due(name, newer, session, broken)]
        for name in due:
            self._doubt_new_index(name, newer, session)
        # A restart takes up every edit, so new settings wait for any that is being held back.
        has_new_settings = _settings(held.config) != _settings(newer.config) and due == edited
        if has_new_settings:
            # Never trade a working poller for one that cannot start.
            on_disk.search.close()
            on_disk.database.connect().close()
        if has_new_settings or (due and has_new_code):
            raise RestartNeeded
        for name in due:
            held.redeclare(name, newer.config.entity.get(name))
            log.info("Reloaded %s from %s.", name, newer.config.path)
            announce("poller.reloaded", name)
        return due

    def _differs(self, name: str, newer: Registry) -> bool:
        if self._held.config.entity.get(name) != newer.config.entity.get(name):
            return True
        return _definition_hash(self._held, name) != _definition_hash(newer, name)

    def _is_due(self, name: str, newer: Registry, session: Session, broken: Container[str]) -> bool:
        if name not in self._held.config.entity or name not in newer.config.entity:
            return True
        if not _fits(newer, name, session):
            return False
        if name in broken or not _fits(self._held, name, session):
            return True
        live = self._deployment.indexes.find(newer.config.read_alias(name))
        if live is None or live.definition is None:
            return live is not None and self._held.config.read_alias(name) != newer.config.read_alias(name)
        is_index_ready = _definition_hash(newer, name) in (live.definition, live.mapped_for)
        return is_index_ready or _definition_hash(self._held, name) != live.definition

    def _doubt_new_index(self, name: str, newer: Registry, session: Session | None) -> None:
        before, after = self._held.config.entity.get(name), newer.config.entity.get(name)
        if session and before and after and before.index != after.index:
            raise_doubt(session, name, f"The poller was writing to {before.index} until now.", is_urgent=True)


def _settings(config: Config) -> Config:
    return replace(config, entity={}, default_entity=None, families={})


def _definition_hash(registry: Registry, name: str) -> str | None:
    try:
        return registry.definition(name).hash
    except ConfigError:
        return None


def _fits(registry: Registry, name: str, session: Session) -> bool:
    registry.forget_tables(name)
    try:
        registry.entity(name, session)
    except ConfigError:
        return False
    return True
