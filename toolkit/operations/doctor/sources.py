"""The application's tables, as the entities read them and the triggers watch them."""

from collections.abc import Iterable, Iterator

from toolkit.capture.install import Installed, trigger_state
from toolkit.capture.plan import CapturePlan
from toolkit.database.catalog import Catalog
from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.database.sql import row_of
from toolkit.database.tables import Column, Table
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.tree import routes
from toolkit.errors import BrokenEntity
from toolkit.operations.doctor.check import Check
from toolkit.operations.doctor.database import transactional
from toolkit.terminal import counted

_TRIAL_DOCUMENTS = 20


def trial_build(session: Session, entity: Entity) -> Check:
    try:
        with session.snapshot():
            ids = next(entity.scan_ids(session, _TRIAL_DOCUMENTS), [])
            failed = entity.build(session, ids).failed
    except QueryError as error:
        raise BrokenEntity(f"entity.{entity.name}: {error.server_message}.") from None
    name = f"entity {entity.name}"
    for document_id, reason in failed.items():
        return Check(
            name, "problem", f"id {document_id} {reason}", "Mend the row, the builder or the transform."
        )
    return Check(name, "ok", f"Built {counted(len(ids), 'document')} as a trial.")


def tables(entities: Iterable[Entity]) -> Iterator[Check]:
    for entity in entities:
        for *above, node in routes(entity.root):
            yield from transactional("source tables", node.table)
            if node.join:
                # A build goes down a join, and a cascade comes back up it.
                yield from _indexed(node.table, node.join.child)
                yield from _indexed(above[-1].table, node.join.parent)
            if node.hierarchy:
                yield from _indexed(node.table, node.hierarchy.parent)
                yield from _indexed(node.table, node.hierarchy.child)


def _indexed(table: Table, columns: tuple[Column, ...]) -> Iterator[Check]:
    names = [column.name for column in columns]
    if not any(index.columns and index.columns[0] in names for index in table.indexes):
        detail = f"The join on {table.name} {row_of(names)} has no index, so every batch scans that table."
        # A TEXT or BLOB column can only be indexed by a prefix.
        parts = (each.sql + "(191)" * each.declared_type.endswith(("text", "blob")) for each in columns)
        yield Check("source tables", "warning", detail, f"ALTER TABLE {table.sql} ADD INDEX {row_of(parts)};")


def triggers(deployment: Deployment, session: Session) -> Iterator[Check]:
    if not trigger_state(session, None).installed:
        detail = (
            "None that this user can see. Unless there are some, the application must enqueue every change."
        )
        yield Check("triggers", "ok", detail)
        return
    state = trigger_state(session, CapturePlan(deployment.config, Catalog(session)))
    faults = list(_definers(session, state.installed))
    for adjective, found in (("missing", state.missing), ("outdated", state.outdated)):
        if found:
            on = ", ".join(sorted({trigger.table for trigger in found}))
            detail = f"{counted(len(found), f'{adjective} trigger')}, on {on}."
            faults.append(Check("triggers", "problem", detail, "toolkit init --triggers"))
    yield from faults or [Check("triggers", "ok", f"All {len(state.installed)} match the config.")]


def _definers(session: Session, installed: list[Installed]) -> Iterator[Check]:
    others = session.rows(
        "SELECT DISTINCT DEFINER FROM information_schema.TRIGGERS "
        "WHERE TRIGGER_SCHEMA = DATABASE() AND TRIGGER_NAME IN %s AND DEFINER <> CURRENT_USER()",
        ([trigger.name for trigger in installed],),
    )
    for (definer,) in others:
        user, _, host = definer.rpartition("@")
        try:
            exists = session.rows("SELECT 1 FROM mysql.user WHERE User = %s AND Host = %s", (user, host))
        except QueryError:
            detail = f"The triggers run as {definer}, and this user cannot see whether that account exists."
            yield Check(
                "triggers", "warning", detail, "Run `toolkit doctor` as that user or an administrator."
            )
            continue
        if not exists:
            detail = (
                f"The triggers run as {definer}, an account that is gone, so the application's writes fail."
            )
            fix = "Create that account again; or toolkit init --drop-triggers, then toolkit init --triggers"
            yield Check("triggers", "problem", detail, fix)
