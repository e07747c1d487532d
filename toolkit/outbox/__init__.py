"""The SQL of the queue and of the small tables beside it."""
