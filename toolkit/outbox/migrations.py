"""Bring the toolkit's tables to this release's format.

Each format so far only adds to the one before, so a migration is whatever the database still lacks. That also
makes it safe to run again after an interruption. The format is recorded last.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Column, Table, func, select
from sqlalchemy.schema import CreateColumn

from toolkit.database.catalog import Catalog
from toolkit.database.failures import Cause, DatabaseOutage
from toolkit.database.session import Session
from toolkit.database.tables import Table as PresentTable
from toolkit.errors import Outage
from toolkit.outbox import tables
from toolkit.outbox.statements import Statement, upsert
from toolkit.outbox.tables import FORMAT, LANE_INDEX

_READ_FORMAT = Statement(select(tables.format_version.c.version))
_RECORD_FORMAT = upsert(
    tables.format_version,
    {"id": 1},
    if_new={"version": FORMAT},
    version=func.greatest(tables.format_version.c.version, FORMAT),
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
        if outage.cause is not Cause.NO_SUCH_TABLE:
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
    return LANE_INDEX in session.index_names(tables.outbox.name)


def pending_migrations(session: Session) -> list[Migration]:
    stored = stored_format(session)
    refuse_newer_format(stored)
    catalog = Catalog(session)
    migrations: list[Migration] = []
    for table in tables.metadata.tables.values():
        if table.name in catalog.table_names:
            migrations += _additions(session, table, catalog.table(table.name))
        else:
            migrations.append(_creation(session, table))
    if stored < FORMAT:
        migrations.append(
            Migration(
                f"record of format {FORMAT}", tables.format_version.name, session.text(_RECORD_FORMAT())
            )
        )
    return migrations


def full_script(session: Session) -> list[str]:
    """For a database like this one, or an empty one. Only an added column or key cannot be run twice."""
    creations = [_creation(session, table).sql for table in tables.metadata.tables.values()]
    pending = [migration.sql for migration in pending_migrations(session)]
    return list(dict.fromkeys([*creations, *pending, session.text(_RECORD_FORMAT())]))


def _creation(session: Session, table: Table) -> Migration:
    creating = session.dialect.module("core").creation_sql(session.dialect, table)
    return Migration(f"table {table.name}", table.name, creating)


def _additions(session: Session, table: Table, present: PresentTable) -> Iterator[Migration]:
    dialect, own = session.dialect, session.dialect.module("core")

    def alteration(subject: str, verb: str, column: Column[object]) -> Migration:
        definition = str(own.compiled(dialect, CreateColumn(column))).strip()
        return Migration(
            subject, table.name, f"ALTER TABLE {dialect.own_table(table.name)} {verb} COLUMN {definition}"
        )

    for column in table.columns:
        if column.name not in present.columns:
            yield alteration(f"column {table.name}.{column.name}", "ADD", column)
        elif column is tables.poller.c.id and present.columns["id"].declared_type.startswith("tinyint"):
            # Until format 4 there was only one poller.
            yield alteration(f"wider column {table.name}.id", "MODIFY", column)
    indexes = session.index_names(table.name)
    for index in own.indexes_of(table):
        if index.name not in indexes:
            yield Migration(
                f"key {table.name}.{index.name}", table.name, own.add_index_sql(dialect, table, index)
            )


def present_tables(session: Session) -> set[str]:
    return set(Catalog(session).table_names).intersection(table_names())
