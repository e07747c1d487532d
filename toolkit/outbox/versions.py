"""The counter that orders all writes to the index.

A writer raises it, then opens its snapshot and uses the value that it reads there. A higher version is
therefore a later snapshot, and an equal one has seen the same signals.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select
from sqlalchemy.dialects.mysql import insert

from toolkit.database.session import Session
from toolkit.errors import Outage
from toolkit.outbox.statements import Statement, given, microseconds_since
from toolkit.outbox.tables import version

# The clock carries the counter past everything issued before a backup was restored.
_lowest = func.greatest(microseconds_since("1970-01-01"), given("above") + 1)
_first_value = insert(version).values(id=1, counter=func.last_insert_id(_lowest))

# LAST_INSERT_ID brings the new value back with the reply, which saves each edit a round trip.
_RAISE_COUNTER = Statement(
    _first_value.on_duplicate_key_update(
        counter=func.last_insert_id(func.greatest(version.c.counter + 1, _first_value.inserted.counter))
    )
)
_READ_COUNTER = Statement(select(version.c.counter).where(version.c.id == 1))


def read_version(session: Session) -> int:
    return int(session.value(_READ_COUNTER()) or 0)


@contextmanager
def versioned_snapshot(session: Session, above: int = 0) -> Iterator[int]:
    """A snapshot that has seen every commit made before this call. Gives its version."""
    raised = session.insert(_RAISE_COUNTER(above=above))
    with session.snapshot():
        seen = read_version(session)
        if seen < raised:
            raise Outage(
                "The database answered from a state older than a write that it had just committed, as a "
                "replica behind a proxy does. Send all of this user's statements to the primary."
            )
        yield seen
