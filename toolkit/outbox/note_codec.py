"""Notes on their way into the `error` column, and out of it."""

import re

from sqlalchemy import false, select

from toolkit.database.core import phrase
from toolkit.database.session import Session
from toolkit.outbox.notes import MAX_NOTE_BYTES
from toolkit.outbox.statements import Statement
from toolkit.outbox.tables import outbox

_ESCAPED = re.compile(r"\\u\{([0-9a-f]{2,6})\}")
_TAKES_ANY_SCRIPT = Statement(select(phrase("takes_any_script", outbox.c.error)).where(false()))


class NoteCodec:
    """An outbox made by someone else may have a latin1 `error` column, which would refuse most scripts."""

    def __init__(self, session: Session) -> None:
        self._is_narrow = not session.value(_TAKES_ANY_SCRIPT())

    def to_column(self, note: str) -> str:
        if self._is_narrow:
            note = re.sub(r"[^\x00-\x7f]", lambda match: f"\\u{{{ord(match[0]):x}}}", note)
        return note.encode(errors="backslashreplace")[:MAX_NOTE_BYTES].decode(errors="ignore")

    def from_column(self, stored: str) -> str:
        if not self._is_narrow:
            return stored
        return _ESCAPED.sub(lambda match: chr(min(int(match[1], 16), 0x10FFFF)), stored)
