"""`toolkit scaffold`."""
