"""The counter that orders all writes to the index.

A writer raises it, then opens its snapshot and uses the value that it reads there. A higher version is
therefore a later snapshot, and an equal one has seen the same signals.
"""

from toolkit.database.session import Session
from toolkit.errors import Outage

# The clock carries the counter past everything issued before a backup was restored.
_RAISE = """
    INSERT INTO reindex_version (id, counter)
    VALUES (1, GREATEST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), %s + 1))
    ON DUPLICATE KEY UPDATE counter = GREATEST(counter + 1, VALUES(counter))
"""


def raise_version(session: Session, above: int = 0) -> None:
    session.execute(_RAISE, (above,))


def read_version(session: Session) -> int:
    if (counter := session.value("SELECT counter FROM reindex_version WHERE id = 1")) is None:
        raise Outage("The table reindex_version was emptied during a build.")
    return int(counter)
