"""Checks and waits. A broken promise fails the scenario; a fault that never bites leaves it inconclusive."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from toolkit.harness.checker.history import Failed, History, Inconclusive

Condition = Callable[[], object]

_POLL_SECONDS = 0.02


def summary(items: Sequence[object]) -> str:
    more = f"; and {len(items) - 3:,} more" if len(items) > 3 else ""
    return "; ".join(map(str, items[:3])) + more


class Referee:
    def __init__(self, history: History, patience: float) -> None:
        self.history = history
        self.patience = patience
        self.alarms: list[Callable[[], None]] = []
        """Called all through every wait. One that raises ends the scenario at once."""

    @contextmanager
    def during_waits(self, alarm: Callable[[], None]) -> Iterator[None]:
        self.alarms.append(alarm)
        try:
            yield
        finally:
            self.alarms.remove(alarm)

    def step(self, text: str) -> None:
        """Name the next part of the story."""
        self.history.record("step", text)

    def check(self, promise: str, is_kept: object, otherwise: str = "") -> None:
        if not self.history.record_check(promise, bool(is_kept), "" if is_kept else otherwise):
            raise Failed

    def expect_none(self, promise: str, offenders: Sequence[object]) -> None:
        self.check(promise, not offenders, summary(offenders))

    def require(self, evidence: str, is_there: object) -> None:
        """Record what shows that a fault reached the worker."""
        if not is_there:
            raise Inconclusive(f"The fault never bit: there was no sign that {evidence}.")
        self.history.record("bite", evidence)

    def wait_for_fault(self, evidence: str, condition: Condition) -> None:
        self.require(evidence, self.comes_true(condition))

    def wait_until(self, promise: str, condition: Condition, otherwise: Callable[[], str] = str) -> None:
        started = time.monotonic()
        if not self.comes_true(condition):
            self.check(promise, False, f"not within {self.patience:g} s. {otherwise()}".strip())
        self.history.record_check(promise, True, f"after {time.monotonic() - started:.2f} s")

    def comes_true(
        self, condition: Condition, within: float | None = None, every: float = _POLL_SECONDS
    ) -> bool:
        deadline = time.monotonic() + (within or self.patience)
        while True:
            # Read first, so that a stall of this process is followed by one more look.
            is_last_look = time.monotonic() > deadline
            for alarm in self.alarms:
                alarm()
            is_true = bool(condition())
            if is_true or is_last_look:
                return is_true
            time.sleep(every)
