"""Everything that a report tells."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from toolkit.harness.running.runner import Result


@dataclass
class Run:
    subject: str
    worker: str
    parts: dict[str, str]
    """The servers that ran, with their versions."""
    results: list[Result] = field(default_factory=list)

    @property
    def tally(self) -> str:
        verdicts = Counter(result.verdict for result in self.results)
        return ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())) or "Nothing ran"

    @property
    def setting(self) -> str:
        servers = ", ".join(part for role, part in self.parts.items() if role != "stack")
        return f"{self.worker} with {self.subject}; {servers} ({self.parts['stack']} stack)"

    def as_json(self) -> dict[str, Any]:
        return {
            "scenarios": [result.as_json() for result in self.results],
            "parts": self.parts,
            "subject": self.subject,
            "worker": self.worker,
        }
