"""Whether one entity may be audited, and whether in the background or to verify it."""

import logging
import time
from collections.abc import Generator

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.model.ids import Id
from toolkit.operations.audit.passes import Pass
from toolkit.operations.standing.evidence import change_between, doubt_of, gather_evidence
from toolkit.outbox.lock import is_taken, rebuild_lock_name
from toolkit.outbox.verification import Evidence, Progress, Record, begin_pass, raise_doubt, read_record
from toolkit.sync.ownership import Ownership

log = logging.getLogger(__name__)

_FIRST_VERIFYING_SHARE = 0.5
_REPEAT_WITHIN_SECONDS = 600
_LONGEST_REST_SECONDS = 60


class EntityAudit:
    def __init__(self, deployment: Deployment, name: str) -> None:
        self.name = name
        self.is_verifying = False
        self.is_in_background = False
        self.due_at = 0.0
        self._deployment = deployment
        self._steps: Generator[None] | None = None
        self._progress: Progress | None = None
        self._stubborn: set[Id] = set()
        self._has_engine_in_sight = False

    @property
    def is_mid_pass(self) -> bool:
        return self._steps is not None

    @property
    def share(self) -> float:
        """Of its time that a verification works. It halves each time that one is needed again soon."""
        return _FIRST_VERIFYING_SHARE / 2.0 ** min(self._progress.repeats if self._progress else 0, 20)

    def pause(self) -> None:
        """Until the next look. The pass then goes on from its last saved place."""
        self.is_verifying = self.is_in_background = self._has_engine_in_sight = False
        self._end_pass()

    def step(self, session: Session) -> None:
        """One slice of the present pass, or of a new one."""
        standing = self.look(session)
        if standing is None:
            return
        if self._steps is None:
            self._progress = self._next_progress(*standing)
            begin_pass(session, self.name, self._progress)
            self._steps = Pass(self._deployment, session, self.name, self._progress, self._stubborn).steps()
        try:
            next(self._steps)
        except StopIteration:
            self._steps = None
            if self._progress and self._progress.is_verifying:
                self.due_at = time.monotonic() + min(2**self._progress.repeats - 1, _LONGEST_REST_SECONDS)
            self.look(session)

    def look(self, session: Session) -> tuple[Record, Evidence] | None:
        """None if the entity is to be left alone for now."""
        deployment = self._deployment
        entity = deployment.registry.entity(self.name, session)
        live = deployment.indexes.require(entity.index)
        is_ours = Ownership(deployment, session).is_ours(live)
        if is_ours and not (live.is_durable or self._has_engine_in_sight):
            reason = (
                "The engine may have restarted, and with translog.durability = async it loses writes then."
            )
            raise_doubt(session, self.name, reason)
        self._has_engine_in_sight = True
        record = read_record(session, self.name)
        is_left_alone = (
            record.is_paused or record.needs_fill or is_taken(session, rebuild_lock_name(session, self.name))
        )
        if is_left_alone or not is_ours or live.definition not in (None, entity.definition.hash):
            self.is_verifying = self.is_in_background = False
            self._end_pass()
            return None
        evidence = gather_evidence(session, entity, live)
        doubt = doubt_of(record, evidence)
        if doubt and not self.is_verifying:
            log.warning("%s is unverified: %s", self.name, doubt)
        self.is_verifying, self.is_in_background = doubt is not None, doubt is None
        if record.progress is None:
            self.due_at = 0
            self._stubborn.clear()
        if not self._can_go_on(record.progress, evidence):
            self._end_pass()
        return record, evidence

    def _can_go_on(self, progress: Progress | None, evidence: Evidence) -> bool:
        if progress is None or progress.has_ended or progress.is_verifying != self.is_verifying:
            return False
        # This also discards a place that came in another database's dump.
        return change_between(progress.evidence, evidence) is None

    def _next_progress(self, record: Record, evidence: Evidence) -> Progress:
        last = record.progress
        if last and self._can_go_on(last, evidence):
            return last
        progress = Progress(evidence, record.doubts_raised, self.is_verifying)
        if last and time.time() - last.last_verifying_at < _REPEAT_WITHIN_SECONDS:
            progress.repeats = last.repeats + self.is_verifying
            progress.last_verifying_at = last.last_verifying_at
        # The tables may have changed in a way that no build would notice, such as a new primary key.
        self._deployment.registry.forget_tables(self.name)
        return progress

    def _end_pass(self) -> None:
        if self._steps:
            self._steps.close()
            self._steps = None
