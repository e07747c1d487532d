"""The statements of one trigger."""

from dataclasses import dataclass, replace

from toolkit.capture.mysql.reach import BATCH, FOUND, Reach, as_hex, from_hex
from toolkit.capture.mysql.trigger_sql import (
    Image,
    Lines,
    any_differs,
    block,
    conditional,
    ignoring_errors,
    indent,
    insert_signal,
    json_object,
    json_scalar,
    unless_surely_not,
)
from toolkit.capture.plan import Action, CapturePlan, Change, Signal, identify
from toolkit.capture.triggers import MOST_ROWS_OF_AN_EDIT, entity_types_signalled
from toolkit.database.mysql.sql import literal
from toolkit.database.mysql.translation import NO_ROOM_CODES
from toolkit.database.sql import all_of
from toolkit.database.tables import Column, Table
from toolkit.outbox.rows import DIRECT, MISSED, cascade_event
from toolkit.outbox.signals import doubt_in_place_sql

# InnoDB refuses a cascade deeper than 15, so anything deeper is a circle.
_MOST_LEVELS = 16
_TEXT = "LONGTEXT CHARACTER SET utf8mb4"


@dataclass(frozen=True)
class _Trail:
    """The way from the triggering row to some rows, and what has happened along it."""

    reach: Reach
    deleted: frozenset[Table] = frozenset()
    updated: frozenset[Table] = frozenset()
    signalled: frozenset[tuple[str, str]] = frozenset()
    """Entity types and the SQL of ids that have already been queued."""


