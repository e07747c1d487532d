"""Load what mariadb-dump or mysqldump wrote into a database of our choosing, and touch nothing else."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import pymysql

from toolkit.errors import ConfigError
from toolkit.harness.stack import DatabaseServer
from toolkit.harness.subject.sql_script import Statement, split, with_unix_line_ends

_VERSION_MARKS = re.compile(rb"/\*M?!\d*|\*/")
_ACCOUNT_PART = rb"(?:`[^`]*`|'[^']*'|\"[^\"]*\"|[\w.%-]+)"
_DEFINER = re.compile(rb"\bDEFINER\s*=\s*%b(?:@%b|\(\))?" % (_ACCOUNT_PART, _ACCOUNT_PART), re.IGNORECASE)
_ABOUT_THE_SERVER = re.compile(
    rb"DROP (DATABASE|SCHEMA)|SET (@@GLOBAL\.|GLOBAL )|CHANGE (MASTER|REPLICATION)|(START|STOP|RESET) (ALL )?"
    rb"(SLAVE|REPLICA|MASTER)|(CREATE|ALTER|DROP) (OR REPLACE )?(USER|ROLE|EVENT|SERVER)|GRANT |(UN)?INSTALL ",
    re.IGNORECASE,
)
_DATABASE_DEFAULTS = re.compile(rb"\b(?:CHARACTER SET|CHARSET|COLLATE)[ =]+\w+", re.IGNORECASE)


class Dump:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = _read(path)
        self._statements = list(self._for_one_database())
        if not self._statements:
            raise ConfigError(f"{path} holds no SQL statements to load. Check that the dump succeeded.")

    def load(self, server: DatabaseServer, database: str) -> None:
        with server.connect(database) as connection, connection.cursor() as cursor:
            connection.autocommit(False)
            for statement in self._statements:
                try:
                    # Bytes, as binary columns are dumped raw.
                    cursor.execute(statement.sql)
                except pymysql.MySQLError as error:
                    line = self._text.count(b"\n", 0, statement.offset) + 1
                    raise ConfigError(
                        f"{server.description} refused line {line} of {self._path}: {error.args[-1]}.\n"
                        "If another kind of server wrote the dump, choose it with --database."
                    ) from None
            connection.commit()

    def _for_one_database(self) -> Iterator[Statement]:
        used = set()
        for statement in split(self._text):
            if re.match(rb"(?i)INSERT|REPLACE", statement.sql):
                yield statement
                continue
            sql = _DEFINER.sub(b"", statement.sql, count=1)
            words = b" ".join(_VERSION_MARKS.sub(b" ", sql[:1000]).split())
            use = re.match(rb"(?i)USE\b ?(.+)", words)
            if use:
                used.add(use[1].strip(b"`").decode(errors="replace"))
            elif re.match(rb"(?i)(CREATE|ALTER) (OR REPLACE )?(DATABASE|SCHEMA)", words):
                defaults = _DATABASE_DEFAULTS.findall(words)
                if defaults:
                    yield Statement(statement.offset, b" ".join([b"ALTER DATABASE", *defaults]))
            elif not _ABOUT_THE_SERVER.match(words):
                yield Statement(statement.offset, sql)
        if len(used) > 1:
            raise ConfigError(
                f"{self._path} holds several databases ({', '.join(sorted(used))}). Dump just one."
            )


def _read(path: Path) -> bytes:
    try:
        raw = path.read_bytes()
        text = gzip.decompress(raw) if path.suffix.lower() == ".gz" else raw
    except (OSError, EOFError, zlib.error) as error:
        raise ConfigError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ConfigError(f"{path} is UTF-16. Dump it again with --result-file, not a shell redirect.")
    return with_unix_line_ends(text.removeprefix(codecs.BOM_UTF8))
