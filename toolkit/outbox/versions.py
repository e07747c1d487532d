"""The counter that orders all writes to the index.

A writer raises it, then opens its snapshot and uses the value that it reads there. A higher version is
therefore a later snapshot, and an equal one has seen the same signals.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select

from toolkit.database.core import microseconds_since, phrase
from toolkit.database.session import Session
from toolkit.errors import Outage
from toolkit.outbox.statements import Statement, given, upsert
from toolkit.outbox.tables import version

# The clock carries the counter past everything issued before a backup was restored.
_lowest = func.greatest(microseconds_since("1970-01-01"), given("above") + 1)
_RAISE_COUNTER = upsert(
    version,
    {"id": 1},
    if_new={"counter": phrase("given_back", _lowest)},
    gives_back=version.c.counter,
    counter=phrase("given_back", func.greatest(version.c.counter + 1, _lowest)),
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
