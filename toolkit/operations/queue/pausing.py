"""`toolkit pause` and `toolkit resume`."""

import time
from collections.abc import Sequence

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import TimedOut
from toolkit.outbox.fills import unfinished_fills
from toolkit.outbox.lock import is_taken, member_lock_name, rebuild_lock_name, repair_lock_name
from toolkit.outbox.pauses import set_paused
from toolkit.outbox.reports.progress import owners_at_work

_LOOK_SECONDS = 0.05


def pause(deployment: Deployment, names: Sequence[str], timeout: float) -> None:
    """It returns once the batches that had begun have landed. Any later one sees the pause before it builds."""
    deadline = time.monotonic() + timeout
    with deployment.connect() as session:
        for name in names:
            set_paused(session, name, True)
        for name in names:
            while writer := _writer_of(session, name):
                if time.monotonic() > deadline:
                    raise TimedOut(
                        f"{name} is paused, but {writer} is still at work on it. Run this again to go on waiting."
                    )
                time.sleep(_LOOK_SECONDS)


def resume(deployment: Deployment, names: Sequence[str]) -> None:
    with deployment.connect() as session:
        for name in names:
            set_paused(session, name, False)


def _writer_of(session: Session, name: str) -> str | None:
    if any(is_taken(session, member_lock_name(session, owner)) for owner in owners_at_work(session, name)):
        return "a poller"
    if is_taken(session, repair_lock_name(session, name)):
        return "the audit or a repair"
    if is_taken(session, rebuild_lock_name(session, name)):
        return "a rebuild"
    fills = unfinished_fills(session)
    is_filling = any(each.is_running and (each.entity_type, each.job) == (name, "backfill") for each in fills)
    return "a backfill" if is_filling else None
