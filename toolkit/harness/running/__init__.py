"""Finding scenarios, and running each to its verdict."""
