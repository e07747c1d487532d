"""Which privileges a user lacks on the toolkit's tables. Trying also counts what is held through a role."""

from sqlalchemy import delete, false, insert, select, text, update

from toolkit.database.failures import Cause, DatabaseOutage, QueryError
from toolkit.database.session import Session
from toolkit.outbox import tables
from toolkit.outbox.statements import Statement


def lacking_privileges(session: Session, table_name: str) -> list[str]:
    table = tables.metadata.tables[table_name]
    defaults = dict.fromkeys(table.columns, text("DEFAULT"))
    trials = {"SELECT": session.text(Statement(select(text("*")).select_from(table).where(false()))())}
    if table is not tables.format_version:
        writes = {
            "INSERT": Statement(insert(table).values(defaults)),
            "UPDATE": Statement(update(table).values(defaults).where(false())),
            "DELETE": Statement(delete(table).where(false())),
        }
        trials |= {privilege: f"EXPLAIN {session.text(write())}" for privilege, write in writes.items()}
    return [privilege for privilege, trial in trials.items() if not _is_allowed(session, trial)]


def _is_allowed(session: Session, statement: str) -> bool:
    try:
        session.execute(statement)
    except QueryError as error:
        return error.cause is not Cause.PRIVILEGE
    except DatabaseOutage as outage:
        # That has a check of its own, and the server is not unreachable.
        if outage.cause is not Cause.READ_ONLY:
            raise
    return True
