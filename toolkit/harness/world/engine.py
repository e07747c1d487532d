"""The scenario's own view of the engine, around the worker's link and with none of the product's code."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import urllib3

from toolkit.errors import ToolkitError
from toolkit.harness.checker import exact_json
from toolkit.harness.checker.history import History
from toolkit.harness.stack import SearchServer
from toolkit.harness.workload.stamps import Edit, numbers_in
from toolkit.harness.world.derived_config import DerivedConfig

_MOST_HITS = 1000
_TRIAL = {"_id": "toolkit-harness-trial"}


class Engine:
    def __init__(
        self, http: urllib3.PoolManager, server: SearchServer, config: DerivedConfig, history: History
    ) -> None:
        self._http, self.url, self._config, self._history = http, server.url, config, history
        # Elasticsearch cannot be asked for the primary, but any other word keeps reads on one copy.
        self._one_copy = f"preference={'harness' if server.is_elasticsearch else '_primary'}"

    def request(self, method: str, path: str, body: Any = None) -> Any:
        reply = self._http.request(
            method,
            self.url + path,
            body=body if body is None or isinstance(body, bytes) else exact_json.encode(body),
            headers={"content-type": "application/json"},
        )
        if reply.status >= 400:
            raise ToolkitError(
                f"The engine answered {method} {path} with {reply.status}: {reply.data!r:.300}"
            )
        return exact_json.decode(reply.data)

    def alias(self, entity: str) -> str:
        return self._config.direct.read_alias(entity)

    def index_names(self) -> list[str]:
        """Of every entity, and whatever a write may have created beside them."""
        return sorted(self.request("GET", f"/{self._config.prefix}_*/_alias?expand_wildcards=all"))

    def fetch(self, entity: str, ids: Collection[str]) -> dict[str, Any]:
        """Each document as last written, or None. An id that the engine cannot answer for is left out."""
        # A replica may be a write behind its primary, which would look like a step backwards.
        found = self.request("POST", f"/{self.alias(entity)}/_mget?{self._one_copy}", {"ids": list(ids)})[
            "docs"
        ]
        return {each["_id"]: each.get("_source") for each in found if "error" not in each}

    def arrived(self, edit: Edit) -> list[str]:
        return _showing(edit, self.fetch(edit.entity, edit.stamps))

    def has(self, edit: Edit) -> bool:
        return len(self.arrived(edit)) == len(edit)

    def search(self, edit: Edit) -> dict[str, Any]:
        """The edit's documents as a user's search finds them, with no refresh forced."""
        ids = list(edit)[:_MOST_HITS]
        query = {"query": {"ids": {"values": ids}}, "size": len(ids)}
        hits = self.request("POST", f"/{self.alias(edit.entity)}/_search", query)["hits"]["hits"]
        return {hit["_id"]: hit["_source"] for hit in hits}

    def finds(self, edit: Edit) -> bool:
        return len(_showing(edit, self.search(edit))) == min(len(edit), _MOST_HITS)

    def documents(self, entity: str) -> dict[str, Any]:
        self.request("POST", f"/{self.alias(entity)}/_refresh")
        return {hit["_id"]: hit["_source"] for hit in self._scroll(entity)}

    def writes_seen(self, entity: str) -> int:
        """How many documents the index has been sent, those that it turned down included."""
        reply = self.request("GET", f"/{self.alias(entity)}/_stats/indexing")
        counts = reply["_all"]["primaries"]["indexing"]
        return int(counts["index_total"] + counts["index_failed"])

    def accepts(self, entity: str, documents: Sequence[Any]) -> bool:
        lines = [line for document in documents for line in ({"index": _TRIAL}, document)]
        return not self._bulk(entity, [*lines, {"delete": _TRIAL}])["errors"]

    def has_shards(self, *, with_replicas: bool) -> bool:
        """Whether each of the scenario's indexes is served. A new primary is chosen only after a while."""
        try:
            health = self.request("GET", f"/_cluster/health/{self._config.prefix}_*?timeout=1s")
            counted = self.request("GET", f"/{self._config.prefix}_*/_count?{self._one_copy}")["_shards"]
        except ToolkitError:
            return False
        is_placed = health["status"] == "green" if with_replicas else health["status"] != "red"
        return bool(is_placed and counted["successful"] == counted["total"] > 0)

    def node_with_primary(self, entity: str) -> str:
        """Empty while the cluster has yet to choose one."""
        try:
            shards = self.request("GET", f"/_cat/shards/{self.alias(entity)}?format=json")
        except ToolkitError:
            return ""
        return str(next(shard["node"] or "" for shard in shards if shard["prirep"] == "p"))

    def raise_versions(self, edit: Edit, by: int) -> None:
        """Store its documents again as they are, as a writer whose clock ran ahead would have."""
        lines = []
        for stored in self.request("POST", f"/{self.alias(edit.entity)}/_mget", {"ids": list(edit)})["docs"]:
            action = {"_id": stored["_id"], "version": stored["_version"] + by, "version_type": "external"}
            lines += [{"index": action}, stored["_source"]]
        if self._bulk(edit.entity, lines)["errors"]:
            raise ToolkitError("The engine did not take the documents under a higher version.")
        self._history.record("fault", f"put {len(edit)} documents' versions far ahead")

    def change_settings(self, settings: dict[str, Any]) -> None:
        """Of every index."""
        self.request("PUT", f"/{self._config.prefix}_*/_settings", settings)

    def block_writes(self, entity: str) -> None:
        self.request("PUT", f"/{self.alias(entity)}/_block/write")
        self._history.record("fault", f"block writes to the {entity} index")

    def allow_writes(self, entity: str) -> None:
        self.request("PUT", f"/{self.alias(entity)}/_settings", {"index.blocks.write": None})
        self._history.record("repair", f"allow writes to the {entity} index")

    def index_behind_alias(self, entity: str) -> str:
        (name,) = self.request("GET", f"/{self.alias(entity)}/_alias")
        return str(name)

    def delete_index(self, entity: str) -> None:
        self.request("DELETE", f"/{self.index_behind_alias(entity)}")
        self._history.record("fault", f"delete the {entity} index")

    def remove_everything(self) -> None:
        # Elasticsearch deletes nothing by a wildcard.
        for name in self.index_names():
            self.request("DELETE", f"/{name}")

    def _bulk(self, entity: str, lines: Sequence[Any]) -> Any:
        body = b"".join(exact_json.encode(line) + b"\n" for line in lines)
        return self.request("POST", f"/{self.alias(entity)}/_bulk", body)

    def _scroll(self, entity: str) -> Iterator[Any]:
        page = self.request("POST", f"/{self.alias(entity)}/_search?scroll=5m&size=2000&sort=_doc")
        while page["hits"]["hits"]:
            yield from page["hits"]["hits"]
            page = self.request("POST", "/_search/scroll", {"scroll": "5m", "scroll_id": page["_scroll_id"]})
        self.request("DELETE", "/_search/scroll", {"scroll_id": page["_scroll_id"]})


def _showing(edit: Edit, documents: dict[str, Any]) -> list[str]:
    return [key for key, document in documents.items() if edit.stamps[key] in numbers_in(repr(document))]
