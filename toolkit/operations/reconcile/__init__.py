"""Is the index right? Compares its content with a fresh build, and asks the outbox about each difference."""

from toolkit.operations.reconcile.report import Finding, ReconcileReport
from toolkit.operations.reconcile.run import Reconciliation, reconcile, repair_together
from toolkit.operations.reconcile.scope import Scope

__all__ = ["Finding", "ReconcileReport", "Reconciliation", "Scope", "reconcile", "repair_together"]
