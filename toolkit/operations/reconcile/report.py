"""What a comparison of one entity found."""

from dataclasses import dataclass, field
from typing import Literal

from toolkit.documents.model.ids import Id
from toolkit.operations.fill.failures import keep_first

Kind = Literal["missing", "stale", "orphaned"]
Coverage = Literal["in_flight", "dead_lettered", "uncovered"]

FINDINGS_KEPT = 1000


@dataclass(frozen=True)
class Finding:
    id: Id
    kind: Kind
    coverage: Coverage
    fields: list[str]
    error: str | None = None
    """Why the document cannot be built."""


@dataclass
class ReconcileReport:
    """The counts are exact, and describe the index before any repair."""

    index: str
    checked: int = 0
    """Documents that should exist, and orphans."""
    missing: int = 0
    stale: int = 0
    orphaned: int = 0
    in_flight: int = 0
    dead_lettered: int = 0
    uncovered: int = 0
    overdue: int = 0
    """Those in flight for longer than the allowed lag."""
    repaired: int = 0
    unrepaired: int = 0
    failures: dict[Id, str] = field(default_factory=dict)
    """The first of the unrepaired, with their reasons."""
    refusal: str | None = None
    """Why no repair was tried."""
    is_ok: bool = True
    """Nothing is left for an operator to act on."""
    seconds: float = 0
    findings: list[Finding] = field(default_factory=list)
    """The first of each coverage, so that a backlog cannot crowd out real drift."""

    @property
    def differences(self) -> int:
        return self.missing + self.stale + self.orphaned

    def add(self, finding: Finding, *, is_overdue: bool) -> None:
        for counter in (finding.kind, finding.coverage):
            setattr(self, counter, getattr(self, counter) + 1)
        self.overdue += is_overdue
        self.is_ok &= finding.coverage == "in_flight" and not is_overdue
        if getattr(self, finding.coverage) <= FINDINGS_KEPT:
            self.findings.append(finding)

    def add_unrepaired(self, reasons: dict[Id, str]) -> None:
        self.unrepaired += len(reasons)
        keep_first(self.failures, reasons)