class TriggerBody:
    def __init__(self, plan: CapturePlan, table: Table) -> None:
        self._plan = plan
        self._table = table
        self._old, self._new = (
            {column: f"{row}.{column.sql}" for column in table.columns.values()} for row in ("OLD", "NEW")
        )
        self._flags: dict[str, str] = {}
        """For each entity type, the variable that says that a signal for it was missed."""
        self._deferred: list[Action] = []
        self._reads_other_rows = False

    def after_insert(self) -> Lines:
        return [
            line
            for signal in self._plan.signals(Change(self._table))
            for line in self._signal_own_row(signal, self._new, "insert")
        ]

    def after_update(self) -> Lines:
        lines = []
        for signal in self._plan.signals(Change(self._table)):
            left_behind = conditional(any_differs(signal.columns), self._insert(signal, self._old, "delete"))
            writes = self._guarded([*self._insert(signal, self._new, "update"), *left_behind])
            has_changed = None if signal.watched is None else any_differs(signal.watched)
            lines += unless_surely_not([has_changed, _is_held(signal, self._old, self._new)], writes)
        return lines

    def before_update(self) -> Lines:
        lines = []
        trail = _Trail(Reach(self._table), updated=frozenset([self._table]))
        for action in self._plan.actions(Change(self._table, frozenset(self._table.columns.values()))):
            following = self._follow(action, self._old, self._new, trail)
            if following:
                lines += unless_surely_not([any_differs(action.referenced)], following)
        return lines

    def before_delete(self) -> Lines:
        lines = self._changed_rows(Change(self._table), self._old, {}, _Trail(Reach(self._table)))
        return lines + self._work_off_deferred()

    def wrap(self, statements: Lines) -> str:
        declarations = [
            f"DECLARE {', '.join(['reindex_matters', *self._flags.values()])} BOOLEAN DEFAULT FALSE;"
        ]
        if self._reads_other_rows:
            levels = [f"reindex_level_{number}" for number in range(len(self._deferred))]
            declarations += [
                f"DECLARE {FOUND} BIGINT;",
                f"DECLARE {', '.join([BATCH, 'reindex_item', *levels])} {_TEXT} DEFAULT '';",
            ]
        reports = [line for name, flag in self._flags.items() for line in self._report_miss(name, flag)]
        return "\n".join(block([*declarations, *statements, *reports])).removesuffix(";")

    def _guarded(self, statements: Lines) -> Lines:
        """Whatever goes wrong inside, the write goes on. A deadlock is the exception: no handler is run for it."""
        return block([f"DECLARE EXIT HANDLER FOR SQLEXCEPTION {self._note_miss(statements)}", *statements])

    def _note_miss(self, statements: Lines) -> str:
        # Rows that are only passed on to a later level may reach any entity type.
        signalled = entity_types_signalled("\n".join(statements)) or self._plan.entity_types_reached(
            self._table
        )
        flags = (
            self._flags.setdefault(name, f"reindex_missed_{len(self._flags)}") for name in sorted(signalled)
        )
        return f"SET {', '.join(f'{flag} = TRUE' for flag in flags)};"

    def _report_miss(self, entity_type: str, flag: str) -> Lines:
        """The poller makes the entity unverified. NOW(6) is the same for every row of one statement."""
        last, metadata = f"@`reindex_missed_{entity_type}`", json_object({"table": literal(self._table.name)})
        report = [*insert_signal(entity_type, literal(MISSED), "'[]'", metadata), f"SET {last} = NOW(6) + 0;"]
        # Changing a row in place needs no room. Writers wait for each other there, so it is the last resort.
        in_place = doubt_in_place_sql(
            self._table.dialect, entity_type, "The outbox was full, and writes went by with no signal."
        )
        when_full = f"DECLARE EXIT HANDLER FOR {', '.join(map(str, NO_ROOM_CODES))} {in_place};"
        reporting = block([when_full, *conditional(f"NOT ({last} <=> NOW(6) + 0)", report)])
        return conditional(flag, ignoring_errors(reporting))

    def _signal_own_row(self, signal: Signal, image: Image, op: str) -> Lines:
        return unless_surely_not([_is_held(signal, image)], self._guarded(self._insert(signal, image, op)))

    def _insert(self, signal: Signal, image: Image, op: str) -> Lines:
        keys = _keys(signal, image)
        if signal.is_direct:
            ids = f"JSON_ARRAY({signal.key.id_sql(image)})"
            insert = insert_signal(signal.entity_type, literal(DIRECT), ids, "NULL")
            is_own_key = signal.columns == signal.table.primary_key
            has_id = all_of(f"{image[column]} IS NOT NULL" for column in signal.columns)
            return insert if is_own_key else conditional(has_id, insert)
        event_type, naming = cascade_event(signal.table.name)
        described = {key: literal(text) for key, text in {"op": op, **naming}.items()}
        metadata = json_object({**identify(signal.table, keys), **described})
        return insert_signal(signal.entity_type, literal(event_type), "'[]'", metadata)

    def _signal_reached_rows(
        self, signal: Signal, image: Image, held: str | None, op: str, reach: Reach
    ) -> Lines:
        keys = _keys(signal, image)
        if signal.is_direct:
            has_no_id = " OR ".join(f"{image[column]} IS NULL" for column in signal.columns)
            item = f"IF({has_no_id}, NULL, {json_scalar(signal.key.id_sql(image))})"
            cascade, naming = cascade_event(self._table.name)
            # Many documents wait as a cascade, behind the edits.
            event_type = f"IF({FOUND} <= {MOST_ROWS_OF_AN_EDIT}, {literal(DIRECT)}, {literal(cascade)})"
            use = insert_signal(signal.entity_type, event_type, f"CONCAT('[', {BATCH}, ']')", "NULL")
        else:
            item = json_object({column.name: key for column, key in keys.items()})
            item = f"CONVERT({item} USING utf8mb4)"
            cascade, naming = cascade_event(signal.table.name)
            described = json_object({key: literal(text) for key, text in {"op": op, **naming}.items()})
            metadata = f"""JSON_MERGE_PATCH({described}, CONCAT('{{"keys": [', {BATCH}, ']}}'))"""
            use = insert_signal(signal.entity_type, literal(cascade), "'[]'", metadata)
        # The condition is no part of the WHERE, which could let go of the lock on a row that fails it.
        return reach.in_batches(f"IF({held}, {item}, NULL)" if held else item, use, self._note_miss(use))

    def _changed_rows(self, change: Change, old: Image, assigned: Image, trail: _Trail) -> Lines:
        """Signal rows that are about to be deleted, or to have some columns assigned, and follow their keys."""
        lines, new, signalled = [], {**old, **assigned}, set(trail.signalled)
        for signal in self._plan.signals(change):
            moves = any(assigned.get(column, "NULL") != "NULL" for column in signal.columns)
            # Under a share lock, reading the columns of a `where` would lock more than the foreign key does.
            held = _is_held(signal, old) if trail.reach.can_lock_for_update and not assigned else None
            for image in (old, new) if moves else (old,):
                queued = (signal.entity_type, ", ".join(image[column] for column in signal.columns))
                if signal.is_direct and queued in signalled:
                    continue
                if trail.reach.is_own_row:
                    lines += self._signal_own_row(signal, image, "delete")
                else:
                    op = "update" if assigned else "delete"
                    lines += self._signal_reached_rows(signal, image, held, op, trail.reach)
                # A root row that fails `where` has no document for the rows below it to change.
                if signal.is_direct and (held is None or any(len(route) == 1 for route in signal.routes)):
                    signalled.add(queued)
        trail = replace(trail, signalled=frozenset(signalled))
        if change.columns is None:
            trail = replace(trail, deleted=trail.deleted | {change.table})
        else:
            trail = replace(trail, updated=trail.updated | {change.table})
        for action in self._plan.actions(change):
            comes_back = action.change.columns is None and action.change.table in trail.deleted
            if comes_back and not trail.reach.is_own_row:
                lines += self._defer(action, old, trail.reach)
            else:
                lines += self._follow(action, old, new, trail)
        return lines

    def _follow(self, action: Action, parent_old: Image, parent_new: Image, trail: _Trail) -> Lines:
        """Visit the rows that the foreign key will change."""
        change = action.change
        if change.columns is not None and change.table in trail.updated:
            # InnoDB refuses a cascade that comes back to a table which it has updated.
            return []
        reach, image = trail.reach.then(action, parent_old)
        pairs = list(zip(action.referring, action.referenced, strict=True))
        assigned = {child: parent_new[parent] if action.copies_new_key else "NULL" for child, parent in pairs}
        # A number is its parent's, and may have been queued with it. Text may be spelled in another way.
        inherited = {
            (entity_type, image[child])
            for child, parent in pairs
            for entity_type, queued in trail.signalled
            if queued == parent_old[parent] and not child.collation
        }
        below = replace(trail, reach=reach, signalled=trail.signalled | inherited)
        visit = self._changed_rows(change, image, {} if change.columns is None else assigned, below)
        if not visit:
            return []
        self._reads_other_rows = True
        return [*reach.lock(), *conditional(f"NOT {FOUND} <=> 0", visit)]

    def _defer(self, action: Action, parent: Image, reach: Reach) -> Lines:
        """A trigger cannot recurse, so deletes that come back to a table are followed a level at a time."""
        if action not in self._deferred:
            self._deferred.append(action)
        level = f"reindex_level_{self._deferred.index(action)}"
        parts = """, '","', """.join(as_hex(parent[column]) for column in action.referenced)
        # Only rows that have children of their own are passed on.
        with_children, _ = reach.then(action, parent)
        append = [f"SET {level} = CONCAT({level}, ',', {BATCH});"]
        return with_children.in_batches(
            f"""DISTINCT CONCAT('["', {parts}, '"]')""", append, self._note_miss(append)
        )

    def _work_off_deferred(self) -> Lines:
        branches = []
        # Following one action may defer another, which lengthens the list under this loop.
        for number, action in enumerate(self._deferred):
            names = {column: f"reindex_key_{place}" for place, column in enumerate(action.referenced)}
            parts = ", ".join(f"{name} TEXT PATH '$[{place}]'" for place, name in enumerate(names.values()))
            # MySQL refuses a locking read of a bare JSON_TABLE.
            keys = f"JSON_TABLE(reindex_keys, '$[*]' COLUMNS ({parts})) AS reindex_listed"
            start = f"(SELECT * FROM {keys}) AS reindex_0"
            parent = {column: from_hex(name) for column, name in names.items()}
            level = f"reindex_level_{number}"
            take = [f"SET reindex_keys = CONCAT('[', SUBSTRING({level}, 2), ']');", f"SET {level} = '';"]
            visit = self._follow(action, parent, {}, _Trail(Reach(self._table, start)))
            branches += conditional(f"LENGTH({level})", [*take, *visit])
        if not branches:
            return []
        lengths = " + ".join(f"LENGTH(reindex_level_{number})" for number in range(len(self._deferred)))
        loop = [
            f"WHILE {lengths} AND reindex_depth < {_MOST_LEVELS} DO",
            *indent([*branches, "SET reindex_depth = reindex_depth + 1;"]),
            "END WHILE;",
            # A list longer than max_allowed_packet becomes NULL.
            *conditional(f"{lengths} IS NULL", [self._note_miss([])]),
        ]
        return block(
            ["DECLARE reindex_depth INT DEFAULT 0;", f"DECLARE reindex_keys {_TEXT};", *self._guarded(loop)]
        )


def _keys(signal: Signal, image: Image) -> dict[Column, str]:
    return {column: column.as_key(image[column]) for column in signal.columns}


def _is_held(signal: Signal, *images: Image) -> str | None:
    """SQL for whether a document could hold the row as it is in any of these images. None if it always could."""
    conditions = signal.conditions()
    if conditions is None or not all(condition.fits_a_trigger for condition in conditions):
        return None
    return " OR ".join(condition.on_row(image) for image in images for condition in conditions)
