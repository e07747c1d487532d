"""`toolkit init`."""
