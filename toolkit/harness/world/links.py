"""A link whose faults go into the history."""

from toolkit.harness.checker.history import History
from toolkit.harness.stack import Link


class RecordedLink:
    def __init__(self, link: Link, server: str, history: History) -> None:
        self._link, self._server, self._history = link, server, history

    def cut(self) -> None:
        self._link.cut()
        self._history.record("fault", f"cut the link to {self._server}")

    def hold(self) -> None:
        self._link.hold()
        self._history.record("fault", f"hold requests to {self._server}")

    def hold_replies(self) -> None:
        self._link.hold_replies()
        self._history.record("fault", f"hold replies from {self._server}")

    def delay(self, seconds: float) -> None:
        self._link.delay(seconds)
        self._history.record("fault", f"delay replies from {self._server} by {seconds:g} s")

    def heal(self, *, lose_held_bytes: bool = False) -> None:
        if lose_held_bytes:
            self._link.cut()
        self._link.heal()
        self._history.record(
            "repair", f"heal the link to {self._server}{', losing what it held' if lose_held_bytes else ''}"
        )
