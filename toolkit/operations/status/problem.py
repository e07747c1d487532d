"""One reason for `status` to fail."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StatusProblem:
    kind: str
    """outage, broken, lag, paused, poller, owner, config, capture or unverified."""
    entity: str | None
    reason: str
