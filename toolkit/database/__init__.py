"""Connections to MariaDB and MySQL, and what their tables look like."""
