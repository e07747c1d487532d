"""The most that the engine can take: the same documents as ready-made bulk bodies, from two senders."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.site import Site
from toolkit.documents.model.values import encode_json

_BODY_DOCUMENTS = 4000
_BODY_BYTES = 5 * 2**20


class Ceiling:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._bodies: list[bytes] = []
        entity = site.deployment.registry.entity(site.entity, site.session)
        for ids in entity.keys.pages(site.session, _BODY_DOCUMENTS):
            body = bytearray()
            for key, source in entity.build(site.session, ids).sources.items():
                if len(body) > _BODY_BYTES:
                    self._bodies.append(bytes(body))
                    body.clear()
                body += b'{"index":{"_id":%b}}\n%b\n' % (encode_json(str(key)), source or b"{}")
            self._bodies.append(bytes(body))
        self.bytes_per_document = sum(map(len, self._bodies)) // site.size

    def run(self) -> float:
        site = self._site
        site.empty_index()
        started = time.perf_counter()
        with ThreadPoolExecutor(2) as senders:
            list(senders.map(self._send, self._bodies))
        site.require_full_index()
        return time.perf_counter() - started

    def _send(self, body: bytes) -> None:
        search = self._site.deployment.search
        search.call(search.api.bulk, index=self._site.index, body=body, filter_path="errors")
