"""Is the index right? Compares its content with a fresh build, and asks the outbox about each difference."""

from toolkit.operations.reconcile.live import LiveReconciliation, repair_together
from toolkit.operations.reconcile.report import ReconcileReport
from toolkit.operations.reconcile.run import Reconciliation
from toolkit.operations.reconcile.scope import Scope

__all__ = ["LiveReconciliation", "ReconcileReport", "Reconciliation", "Scope", "repair_together"]
