"""Turning writes into outbox rows: by a call from the application, or by triggers."""
