"""Load a dump into one database, and touch nothing else on the server."""

import re
from collections.abc import Iterator
from pathlib import Path

from toolkit.errors import ConfigError
from toolkit.harness.flavours import flavour_of
from toolkit.harness.stack import DatabaseServer
from toolkit.harness.subject.dump_files import read_dump
from toolkit.harness.subject.postgresql_dumps import is_from_pg_dump, load_script
from toolkit.harness.subject.sql_script import Statement, split

_VERSION_MARKS = re.compile(rb"/\*M?!\d*|\*/")
_ACCOUNT_PART = rb"(?:`[^`]*`|'[^']*'|\"[^\"]*\"|[\w.%-]+)"
_DEFINER = re.compile(rb"\bDEFINER\s*=\s*%b(?:@%b|\(\))?" % (_ACCOUNT_PART, _ACCOUNT_PART), re.IGNORECASE)
_ABOUT_THE_SERVER = re.compile(
    rb"DROP (DATABASE|SCHEMA)|SET (@@GLOBAL\.|GLOBAL )|CHANGE (MASTER|REPLICATION)|(START|STOP|RESET) (ALL )?"
    rb"(SLAVE|REPLICA|MASTER)|(CREATE|ALTER|DROP) (OR REPLACE )?(USER|ROLE|EVENT|SERVER)|GRANT |(UN)?INSTALL ",
    re.IGNORECASE,
)
_DATABASE_DEFAULTS = re.compile(rb"\b(?:CHARACTER SET|CHARSET|COLLATE)[ =]+\w+", re.IGNORECASE)
_NAME = rb"`(?:[^`]|``)+`|[\w$]+"
_DATA = re.compile(rb"(?i)(?:INSERT|REPLACE)[^(']*")
_CREATED = re.compile(rb"(?i)CREATE TABLE\s+(?:IF NOT EXISTS\s+)?(?:(?:%b)\.)?(%b)" % (_NAME, _NAME))
_QUALIFIED = re.compile(
    rb"(?i)\b(?:INTO|FROM|JOIN|UPDATE|TABLES?|EXISTS|REFERENCES)[\s(]+(%b)\.(%b)" % (_NAME, _NAME)
)
_ONLY_ON_MYSQL = re.compile(rb"(?i)COLLATE[ =]+\w+_0900_")
_NO_SUCH_DATABASE, _NO_SUCH_TABLE = 1049, 1146
_SERVERS_OWN = {"mysql", "sys", "information_schema", "performance_schema"}
# phpMyAdmin can add its own settings to an export, as rows for this database.
_PHPMYADMIN = "phpmyadmin"


class Dump:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = read_dump(path)
        self._used: set[str] = set()
        self._is_from_pg_dump = is_from_pg_dump(self._text)
        self._statements = [] if self._is_from_pg_dump else list(self._for_one_database())
        if not (self._statements or self._is_from_pg_dump):
            raise ConfigError(f"{path} holds no SQL statements to load. Check that the dump succeeded.")

    @property
    def flavour(self) -> str:
        """The kind of server that it must be loaded into."""
        if self._is_from_pg_dump:
            return "postgresql"
        needs_mysql = any(
            _ONLY_ON_MYSQL.search(statement.sql)
            for statement in self._statements
            if not _DATA.match(statement.sql)
        )
        return "mysql" if needs_mysql else "auto"

    @property
    def tables(self) -> set[str]:
        created = (_CREATED.match(statement.sql) for statement in self._statements)
        return {_unquoted(match[1]) for match in created if match}

    def databases_named(self, tables: set[str]) -> set[str]:
        """Those that its views, triggers or INSERTs put before the name of one of these tables."""
        named = set()
        for statement in self._statements:
            data = _DATA.match(statement.sql)
            for database, table in _QUALIFIED.findall(data[0] if data else statement.sql):
                if _unquoted(table) in tables:
                    named.add(_unquoted(database))
        named -= _SERVERS_OWN
        return named & self._used if self._used else named

    def load(self, server: DatabaseServer, database: str) -> None:
        if server.flavour == "postgresql":
            return load_script(self._text, self._path, server, database)
        if self._is_from_pg_dump:
            raise ConfigError(f"pg_dump wrote {self._path}. Choose its server with --database postgresql.")
        with server.connect(database) as connection, connection.cursor() as cursor:
            connection.autocommit(False)
            for statement in self._statements:
                try:
                    # Bytes, as binary columns are dumped raw.
                    cursor.execute(statement.sql)
                except flavour_of(connection).error as error:
                    line = self._text.count(b"\n", 0, statement.offset) + 1
                    raise ConfigError(
                        f"{server.description} refused line {line} of {self._path}: {error.args[-1]}.\n"
                        + _advice(error.args[0])
                    ) from None
            connection.commit()

    def _for_one_database(self) -> Iterator[Statement]:
        is_phpmyadmins = False
        for statement in split(self._text):
            if _DATA.match(statement.sql):
                if not is_phpmyadmins:
                    yield statement
                continue
            sql = _DEFINER.sub(b"", statement.sql, count=1)
            words = b" ".join(_VERSION_MARKS.sub(b" ", sql[:1000]).split())
            use = re.match(rb"(?i)USE\b ?(.+)", words)
            if use:
                is_phpmyadmins = _unquoted(use[1]) == _PHPMYADMIN
                self._used |= {_unquoted(use[1])} - {_PHPMYADMIN}
            elif re.match(rb"(?i)(CREATE|ALTER) (OR REPLACE )?(DATABASE|SCHEMA)", words):
                defaults = _DATABASE_DEFAULTS.findall(words)
                if defaults:
                    yield Statement(statement.offset, b" ".join([b"ALTER DATABASE", *defaults]))
            elif not _ABOUT_THE_SERVER.match(words):
                yield Statement(statement.offset, sql)
        if len(self._used) > 1:
            raise ConfigError(
                f"{self._path} holds several databases ({', '.join(sorted(self._used))}). Dump just one."
            )


def _advice(code: int) -> str:
    if code in (_NO_SUCH_DATABASE, _NO_SUCH_TABLE):
        return "Only one database is loaded. Give a dump of its tables first, and leave out whatever reads another."
    return "If another kind of server wrote the dump, choose it with --database."


def _unquoted(name: bytes) -> str:
    return name.strip(b"`").replace(b"``", b"`").decode(errors="replace")
