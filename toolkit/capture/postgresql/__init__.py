"""Triggers for PostgreSQL, which fire for each statement, for foreign keys' actions and for TRUNCATE."""
