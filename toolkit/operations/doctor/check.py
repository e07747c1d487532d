"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal

from toolkit.database.session import Finding


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Literal["ok", "warning", "problem", "unreachable"]
    """A problem loses or stops changes. A warning slows them, or could not be ruled out."""
    detail: str
    fix: str | None = None


def as_check(name: str, finding: Finding) -> Check:
    return Check(name, "problem" if finding.is_problem else "warning", finding.detail, finding.fix)
