"""`toolkit status`, and a poller's metrics."""
