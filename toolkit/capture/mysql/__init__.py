"""Triggers for MariaDB and MySQL, which fire for each row and never for a foreign key's action."""
