"""All that differs between the engines. The rest of the toolkit speaks OpenSearch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from toolkit.search.drift import flat_settings

Json = dict[str, Any]

_CANDIDATES = 100


@dataclass(frozen=True)
class Engine:
    name: str
    oldest_tested: tuple[int, ...]
    highlight_limit: str
    """The option that bounds how much of a long text is searched for a fragment."""
    nearest: Callable[[str, list[float], int], Json]
    """The part of a search that finds so many neighbours of a vector."""
    vector_settings: Mapping[tuple[int, ...], Json]
    """What an index with a vector needs, from each version on."""
    quick_settings: Json = field(default_factory=dict)
    """For a new index, unless its mapping file says otherwise. An index that lacks them is only slower."""
    own_types: Mapping[str, Callable[[Json], Json]] = field(default_factory=dict)

    def index_body(self, body: Json, version: Callable[[], tuple[int, ...]]) -> Json:
        """`version` is asked only for an index with a vector."""
        mappings = body["mappings"]
        settings: Json = {}
        if any(each.get("type") == "knn_vector" for each in mappings.get("properties", {}).values()):
            for since, needed in self.vector_settings.items():
                settings |= needed if version() >= since else {}
        own = body | {"mappings": self._retyped(mappings)}
        given = dict(flat_settings(body.get("settings", {})))
        return own | {"settings": settings | given} if settings else own

    def _retyped(self, part: Json) -> Json:
        if "properties" in part:
            part = part | {
                "properties": {name: self._retyped(each) for name, each in part["properties"].items()}
            }
        retype = self.own_types.get(part.get("type", ""))
        return retype(part) if retype else part


def _dense_vector(part: Json) -> Json:
    rest = {key: value for key, value in part.items() if key not in ("type", "dimension", "method")}
    return {
        "type": "dense_vector",
        "dims": part.get("dimension"),
        "index": True,
        "similarity": "cosine",
    } | rest


OPENSEARCH = Engine(
    "OpenSearch",
    oldest_tested=(2, 19),
    highlight_limit="max_analyzer_offset",
    nearest=lambda name, vector, count: {
        "query": {"knn": {name: {"vector": vector, "k": max(count, _CANDIDATES)}}}
    },
    # With a derived source, reading a document back fails or rounds its vector.
    vector_settings={(): {"index.knn": True}, (3,): {"index.knn.derived_source.enabled": False}},
    # By default each refresh merges the small segments again, so a busy index rewrites its text many times.
    quick_settings={"index.merge_on_flush.enabled": False},
)
ELASTICSEARCH = Engine(
    "Elasticsearch",
    oldest_tested=(8, 19),
    highlight_limit="max_analyzed_offset",
    nearest=lambda name, vector, count: {
        "knn": {
            "field": name,
            "query_vector": vector,
            "k": max(count, 1),
            "num_candidates": max(count, _CANDIDATES),
        }
    },
    vector_settings={(9, 2): {"index.mapping.exclude_source_vectors": False}},
    own_types={"flat_object": lambda part: part | {"type": "flattened"}, "knn_vector": _dense_vector},
)
