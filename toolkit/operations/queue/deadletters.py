"""Parked rows by cause, so that a thousand rows with one cause read as one problem."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import ConfigError, did_you_mean
from toolkit.outbox.heartbeat import read_pollers
from toolkit.outbox.notes import bare_cause, cause_of
from toolkit.outbox.queue.deadletters import (
    DeadLetter,
    discard_waiting,
    some_parked_notes,
    unfinished_entity_types,
)
from toolkit.outbox.reports.display import row_as_json
from toolkit.outbox.reports.mentions import status_of
from toolkit.outbox.rows import PARKED

_EXAMPLES = 5
_CAUSES_IN_STATUS = 10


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


def require_parked(session: Session, row_ids: Sequence[int], *, may_be_waiting: bool) -> None:
    """A mistyped id must not pass for a row that has been dealt with."""
    for row_id in row_ids:
        status = status_of(session, row_id)
        if status is None:
            raise ConfigError(
                f"The outbox has no row {row_id}. `toolkit deadletters --rows` lists the parked ones."
            )
        if status != PARKED and not may_be_waiting:
            raise ConfigError(f"Row {row_id} is no dead letter: it is {status}.")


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


def bare_causes(session: Session) -> dict[str, dict[str, int]]:
    """For each type in lower case, how many of the first dead letters have each cause."""
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for entity_type, error in some_parked_notes(session):
        causes[entity_type.lower()][bare_cause(error)] += 1
    return {name: dict(counts.most_common(_CAUSES_IN_STATUS)) for name, counts in causes.items()}
