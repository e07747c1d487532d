"""What `backfill`, `rebuild` and `reconcile` do before and after their entities, so that they can be resumed."""

import logging
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from toolkit.deployment import Deployment
from toolkit.errors import Outage, ToolkitError
from toolkit.outbox.fills import FillProgress, JobName, find_fill, forget_fill, unfinished_fills
from toolkit.patience import Superseded

log = logging.getLogger(__name__)

_LAST_LOOK_SECONDS = 3


@contextmanager
def resumable(deployment: Deployment, job: JobName, names: Sequence[str], *, resume: bool) -> Iterator[None]:
    """A finished entity stays on record until the last one is finished, so that a resumed run passes over it."""
    with deployment.connect() as session:
        earlier = {name: find_fill(session, job, name) for name in names}
        if resume and not any(earlier.values()):
            log.info("No %s was left unfinished, so this one starts at the beginning.", job)
        for name, fill in earlier.items():
            if fill and not resume and fill.is_done:
                with suppress(ToolkitError):
                    forget_fill(session, job, name)
            elif fill and not resume:
                log.warning(
                    "%s: starting over. The last %s did not finish, and --resume would carry it on.",
                    name,
                    job,
                )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except Superseded:
        raise
    except KeyboardInterrupt, Outage:
        for progress in _progress(deployment, job, names):
            log.warning(
                "%s: interrupted after %s documents. Carry on with `toolkit %s --resume`.",
                progress.entity_type,
                f"{progress.documents:,} of {progress.total:,}",
                job,
            )
        raise
    # A user who may only read has recorded nothing.
    with suppress(ToolkitError), deployment.connect() as session:
        for name in names:
            forget_fill(session, job, name)


def _progress(deployment: Deployment, job: JobName, names: Sequence[str]) -> list[FillProgress]:
    try:
        with deployment.connect(_LAST_LOOK_SECONDS) as session:
            return [
                each for each in unfinished_fills(session) if each.job == job and each.entity_type in names
            ]
    except ToolkitError:
        log.warning("Interrupted. Once the database is back, carry on with `toolkit %s --resume`.", job)
        return []
