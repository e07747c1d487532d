"""The PL/pgSQL of one trigger.

It outlives migrations that it knows nothing of, so whatever names a column sits under a handler. Only reads do:
a block that wrote would take a transaction id of its own, and a long run of those slows every reader.
"""

import re
from collections.abc import Iterable, Sequence
from textwrap import indent

from toolkit.capture.plan import Signal
from toolkit.capture.triggers import MOST_ROWS_OF_AN_EDIT
from toolkit.database.sql import all_of
from toolkit.database.tables import Column, Kind, Table
from toolkit.outbox.rows import DIRECT, IDS_PER_ROW, MISSED, cascade_event
from toolkit.outbox.signals import OUTBOX_TABLE, insert_into

EVENTS = {
    "AFTER INSERT": "insert",
    "AFTER UPDATE": "update",
    "AFTER DELETE": "delete",
    "BEFORE TRUNCATE": "delete",
}
OLD_ROWS, NEW_ROWS = "reindex_old_rows", "reindex_new_rows"

_FOUND = "reindex_found"
_COMPARED_AS_THEY_ARE = (Kind.INTEGER, Kind.BOOLEAN, Kind.BINARY, Kind.DATE, Kind.DATETIME, Kind.TIMESTAMP)
# A type or a function from another schema would not be found on the trigger's own path.
_NEEDS_THE_SESSION = re.compile(r"::|\\|(?<!\w)(?!(and|or|not|in)\b)\w+\s*\(|\bcollate\b", re.IGNORECASE)


def trigger_body(table: Table, event: str, signals: Sequence[Signal]) -> str:
    outbox = table.dialect.literal(table.dialect.table(OUTBOX_TABLE))
    can_signal = (
        f"IF has_table_privilege(to_regclass({outbox}), 'INSERT') IS NOT TRUE THEN RETURN NULL; END IF;"
    )
    blocks = "\n".join([can_signal, *(_block(signal, event) for signal in signals), "RETURN NULL;"])
    return f"#variable_conflict use_column\nBEGIN\n{indent(blocks, '  ')}\nEND"


def _block(signal: Signal, event: str) -> str:
    literal, entity_type = signal.table.dialect.literal, signal.table.dialect.literal(signal.entity_type)
    inserting = insert_into(signal.table.dialect)
    cascade, naming = cascade_event(signal.table.name)
    item, item_type, condition = _item(signal)

    def values(items: str) -> str:
        if signal.is_direct:
            is_edit = f"cardinality({_FOUND}) <= {MOST_ROWS_OF_AN_EDIT}"
            event_type = f"CASE WHEN {is_edit} THEN '{DIRECT}' ELSE {literal(cascade)} END"
            return f"{entity_type}, {event_type}, to_json({items}), NULL"
        members = "".join(
            f", '{key}', {literal(text)}" for key, text in {"op": EVENTS[event], **naming}.items()
        )
        return f"{entity_type}, {literal(cascade)}, '[]', json_build_object('keys', {items}{members})"

    def finding(rows: str, otherwise: str) -> str:
        select = f"SELECT DISTINCT {item}\n    FROM ({rows}) AS changed WHERE {condition} ORDER BY 1"
        return f"BEGIN\n  {_FOUND} := ARRAY({select});\nEXCEPTION WHEN OTHERS THEN\n{indent(otherwise, '  ')}\nEND;"

    # When a field or a column of a `where` has gone, every row that was written can still be signalled.
    in_doubt = finding(_written_rows(signal, event), f"{_FOUND} := NULL;")
    return f"""DECLARE {_FOUND} {item_type}[];
BEGIN
{indent(finding(_changed_rows(signal, event), in_doubt), "  ")}
  IF {_FOUND} IS NULL THEN
    {inserting}
    VALUES ({entity_type}, '{MISSED}', '[]', json_build_object('table', {literal(signal.table.name)}));
  ELSIF cardinality({_FOUND}) > {IDS_PER_ROW} THEN
    {inserting}
    SELECT {values("array_agg(item)")}
    FROM unnest({_FOUND}) WITH ORDINALITY AS listed (item, place)
    GROUP BY (place - 1) / {IDS_PER_ROW} ORDER BY min(place);
  ELSIF cardinality({_FOUND}) > 0 THEN
    {inserting}
    VALUES ({values(_FOUND)});
  END IF;
END;"""


