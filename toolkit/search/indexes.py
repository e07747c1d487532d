"""The concrete indexes behind an entity's read name, and how each is made safe to write to."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from toolkit.config import parse_duration
from toolkit.errors import ConfigError, Outage, ToolkitError
from toolkit.search.client import SearchClient, SearchRefusal
from toolkit.search.drift import fields_by_path, flat_settings

_STATE_SETTINGS = ("gc_deletes", "uuid", "history.uuid", "translog.durability")
_STATE_FILTER = ",".join(
    ["*.aliases,*.data_stream,*.mappings._meta", *(f"*.settings.index.{key}" for key in _STATE_SETTINGS)]
)
_OWN_TO_AN_INDEX = re.compile(
    r"index\.(uuid|creation_date|provided_name|version|blocks|history|resize|remote_store"
    r"|verified_before_close|routing\.allocation\.initial_recovery)\b"
)

REFRESH_ON_DEMAND = {"index.search.idle.after": "1ms"}
"""For a fill, which is much quicker with no refreshes. If it is left behind, searches are slower but never stale."""


def write_alias(index_name: str) -> str:
    """Writes go through an alias of one index alone.

    Only a write to an alias can be told never to create an index, and one that arrives late cannot follow
    the read alias across a swap.
    """
    return f"{index_name}_writes"


@dataclass(frozen=True)
class IndexState:
    name: str
    aliases: dict[str, dict[str, Any]]
    gc_deletes: float
    history: str
    """It changes when the index is made anew, or restored from a snapshot."""
    is_durable: bool
    """False if the engine acknowledges writes that a crash would lose."""
    meta: dict[str, Any]
    """The mapping's _meta. The fields below are kept in it, under "toolkit"."""
    owner: dict[str, Any] | None = None
    is_adopted: bool = False
    """Someone else made it, and chose its mapping."""
    definition: str | None = None
    """The entity definition that fills it, if the toolkit does."""
    outline: dict[str, Any] | None = None
    replaces: Sequence[str] = ()
    """Earlier definitions, whose documents no longer belong in it."""
    previous: str | None = None
    """The index that a rollback returns to."""
    mapped_for: str | None = None
    """A later definition whose new fields `init` has mapped. A backfill with it takes the index over."""
    tables: Sequence[str] = ()
    """Those that any of these definitions reads."""
    is_rolled_back_to: bool = False
    copy_of: str | None = None

    @property
    def is_made_by_toolkit(self) -> bool:
        return "toolkit" in self.meta and not self.is_adopted

    @property
    def has_config_mapping(self) -> bool:
        return self.is_made_by_toolkit and not self.copy_of

    @property
    def reader_aliases(self) -> dict[str, dict[str, Any]]:
        return {alias: rule for alias, rule in self.aliases.items() if alias != write_alias(self.name)}


