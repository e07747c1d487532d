"""The counter that orders all writes to the index.

A writer raises it, then opens its snapshot and uses the value that it reads there. A higher version is
therefore a later snapshot, and an equal one has seen the same signals.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from toolkit.database.session import Session
from toolkit.errors import Outage

# The clock carries the counter past everything issued before a backup was restored.
# LAST_INSERT_ID brings the new value back with the reply, which saves each edit a round trip.
_RAISE = """
    INSERT INTO reindex_version (id, counter)
    VALUES (1, LAST_INSERT_ID(GREATEST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), %s + 1)))
    ON DUPLICATE KEY UPDATE counter = LAST_INSERT_ID(GREATEST(counter + 1, VALUES(counter)))
"""


def read_version(session: Session) -> int:
    return int(session.value("SELECT counter FROM reindex_version WHERE id = 1") or 0)


@contextmanager
def versioned_snapshot(session: Session, above: int = 0) -> Iterator[int]:
    """A snapshot that has seen every commit made before this call. Gives its version."""
    raised = session.insert(_RAISE, (above,))
    with session.snapshot():
        version = read_version(session)
        if version < raised:
            raise Outage(
                "The database answered from a state older than a write that it had just committed, as a "
                "replica behind a proxy does. Send all of this user's statements to the primary."
            )
        yield version
