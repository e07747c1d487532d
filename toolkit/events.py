"""Named moments in a command's work. Scenarios and tests wait on these, so that a log line can be reworded freely."""

from collections.abc import Callable
from typing import Literal

Event = Literal[
    "poller.started",
    "poller.standing-by",
    "poller.leading",
    "poller.serving-metrics",
    "poller.waiting",
    "poller.resumed",
    "poller.reloaded",
    "poller.config-refused",
    "poller.prune-refused",
    "command.waiting",
    "command.range-finished",
    "rebuild.creating",
    "rebuild.filling",
    "rebuild.restoring",
    "rebuild.verifying",
    "rebuild.copying",
    "rebuild.repairing",
    "rebuild.swapping",
    "rebuild.swap-reply-lost",
    "rebuild.finishing",
]

listeners: list[Callable[[Event, str], None]] = []


def announce(event: Event, subject: str = "") -> None:
    """`subject` is what it happened to, such as an entity type."""
    for listener in listeners:
        listener(event, subject)
