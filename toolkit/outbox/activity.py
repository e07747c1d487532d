"""What the pollers have written in the last hour, and how far behind they were."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import delete, func, select

from toolkit.database.core import phrase
from toolkit.database.session import Session
from toolkit.outbox.statements import Statement, given, upsert
from toolkit.outbox.tables import activity

STEP_SECONDS = 30
_SECONDS_KEPT = 3600

_this_step = phrase("unix_time") - phrase("unix_time") % STEP_SECONDS
_ADD = upsert(
    activity,
    {"moment": _this_step, "entity_type": given("type")},
    if_new={"documents": given("written"), "lag_seconds": given("lag")},
    documents=activity.c.documents + given("written"),
    lag_seconds=func.greatest(activity.c.lag_seconds, given("lag")),
)
_FORGET_OLD = Statement(delete(activity).where(activity.c.moment < phrase("unix_time") - _SECONDS_KEPT))
_READ = Statement(
    select(
        activity.c.entity_type, _this_step - activity.c.moment, activity.c.documents, activity.c.lag_seconds
    )
    .where(activity.c.moment > _this_step - _SECONDS_KEPT, activity.c.moment <= _this_step)
    .order_by(activity.c.moment)
)


@dataclass
class Step:
    """Thirty seconds in which something was written or had to wait."""

    seconds_ago: int
    documents: int
    lag_seconds: int


def add_activity(session: Session, entity_type: str, documents: int, lag_seconds: int) -> None:
    session.execute(_ADD(type=entity_type, written=documents, lag=lag_seconds))


def forget_old_activity(session: Session) -> None:
    session.execute(_FORGET_OLD())


def read_activity(session: Session) -> dict[str, list[Step]]:
    """For each entity type, the oldest first."""
    steps = defaultdict(list)
    for entity_type, *figures in session.rows(_READ()):
        steps[entity_type].append(Step(*map(int, figures)))
    return steps
