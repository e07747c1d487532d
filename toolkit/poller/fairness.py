"""Which waiting rows go into a batch. Edits go first, and cascades and retries keep a share.

A lane here is any iterator of rows, and is read no further than the choice needs.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from toolkit.outbox.rows import IDS_PER_CHILD, OutboxRow

_EDITED_IDS_PER_BATCH = 20_000
_ROWS_PER_RESERVED_ROW = 10
_TURNS_AFTER_AN_EDIT = 20
_CRASHES_BEFORE_ISOLATION = 2

Rows = Iterator[OutboxRow]


@dataclass(frozen=True)
class Turn:
    """One claim, in a poller's sequence of them."""

    number: int = 0
    since_last_edit: int = _TURNS_AFTER_AN_EDIT

    def next(self, *, has_edits: bool) -> Self:
        return type(self)(self.number + 1, 0 if has_edits else self.since_last_edit + 1)


def choose(
    edits: Sequence[Rows], background: Sequence[Rows], turn: Turn, batch: int, cascade_ids: int
) -> list[OutboxRow]:
    """At most `batch` rows, edits first. Each turn, another background lane is the first to be asked."""
    rotated = deque(background)
    rotated.rotate(1 - turn.number)
    other_rows = _Budget(_in_turns(rotated), _background_ids(turn, cascade_ids))
    edited_rows = _Budget(_in_turns(edits), _EDITED_IDS_PER_BATCH)
    reserved = other_rows.take(_reserved_rows(turn, batch))
    edited = edited_rows.take(batch - len(reserved))
    filling = other_rows.take(batch - len(reserved) - len(edited))
    return [*edited, *reserved, *filling]


def is_suspect(row: OutboxRow) -> bool:
    return row.crashes >= _CRASHES_BEFORE_ISOLATION


def isolate_suspects(rows: list[OutboxRow], turn: Turn) -> list[OutboxRow]:
    """A row that workers keep dying on is claimed alone, so that the next death is plainly its own."""
    suspects = list(filter(is_suspect, rows))
    if not suspects:
        return rows
    suspect_ids = {row.id for row in suspects}
    others = [row for row in rows if row.id not in suspect_ids]
    # The others go first after a restart, and the most suspect row goes last.
    is_odd_turn = turn.number % 2 == 1
    if others and is_odd_turn:
        return others
    return [min(suspects, key=lambda row: row.crashes)]


def _reserved_rows(turn: Turn, batch: int) -> int:
    if batch >= _ROWS_PER_RESERVED_ROW:
        return batch // _ROWS_PER_RESERVED_ROW
    # A batch too small to have a tenth gives up one row in every tenth turn instead.
    return 1 if turn.number % _ROWS_PER_RESERVED_ROW == 0 else 0


def _background_ids(turn: Turn, cascade_ids: int) -> int:
    """Edits wait for the cycle in progress, so while they are coming in a cycle is one short request.

    With two requests at once, the engine has one of them write out a segment at each refresh, and edits stall.
    """
    if turn.since_last_edit < _TURNS_AFTER_AN_EDIT:
        return min(cascade_ids, IDS_PER_CHILD)
    return cascade_ids


@dataclass
class _Budget:
    """Hands out rows until their ids add up to the budget."""

    rows: Rows
    ids: int

    def take(self, count: int) -> list[OutboxRow]:
        taken: list[OutboxRow] = []
        while len(taken) < count and self.ids > 0:
            row = next(self.rows, None)
            if row is None:
                break
            taken.append(row)
            self.ids -= row.weight
        return taken


def _in_turns(lanes: Iterable[Rows]) -> Rows:
    waiting = deque(lanes)
    while waiting:
        lane = waiting.popleft()
        row = next(lane, None)
        if row is not None:
            yield row
            waiting.append(lane)
