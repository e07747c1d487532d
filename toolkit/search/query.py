"""A look through a read alias."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from toolkit.documents.steps.vectors import origin_field
from toolkit.errors import ConfigError, Outage
from toolkit.search.client import SearchClient, SearchRefusal
from toolkit.search.drift import fields_by_path
from toolkit.search.engines import Json
from toolkit.search.indexes import Indexes, require_all_shards

_TERM = re.compile(r'(?:[\w.]+:)?"[^"]*"|\S+')
_PLAIN_TERMS = re.compile(r'(?!.*\b(?:AND|OR|NOT)\b)(?:\s*+(?:[\w.]+:)?(?:"[^"]*"|[\w.*?-]++)(?!\S))+\s*')
_NEGATION = re.compile(r"\bNOT\b|(?:^|[\s(])[-!]")


@dataclass(frozen=True)
class Hit:
    id: str
    matches: str
    """The fields that matched, each with a fragment."""
    document: dict[str, Any]
    score: Decimal | None


@dataclass(frozen=True)
class Found:
    index: str
    total: int
    hits: list[Hit]


def search_text(
    client: SearchClient, alias: str, text: str, limit: int, vectors: Sequence[str] = ()
) -> Found:
    """Text that is not a valid query, such as a line with a stray bracket, is searched as plain words."""
    indexes = Indexes(client)
    mapping = indexes.mapping(indexes.require(alias).name)
    nested = [path for path, field in fields_by_path(mapping) if field.get("type") == "nested"]
    highlight = {
        "fields": {"*": {}},
        "pre_tags": [""],
        "post_tags": [""],
        "number_of_fragments": 1,
        client.engine.highlight_limit: 100_000,
    }

    def search(query: Json) -> Found:
        return _search(client, alias, {"query": query, "highlight": highlight}, limit, vectors)

    try:
        # "Has no such word" would be true of a document as soon as one of its nested items lacked it.
        terms = _TERM.findall(text) if _PLAIN_TERMS.fullmatch(text) else [text]
        return search(_all_of("query_string", terms, [] if _NEGATION.search(text) else nested))
    except SearchRefusal:
        words = [word for word in text.split() if any(map(str.isalnum, word))]
    try:
        return search(_all_of("simple_query_string", words, nested, flags="WHITESPACE"))
    except SearchRefusal as refusal:
        raise ConfigError(f"The search engine cannot run that query: {refusal.reason}.") from None


def search_similar(
    client: SearchClient, alias: str, name: str, vector: list[float], limit: int, vectors: Sequence[str]
) -> Found:
    indexes = Indexes(client)
    if name not in indexes.mapping(indexes.require(alias).name).get("properties", {}):
        raise ConfigError(f"The index behind {alias} has no vector {name} yet. Run `toolkit rebuild`.")
    found = _search(client, alias, client.engine.nearest(name, vector, limit), limit, vectors)
    return Found(alias, len(found.hits), found.hits)


def _all_of(kind: str, terms: Sequence[str], nested: Sequence[str], **options: str) -> Json:
    """Each term may be in the document itself, or in any of its nested items."""

    def matching(text: str) -> Json:
        return {kind: {"query": text, "default_operator": "and", "lenient": True, **options}}

    def anywhere(term: str) -> Json:
        inside = [{"nested": {"path": path, "query": matching(term)}} for path in nested]
        return {"bool": {"should": [matching(term), *inside]}}

    whole = matching(" ".join(terms))
    if not (nested and terms):
        return whole
    # The whole comes first, because an analyzer may drop a word that matches nothing by itself.
    return {"bool": {"should": [whole, {"bool": {"must": list(map(anywhere, terms))}}]}}


def _search(client: SearchClient, alias: str, search: Json, limit: int, vectors: Sequence[str]) -> Found:
    try:
        reply = client.call_for_text(
            client.api.search, index=alias, body=search | {"size": limit, "track_total_hits": True}
        )
    except SearchRefusal as refusal:
        if refusal.error_type == "index_closed_exception":
            raise Outage(f"The index behind {alias} is closed. Open it.") from None
        raise
    found = require_all_shards(json.loads(reply, parse_float=Decimal))["hits"]
    # Left out here, because the engine would round the other numbers if it filtered the source.
    hidden = {*vectors, *map(origin_field, vectors)}
    hits = [
        Hit(
            hit["_id"],
            _matches(hit.get("highlight", {})),
            {name: value for name, value in hit.get("_source", {}).items() if name not in hidden},
            hit.get("_score"),
        )
        for hit in found["hits"]
    ]
    return Found(alias, found["total"]["value"], hits)


def _matches(fragments: dict[str, list[str]]) -> str:
    shown = (name for name in sorted(fragments) if name.rpartition(".")[0] not in fragments)
    return "; ".join(f"{name}: {fragments[name][0]}" for name in shown)