def _item(signal: Signal) -> tuple[str, str, str]:
    """What is queued for one row of `changed`, its type, and the condition under which there is one."""
    dialect = signal.table.dialect
    stored = {column: f"changed.{column.sql}" for column in signal.columns}
    if not signal.is_direct:
        members = ", ".join(
            f"{dialect.literal(column.name)}, {column.as_key(sql)}" for column, sql in stored.items()
        )
        return f"jsonb_build_object({members})", "jsonb", "TRUE"
    has_id = all_of(f"{sql} IS NOT NULL" for sql in stored.values())
    if signal.key.is_whole_number:
        return signal.key.id_sql(stored), "bigint", has_id
    return dialect.as_bytes(signal.key.id_sql(stored)), "text", has_id


def _sources(table: Table, event: str) -> list[str]:
    """The rows that a statement wrote. An UPDATE has its old rows and then its new ones."""
    # A statement's trigger misses what is written under another name, and a row's is copied to every partition.
    old, new = ("(SELECT OLD.*)", "(SELECT NEW.*)") if table.has_other_doors else (OLD_ROWS, NEW_ROWS)
    return {"AFTER INSERT": [new], "AFTER UPDATE": [old, new], "AFTER DELETE": [old]}.get(event, [table.sql])


def _rows(signal: Signal, source: str, condition: str, compared: Iterable[Column] = ()) -> str:
    own = ", ".join(column.sql for column in signal.columns)
    exact = "".join(f", {_exactly(column)} AS reindex_{place}" for place, column in enumerate(compared))
    return f"SELECT {own}{exact} FROM {source} AS written{condition}"


def _written_rows(signal: Signal, event: str) -> str:
    return " UNION ALL ".join(_rows(signal, source, "") for source in _sources(signal.table, event))


def _changed_rows(signal: Signal, event: str) -> str:
    """A query whose result has at least the signal's columns."""
    table, sources = signal.table, _sources(signal.table, event)
    own = ", ".join(column.sql for column in signal.columns)

    def rows(source: str, compared: Iterable[Column] = ()) -> str:
        return _rows(signal, source, f" WHERE {_is_held(signal)}", compared)

    if len(sources) == 1 or signal.watched is None:
        return " UNION ALL ".join(map(rows, sources))
    old, new = sources
    watched = signal.watched
    if any(column.generated for column in watched):
        # A virtual column has no value here, so whatever it may read stands in for it.
        watched = tuple(column for column in table.columns.values() if not column.generated)
    # A row that keeps its key and its place shows any change on its new side, so its old side can be narrow.
    placing = (*table.primary_key, *signal.columns) if table.primary_key else watched

    def compared(columns: Iterable[Column]) -> list[Column]:
        return [
            each
            for each in dict.fromkeys(columns)
            if each not in signal.columns or _exactly(each) != each.sql
        ]

    # A join of the two sides would keep the plan that suited the first, one-row UPDATE.
    arrived = f"{rows(new, compared(watched))} EXCEPT ALL {rows(old, compared(watched))}"
    left = f"{rows(old, compared(placing))} EXCEPT ALL {rows(new, compared(placing))}"
    return f"SELECT {own} FROM ({arrived}) AS arrived\n      UNION ALL SELECT {own} FROM ({left}) AS departed"


def _exactly(column: Column) -> str:
    """Equal values can differ in a document, as 1.0 and 1.00 or two spellings of a citext do."""
    return column.sql if column.kind in _COMPARED_AS_THEY_ARE else column.dialect.as_bytes(column.sql)


def _is_held(signal: Signal) -> str:
    """SQL for whether a document could hold the row. In doubt, it could."""
    conditions = signal.conditions()
    if conditions is None or not all(
        each.fits_a_trigger
        and not _NEEDS_THE_SESSION.search(each.sql)
        and all(map(_is_built_in, each.columns))
        for each in conditions
    ):
        return "TRUE"
    return " OR ".join(each.of() for each in conditions)


def _is_built_in(column: Column) -> bool:
    return column.kind in (Kind.INTEGER, Kind.BOOLEAN) or column.declared_type.startswith(
        ("text", "character varying")
    )
