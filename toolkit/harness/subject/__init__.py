"""What the user brings to a run: a config, dumps and Python."""
