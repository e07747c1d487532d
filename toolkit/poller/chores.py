"""What only the leader does: housekeeping, the clock's sweeps and the audit."""

from contextlib import ExitStack, closing, suppress

from toolkit.deployment import Deployment
from toolkit.errors import ToolkitError
from toolkit.events import announce
from toolkit.outbox.activity import forget_old_activity
from toolkit.outbox.marks import leave_mark
from toolkit.poller.audit import AuditProcess
from toolkit.poller.housekeeping import housekeeping
from toolkit.poller.membership import Membership
from toolkit.poller.sweeping import Sweeper, sweeping


class Chores:
    def __init__(self, deployment: Deployment, log_format: str) -> None:
        self._deployment = deployment
        self._audit = AuditProcess(log_format)
        self._running = ExitStack()
        self.are_running = False

    def start(self) -> None:
        if not self.are_running:
            self.are_running = True
            self._running.enter_context(
                housekeeping(self._deployment.database, self._deployment.config.poller.retention)
            )
            self._running.enter_context(sweeping(self._deployment))
            self._running.enter_context(closing(self._audit))
            announce("poller.leading")

    def keep_auditing(self) -> None:
        if self.are_running:
            self._audit.keep_running(self._deployment.config)

    def do_once(self, membership: Membership) -> None:
        """A bounded run has no threads for them, but must queue what is due, and leave marks to date rows by."""
        Sweeper(self._deployment).sweep(membership.reader())
        with suppress(ToolkitError):
            leave_mark(membership.session)
            forget_old_activity(membership.session)

    def close(self) -> None:
        self._running.close()
        self.are_running = False
