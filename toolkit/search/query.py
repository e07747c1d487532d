"""A look through a read alias."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from toolkit.errors import ConfigError, Outage
from toolkit.search.client import SearchClient, SearchRefusal
from toolkit.search.indexes import Indexes, require_all_shards


@dataclass(frozen=True)
class Hit:
    id: str
    matches: str
    """The fields that matched, each with a fragment."""
    document: dict[str, Any]


@dataclass(frozen=True)
class Found:
    index: str
    total: int
    hits: list[Hit]


def search_text(client: SearchClient, alias: str, text: str, limit: int) -> Found:
    """Text that is not a valid query, such as a line with a stray bracket, is searched as plain words."""
    Indexes(client).require(alias)
    options = {"query": text, "default_operator": "and", "lenient": True}
    try:
        return _search(client, alias, {"query_string": options}, limit)
    except SearchRefusal as refusal:
        if refusal.error_type == "index_closed_exception":
            raise Outage(f"The index behind {alias} is closed. Open it.") from None
        without_strays = " ".join(word for word in text.split() if any(map(str.isalnum, word)))
        words = {"simple_query_string": options | {"query": without_strays, "flags": "WHITESPACE"}}
    try:
        return _search(client, alias, words, limit)
    except SearchRefusal as refusal:
        raise ConfigError(f"OpenSearch cannot run that query: {refusal.reason}.") from None


def _search(client: SearchClient, alias: str, query: dict[str, Any], limit: int) -> Found:
    highlight = {
        "fields": {"*": {}},
        "pre_tags": [""],
        "post_tags": [""],
        "number_of_fragments": 1,
        "max_analyzer_offset": 100_000,
    }
    body = {"query": query, "size": limit, "track_total_hits": True, "highlight": highlight}
    reply = client.call_for_text(client.api.search, index=alias, body=body)
    found = require_all_shards(json.loads(reply, parse_float=Decimal))["hits"]
    hits = [
        Hit(hit["_id"], _matches(hit.get("highlight", {})), hit.get("_source", {})) for hit in found["hits"]
    ]
    return Found(alias, found["total"]["value"], hits)


def _matches(fragments: dict[str, list[str]]) -> str:
    shown = (name for name in sorted(fragments) if name.rpartition(".")[0] not in fragments)
    return "; ".join(f"{name}: {fragments[name][0]}" for name in shown)
