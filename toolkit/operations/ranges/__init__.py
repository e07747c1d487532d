"""Going through all of an entity's keys a range at a time: who does the work, and how far it has come."""
