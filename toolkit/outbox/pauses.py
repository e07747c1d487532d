"""The entities that an operator has paused. Their rows wait, and nothing writes to their indexes."""

from sqlalchemy import select

from toolkit.database.session import Session
from toolkit.outbox.statements import Statement, given, upsert
from toolkit.outbox.tables import verification
from toolkit.patience import Paused

_PAUSED = Statement(select(verification.c.entity_type).where(verification.c.is_paused))
_SET_PAUSED = upsert(verification, {"entity_type": given("type")}, is_paused=given("value"))


def paused_entities(session: Session) -> set[str]:
    return {name for (name,) in session.rows(_PAUSED())}


def set_paused(session: Session, entity_type: str, is_paused: bool) -> None:
    session.execute(_SET_PAUSED(type=entity_type, value=is_paused))


def refuse_paused(session: Session, entity_type: str) -> None:
    if entity_type in paused_entities(session):
        raise Paused(f"{entity_type} is paused. Run `toolkit resume --entity {entity_type}` first.")
