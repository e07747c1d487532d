"""Questions about the outbox, for `status`, `explain` and `reconcile`."""
