"""What the engine's answer about one document means, and the answers for a batch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from toolkit.documents.model.ids import Id
from toolkit.errors import Outage

_OUTAGE_TYPES = {
    "cluster_block_exception",
    "index_closed_exception",
    "index_not_found_exception",
    "routing_missing_exception",
    "shard_not_found_exception",
}
# These come as illegal_argument_exception. They are matched from the start, as a reason may quote a stored value.
_OUTAGE_REASON = re.compile(r"no write index is defined|pipeline with id \[.*\] does not exist")


class Verdict(Enum):
    ACCEPTED = auto()
    CONFLICT = auto()
    BUSY = auto()
    OUTAGE = auto()
    REJECTED = auto()


def judge(item: Mapping[str, Any]) -> Verdict:
    """By the error's type more than by status: an absent document's delete is 404, a closed index is 400."""
    error = item.get("error")
    if not error:
        return Verdict.ACCEPTED
    detail = error if isinstance(error, dict) else {}
    error_type, status = detail.get("type"), item["status"]
    if error_type == "version_conflict_engine_exception":
        return Verdict.CONFLICT
    if error_type in _OUTAGE_TYPES or _OUTAGE_REASON.match(detail.get("reason") or ""):
        return Verdict.OUTAGE
    if error_type == "fail_processor_exception":
        # An ingest pipeline's way to refuse one document, though its status is 500.
        return Verdict.REJECTED
    if status == 429:
        return Verdict.BUSY
    return Verdict.OUTAGE if status in (401, 403, 408) or status >= 500 else Verdict.REJECTED


@dataclass
class Pushed:
    """Every id that is named in none of these was accepted."""

    rejected: dict[Id, str] = field(default_factory=dict)
    conflicts: dict[Id, int] = field(default_factory=dict)
    """With the version that the index holds."""
    unsent: set[Id] = field(default_factory=set)
    outage: Outage | None = None
    """The reason that some documents were not sent."""
    created: list[Id] = field(default_factory=list)
    """Accepted documents that the index did not have, or had forgotten."""
