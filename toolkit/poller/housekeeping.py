"""Pruning and time marks, on a thread and a connection of their own, so that no edit waits for them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from toolkit.database.session import Database
from toolkit.errors import Outage, ToolkitError
from toolkit.events import announce
from toolkit.outbox.activity import forget_old_activity
from toolkit.outbox.marks import MARK_SECONDS, leave_mark
from toolkit.outbox.queue.prune import prune

log = logging.getLogger(__name__)

# A long pass is broken off after this many batches for the next mark, and then goes on at once.
_BATCHES_PER_PASS = 1000


@contextmanager
def housekeeping(database: Database, retention: float) -> Iterator[None]:
    ended = threading.Event()
    threading.Thread(target=_keep_house, args=(database, retention, ended), daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _keep_house(database: Database, retention: float, ended: threading.Event) -> None:
    interval = min(max(retention, 1), MARK_SECONDS)
    complaint = None
    while not ended.is_set():
        try:
            if _one_pass(database, retention, ended):
                continue
        except Outage:
            # The poller meets the same outage, and reports it.
            pass
        except ToolkitError as error:
            if str(error) != complaint:
                complaint = str(error)
                log.warning("Cannot prune the outbox: %s See `toolkit doctor`.", complaint)
                announce("poller.prune-refused")
        ended.wait(interval)


def _one_pass(database: Database, retention: float, ended: threading.Event) -> bool:
    """True if it was broken off."""
    with database.connect() as session:
        leave_mark(session)
        batches = enumerate(prune(session, retention, is_thorough=False), start=1)
        is_broken_off = any(number == _BATCHES_PER_PASS or ended.is_set() for number, _ in batches)
        forget_old_activity(session)
        return is_broken_off
