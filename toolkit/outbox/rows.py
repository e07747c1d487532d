"""What an outbox row means."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from toolkit.database.failures import QueryError
from toolkit.documents.model.ids import Id
from toolkit.documents.read.resolver import ChangedRow, changed_row
from toolkit.errors import BadRow, UnreadTable

if TYPE_CHECKING:
    from toolkit.database.session import Session
    from toolkit.documents.entity import Entity

PENDING = "pending"
PROCESSING = "processing"
DONE = "done"
PARKED = "failed"
"""The status of a dead letter."""
WAITING = (PENDING, PROCESSING)

DIRECT = "direct_change"
CASCADE = "cascade_"
MISSED = "capture_missed"
"""A trigger could not signal a write."""
IDS_PER_ROW = 500
IDS_PER_CHILD = 100
"""An edit waits for the one row of a cascade that is in hand, so those are short."""
MAX_IDS_PER_ROW = 100_000
LINKS_CAPTURED = {"links": "captured"}
"""In a lazy row's metadata: its writer has also queued whatever the delete will unlink."""

_EVENT_TYPE_LENGTH = 50


class OutboxRow(NamedTuple):
    id: int
    entity_type: str
    event_type: str
    entity_ids: str
    metadata: str | None
    retry_count: int = 0
    error: str | None = None
    crashes: int = 0
    """How many pollers have died while they held it."""

    @property
    def signal(self) -> tuple[str, str, str | None]:
        return self.event_type, self.entity_ids, self.metadata

    @property
    def weight(self) -> int:
        """About how many ids, or rows of another table, it names."""
        return self.entity_ids.count(",") + (self.metadata or "").count("},") + 1

    @property
    def is_lazy(self) -> bool:
        return self.event_type.startswith(CASCADE) and not self.entity_ids.strip("[] \t\r\n")


class Cascade(NamedTuple):
    """A lazy row: the documents that hold `changed` are still to be found."""

    table: str
    changed: tuple[ChangedRow, ...]
    is_bare_delete: bool
    """A delete that does not claim to have captured its links."""


class Named(NamedTuple):
    """The documents that some rows name."""

    listed: list[Id]
    cascades: dict[str, set[ChangedRow]]
    """By table."""

    def ids(self, session: Session, entity: Entity, *, skip_unresolvable: bool = False) -> Iterator[Id]:
        """What the poller would write for those rows. The session is busy until the last id is read."""
        yield from self.listed
        for table, changed in self.cascades.items():
            try:
                yield from entity.resolver.resolve(session, table, changed)
            except QueryError:
                if not skip_unresolvable:
                    raise


def interpret(row: OutboxRow, entity: Entity) -> list[Id] | Cascade:
    """The ids to rebuild, or the cascade to expand. Raises BadRow."""
    if row.event_type != DIRECT and not row.event_type.startswith(CASCADE):
        raise BadRow(f"The event type {row.event_type!r} is neither {DIRECT} nor {CASCADE}<table>.")
    ids = _ids(row, entity)
    if ids or row.event_type == DIRECT:
        return ids
    metadata = _decode(row.metadata or "null", "metadata")
    if not isinstance(metadata, dict):
        raise BadRow('A cascade with no ids needs metadata like {"entity_id": 7, "op": "update"}.')
    table = str(metadata.get("table") or row.event_type.removeprefix(CASCADE))
    if entity.has_own_builder and table not in entity.tables:
        raise UnreadTable(
            table,
            f"The entity {entity.name} has its own builder and does not watch {table}, so its rows must carry ids.",
        )
    identities = metadata.get("keys") or [metadata.get("key") or metadata.get("entity_id")]
    if not isinstance(identities, list):
        raise BadRow("The metadata's keys must be a list.")
    changed = tuple(changed_row(entity.resolver.table(table), identity) for identity in identities)
    is_bare_delete = metadata.get("op") == "delete" and not LINKS_CAPTURED.items() <= metadata.items()
    return Cascade(table, changed, is_bare_delete)


def interpret_all(rows: Iterable[OutboxRow], entity: Entity) -> Named:
    """A row that means nothing to this entity is passed over."""
    ids: dict[Id, None] = {}
    cascades: dict[str, set[ChangedRow]] = {}
    for row in rows:
        with suppress(BadRow):
            meaning = interpret(row, entity)
            if isinstance(meaning, Cascade):
                cascades.setdefault(meaning.table, set()).update(meaning.changed)
            else:
                ids |= dict.fromkeys(meaning)
    return Named(list(ids), cascades)


def cascade_event(table: str) -> tuple[str, dict[str, str]]:
    """The event type for a table, and the metadata that names the table where the column could not."""
    whole = CASCADE + table
    shortened = whole.encode("ascii", "replace").decode()[:_EVENT_TYPE_LENGTH]
    return shortened, {} if shortened == whole else {"table": table}


def _decode(text: str, column: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadRow(f"{column} is not valid JSON: {error}.") from None


def _ids(row: OutboxRow, entity: Entity) -> list[Id]:
    # Counted before it is parsed, which takes several times the text's size in memory.
    count = row.entity_ids.count('",' if '"' in row.entity_ids else ",") + 1
    if count > MAX_IDS_PER_ROW:
        raise BadRow(f"entity_ids holds {count:,} ids, over the limit of {MAX_IDS_PER_ROW:,} a row.")
    listed = _decode(row.entity_ids, "entity_ids")
    if not isinstance(listed, list):
        raise BadRow(f"entity_ids is not a list of ids: {row.entity_ids:.100}")
    ids = []
    for given in listed:
        parsed = entity.key.parse(given)
        if parsed is None:
            raise BadRow(f"entity_ids is not a list of {entity.name} ids: it holds {given!r:.100}")
        ids.append(parsed)
    return ids
