"""What the toolkit serves over HTTP. All of it is read-only."""
