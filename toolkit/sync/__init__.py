"""Version, build, push: the one path by which every command writes to an index."""
