"""The process that drains the outbox."""
