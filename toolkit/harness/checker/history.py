"""The record of one scenario, which joins its workload, its faults and its checks."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from toolkit.harness.checker.differences import Difference

Verdict = Literal["passed", "failed", "inconclusive"]
EventKind = Literal["step", "write", "fault", "bite", "repair", "check", "failure", "figure"]


class Failed(Exception):
    """A promise was broken. The history has the check that says so."""


class Inconclusive(Exception):
    """The scenario could not put its promise to the test."""


@dataclass(frozen=True)
class Event:
    at: float
    kind: EventKind
    text: str

    def __str__(self) -> str:
        return f"{self.at:6.2f}s {self.kind:<7} {self.text}"


@dataclass(frozen=True)
class Sample:
    at: float
    backlog: int
    parked: int
    lag: float


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}" if self.detail else self.name


@dataclass(frozen=True)
class Coverage:
    """A table of what a scenario put to the test."""

    title: str
    headings: list[str]
    rows: list[list[str]]
    gaps: list[str]
    """What it could not reach, and why."""


@dataclass(frozen=True)
class Overtaking:
    """One outbox row's place among others that were queued before it."""

    promise: str
    row_id: int
    waited_for: int
    queued_behind: int

    def __str__(self) -> str:
        return f"row {self.row_id} waited for {self.waited_for} of {self.queued_behind} rows"


@dataclass
class History:
    on_event: Callable[[Event], object] = lambda event: None
    events: list[Event] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    coverage: list[Coverage] = field(default_factory=list)
    overtakings: list[Overtaking] = field(default_factory=list)
    statements: list[Event] = field(default_factory=list)
    """The SQL of every write: too many to show, but what explains a difference."""
    logs: dict[str, str] = field(default_factory=dict)
    _started: float = field(default_factory=time.monotonic)

    def now(self) -> float:
        return round(time.monotonic() - self._started, 3)

    def begin_story(self) -> None:
        """Set-up is over. Nothing that it did counts for the scenario."""
        self.events.clear()
        self.checks.clear()
        self.statements.clear()
        self._started = time.monotonic()
        self.record("step", "the indexes are filled and the worker is running")

    def record(self, kind: EventKind, text: str) -> None:
        event = Event(self.now(), kind, text)
        self.events.append(event)
        self.on_event(event)

    def record_check(self, name: str, passed: bool, detail: str = "") -> bool:
        check = Check(name, passed, detail)
        self.checks.append(check)
        self.record("check" if passed else "failure", str(check))
        return passed

    def last(self, kind: EventKind) -> Event | None:
        return next((event for event in reversed(self.events) if event.kind == kind), None)

    def judge(self, obstacle: str | None) -> tuple[Verdict, str]:
        """The verdict and its reason. `obstacle` is whatever kept the scenario from its end."""
        broken = [check for check in self.checks if not check.passed]
        if broken:
            return "failed", "\n".join(f"Expected that {check}" for check in broken)
        if obstacle:
            return "inconclusive", obstacle
        fault = self.last("fault")
        if fault and not self.last("bite"):
            return "inconclusive", f"Nothing shows that the fault reached the worker: {fault.text}."
        if not self.checks:
            return "inconclusive", "The scenario checked nothing."
        return "passed", ""
