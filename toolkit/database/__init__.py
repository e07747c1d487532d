"""Connections, and what their tables look like. Each kind of server has a folder for all that is its own."""
