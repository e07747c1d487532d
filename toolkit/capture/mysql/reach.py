"""Read the rows that foreign keys are about to change, as one join from the row that sets them off.

Every read locks, or it could miss a row committed since the writer's snapshot began. It names each foreign
key's index, because a table scan would lock other parents' rows.
"""

from dataclasses import dataclass, replace
from typing import Self

from toolkit.capture.mysql.trigger_sql import Image, Lines, block, conditional, ignoring_errors, indent
from toolkit.capture.plan import Action
from toolkit.database.mysql.sql import EVERY_ROW, quote
from toolkit.database.mysql.translation import NO_SUCH_INDEX
from toolkit.database.sql import all_of
from toolkit.database.tables import Column, Table, leading_index

# About 500 ids. The servers' own aggregates would be cut short by the writer's group_concat_max_len.
_BATCH_BYTES = 3000

BATCH = "reindex_batch"
"""Inside `in_batches`, a comma-separated list."""
FOUND = "reindex_found"
"""After `lock`, how many rows there are, or NULL if that is not known."""


def as_hex(value: str) -> str:
    return f"HEX(CAST({value} AS BINARY))"


def from_hex(text: str) -> str:
    """Bytes of this kind take on the type and collation of the column that they are compared with."""
    return f"UNHEX({text})"


@dataclass(frozen=True)
class _Hop:
    table: Table
    alias: str
    index: str
    condition: str


@dataclass(frozen=True)
class Reach:
    trigger_table: Table
    start: str | None = None
    """A table of keys to begin from, in place of the trigger's row."""
    hops: tuple[_Hop, ...] = ()

    @property
    def is_own_row(self) -> bool:
        return not (self.start or self.hops)

    @property
    def can_lock_for_update(self) -> bool:
        """The servers refuse that on a table that the statement itself is using."""
        return all(hop.table is not self.trigger_table for hop in self.hops)

    def then(self, action: Action, parent: Image) -> tuple[Self, Image]:
        """One foreign key further, and the rows at its end."""
        table, alias = action.change.table, f"reindex_{len(self.hops) + 1}"
        image = {column: f"{alias}.{column.sql}" for column in table.columns.values()}
        pairs = list(zip(action.referring, action.referenced, strict=True))
        conditions = [f"{image[child]} = {self._comparable(child, parent[key])}" for child, key in pairs]
        if action.change.columns is None:
            # Going round a circle of rows would signal everything below it again.
            if table is self.trigger_table and table.primary_key:
                is_own = all_of(f"{image[column]} = OLD.{column.sql}" for column in table.primary_key)
                conditions.append(f"NOT ({is_own})")
            if action.is_self_reference:
                conditions.append(
                    f"NOT ({all_of(f'{image[child]} <=> {image[key]}' for child, key in pairs)})"
                )
        index = leading_index(table.indexes, action.referring) or "PRIMARY"
        return replace(self, hops=(*self.hops, _Hop(table, alias, index, all_of(conditions)))), image

    def lock(self) -> Lines:
        """Take at once the lock that the foreign key will need. Upgrading a weaker one deadlocks with a waiter."""
        mode = "FOR UPDATE" if self.can_lock_for_update else "LOCK IN SHARE MODE"
        count = f"SELECT COUNT(*) INTO {FOUND} FROM {self._source(is_hinted=True)} LIMIT 1 {mode};"
        return [f"SET {FOUND} = NULL;", *ignoring_errors([count])]

    def in_batches(self, item: str, use: Lines, on_error: str) -> Lines:
        """Run `use` on each batch of what `item` selects, leaving out NULLs."""
        hinted, plain = (
            f"SELECT {item} FROM {self._source(is_hinted=is_hinted)} {EVERY_ROW} LOCK IN SHARE MODE"
            for is_hinted in (True, False)
        )
        # The list starts as '', and so always begins with a spare comma.
        flush = [f"SET {BATCH} = SUBSTRING({BATCH}, 2);", *use, f"SET {BATCH} = '';"]

        def read(cursor: str) -> Lines:
            step = [
                f"FETCH {cursor} INTO reindex_item;",
                f"SET {BATCH} = CONCAT_WS(',', {BATCH}, reindex_item);",
                *conditional(f"LENGTH({BATCH}) > {_BATCH_BYTES}", flush),
            ]
            return ["LOOP", *indent(step), "END LOOP;"]

        # The server drops a foreign key's index silently when a wider one is added.
        index_is_gone = f"DECLARE CONTINUE HANDLER FOR {NO_SUCH_INDEX} SET reindex_is_plain = TRUE;"
        # This must be declared beside the cursors. A handler that leaves their block from further out skips
        # their removal, and the next cursor then overruns MariaDB's memory.
        on_any_error = f"DECLARE EXIT HANDLER FOR SQLEXCEPTION {on_error}"
        reading = [
            "DECLARE reindex_is_plain BOOLEAN DEFAULT FALSE;",
            f"DECLARE reindex_hinted CURSOR FOR {hinted};",
            f"DECLARE reindex_plain CURSOR FOR {plain};",
            "DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;",
            on_any_error,
            *block([index_is_gone, "OPEN reindex_hinted;"]),
            *conditional("reindex_is_plain", ["OPEN reindex_plain;", *read("reindex_plain")]),
            *read("reindex_hinted"),
        ]
        last_batch = block([on_any_error, *conditional(f"LENGTH({BATCH})", flush)])
        return [f"SET {BATCH} = '';", *block(reading), *last_batch]

    def _comparable(self, column: Column, value: str) -> str:
        """Text of another character set or collation could not use the column's index."""
        return from_hex(as_hex(value)) if column.collation and not value.startswith("UNHEX(") else value

    def _source(self, *, is_hinted: bool) -> str:
        tables = [
            f"{hop.table.sql} AS {hop.alias}" + (f" FORCE INDEX ({quote(hop.index)})" if is_hinted else "")
            for hop in self.hops
        ]
        joined = " STRAIGHT_JOIN ".join([self.start, *tables] if self.start else tables)
        return f"{joined} WHERE {all_of(hop.condition for hop in self.hops)}"
