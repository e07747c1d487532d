"""Load what mariadb-dump or mysqldump wrote into a database of our choosing, and touch nothing else."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pymysql

from toolkit.errors import ConfigError
from toolkit.harness.stack import DatabaseServer

_COMMENT = rb"--(?=\s|\Z)[^\n]*|\#[^\n]*|/\*(?!M?!).*?\*/|/\*M?!999999\\-.*?\*/"
_QUOTED = rb"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|`[^`]*+`"""
_BETWEEN_STATEMENTS = re.compile(rb"(?:\s+|%b)*+" % _COMMENT, re.DOTALL)
_DELIMITER = re.compile(rb"DELIMITER[ \t]+(\S+)", re.IGNORECASE)
_VERSION_MARKS = re.compile(rb"/\*M?!\d*|\*/")
_ACCOUNT_PART = rb"(?:`[^`]*`|'[^']*'|\"[^\"]*\"|[\w.%-]+)"
_DEFINER = re.compile(rb"\bDEFINER\s*=\s*%b(?:@%b|\(\))?" % (_ACCOUNT_PART, _ACCOUNT_PART), re.IGNORECASE)
_ABOUT_THE_SERVER = re.compile(
    rb"DROP (DATABASE|SCHEMA)|SET (@@GLOBAL\.|GLOBAL )|CHANGE (MASTER|REPLICATION)|(START|STOP|RESET) (ALL )?"
    rb"(SLAVE|REPLICA|MASTER)|(CREATE|ALTER|DROP) (OR REPLACE )?(USER|ROLE|EVENT|SERVER)|GRANT |(UN)?INSTALL ",
    re.IGNORECASE,
)
_DATABASE_DEFAULTS = re.compile(rb"\b(?:CHARACTER SET|CHARSET|COLLATE)[ =]+\w+", re.IGNORECASE)


@dataclass(frozen=True)
class Statement:
    offset: int
    sql: bytes


class Dump:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        except (OSError, EOFError, zlib.error) as error:
            raise ConfigError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
        if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ConfigError(f"{path} is UTF-16. Dump it again with --result-file, not a shell redirect.")
        self._text = raw.removeprefix(codecs.BOM_UTF8)
        self._statements = list(self._for_one_database())

    def load(self, server: DatabaseServer, database: str) -> None:
        with server.connect(database) as connection, connection.cursor() as cursor:
            connection.autocommit(False)
            for statement in self._statements:
                try:
                    # Bytes, as binary columns are dumped raw.
                    cursor.execute(statement.sql)  # type: ignore[call-overload]
                except pymysql.MySQLError as error:
                    line = self._text.count(b"\n", 0, statement.offset) + 1
                    raise ConfigError(
                        f"{server.description} refused line {line} of {self._path}: {error.args[-1]}.\n"
                        "If another kind of server wrote the dump, choose it with --database."
                    ) from None
            connection.commit()

    def _for_one_database(self) -> Iterator[Statement]:
        used = set()
        for statement in _split(self._text):
            if re.match(rb"(?i)INSERT|REPLACE", statement.sql):
                yield statement
                continue
            sql = _DEFINER.sub(b"", statement.sql, count=1)
            words = b" ".join(_VERSION_MARKS.sub(b" ", sql[:1000]).split())
            if use := re.match(rb"(?i)USE\b ?(.+)", words):
                used.add(use[1].strip(b"`").decode(errors="replace"))
            elif re.match(rb"(?i)(CREATE|ALTER) (OR REPLACE )?(DATABASE|SCHEMA)", words):
                if defaults := _DATABASE_DEFAULTS.findall(words):
                    yield Statement(statement.offset, b" ".join([b"ALTER DATABASE", *defaults]))
            elif not _ABOUT_THE_SERVER.match(words):
                yield Statement(statement.offset, sql)
        if len(used) > 1:
            raise ConfigError(
                f"{self._path} holds several databases ({', '.join(sorted(used))}). Dump just one."
            )


def _split(text: bytes) -> Iterator[Statement]:
    """As the command-line client does: at each delimiter that is outside quotes and comments."""
    position, delimiter = 0, b";"
    while (start := _end_of(_BETWEEN_STATEMENTS, text, position)) < len(text):
        if change := _DELIMITER.match(text, start):
            position, delimiter = change.end(), change[1]
            continue
        end = _end_of(_statement_pattern(delimiter), text, start)
        if end > start:
            yield Statement(start, text[start:end])
        position = end + len(delimiter)


@cache
def _statement_pattern(delimiter: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"(?:(?!%b)(?:%b|%b|.))*+" % (re.escape(delimiter), _QUOTED, _COMMENT), re.DOTALL)


def _end_of(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
