"""Every statement that claims, moves or deletes an outbox row."""
