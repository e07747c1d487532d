"""Which dialect a URL means."""

from toolkit.config.urls import parse_url
from toolkit.database.dialect import Dialect
from toolkit.database.mysql.dialect import MySQL
from toolkit.database.postgresql.dialect import SCHEMES, PostgreSQL


def dialect_for(url: str) -> Dialect:
    """Whatever is not plainly PostgreSQL's is left for MySQL's endpoint to take or to refuse."""
    return postgresql_for(url) if url.strip().lower().startswith("postgres") else MySQL()


def postgresql_for(url: str) -> PostgreSQL:
    parsed = parse_url(url, SCHEMES)
    return PostgreSQL(parsed.options["schema"]) if parsed and "schema" in parsed.options else PostgreSQL()
