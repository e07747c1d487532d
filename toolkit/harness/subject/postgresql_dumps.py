"""Load what pg_dump wrote, or any other script, into one database on PostgreSQL."""

import re
import secrets
from pathlib import Path

from toolkit.errors import ConfigError
from toolkit.harness.stack import DatabaseServer
from toolkit.harness.stack.postgresql import run_client, run_program

_MARK = b"-- PostgreSQL database dump"
_ARCHIVE_MARK = b"PGDMP"
# Data and quoted text are matched first, so that nothing inside them is taken for a statement.
_PIECES = re.compile(
    rb"^COPY [^\n]* FROM stdin;\n.*?^\\\.$|--[^\n]*|\bE'(?:[^'\\]++|\\.)*+'|'[^']*+'|(?P<tag>\$\w*\$).*?(?P=tag)"
    rb"|^(?P<unwanted>\\[^\n]*|ALTER [^\n]* OWNER TO [^\n]*;|(?:GRANT|REVOKE|ALTER DEFAULT PRIVILEGES"
    rb"|SET (?:SESSION AUTHORIZATION|default_tablespace|transaction_timeout)|COMMENT ON (?:EXTENSION|DATABASE|SCHEMA)"
    rb"|(?:CREATE|ALTER|DROP) (?:DATABASE|ROLE|USER|POLICY|PUBLICATION|SUBSCRIPTION)) [^;]*;)",
    re.MULTILINE | re.DOTALL,
)


def is_from_pg_dump(text: bytes) -> bool:
    return _MARK in text[:1000]


def unpacked_archive(path: Path) -> bytes | None:
    """The script in an archive of pg_dump's own format, or None for any other file."""
    with path.open("rb") as file:
        if file.read(len(_ARCHIVE_MARK)) != _ARCHIVE_MARK:
            return None
    return run_program("pg_restore", ["--file=-", path.absolute()])


def load_script(text: bytes, path: Path, server: DatabaseServer, database: str) -> None:
    """Roles, privileges and other databases are left out, and psql obeys no command of its own."""
    kept = _PIECES.sub(lambda piece: b"\n" * piece[0].count(b"\n") if piece["unwanted"] else piece[0], text)
    # It shares the first line, so that psql's line numbers are the file's.
    restriction = rb"\restrict %b \\ " % secrets.token_hex(8).encode()
    try:
        run_client("psql", server, database, restriction + kept)
    except ConfigError as refusal:
        place = re.sub(r"psql:<stdin>:(\d+): \w+: +", rf"line \1 of {path.name}: ", str(refusal))
        raise ConfigError(
            f"{server.description} refused {place}.\n"
            "If another kind of server wrote the dump, choose it with --database."
        ) from None
