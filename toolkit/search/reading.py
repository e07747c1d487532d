"""Read documents back exactly as they were stored. A read that was not complete is an outage, never a result."""

import json
import re
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from toolkit.documents.model.ids import Id
from toolkit.errors import ConfigError, Outage, ToolkitError, Unverified
from toolkit.search.client import SearchClient, SearchRefusal, error_reason
from toolkit.search.indexes import Indexes, page_size, require_all_shards

_IDS_PER_PAGE = 5000
_SCROLL_LIFE = "10m"
_SCROLL_FILTER = "_scroll_id,_shards,timed_out,hits.total.value,hits.hits._id,hits.hits._routing"
# Escaped backslashes and whole pairs are matched too, only so that they are passed over.
_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


class Stored(NamedTuple):
    source: bytes | None = None
    """None if the index has no such document."""
    version: int | None = None


class _Found(msgspec.Struct, gc=False):
    found: bool | None = None
    source: msgspec.Raw = msgspec.field(name="_source", default=msgspec.Raw())
    version: int | None = msgspec.field(name="_version", default=None)
    error: Any = None


class _Reply(msgspec.Struct):
    docs: list[_Found]


class _Hits(msgspec.Struct):
    hits: list[_Found]


class _Searched(msgspec.Struct):
    hits: _Hits


def fetch(client: SearchClient, index: str, ids: Sequence[Id]) -> list[Stored]:
    """In the order of `ids`, unrefreshed writes included. Not filtered: that would round the numbers."""
    return [_stored(index, document) for document in _get_many(client, index, ids, {})]


def fetch_by_value(client: SearchClient, index: str, field: str, values: Sequence[str]) -> list[bytes]:
    """For each value of a keyword field, one document that had it at the last refresh."""
    search = {
        "query": {"terms": {field: values}},
        "collapse": {"field": field},
        "size": len(values),
        "sort": ["_doc"],
    }
    try:
        reply = client.call_for_text(client.api.search, index=index, body=search)
        return [bytes(hit.source) for hit in msgspec.json.decode(reply, type=_Searched).hits.hits]
    except SearchRefusal, msgspec.DecodeError:
        # The index was made before that field was, or another writer has stored what is not text.
        return []


def fetch_versions(client: SearchClient, index: str, ids: Sequence[Id]) -> list[int | None]:
    """None where there is no such document."""
    return [document.version for document in _get_many(client, index, ids, {"_source": "false"})]


def _get_many(client: SearchClient, index: str, ids: Sequence[Id], options: dict[str, str]) -> list[_Found]:
    body = msgspec.json.encode({"ids": list(map(str, ids))})
    reply = client.call_for_text(client.api.mget, index=index, body=body, params=options).encode(
        errors="surrogatepass"
    )
    documents = _decode(reply).docs
    if len(documents) != len(ids):
        raise Outage(f"The search engine answered for only {len(documents)} of {len(ids)} documents.")
    for document_id, document in zip(ids, documents, strict=True):
        # No document can have the empty id, and the engine answers it with an error.
        if document.found is None and document_id != "":
            raise Outage(f"Cannot read the index {index}: {error_reason(document.error)}.")
    return documents


def _decode(reply: bytes) -> _Reply:
    try:
        return msgspec.json.decode(reply, type=_Reply)
    except msgspec.DecodeError:
        # The engine accepts a lone surrogate's escape and msgspec does not, but it passes the bare character.
        bare = _LONE_SURROGATE.sub(
            lambda match: match[1] or json.loads(b'"%b"' % match[0]).encode(errors="surrogatepass"), reply
        )
        return msgspec.json.decode(bare, type=_Reply)


def _stored(index: str, document: _Found) -> Stored:
    if not document.found:
        return Stored()
    if not document.source:
        raise ConfigError(f"The index {index} keeps no _source, so its documents cannot be compared.")
    return Stored(bytes(document.source), document.version)


def scan_ids(client: SearchClient, index: str, *, shuffled: bool = False) -> Generator[list[str]]:
    """Every _id as of the last refresh. By scroll, the one way that is complete on both 2.19 and 3.x."""
    settings = Indexes(client).settings(index)
    order: dict[str, Any] = (
        {"query": {"function_score": {"random_score": {}}}} if shuffled else {"sort": ["_doc"]}
    )
    search = {"size": page_size(settings, _IDS_PER_PAGE), "_source": False, **order}
    reply = client.call(
        client.api.search, index=index, body=search, scroll=_SCROLL_LIFE, filter_path=_SCROLL_FILTER
    )
    left = reply["hits"]["total"]["value"]
    try:
        while hits := require_all_shards(reply)["hits"].get("hits"):
            if settings["index.number_of_shards"] != "1":
                _refuse_routed(index, hits)
            yield [hit["_id"] for hit in hits]
            left -= len(hits)
            resume = {"scroll": _SCROLL_LIFE, "scroll_id": reply["_scroll_id"]}
            reply = client.call(client.api.scroll, body=resume, filter_path=_SCROLL_FILTER)
    except SearchRefusal as refusal:
        raise Outage(f"The scan of {index} was broken off: {refusal.reason}. Run this again.") from None
    finally:
        with suppress(ToolkitError):
            client.call(client.api.clear_scroll, body={"scroll_id": reply.get("_scroll_id")})
    if left:
        raise Outage(f"The scan of {index} ended {left:,} documents short. Run this again.")


def _refuse_routed(index: str, hits: list[dict[str, str]]) -> None:
    """Search shows such a document, but a read, write or delete by its id alone may go to another shard."""
    for hit in hits:
        if "_routing" in hit:
            raise Unverified(
                f"{index} holds documents that were written with a routing value, such as {hit['_id']!r:.100}. "
                "They cannot be compared or replaced. Run `toolkit rebuild`."
            )
