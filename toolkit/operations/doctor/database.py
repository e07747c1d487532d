"""The database server, and the toolkit's own tables in it."""

from collections.abc import Collection, Iterator

from toolkit.database.catalog import Catalog
from toolkit.database.session import Session
from toolkit.database.tables import Table
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.operations.doctor.check import Check, as_check
from toolkit.outbox.heartbeat import read_pollers
from toolkit.outbox.migrations import WrongFormat, pending_migrations, table_names
from toolkit.outbox.privileges import lacking_privileges


def server(session: Session) -> Iterator[Check]:
    yield Check("database", "ok", f"{session.description()}.")
    if session.is_read_only():
        yield Check("database", "problem", "The server is read-only.", "Point database.url at the primary.")
    yield from (as_check("database", finding) for finding in session.findings())


def tables(session: Session) -> Iterator[Check]:
    try:
        migrations = pending_migrations(session)
    except WrongFormat as error:
        yield Check("tables", "problem", str(error))
        return
    absent = [each.table for each in migrations if each.subject.startswith("table ")]
    if absent:
        detail = f"Missing, or hidden from this user: {', '.join(absent)}."
        yield Check("tables", "problem", detail, "toolkit init")
    for subject, table_name, statement in migrations:
        if table_name not in absent:
            cost = ", so claims slow down as the backlog grows" if subject.startswith("key ") else ""
            yield Check(
                "tables", "problem", f"The {subject} is missing{cost}.", f"toolkit init, or: {statement};"
            )
    for table in _own_tables(session):
        yield from transactional("tables", table)


def transactional(name: str, table: Table) -> Iterator[Check]:
    if table.flaw:
        kind, fix = table.flaw
        yield Check(
            name,
            "problem",
            f"{table.name} is {kind}, so a change and its outbox row are not one transaction.",
            fix,
        )


def privileges(session: Session) -> Iterator[Check]:
    for table in _own_tables(session):
        lacking = lacking_privileges(session, table.name)
        if lacking:
            detail = f"This user lacks {', '.join(lacking)} on {table.name}."
            yield Check("privileges", "problem", detail, session.grant_sql(", ".join(lacking), table.name))


def poller(deployment: Deployment, session: Session, entities: Collection[Entity]) -> Iterator[Check]:
    for heartbeat in read_pollers(session, deployment.config.poller).running:
        report = heartbeat.report
        other = [
            each.name for each in entities if report.differs_in(each.name, each.index, each.definition.hash)
        ]
        if other:
            detail = f"{report.name} runs with another definition of {', '.join(other)}."
            fix = "Deploy this config there. It takes it up once the index is ready for it."
            yield Check("poller", "warning", detail, fix)


def _own_tables(session: Session) -> list[Table]:
    catalog = Catalog(session)
    return [catalog.table(name) for name in table_names() if name in catalog.table_names]
