"""`toolkit rebuild`."""
