"""The engine's part in a rebuild: load a new index, keep a copy of an old one, and move the aliases."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from toolkit.backoff import backoff_seconds
from toolkit.errors import ConfigError, Outage, ToolkitError
from toolkit.events import announce
from toolkit.search.client import SearchClient, SearchRefusal, error_reason
from toolkit.search.indexes import REFRESH_ON_DEMAND, Indexes, IndexState, page_size, write_alias

log = logging.getLogger(__name__)

_LOAD_SETTINGS = {
    # An interval that is set would overrule the next setting.
    "index.refresh_interval": None,
    **REFRESH_ON_DEMAND,
    "index.number_of_replicas": 0,
    "index.auto_expand_replicas": "false",
}
_REPLICA_SETTINGS = ("index.number_of_replicas", "index.auto_expand_replicas")
_LONGEST_WAIT = 24 * 3600
_COPIED_AT_ONCE = 1000
_SWAP_CHECKS = 8


@dataclass(frozen=True)
class NewIndex:
    name: str
    serving_settings: dict[str, Any]
    aliases: dict[str, Any]
    """To be added by the swap. Until then, a reader of any of them would see a partial index."""
    template_additions: list[str]


class Generations:
    def __init__(self, client: SearchClient) -> None:
        self._client = client
        self._indexes = Indexes(client)

    def create_for_loading(
        self, name: str, body: dict[str, Any], live: IndexState | None, **record: Any
    ) -> NewIndex:
        indexes = self._indexes
        from_template = indexes.create_unread(name, body, **record)
        # Read back, because the cluster's templates have their say in both.
        settings, mapping = indexes.settings(name), indexes.mapping(name)
        source = mapping.get("_source", {})
        if source != body["mappings"].get("_source", {}) and not _keeps_whole_source(source):
            raise ConfigError(
                f"An index template keeps {name} from storing whole documents. Change the template, or set "
                '"_source" in the mapping file.'
            )
        serving = {key: settings.get(key) for key in _LOAD_SETTINGS}
        if live and "replicas" not in str(body.get("settings")):
            # Replicas are an operator's choice, usually made on the running index.
            running = indexes.settings(live.name)
            serving |= {key: running.get(key) for key in _REPLICA_SETTINGS}
        try:
            indexes.change_settings(name, _LOAD_SETTINGS)
        except SearchRefusal as refusal:
            # A cluster that spreads copies over zones allows no index without replicas.
            log.warning("%s is filled with its usual settings, more slowly: %s", name, refusal.reason)
        additions = [path for path in _added_keys(body["mappings"], mapping) if not path.startswith("_meta")]
        return NewIndex(name, serving, from_template | body.get("aliases", {}), additions)

    def start_serving(self, new: NewIndex) -> None:
        """Restore its settings, and wait until the replicas that can be placed have been."""
        self._indexes.change_settings(new.name, new.serving_settings)
        # Asked again and again, because a load balancer would end one request that waited for them.
        for looks in count(1):
            health = self._client.call(self._client.api.cluster.health, index=new.name)
            # A new replica counts as unassigned while the cluster is still asking its nodes about it.
            if not (health["initializing_shards"] or health["number_of_in_flight_fetch"]):
                break
            time.sleep(backoff_seconds(looks, longest=2))
        if health["status"] == "red":
            raise Outage(f"A shard of {new.name} is on no node. Check the cluster's health.")

    def keep_copy(self, original: IndexState) -> str:
        """Copy a concrete index, which the swap will delete. Writers are not blocked meanwhile."""
        name = f"{original.name}_v0"
        existing = self._indexes.find(name)
        if existing and existing.copy_of != original.name:
            raise ToolkitError(f"{name} is in the way of the copy of {original.name}. Delete or rename it.")
        settings = self._indexes.settings(original.name)
        if existing is None:
            body = self._indexes.copy_body(original.name)
            self._indexes.create(name, body, copy_of=original.name, owner=original.owner)
        self._indexes.refresh(original.name)
        copying = {
            "source": {"index": original.name, "size": page_size(settings, _COPIED_AT_ONCE)},
            # The documents have been through the index's ingest pipeline once already.
            "dest": {"index": write_alias(name), "version_type": "external", "pipeline": "_none"},
            "conflicts": "proceed",
        }
        reply = self._client.call(
            self._client.api.reindex, body=copying, wait=_LONGEST_WAIT, refresh=True, require_alias=True
        )
        if reply["failures"] or reply["timed_out"]:
            reasons = (
                error_reason(failure.get("cause") or failure.get("reason")) for failure in reply["failures"]
            )
            raise Outage(f"Cannot copy {original.name} to {name}: {next(reasons, 'it timed out')}.")
        return name

    def swap(self, read_name: str, live: IndexState | None, target: str, aliases: dict[str, Any]) -> None:
        """One call moves every alias of the live index, so that readers see one whole index or the other."""
        # Read again, because they may have changed during a long fill.
        moving = self._indexes.require(live.name).reader_aliases if live else {}
        final: dict[str, Any] = {read_name: {}, **moving, **aliases}
        actions: list[dict[str, Any]] = [
            {"add": {"index": target, "alias": alias, **rule}} for alias, rule in final.items()
        ]
        if live and live.name == read_name:
            actions.append({"remove_index": {"index": live.name}})
        elif live:
            actions += [{"remove": {"index": live.name, "alias": alias}} for alias in moving]
        try:
            self._indexes.change_aliases(*actions)
        except ToolkitError:
            if not self._comes_to_name(read_name, target):
                raise
            log.warning("The swap was made, though its reply was lost.")
            announce("rebuild.swap-reply-lost", read_name)

    def _comes_to_name(self, read_name: str, target: str) -> bool:
        for failures in range(1, _SWAP_CHECKS + 1):
            time.sleep(backoff_seconds(failures, longest=1))
            with suppress(Outage):
                if self._indexes.require(read_name).name == target:
                    return True
        return False


def _keeps_whole_source(source: dict[str, Any]) -> bool:
    return source.get("enabled", True) and not source.get("includes") and not source.get("excludes")


def _added_keys(sent: dict[str, Any], stored: dict[str, Any]) -> Iterator[str]:
    for key, value in stored.items():
        if key not in sent and value != "object":
            yield key
        elif isinstance(value, dict) and isinstance(sent[key], dict):
            prefix = "" if key == "properties" else f"{key}."
            yield from (prefix + added for added in _added_keys(sent[key], value))
