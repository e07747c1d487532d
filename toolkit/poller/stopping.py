"""SIGTERM and Ctrl-C: finish the batch in hand if that is quick, and otherwise let go of it."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE_SECONDS = 4


class Interrupted(BaseException):
    """Breaks out of whatever the poller is waiting for. It passes every `except Exception`."""


class StopRequest:
    def __init__(self) -> None:
        self.is_made = False
        self._is_sleeping = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        handlers = {signal.SIGTERM: self._ask, signal.SIGINT: self._ask, signal.SIGALRM: self._insist}
        previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            yield
        finally:
            signal.alarm(0)
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Around a wait with no work in hand. It raises Interrupted as soon as a stop is requested."""
        self._is_sleeping = True
        try:
            yield
        finally:
            self._is_sleeping = False

    def sleep(self, seconds: float) -> None:
        with self.at_once():
            if not self.is_made:
                time.sleep(seconds)

    def _ask(self, *_: object) -> None:
        was_made, self.is_made = self.is_made, True
        if was_made or self._is_sleeping:
            self._insist()
        signal.alarm(_GRACE_SECONDS)

    def _insist(self, *_: object) -> None:
        # Again after the same wait, in case letting go of the batch hangs too.
        signal.alarm(_GRACE_SECONDS)
        raise Interrupted
