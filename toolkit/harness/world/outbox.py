"""The outbox as a scenario sees it. A trigger records every move of a row, so no check depends on sampling."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import pairwise

from toolkit.harness.checker.history import History
from toolkit.harness.flavours import flavour_of
from toolkit.harness.sql import Connection, phrases, query
from toolkit.harness.workload.stamps import Edit
from toolkit.harness.workload.writer import Writer

DIRECT = "direct_change"
EVERY_ROW = 2**64 - 1

_ROWS = """
    SELECT o.id, o.entity_type, o.event_type, o.entity_ids, o.status, COALESCE(o.error, ''),
        (SELECT COUNT(*) FROM harness_moves m WHERE m.row_id = o.id AND m.status = 'processing'),
        (SELECT COUNT(*) FROM harness_moves m WHERE m.row_id = o.id AND m.spent_attempt),
        (SELECT MAX(m.number) FROM harness_moves m WHERE m.row_id = o.id AND m.status = 'done'),
        (SELECT m.owner FROM harness_moves m WHERE m.row_id = o.id ORDER BY m.number LIMIT 1)
    FROM reindex_outbox o WHERE o.id > %s ORDER BY o.id
"""


@dataclass(frozen=True)
class Row:
    id: int
    entity: str
    event: str
    entity_ids: str
    status: str
    error: str
    claims: int
    attempts_spent: int
    done_at: int | None
    """Its place in the order of all moves."""
    first_owner: int | None
    """The stamp of the worker that claimed it first."""

    @property
    def ids(self) -> list[str]:
        listed = json.loads(self.entity_ids)
        return list(map(str, listed)) if isinstance(listed, list) else []

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "processing")

    @property
    def is_parked(self) -> bool:
        return self.status == "failed"

    @property
    def was_tried(self) -> bool:
        """A first claim of it has come to an end, one way or another."""
        return self.claims > 1 or self.attempts_spent > 0 or not self.is_open

    def __str__(self) -> str:
        return (
            f"row {self.id} ({self.entity} {self.entity_ids:.40}) is {self.status} {self.error:.200}".rstrip()
        )


class Outbox:
    def __init__(self, connection: Connection, writer: Writer, history: History) -> None:
        self._connection, self._writer, self._history = connection, writer, history
        self._settled_up_to = 0
        self._phrases = phrases(connection)
        self._expansion_gate = self._phrases.local_lock.format("expansion", "''")
        gates = (self._expansion_gate, self._cascade_gate("NEW.entity_type"))
        for statement in flavour_of(connection).recording_moves(*gates):
            query(connection, statement)

    def rows(self, edit: Edit | None = None) -> list[Row]:
        """Those written since the world last converged; with an edit, only its own direct rows."""
        rows = [Row(*row) for row in query(self._connection, _ROWS, [self._settled_up_to])]
        if edit is None:
            return rows
        return [
            row
            for row in rows
            if (row.entity, row.event) == (edit.entity, DIRECT) and not edit.stamps.keys().isdisjoint(row.ids)
        ]

    def row(self, row_id: int) -> Row:
        return Row(*query(self._connection, f"{_ROWS} LIMIT 1", [row_id - 1])[0])

    def retry_waits(self, row_id: int) -> list[float]:
        """The seconds from each attempt that the row spent to its next claim."""
        moves = query(
            self._connection,
            "SELECT spent_attempt, moved_at FROM harness_moves WHERE row_id = %s ORDER BY number",
            [row_id],
        )
        return [later - moved_at for (has_failed, moved_at), (_, later) in pairwise(moves) if has_failed]

    def backlog(self, up_to: int = EVERY_ROW) -> int:
        waiting = "SELECT COUNT(*) FROM reindex_outbox WHERE status IN ('pending', 'processing') AND id <= %s"
        return int(query(self._connection, waiting, [up_to])[0][0])

    def last_id(self) -> int:
        return int(query(self._connection, "SELECT COALESCE(MAX(id), 0) FROM reindex_outbox")[0][0])

    def start_afresh(self) -> None:
        self._settled_up_to = self.last_id()

    def add(self, entity: str, entity_ids: object, event: str = DIRECT) -> int:
        """A plain INSERT by the application, in the workload's transaction if one is open. Gives the row's id."""
        values = ", ".join(map(self._writer.literal, (entity, json.dumps(entity_ids), event)))
        with self._writer.transaction():
            self._writer.write(
                f"INSERT INTO reindex_outbox (entity_type, entity_ids, event_type) VALUES ({values})"
            )
            return int(self._writer.read(self._phrases.last_outbox_id)[0][0])

    @contextmanager
    def rewriting(self, entity: str, **columns: str) -> Iterator[None]:
        """The entity's signals of the writes inside it get these values before they commit."""
        assignments = ", ".join(f"{name} = {self._writer.literal(value)}" for name, value in columns.items())
        own_rows = f"id > {self.last_id()} AND entity_type = {self._writer.literal(entity)}"
        with self._writer.transaction():
            yield
            self._writer.write(f"UPDATE reindex_outbox SET {assignments} WHERE {own_rows}")

    def expansions_held(self) -> AbstractContextManager[None]:
        """A worker that marks a lazy cascade as done waits inside that statement until the block ends."""
        return self._holding(self._expansion_gate, "hold the statement that completes a cascade's expansion")

    def cascades_held(self, entity: str) -> AbstractContextManager[None]:
        """The same for the first of a cascade's rows of ids."""
        return self._holding(
            self._cascade_gate(self._writer.literal(entity)), "hold the worker early in a cascade"
        )

    def is_expansion_waiting(self) -> bool:
        return bool(query(self._connection, self._phrases.is_waiting_for_expansion))

    def _cascade_gate(self, entity_sql: str) -> str:
        return self._phrases.local_lock.format("cascade", entity_sql)

    @contextmanager
    def _holding(self, gate: str, description: str) -> Iterator[None]:
        query(self._connection, self._phrases.lock.format(gate))
        self._history.record("fault", description)
        try:
            yield
        finally:
            query(self._connection, self._phrases.unlock.format(gate))
