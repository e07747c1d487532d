"""The text in a row's `error` column.

Beside a failure's reasons it carries two marks that must outlive the process: that a row was left
`processing` on purpose, and how many workers have died holding it.
"""

import re
from collections.abc import Mapping

from toolkit.documents.model.ids import Id

BROKEN_GROUP = "Broken group: "

_CRASHES = re.compile(r"Workers that died while holding this row: (\d+)\.")
MAX_NOTE_BYTES = 65_000


def crash_note(crashes: int) -> str:
    return f"Workers that died while holding this row: {crashes}."


def crashes_noted(error: str | None) -> int:
    match = _CRASHES.match(error) if error else None
    return int(match[1]) if match else 0


def failure_note(failed: Mapping[Id, str]) -> str:
    """A line for each id. With many ids the reasons are cut short, so that every id fits."""
    room = min(1500, max(40, MAX_NOTE_BYTES // len(failed) - 40))
    return "\n".join(f"id {document_id}: {reason[:room]}" for document_id, reason in failed.items())
