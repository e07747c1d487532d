"""Parked rows by cause, so that a thousand rows with one cause read as one problem."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import ConfigError, did_you_mean
from toolkit.outbox.heartbeat import read_pollers
from toolkit.outbox.queue.deadletters import DeadLetter, discard_waiting, unfinished_entity_types
from toolkit.outbox.reports.display import row_as_json

_EXAMPLES = 5
# Rows with many failed ids have each reason cut short, and should still join their like.
_CAUSE_LENGTH = 80
_FAILED_ID = re.compile(r"id .*?: ")
_PARTICULARS = re.compile(r"""(?<!\w)'[^']*('|$)|"[^"]*("|$)|\b\d[\d,]*\b|(?<=is not a list of ids: ).*""")


@dataclass
class Cause:
    entity_type: str
    reason: str
    """As the oldest of the rows gives it."""
    rows: int = 0
    row_ids: list[int] = field(default_factory=list)
    """The first few."""
    oldest_seconds: int = 0


@dataclass
class Listing:
    total: int = 0
    causes: list[Cause] = field(default_factory=list)
    """The most common first."""
    dead_letters: list[dict[str, Any]] = field(default_factory=list)
    """The oldest first."""


def entity_filter(deployment: Deployment, session: Session, asked: Sequence[str]) -> Sequence[str]:
    """Rows outlive their entity type, so the outbox may know a name that the config does not."""
    asked = [name for each in asked for name in deployment.config.families.get(each, [each])]
    canonical = deployment.registry.canonical_name
    known = [*deployment.config.entity, *(unfinished_entity_types(session) if asked else [])]
    for name in asked:
        if canonical(name) not in map(canonical, known):
            raise ConfigError(
                f"No entity and no outbox row has the type {name!r}. {did_you_mean(name, known)}"
            )
    return asked


def discard_unknown_types(
    deployment: Deployment, session: Session, asked: Sequence[str], row_ids: Sequence[int]
) -> int:
    """The waiting rows of each named type that neither this config nor a running poller's has."""
    running = read_pollers(session, deployment.config.poller).running
    known = [*deployment.config.entity, *(name for each in running for name in each.report.indexes)]
    folded = {name.lower() for name in known}
    unknown = [name for name in asked if name.rstrip(" ").lower() not in folded]
    return sum(discard_waiting(session, name, row_ids) for name in unknown)


def list_dead_letters(letters: Iterable[DeadLetter], limit: int) -> Listing:
    """`limit` bounds the causes and the rows that are listed, not the counts."""
    listing = Listing()
    causes: dict[tuple[str, str], Cause] = {}
    for row, age in letters:
        listing.total += 1
        if len(listing.dead_letters) < limit:
            listing.dead_letters.append(row_as_json(row) | {"age_seconds": age})
        reason = (row.error or "").partition("\n")[0]
        cause = causes.setdefault((row.entity_type.lower(), cause_of(reason)), Cause(row.entity_type, reason))
        cause.rows += 1
        cause.oldest_seconds = max(cause.oldest_seconds, age)
        if len(cause.row_ids) < _EXAMPLES:
            cause.row_ids.append(row.id)
    listing.causes = sorted(causes.values(), key=lambda cause: -cause.rows)[:limit]
    return listing


def cause_of(reason: str) -> str:
    """The reason without what belongs to one document: its id, and quoted values and numbers."""
    failed_id = _FAILED_ID.match(reason)
    return _PARTICULARS.sub("_", reason[failed_id.end() if failed_id else 0 :])[:_CAUSE_LENGTH]
