"""A command's look at every document of an entity, which can settle the doubts that came before it."""

from toolkit.database.session import Session
from toolkit.documents.entity import Entity
from toolkit.operations.standing.evidence import doubt_of, gather_evidence
from toolkit.outbox.verification import Start, mark_filled, mark_verified, raise_doubt, read_record
from toolkit.search.indexes import IndexState


def note_start(session: Session, entity: Entity, index: IndexState) -> Start:
    """Call before the first document is read."""
    record, evidence = read_record(session, entity.name), gather_evidence(session, entity, index)
    return Start(evidence, record.doubts_raised, doubt_of(record, evidence) is not None)


class Verification:
    def __init__(self, session: Session, entity: Entity, start: Start) -> None:
        self._session = session
        self._name = entity.name
        self._start = start
        self.was_needed = start.was_unverified

    def passed(self) -> None:
        if self.was_needed:
            mark_filled(self._session, self._name)
            mark_verified(self._session, self._name, self._start.doubts_raised, self._start.evidence)

    def failed(self, reason: str, *, has_filled: bool) -> None:
        """Once every document has been tried, what is left is the poller's job."""
        if has_filled:
            mark_filled(self._session, self._name)
            raise_doubt(self._session, self._name, reason, is_urgent=True)
        elif not self.was_needed:
            raise_doubt(self._session, self._name, reason)
