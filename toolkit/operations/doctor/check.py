"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Literal["ok", "warning", "problem", "unreachable"]
    """A problem loses or stops changes. A warning slows them, or could not be ruled out."""
    detail: str
    fix: str | None = None
