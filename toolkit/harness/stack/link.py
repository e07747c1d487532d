"""A TCP proxy in front of one server, and the faults that it can show."""

import math
from abc import ABC, abstractmethod
from typing import Literal, Self

from toolkit.errors import ConfigError

Direction = Literal["requests", "replies"]
DIRECTIONS: tuple[Direction, ...] = ("requests", "replies")
HELD = 7 * 24 * 3600.0  # A hold is a delay that no run outlasts.


class Link(ABC):
    """Faults apply to open and new connections alike, from the return of the call until `heal`.

    Held bytes are late, never lost: `heal` delivers them in order, even if their sender has gone,
    and a sender's close waits behind them. Only `cut` and `close` discard them.
    """

    def __init__(self, host: str, port: int) -> None:
        self.host = host
        self.port = port
        self._latency = dict.fromkeys(DIRECTIONS, 0.0)
        self._is_cut = False
        self._is_closed = False

    def cut(self) -> None:
        """Close every connection and refuse new ones."""
        self._change_cut(True)

    def hold(self) -> None:
        """Keep requests from the server. Connections open and stay open."""
        self._change_latency("requests", HELD)

    def hold_replies(self) -> None:
        """Let requests land, and keep their replies from the client."""
        self._change_latency("replies", HELD)

    def delay(self, seconds: float) -> None:
        """Make every reply this much later. It replaces `hold_replies`."""
        if not 0 <= seconds < math.inf:
            raise ConfigError(f"A delay is a number of seconds from 0 up, not {seconds!r}.")
        self._change_latency("replies", min(seconds, HELD))

    def heal(self) -> None:
        """End every fault."""
        for direction in DIRECTIONS:
            self._change_latency(direction, 0.0)
        self._change_cut(False)

    def close(self) -> None:
        """Cut the link for good and give up its port."""
        if not self._is_closed:
            self._is_closed = True
            self._destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _change_latency(self, direction: Direction, seconds: float) -> None:
        self._require_open()
        # Toxiproxy lets a waiting chunk through on every update, even one that changes nothing.
        if self._latency[direction] != seconds:
            self._set_latency(direction, seconds)
            self._latency[direction] = seconds

    def _change_cut(self, is_cut: bool) -> None:
        self._require_open()
        if self._is_cut != is_cut:
            self._set_listening(not is_cut)
            self._is_cut = is_cut

    def _require_open(self) -> None:
        if self._is_closed:
            raise ConfigError("This link is closed. Ask the stack for a new one.")

    @abstractmethod
    def _set_latency(self, direction: Direction, seconds: float) -> None: ...

    @abstractmethod
    def _set_listening(self, listening: bool) -> None: ...

    @abstractmethod
    def _destroy(self) -> None: ...
