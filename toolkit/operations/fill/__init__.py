"""Writing every document of an entity, for `backfill` and `rebuild`."""