class Indexes:
    def __init__(self, client: SearchClient) -> None:
        self._client = client
        self._call = client.call
        self._api = client.api

    def find(self, name: str) -> IndexState | None:
        """The index with this name, or behind it."""
        try:
            reply = self._call(self._api.indices.get, index=name, filter_path=_STATE_FILTER)
        except SearchRefusal as refusal:
            if refusal.error_type == "index_not_found_exception":
                return None
            raise Outage(f"Cannot read the index {name}: {refusal.reason}. Check search.url.") from None
        for body in reply.values():
            if "data_stream" in body:
                raise Outage(f"{name} is a data stream, whose documents cannot be replaced. Name an index.")
            if body["aliases"].get(name, {}).keys() & {"index_routing", "search_routing"}:
                raise Outage(f"The alias {name} reads only some shards. Remove its routing.")
        if len(reply) > 1:
            raise Outage(f"The alias {name} names {len(reply)} indexes. Point it at exactly one.")
        return next((_state(index_name, body) for index_name, body in reply.items()), None)

    def require(self, name: str) -> IndexState:
        state = self.find(name)
        if state is None:
            raise Outage(
                f"The search engine has no index {name}. Run `toolkit init`, then `toolkit backfill`."
            )
        return state

    def own_body(self, body: dict[str, Any]) -> dict[str, Any]:
        """An entity's index body, in this engine's words."""
        return self._client.engine.index_body(body, lambda: self._client.version)

    def make_writable(self, state: IndexState) -> list[str]:
        """Give it the write alias, and tombstones that outlive any request. Returns what that took."""
        wanted, changes = self._client.config.gc_deletes, []
        try:
            if state.gc_deletes < wanted:
                self.change_settings(state.name, {"index.gc_deletes": f"{math.ceil(wanted)}s"})
                changes.append(f"Raised index.gc_deletes of {state.name} to {math.ceil(wanted)}s.")
            if write_alias(state.name) not in state.aliases:
                self.change_aliases({"add": {"index": state.name, "alias": write_alias(state.name)}})
                changes.append(f"Added the alias {write_alias(state.name)}.")
        except SearchRefusal as refusal:
            raise Outage(f"Cannot prepare the index {state.name} for writing: {refusal.reason}.") from None
        return changes

    def generations(self, read_name: str) -> list[str]:
        """Every index named `<read_name>_v<N>`, oldest first."""
        numbers = _generation_numbers(read_name, self.starting_with(f"{read_name}_v"))
        return sorted(numbers, key=numbers.__getitem__)

    def starting_with(self, prefix: str) -> dict[str, Any]:
        """Each such index, with its aliases."""
        return dict(self._call(self._api.indices.get_alias, index=f"{prefix}*", expand_wildcards="all"))

    def next_generation(self, read_name: str) -> str:
        found = self.starting_with(f"{read_name}_v")
        # An index cannot take the name of an alias either.
        taken = [*found, *(alias for body in found.values() for alias in body["aliases"])]
        return f"{read_name}_v{max(_generation_numbers(read_name, taken).values(), default=0) + 1}"

    def create(self, name: str, body: dict[str, Any], **record: Any) -> IndexState:
        """`record` is kept in the mapping's _meta, where IndexState reads it."""
        mappings = body.get("mappings", {})
        mappings = mappings | {"_meta": mappings.get("_meta", {}) | {"toolkit": record}}
        aliases = body.get("aliases", {}) | {write_alias(name): {}}
        settings = self._client.engine.quick_settings | dict(flat_settings(body.get("settings", {})))
        try:
            whole = {"settings": settings, "mappings": mappings, "aliases": aliases}
            self._call(self._api.indices.create, index=name, body=whole)
        except SearchRefusal as refusal:
            hint = " Vectors need the k-NN plugin." if "unknown setting [index.knn" in refusal.reason else ""
            raise ConfigError(f"Cannot create the index {name}: {refusal.reason}.{hint}") from None
        state = self.require(name)
        self.make_writable(state)
        return state

    def create_unread(self, name: str, body: dict[str, Any], **record: Any) -> dict[str, Any]:
        """With no alias that a reader could use. Returns those that a template gave it, and that were removed."""
        from_template = self.create(name, body | {"aliases": {}}, **record).reader_aliases
        if from_template:
            self.change_aliases(*({"remove": {"index": name, "alias": alias}} for alias in from_template))
        return from_template

    def copy_body(self, name: str) -> dict[str, Any]:
        """What would create an index like this one."""
        settings = {
            key: value for key, value in self.settings(name).items() if not _OWN_TO_AN_INDEX.match(key)
        }
        return {"settings": settings, "mappings": self.mapping(name)}

    def record(self, name: str, **record: Any) -> None:
        """The engine replaces _meta whole, so it is read at the last moment."""
        meta = self.require(name).meta
        meta |= {"toolkit": meta.get("toolkit", {}) | record}
        self._call(self._api.indices.put_mapping, index=name, body={"_meta": meta})

    def mapping(self, name: str) -> dict[str, Any]:
        (body,) = self._call(self._api.indices.get_mapping, index=name).values()
        return dict(body["mappings"])

    def add_fields(self, name: str, properties: dict[str, Any]) -> None:
        self._call(self._api.indices.put_mapping, index=name, body={"properties": properties})

    def settings(self, name: str) -> dict[str, Any]:
        (body,) = self._call(self._api.indices.get_settings, index=name, flat_settings=True).values()
        return dict(body["settings"])

    def change_settings(self, name: str, settings: dict[str, Any]) -> None:
        self._call(self._api.indices.put_settings, index=name, body=settings)

    def refresh_on_demand(self, name: str, is_on: bool) -> None:
        """An operator's own setting stays, and a user who may change none fills the index more slowly."""
        ((key, value),) = REFRESH_ON_DEMAND.items()
        with suppress(ToolkitError):
            if self.settings(name).get(key) == (None if is_on else value):
                self.change_settings(name, {key: value if is_on else None})

    def change_aliases(self, *actions: dict[str, Any]) -> None:
        """All of them or none."""
        self._call(self._api.indices.update_aliases, body={"actions": actions})

    def refresh(self, name: str, wait: float = 600) -> None:
        require_all_shards(self._call(self._api.indices.refresh, index=name, wait=wait))

    def count(self, name: str) -> int:
        return int(require_all_shards(self._call(self._api.count, index=name))["count"])

    def ignored_values(self, name: str) -> dict[str, int]:
        """By field, the documents whose value `ignore_malformed` passed over."""
        lenient = [
            path for path, field in fields_by_path(self.mapping(name)) if field.get("ignore_malformed")
        ]
        if not lenient:
            return {}
        filters = {path: {"term": {"_ignored": path}} for path in lenient}
        search = {"size": 0, "aggs": {"ignored": {"filters": {"filters": filters}}}}
        buckets = self._call(self._api.search, index=name, body=search)["aggregations"]["ignored"]["buckets"]
        return {path: bucket["doc_count"] for path, bucket in buckets.items() if bucket["doc_count"]}

    def delete(self, name: str) -> None:
        self._call(self._api.indices.delete, index=name, ignore_unavailable=True)


