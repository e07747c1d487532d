"""A run's results for a terminal, a CI server and a browser."""
