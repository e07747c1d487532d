"""Generate the triggers that carry out a capture plan."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from toolkit.capture.plan import Action, CapturePlan, Change, Signal, identify
from toolkit.capture.trigger_sql import (
    Image,
    Lines,
    any_differs,
    block,
    conditional,
    for_each_referrer,
    guarded,
    if_changed,
    indent,
    json_object,
    read_variables,
    variable_type,
)
from toolkit.database.sql import literal, quote, row_of
from toolkit.database.tables import Table
from toolkit.outbox.rows import DIRECT, INSERT_INTO, cascade_event

BEFORE_UPDATE = "BEFORE UPDATE"
OUR_NAME = re.compile(r"reindex_\w*_(ai|au|bu|bd)_[0-9a-f]{12}")


@dataclass(frozen=True)
class Trigger:
    table: str
    event: str
    body: str
    is_twin: bool = False
    """The same trigger under a second name, which lets it be moved to the end of the firing order."""

    @property
    def name(self) -> str:
        """It ends in a hash of the content, so a new version can be created before the old one is dropped."""
        digest = hashlib.sha256(f"{self.table}\n{self.body}\n{self.is_twin}".encode()).hexdigest()[:12]
        table = re.sub(r"\W", "_", self.table, flags=re.ASCII)[:38].lower()
        return f"reindex_{table}_{''.join(word[0] for word in self.event.lower().split())}_{digest}"

    @property
    def sql(self) -> str:
        return (
            f"CREATE TRIGGER IF NOT EXISTS {self.name} {self.event} ON {quote(self.table)} FOR EACH ROW\n"
            f"{self.body}"
        )


def entity_types_signalled(body: str) -> set[str]:
    """Read back from an installed trigger, each of whose INSERTs begins with the entity type."""
    return set(re.findall(r"^ *VALUES \('([^']+)', ", body, re.MULTILINE))


def generate_triggers(plan: CapturePlan) -> Iterator[Trigger]:
    for name, table in sorted(plan.tables.items()):
        for event, write in (
            ("AFTER INSERT", _Body.after_insert),
            (BEFORE_UPDATE, _Body.before_update),
            ("AFTER UPDATE", _Body.after_update),
            ("BEFORE DELETE", _Body.before_delete),
        ):
            body = _Body(plan, table)
            if statements := write(body):
                yield Trigger(name, event, body.wrap(statements))


@dataclass(frozen=True)
class _Trail:
    """What has happened on the way from the triggering row to this one."""

    deleted: frozenset[Table] = frozenset()
    updated: frozenset[Table] = frozenset()
    signalled: frozenset[tuple[str, str]] = frozenset()
    """Entity types and the SQL of ids that an enclosing block has already queued."""


class _Body:
    def __init__(self, plan: CapturePlan, table: Table) -> None:
        self._plan = plan
        self._table = table
        self._old, self._new = (
            {column: column.as_key(f"{row}.{column.sql}") for column in table.columns.values()}
            for row in ("OLD", "NEW")
        )
        self._numbers = count(1)
        self._entity_types: dict[str, None] = {}
        self._deferred: list[Action] = []

    def after_insert(self) -> Lines:
        signals = self._plan.signals(Change(self._table))
        return [line for signal in signals for line in guarded(self._insert(signal, self._new, "insert"))]

    def after_update(self) -> Lines:
        lines = []
        for signal in self._plan.signals(Change(self._table)):
            left_behind = conditional(any_differs(signal.columns), self._insert(signal, self._old, "delete"))
            writes = guarded([*self._insert(signal, self._new, "update"), *left_behind])
            lines += writes if signal.watched is None else if_changed(signal.watched, writes)
        return lines

    def before_update(self) -> Lines:
        lines = []
        trail = _Trail(updated=frozenset([self._table]))
        for action in self._plan.actions(Change(self._table, frozenset(self._table.columns.values()))):
            if following := self._follow(action, self._old, self._new, trail):
                lines += if_changed(action.referenced, following)
        return lines

    def before_delete(self) -> Lines:
        return self._changed_row(Change(self._table), self._old, {}, _Trail()) + self._work_off_deferred()

    def wrap(self, statements: Lines) -> str:
        """A column or table that has gone must not fail the application's write, nor hide that it was missed."""
        event_type, _ = cascade_event(self._table.name)
        reason = (
            "A write could not be signalled, because its trigger names a key column or a table that is gone. "
            "Mend the config, run `toolkit init --triggers` and `toolkit reconcile --repair`, then discard this."
        )
        report = [
            line
            for entity_type in self._entity_types
            for line in (
                "INSERT INTO reindex_outbox (entity_type, event_type, entity_ids, status, error)",
                f"  VALUES {row_of(map(literal, (entity_type, event_type, '[]', 'failed', reason)))};",
            )
        ]
        declarations = ["DECLARE reindex_changed, reindex_missed BOOLEAN DEFAULT FALSE;"]
        if self._deferred:
            declarations += ["DECLARE reindex_queue, reindex_entry LONGBLOB DEFAULT ';';"]
        return "\n".join(
            block([*declarations, *statements, *conditional("reindex_missed", report)])
        ).removesuffix(";")

    def _insert(self, signal: Signal, image: Image, op: str) -> Lines:
        self._entity_types[signal.entity_type] = None
        entity_type = literal(signal.entity_type)
        if signal.is_direct:
            key = image[signal.columns[0]]
            insert = [INSERT_INTO, f"  VALUES ({entity_type}, '{DIRECT}', JSON_ARRAY({key}), NULL);"]
            return conditional(f"{key} IS NOT NULL", insert) if signal.columns[0].nullable else insert
        event_type, naming = cascade_event(signal.table.name)
        identity = identify(signal.table, {column: image[column] for column in signal.columns})
        metadata = json_object(
            {**identity, **{key: literal(text) for key, text in {"op": op, **naming}.items()}}
        )
        return [INSERT_INTO, f"  VALUES ({entity_type}, {literal(event_type)}, '[]', {metadata});"]

    def _changed_row(self, change: Change, old: Image, assigned: Image, trail: _Trail) -> Lines:
        """Signal a row that is about to be deleted, or to have some columns assigned, and follow its keys."""
        lines, new, signalled = [], {**old, **assigned}, set(trail.signalled)
        for signal in self._plan.signals(change):
            moves = any(assigned.get(column, "NULL") != "NULL" for column in signal.columns)
            for image in (old, new) if moves else (old,):
                queued = (signal.entity_type, image[signal.columns[0]])
                if not (signal.is_direct and queued in signalled):
                    lines += guarded(self._insert(signal, image, "update" if assigned else "delete"))
                if signal.is_direct:
                    signalled.add(queued)
        trail = replace(trail, signalled=frozenset(signalled))
        if change.columns is None:
            trail = replace(trail, deleted=trail.deleted | {change.table})
        else:
            trail = replace(trail, updated=trail.updated | {change.table})
        for action in self._plan.actions(change):
            if action.change.columns is None and action.change.table in trail.deleted:
                lines += self._defer(action, old)
            else:
                lines += self._follow(action, old, new, trail)
        return lines

    def _follow(self, action: Action, parent_old: Image, parent_new: Image, trail: _Trail) -> Lines:
        """Visit each row that the foreign key will change."""
        change = action.change
        if change.columns is not None and change.table in trail.updated:
            # InnoDB refuses a cascade that comes back to a table which it has updated.
            return []
        pairs = list(zip(action.referring, action.referenced, strict=True))
        key = {child: parent_old[parent] for child, parent in pairs}
        assigned = {child: parent_new[parent] if action.copies_new_key else "NULL" for child, parent in pairs}
        # Text is read from the child, which may spell the key differently from its parent.
        to_fetch = [
            column for column in self._plan.columns_needed(change) if column.collation or column not in key
        ]
        number = next(self._numbers)
        variables = {column: f"reindex_{number}_{place}" for place, column in enumerate(to_fetch)}
        visit = self._changed_row(
            change, key | read_variables(variables), {} if change.columns is None else assigned, trail
        )
        return for_each_referrer(number, action, key, variables, visit) if visit else []

    def _defer(self, action: Action, parent: Image) -> Lines:
        """A trigger cannot recurse, so deletes that come back to a table go through a queue.

        An entry is the action's number and the parent's key in hex. Entries stay after use, which stops
        rows that refer to each other in a circle.
        """
        if action not in self._deferred:
            self._deferred.append(action)
        key = dict(zip(action.referring, (parent[column] for column in action.referenced), strict=True))
        parts = ", ',', ".join(f"HEX(CONVERT({value} USING utf8mb4))" for value in key.values())
        push = [
            f"SET reindex_entry = CONCAT('{self._deferred.index(action)},', {parts}, ';');",
            *conditional(
                "NOT LOCATE(CONCAT(';', reindex_entry), reindex_queue)",
                ["SET reindex_queue = CONCAT(reindex_queue, reindex_entry);"],
            ),
        ]
        return for_each_referrer(next(self._numbers), action, key, {}, push, limit="LIMIT 1")

    def _work_off_deferred(self) -> Lines:
        branches = []
        # Following one action may defer another, which lengthens the list under this loop.
        for number, action in enumerate(self._deferred):
            key = {column: f"reindex_key_{place}" for place, column in enumerate(action.referenced, start=2)}
            declarations = [
                f"DECLARE {name} {variable_type(column)} DEFAULT CONVERT(UNHEX("
                f"SUBSTRING_INDEX(SUBSTRING_INDEX(reindex_next, ',', {place}), ',', -1)) USING utf8mb4);"
                for place, (column, name) in enumerate(key.items(), start=2)
            ]
            visit = block([*declarations, *self._follow(action, read_variables(key), {}, _Trail())])
            branches += conditional(f"reindex_next LIKE '{number},%'", visit)
        if not branches:
            return []
        take_next = [
            "SET reindex_next = SUBSTRING(reindex_queue, reindex_at, "
            "LOCATE(';', reindex_queue, reindex_at) - reindex_at);",
            "SET reindex_at = reindex_at + LENGTH(reindex_next) + 1;",
        ]
        return block(
            [
                "DECLARE reindex_at BIGINT DEFAULT 2;",
                "DECLARE reindex_next LONGBLOB;",
                "WHILE reindex_at < LENGTH(reindex_queue) DO",
                *indent([*take_next, *branches]),
                "END WHILE;",
            ]
        )
