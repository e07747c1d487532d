"""The text in a row's `error` column.

Beside a failure's reasons it carries two marks that must outlive the process: that a row was left
`processing` on purpose, and how many workers have died holding it.
"""

import re
from collections.abc import Mapping

from toolkit.database.session import Session
from toolkit.documents.ids import Id

BROKEN_GROUP = "Broken group: "

_CRASHES = re.compile(r"Workers that died while holding this row: (\d+)\.")
_MAX_BYTES = 65_000
_ESCAPED = re.compile(r"\\u\{([0-9a-f]{2,6})\}")


def crash_note(crashes: int) -> str:
    return f"Workers that died while holding this row: {crashes}."


def crashes_noted(error: str | None) -> int:
    match = _CRASHES.match(error) if error else None
    return int(match[1]) if match else 0


def failure_note(failed: Mapping[Id, str]) -> str:
    """A line for each id. With many ids the reasons are cut short, so that every id fits."""
    room = min(1500, max(40, _MAX_BYTES // len(failed) - 40))
    return "\n".join(f"id {document_id}: {reason[:room]}" for document_id, reason in failed.items())


class NoteCodec:
    """An outbox made by someone else may have a latin1 `error` column, which would refuse most scripts."""

    def __init__(self, session: Session) -> None:
        self._is_narrow = (
            session.value("SELECT CHARSET(MAX(error)) FROM reindex_outbox WHERE FALSE") != "utf8mb4"
        )

    def to_column(self, note: str) -> str:
        if self._is_narrow:
            note = re.sub(r"[^\x00-\x7f]", lambda match: f"\\u{{{ord(match[0]):x}}}", note)
        return note.encode(errors="backslashreplace")[:_MAX_BYTES].decode(errors="ignore")

    def from_column(self, stored: str) -> str:
        if not self._is_narrow:
            return stored
        return _ESCAPED.sub(lambda match: chr(min(int(match[1], 16), 0x10FFFF)), stored)