def page_size(settings: dict[str, Any], wanted: int) -> int:
    """An index with these settings refuses a scroll with larger pages."""
    return min(wanted, int(settings.get("index.max_result_window", wanted)))


def require_all_shards(reply: dict[str, Any]) -> dict[str, Any]:
    """The engine answers HTTP 200 with whatever the healthy shards had."""
    shards = reply["_shards"]
    # A refresh counts unassigned replicas in its total; only a search, which reports "skipped", must reach all.
    unreached = "skipped" in shards and shards["successful"] < shards["total"]
    if shards["failed"] or unreached or reply.get("timed_out"):
        raise Outage("Some shards of the index did not answer. Check the cluster's health.")
    return reply


def is_generation(read_name: str, name: str) -> bool:
    return bool(_generation_numbers(read_name, [name]))


def _generation_numbers(read_name: str, names: Iterable[str]) -> dict[str, int]:
    pattern = re.compile(re.escape(read_name) + r"_v(\d+)")
    return {match[0]: int(match[1]) for match in map(pattern.fullmatch, names) if match}


def _state(name: str, body: dict[str, Any]) -> IndexState:
    settings = body["settings"]["index"]
    written = settings.get("gc_deletes", "60s")
    try:
        gc_deletes = float(parse_duration(written))
    except ConfigError:
        # -1, or a unit below a millisecond.
        gc_deletes = 0
    meta = body.get("mappings", {}).get("_meta", {})
    record = {
        key: value for key, value in meta.get("toolkit", {}).items() if key in IndexState.__annotations__
    }
    history = settings.get("history", settings)["uuid"]
    is_durable = settings.get("translog", {}).get("durability", "request").lower() == "request"
    return IndexState(name, body["aliases"], gc_deletes, history, is_durable, meta, **record)
