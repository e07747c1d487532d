"""Working on the outbox by hand: `toolkit enqueue` and `toolkit deadletters`."""
