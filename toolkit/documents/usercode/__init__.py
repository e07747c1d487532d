"""Finding, hashing and running a `transform` or a `builder`."""
