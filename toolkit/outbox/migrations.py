"""Bring the toolkit's tables to this release's format.

Each format so far only adds to the one before, so a migration is whatever the database still lacks. That also
makes it safe to run again after an interruption. The format is recorded last.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Column, Index, Table, func, select
from sqlalchemy.dialects.mysql import insert
from sqlalchemy.schema import CreateColumn, CreateTable

from toolkit.database.failures import NO_SUCH_TABLE, DatabaseOutage
from toolkit.database.session import Session
from toolkit.errors import Outage
from toolkit.outbox import tables
from toolkit.outbox.statements import Statement, ddl_text
from toolkit.outbox.tables import FORMAT, LANE_INDEX

_READ_FORMAT = Statement(select(tables.format_version.c.version))
_RECORD_FORMAT = Statement(
    insert(tables.format_version)
    .values(id=1, version=FORMAT)
    .on_duplicate_key_update(version=func.greatest(tables.format_version.c.version, FORMAT))
)


class Migration(NamedTuple):
    subject: str
    """What it creates, such as "table reindex_mark"."""
    table: str
    sql: str


class WrongFormat(Outage):
    """The tables are of another release. Like any outage, it ends without a restart once it is mended."""


def table_names() -> list[str]:
    return list(tables.metadata.tables)


def stored_format(session: Session) -> int:
    """0 if the toolkit has never been set up here."""
    try:
        return int(session.value(_READ_FORMAT()) or 1)
    except DatabaseOutage as outage:
        if outage.code != NO_SUCH_TABLE:
            raise
    return 1 if tables.version.name in present_tables(session) else 0


def is_current_format(session: Session) -> bool:
    return stored_format(session) == FORMAT


def refuse_newer_format(stored: int) -> None:
    if stored > FORMAT:
        raise WrongFormat(
            f"The toolkit's tables are in format {stored}, and this release knows only format {FORMAT}. "
            "Upgrade the toolkit here."
        )


def require_format(session: Session) -> None:
    stored = stored_format(session)
    refuse_newer_format(stored)
    if stored == 0:
        raise WrongFormat("The toolkit's tables are not in this database. Run `toolkit init`.")
    if stored < FORMAT:
        raise WrongFormat(
            f"The toolkit's tables are in format {stored}, and this release needs format {FORMAT}. "
            "Run `toolkit init`, with --triggers if you use them."
        )


def has_lane_index(session: Session) -> bool:
    return LANE_INDEX in _present_indexes(session, tables.outbox)


def pending_migrations(session: Session) -> list[Migration]:
    stored = stored_format(session)
    refuse_newer_format(stored)
    present = present_tables(session)
    migrations: list[Migration] = []
    for table in tables.metadata.tables.values():
        migrations += _additions(session, table) if table.name in present else [_creation(table)]
    if stored < FORMAT:
        migrations.append(
            Migration(f"record of format {FORMAT}", tables.format_version.name, _RECORD_FORMAT())
        )
    return migrations


def full_script(session: Session) -> list[str]:
    """For a database like this one, or an empty one. Only an added column or key cannot be run twice."""
    creations = [_creation(table).sql for table in tables.metadata.tables.values()]
    pending = [migration.sql for migration in pending_migrations(session)]
    return list(dict.fromkeys([*creations, *pending, _RECORD_FORMAT()]))


def _creation(table: Table) -> Migration:
    """The keys go inside the statement, where IF NOT EXISTS covers them too."""
    columns, _, options = ddl_text(CreateTable(table, if_not_exists=True)).rpartition("\n)")
    keys = "".join(f", \n\t{_key(index)}" for index in _indexes(table))
    return Migration(f"table {table.name}", table.name, f"{columns}{keys}\n) {options}".replace(" \n", "\n"))


def _additions(session: Session, table: Table) -> Iterator[Migration]:
    types = {row[0]: row[1] for row in session.rows(f"SHOW COLUMNS FROM {table.name}")}
    for column in table.columns:
        if column.name not in types:
            yield _alteration(table, f"column {table.name}.{column.name}", f"ADD {_column(column)}")
        elif column is tables.poller.c.id and types["id"].startswith("tinyint"):
            # Until format 4 there was only one poller.
            yield _alteration(table, f"wider column {table.name}.id", f"MODIFY {_column(column)}")
    indexes = _present_indexes(session, table)
    for index in _indexes(table):
        if index.name not in indexes:
            online = f"ADD {_key(index)}, ALGORITHM = INPLACE, LOCK = NONE"
            yield _alteration(table, f"key {table.name}.{index.name}", online)


def _alteration(table: Table, subject: str, change: str) -> Migration:
    return Migration(subject, table.name, f"ALTER TABLE {table.name} {change}")


def _column(column: Column[object]) -> str:
    return f"COLUMN {ddl_text(CreateColumn(column))}"


def _key(index: Index) -> str:
    return f"KEY {index.name} ({', '.join(column.name for column in index.columns)})"


def _indexes(table: Table) -> list[Index]:
    return sorted(table.indexes, key=lambda index: str(index.name))


def present_tables(session: Session) -> set[str]:
    return {row[0] for row in session.rows("SHOW TABLES LIKE 'reindex\\_%'")}


def _present_indexes(session: Session, table: Table) -> set[str]:
    return {row[2] for row in session.rows(f"SHOW INDEX FROM {table.name}")}
