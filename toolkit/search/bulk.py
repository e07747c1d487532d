"""Write documents under one external version, and learn what became of each."""

import re
import time
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any

from toolkit.backoff import backoff_seconds
from toolkit.documents.model.ids import Id
from toolkit.documents.model.values import encode_json
from toolkit.errors import Outage, ToolkitError
from toolkit.search.client import SearchClient, SearchOutage, SearchRefusal, error_reason
from toolkit.search.indexes import write_alias
from toolkit.search.sifting import sift
from toolkit.search.verdicts import Pushed, Verdict, judge

MAX_ID_BYTES = 512

_LARGEST_STAND_IN = 2**16
_LONGEST_SHARD_WAIT = 10
_BAD_ITEM_IN_REQUEST = {"action_request_validation_exception", "illegal_argument_exception"}
# The engine ignores require_alias when a request holds only versioned deletes, and creates the missing
# index. This no-op makes it apply the flag.
_ALIAS_GUARD = b'{"update":{"_id":"toolkit-alias-guard"}}\n{"doc":{}}\n'


class Push:
    """One batch on its way to one index."""

    def __init__(
        self, client: SearchClient, index_name: str, sources: Mapping[Id, bytes | None], version: int
    ) -> None:
        self._client = client
        self._index_name = index_name
        self._sources = sources
        self._versioning = b',"version":%d,"version_type":"external"}}\n' % version
        self._result = Pushed()
        self._is_busy = False

    def run(self, patience: int) -> Pushed:
        """Resend what a busy engine turns away, until `patience` rounds in a row have made no headway."""
        waiting, idle_rounds = self._addressable_ids(), 0
        while waiting:
            turned_away = self._round(waiting)
            idle_rounds = 0 if len(turned_away) < len(waiting) else idle_rounds + 1
            waiting = turned_away
            if idle_rounds >= patience or not self._is_busy:
                break
            time.sleep(backoff_seconds(idle_rounds, longest=5))
        if waiting and patience:
            blamed, waiting = sift(waiting, self._round, self._stand_in_passes)
            for document_id in blamed:
                size = len(self._sources[document_id] or b"")
                self._result.rejected[document_id] = (
                    f"it alone is refused, at {size:,} bytes, while other requests pass: {self._result.outage}"
                )
        self._result.unsent.update(waiting)
        if not self._result.unsent:
            self._result.outage = None
        return self._result

    def _addressable_ids(self) -> list[Id]:
        """One id that the engine cannot hold would fail its whole request."""
        addressable = []
        for document_id, source in self._sources.items():
            if isinstance(document_id, int) or 0 < len(document_id.encode()) <= MAX_ID_BYTES:
                addressable.append(document_id)
            elif source is not None:
                self._result.rejected[document_id] = f"an id must be 1 to {MAX_ID_BYTES} bytes long"
        return addressable

    def _round(self, ids: list[Id]) -> list[Id]:
        """Returns the ids that were answered with a refusal that may pass. Those that met silence are unsent."""
        turned_away: list[Id] = []
        sent, self._is_busy = 0, False
        for request in self._requests(ids):
            try:
                turned_away += self._send(request)
            except Outage as outage:
                self._result.outage = outage
                if isinstance(outage, SearchOutage) and outage.status:
                    self._is_busy = outage.busy
                    return turned_away + ids[sent:]
                self._result.unsent.update(turned_away, ids[sent:])
                return []
            sent += len(request)
        self._is_busy = bool(turned_away)
        return turned_away

    def _stand_in_passes(self, document_id: Id) -> bool:
        """An index action for the same shard that changes nothing, because its condition cannot hold."""
        if self._result.unsent:
            return False
        action = {
            "_id": "toolkit-stand-in",
            "routing": str(document_id),
            "if_seq_no": 0,
            "if_primary_term": 2**31,
        }
        # A server that is short of memory takes small requests for longer than large ones.
        padding = min(len(self._sources[document_id] or b""), _LARGEST_STAND_IN) if self._is_busy else 0
        try:
            (entry,) = self._post(b"%b\n{%b}\n" % (encode_json({"index": action}), b" " * padding))
        except ToolkitError, ValueError:
            return False
        return judge(entry["index"]) in (Verdict.CONFLICT, Verdict.REJECTED)

    def _requests(self, ids: list[Id]) -> Iterator[list[Id]]:
        config = self._client.config
        start = size = 0
        for position, document_id in enumerate(ids):
            length = len(self._sources[document_id] or b"") + len(self._versioning) + 40
            if position > start and (
                size + length > config.bulk_bytes or position - start == config.bulk_documents
            ):
                yield ids[start:position]
                start, size = position, 0
            size += length
        yield ids[start:]

    def _body(self, ids: list[Id]) -> bytes:
        lines = []
        for document_id in ids:
            source, encoded_id = self._sources[document_id], encode_json(str(document_id))
            if source is None:
                lines.append(b'{"delete":{"_id":%b%b' % (encoded_id, self._versioning))
            else:
                lines.append(b'{"index":{"_id":%b%b%b\n' % (encoded_id, self._versioning, source))
        only_deletes = all(self._sources[document_id] is None for document_id in ids)
        return b"".join([*lines, _ALIAS_GUARD] if only_deletes else lines)

    def _post(self, body: bytes) -> list[dict[str, Any]]:
        """The body is made here, because the client's bulk helper would encode each document a second time."""
        reply = self._client.call(
            self._client.api.bulk,
            index=write_alias(self._index_name),
            body=body,
            require_alias=True,
            # How long to wait for a shard with no primary, or for a new field to be mapped. It must end
            # before the client gives up, or nothing is learned of the documents that did pass.
            timeout=f"{min(self._client.config.timeout / 3, _LONGEST_SHARD_WAIT) * 1000:.0f}ms",
            filter_path="items.*.status,items.*.error",
        )
        return list(reply.get("items", [])) if isinstance(reply, dict) else []

    def _send(self, ids: list[Id]) -> list[Id]:
        """Returns the ids that the engine was too busy for."""
        try:
            items = self._post(self._body(ids))
        except SearchRefusal as refusal:
            return self._isolate(ids, refusal)
        if len(items) < len(ids):
            raise Outage(f"The search engine answered for only {len(items)} of {len(ids)} documents.")
        turned_away = []
        for document_id, entry in zip(ids, items, strict=False):
            (item,) = entry.values()
            if item["status"] == HTTPStatus.CREATED:
                self._result.created.append(document_id)
            elif "error" in item and self._note(document_id, item) is Verdict.BUSY:
                turned_away.append(document_id)
        return turned_away

    def _note(self, document_id: Id, item: Mapping[str, Any]) -> Verdict:
        verdict, reason = judge(item), error_reason(item["error"])
        if verdict is Verdict.REJECTED:
            self._result.rejected[document_id] = reason
        elif verdict is Verdict.CONFLICT:
            # The stored version appears nowhere else. The id comes first in the text and could mimic it.
            stored = re.findall(r"current version \[(\d+)\]", reason)
            self._result.conflicts[document_id] = int(stored[-1]) if stored else 0
        elif verdict is not Verdict.ACCEPTED:
            self._result.outage = Outage(f"The index {self._index_name} is not taking writes: {reason}.")
            if verdict is Verdict.OUTAGE:
                self._result.unsent.add(document_id)
        return verdict

    def _isolate(self, ids: list[Id], refusal: SearchRefusal) -> list[Id]:
        """A request that fails whole because of one item is halved until that item stands alone."""
        if refusal.status != 413 and refusal.error_type not in _BAD_ITEM_IN_REQUEST:
            raise SearchOutage(str(refusal), status=refusal.status)
        if len(ids) > 1:
            return self._send(ids[: len(ids) // 2]) + self._send(ids[len(ids) // 2 :])
        size = len(self._sources[ids[0]] or b"")
        too_large = f"it is {size:,} bytes, over the engine's request limit (HTTP 413)"
        self._result.rejected[ids[0]] = too_large if refusal.status == 413 else refusal.reason
        return []
