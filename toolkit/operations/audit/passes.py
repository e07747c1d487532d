"""One pass of the audit over all of an entity's documents, a slice at a time."""

import logging
import time
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import zip_longest

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.model.ids import Id
from toolkit.documents.read.keys import KeyRange
from toolkit.errors import BrokenEntity, ConfigError, ToolkitError, Unverified
from toolkit.operations.reconcile import Reconciliation
from toolkit.operations.reconcile.confirm import Confirmed
from toolkit.operations.reconcile.coverage import Cover
from toolkit.operations.reconcile.guard import is_mass_deletion, shrinkage
from toolkit.outbox.lock import repair_lock_name
from toolkit.outbox.notes import bare_cause
from toolkit.outbox.verification import Progress, count_repairs, mark_verified, raise_doubt, save_progress
from toolkit.sync.ownership import Ownership
from toolkit.terminal import counted

log = logging.getLogger(__name__)

# A slice should be short, and still be mostly work.
_SLICE_SECONDS = 0.15
_FEWEST_IDS, _MOST_IDS = 200, 4000
_DEATHS_BEFORE_SKIPPING = 3
_MOST_STUBBORN = 1000

Steps = Generator[None]


class Pass:
    """`stubborn` holds documents that differed again straight after a repair. They are not written again."""

    def __init__(
        self, deployment: Deployment, session: Session, name: str, progress: Progress, stubborn: set[Id]
    ) -> None:
        self._deployment = deployment
        self._session = session
        self._entity = deployment.registry.entity(name, session)
        self._progress = progress
        self._stubborn = stubborn
        self._slice_ids = _FEWEST_IDS
        self._is_filled_by_toolkit = deployment.indexes.require(self._entity.index).definition is not None

    def steps(self) -> Steps:
        progress = self._progress
        try:
            scanning = iter(()) if progress.has_scanned_index else self._scan_index()
            if progress.is_verifying:
                # The index's side comes first, so that a wrong database is seen before it has overwritten anything.
                yield from scanning
                if progress.has_scanned_index:
                    yield from self._compare_rows()
            else:
                # Both sides at once, so that a truncated table shows in the next slice, whichever it is.
                for _ in zip_longest(scanning, self._compare_rows()):
                    yield
        except BrokenEntity:
            raise
        except (Unverified, ConfigError) as error:
            # The index cannot be compared, as when it keeps no _source.
            self._fail(str(error))
        self._finish()

    def _scan_index(self) -> Steps:
        with closing(self._reconciliation()) as run:
            for _ in run.compare_index():
                if run.report.uncovered and not self._progress.is_verifying:
                    # Nothing may be deleted until all have been counted, which a verification does sooner.
                    self._doubt_for(run)
                    return
                yield
            refusal = run.orphans_to_delete and (run.mass_deletion() or self._mass_deletion_elsewhere())
            if refusal:
                self._fail(refusal)
                return
            self._repair(run)
        self._progress.has_scanned_index = True
        self._save()
        yield

    def _compare_rows(self) -> Steps:
        while self._compare_next_rows():
            yield

    def _compare_next_rows(self) -> bool:
        """False when there are none left."""
        progress, started = self._progress, time.monotonic()
        ids = next(
            self._entity.keys.pages(self._session, self._slice_ids, KeyRange(after=progress.after)), None
        )
        if not ids:
            return False
        if progress.deaths >= _DEATHS_BEFORE_SKIPPING:
            self._fail(f"Building one of the documents from id {ids[0]} to {ids[-1]} kills the process.")
        else:
            self._compare_noting_death(ids)
        progress.after, progress.checked, progress.deaths = ids[-1], progress.checked + len(ids), 0
        self._save()
        fitting = round(len(ids) * _SLICE_SECONDS / (time.monotonic() - started))
        self._slice_ids = max(_FEWEST_IDS, min(fitting, _MOST_IDS))
        return True

    def _compare_noting_death(self, ids: list[Id]) -> None:
        self._progress.deaths += 1
        self._save()
        try:
            with closing(self._reconciliation()) as run:
                run.compare_rows(ids)
                if run.report.uncovered and not self._progress.is_verifying:
                    self._doubt_for(run)
                # Rows can outlast their documents, as when a builder's other table has been truncated.
                if is_mass_deletion(run.orphans_to_delete, len(ids)):
                    self._fail(
                        f"Many rows from id {ids[0]} to {ids[-1]} no longer give a document, so nothing there was "
                        "repaired. If that is right, run `toolkit reconcile --repair --force`."
                    )
                else:
                    self._repair(run)
        except ToolkitError:
            self._progress.deaths -= 1
            with suppress(ToolkitError):
                self._save()
            raise

    def _reconciliation(self) -> Reconciliation:
        return Reconciliation(self._deployment, self._session, self._entity, repairs=self._may_repair)

    def _may_repair(self, found: Confirmed) -> bool:
        """A difference that an outbox row accounts for is the poller's, or the operator's."""
        is_futile = found.id in self._stubborn or len(self._stubborn) >= _MOST_STUBBORN
        return found.cover is Cover.NONE and self._is_filled_by_toolkit and not is_futile

    def _repair(self, run: Reconciliation) -> None:
        report, name = run.report, self._entity.name
        uncovered = [finding.id for finding in report.findings if finding.coverage == "uncovered"]
        if not uncovered:
            return
        with self._session.holding(repair_lock_name(self._session, name)):
            run.repair()
        self._stubborn |= run.rewritten_in_vain
        unmended = self._stubborn.union(report.failures)
        if report.repaired:
            examples = [each for each in uncovered if each not in unmended]
            count_repairs(self._session, name, report.repaired, examples)
            repaired = counted(report.repaired, "document")
            log.warning("%s: repaired %s that no signal covered, such as %s.", name, repaired, examples[:5])
        if report.repaired < report.uncovered:
            example = next((each for each in uncovered if each in unmended), uncovered[0])
            failure = report.failures.get(example)
            reason = bare_cause(failure) if failure else self._why_left_alone()
            self._fail(f"Some documents cannot be mended, such as id {example}: {reason}.")

    def _why_left_alone(self) -> str:
        if not self._is_filled_by_toolkit:
            return "the toolkit has not filled this index, and so does not rewrite it"
        return "it differs again straight after each repair"

    def _mass_deletion_elsewhere(self) -> str | None:
        """A wrong database is wrong for every entity, also for one too small to show it."""
        deployment, session = self._deployment, self._session
        ownership = Ownership(deployment, session)
        for name in deployment.config.entity.keys() - {self._entity.name}:
            with suppress(ConfigError):
                other = deployment.registry.entity(name, session)
                live = deployment.indexes.find(other.index)
                if live is None or not ownership.is_ours(live):
                    continue
                loss = shrinkage(deployment, session, other, live.name)
                if loss:
                    return f"Nothing was deleted, because this may be the wrong database: {loss}"
        return None

    def _doubt_for(self, run: Reconciliation) -> None:
        found = next(finding for finding in run.report.findings if finding.coverage == "uncovered")
        reason = f"The audit found id {found.id} {found.kind}, and no signal for it."
        raise_doubt(self._session, self._entity.name, reason)

    def _fail(self, reason: str) -> None:
        if self._progress.failure is None:
            self._progress.failure = reason
            log.error("%s: %s", self._entity.name, reason)
            raise_doubt(self._session, self._entity.name, reason)

    def _finish(self) -> None:
        progress = self._progress
        progress.has_ended = True
        self._save()
        if progress.is_verifying and progress.failure is None:
            self._stubborn.clear()
            if mark_verified(self._session, self._entity.name, progress.doubts_raised, progress.evidence):
                log.info("%s is verified: %s.", self._entity.name, counted(progress.checked, "document"))

    def _save(self) -> None:
        if self._progress.is_verifying:
            self._progress.last_verifying_at = time.time()
        save_progress(self._session, self._entity.name, self._progress)
