"""The most that the engine can take: the same documents as ready-made bulk bodies, into the quickest index."""

import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from benchmarks.site import Site
from toolkit.documents.model.values import encode_json
from toolkit.search.engines import OPENSEARCH
from toolkit.search.refreshing import EarlyRefreshes

_BODY_DOCUMENTS = 4000
_BODY_BYTES = 5 * 2**20
# Each request is still synced to disk before it is answered.
_QUICKEST = {**OPENSEARCH.quick_settings, "index.refresh_interval": -1}


class _Body(NamedTuple):
    text: bytes
    documents: int


class Ceiling:
    def __init__(self, site: Site) -> None:
        self._site = site
        entity = site.deployment.registry.entity(site.entity, site.session)
        batches = entity.build_all(site.session, entity.keys.pages(site.session, _BODY_DOCUMENTS))
        actions = (
            b'{"index":{"_id":%b}}\n%b\n' % (encode_json(str(key)), source or b"{}")
            for _, built in batches
            for key, source in built.sources.items()
        )
        self._bodies = list(_bodies(actions))
        self.bytes_per_document = sum(len(body.text) for body in self._bodies) // site.size
        self._index_body = entity.index_body()

    def run(self, settings: Mapping[str, object] = _QUICKEST) -> float:
        site, search = self._site, self._site.deployment.search
        site.drop_indexes()
        search.call(
            search.api.indices.create, index=site.index, body=self._index_body | {"settings": settings}
        )
        refreshes = EarlyRefreshes(site.deployment.indexes, site.index, site.size)
        started = time.perf_counter()
        with ThreadPoolExecutor(2) as senders:
            for documents in senders.map(self._send, self._bodies):
                refreshes.advance(documents)
        site.require_full_index()
        return time.perf_counter() - started

    def _send(self, body: _Body) -> int:
        search = self._site.deployment.search
        search.call(search.api.bulk, index=self._site.index, body=body.text, filter_path="errors")
        return body.documents


def _bodies(actions: Iterable[bytes]) -> Iterator[_Body]:
    text, documents = bytearray(), 0
    for action in actions:
        if len(text) > _BODY_BYTES or documents == _BODY_DOCUMENTS:
            yield _Body(bytes(text), documents)
            text, documents = bytearray(), 0
        text += action
        documents += 1
    yield _Body(bytes(text), documents)
