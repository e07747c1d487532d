"""PostgreSQL's SQL. Whatever a trigger or an application's session may run depends on none of their settings."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from toolkit.database.dialect import MOST_PACKED_BYTES, Dialect, Grammar, Reading
from toolkit.database.sql import Queryable, Row, row_of
from toolkit.database.tables import Column, Kind, Table

SCHEMES = ("postgresql", "postgres")

_GRAMMAR = Grammar(
    "postgres",
    before_a_bracket=re.compile(
        r"and|or|not|in|between|like|ilike|to|from|case|when|then|else|is|any|all|distinct|filter|where|row"
        r"|cast|numeric|decimal|varchar|char|varying|timestamp|timestamptz|nullif|coalesce|greatest|least"
        r"|abs|ceil|ceiling|floor|round|sign|trunc|mod|div|power|pow|sqrt|exp|ln|log|log10|point|width_bucket"
        r"|length|char_length|character_length|octet_length|lower|upper|initcap|trim|btrim|ltrim|rtrim|left|right"
        r"|substr|substring|split_part|concat|concat_ws|replace|translate|position|strpos|starts_with|format"
        r"|lpad|rpad|reverse|repeat|ascii|chr|md5|encode|regexp_(like|count|instr|substr|replace|match)"
        r"|date|extract|date_part|date_trunc|to_char|to_date|to_timestamp|make_date|isfinite|num_(non)?nulls"
        r"|cardinality|array_(length|position|append|cat|remove|to_string)|string_to_array|isempty"
        r"|to_jsonb?|jsonb?_(build_array|build_object|array_length|typeof|extract_path(_text)?|strip_nulls)"
        r"|jsonb_(set|exists|path_(exists|match|query_array|query_first))|st_x|st_y"
    ),
    aggregates=("count", "sum", "avg", "min", "max", "bit_or", "bit_and", "bool_or", "bool_and"),
    outside_the_row=re.compile(
        r"select|table|over|current_(date|time|timestamp|user|role|schema|catalog)|(session_|system_)?user"
        r"|localtime(stamp)?|;"
    ),
    strings_outside_the_row=("now", "today", "tomorrow", "yesterday"),
    interval_example="INTERVAL '1 hour'",
)
_TIMES = (Kind.DATE, Kind.DATETIME, Kind.TIMESTAMP)
_INEXACT_NUMBERS = (Kind.DECIMAL, Kind.FLOAT, Kind.DOUBLE)
_NUMBER = re.compile(r"-?\d+")

# The parts of a table that hold its rows. Unlike pg_partition_tree, this takes no lock.
PARTS = """WITH RECURSIVE parts AS (SELECT {} AS id
    UNION ALL SELECT inhrelid FROM pg_inherits JOIN parts ON inhparent = parts.id) SELECT id FROM parts"""


@dataclass(frozen=True)
class PostgreSQL(Dialect):
    schema: str = "public"
    """It holds the toolkit's tables, and those that a config names with no schema."""

    name = "postgresql"
    grammar = _GRAMMAR
    unjoinable_kinds = (Kind.FLOAT, Kind.DOUBLE, Kind.JSON, Kind.ARRAY)
    ignores_case = False
    knows_writers_zone = True
    now = instant = "NOW()"
    set_instant = None
    random = "random()"
    activity_view = "pg_stat_activity"

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def literal(self, value: int | str | None) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, int):
            return str(value)
        # No text can hold a NUL, and only a note about some other value would.
        quoted = value.replace("\0", "\\x00").replace("'", "''")
        return "E'" + quoted.replace("\\", "\\\\") + "'" if "\\" in quoted else f"'{quoted}'"

    def json_literal(self, text: str | None) -> str:
        return f"{self.literal(text)}::json"

    def split(self, name: str) -> tuple[str, str]:
        """A table's schema and its own name."""
        schema, dot, rest = name.partition(".")
        return (schema, rest) if dot else (self.schema, name)

    def named(self, schema: str, name: str) -> str:
        return name if schema == self.schema and "." not in name else f"{schema}.{name}"

    def table(self, name: str) -> str:
        return ".".join(map(self.quote, self.split(name)))

    def alias(self, table: str) -> str:
        return self.quote(self.split(table)[1])

    def table_name(self, written: str) -> str:
        return self.named(*self.split(written))

    def as_key(self, column: Column, stored: str) -> str:
        if column.kind is Kind.INTEGER:
            return stored
        if column.kind is Kind.BINARY:
            return f"upper(encode({stored}, 'hex'))"
        if column.kind in _TIMES:
            # Unlike a cast to text, JSON does not follow DateStyle.
            local = f"{stored} AT TIME ZONE 'UTC'" if column.kind is Kind.TIMESTAMP else stored
            return f"replace(to_json({local}) #>> '{{}}', 'T', ' ')"
        return f"({stored})::text"

    def from_key(self, column: Column, key: str) -> str:
        """Text that cannot be cast would raise an error, so it becomes NULL and matches nothing."""
        if column.kind is Kind.INTEGER and _NUMBER.fullmatch(key):
            return key
        text = f"({key})::text"
        if column.kind is Kind.BINARY:
            return f"decode({text}, 'hex')"
        if column.kind is Kind.ENUM:
            labels = f"unnest(enum_range(NULL::{column.cast_type})) AS reindex_label"
            return f"(SELECT reindex_label FROM {labels} WHERE reindex_label::text = {text})"
        if column.collation:
            return f"({text}::{column.cast_type} COLLATE {column.collation})"
        if column.kind is Kind.INTEGER:
            # A numeric column on the other side of a join writes 6 as 6.0.
            text = f"regexp_replace({text}, '[.]0*$', '')"
        if column.key_form:
            text = f"(CASE WHEN {text} ~ {self.literal(f'^({column.key_form})$')} THEN {text} END)"
        if column.kind is Kind.TIMESTAMP:
            return f"({text}::timestamp AT TIME ZONE 'UTC')"
        return f"{text}::{'bigint' if column.kind is Kind.INTEGER else column.cast_type}"

    def from_any_text(self, column: Column, text: str) -> str:
        return self.from_key(column, f"btrim({text})" if column.kind is Kind.INTEGER else text)

    def comparable(self, column: Column, other: Column, stored: str) -> str:
        are_numbers = {column.kind, other.kind} <= {Kind.INTEGER, Kind.DECIMAL}
        is_alike = (column.cast_type, column.collation) == (other.cast_type, other.collation)
        return stored if are_numbers or is_alike else column.from_key(other.as_key(stored))

    def is_one_of(self, sides: Sequence[str], rows: Iterable[str]) -> str:
        """A plain list of rows becomes a chain of ORs, which is slow to plan and can overflow the stack."""
        if len(sides) == 1:
            return super().is_one_of(sides, rows)
        return f"{row_of(sides)} IN (VALUES {', '.join(rows)})"

    def listed_keys(self, columns: Sequence[Column], keys: Sequence[Row]) -> str:
        parts = ", ".join(f"item ->> {part} AS reindex_key{part}" for part in range(len(columns)))
        items = f"jsonb_array_elements({self.literal(msgspec.json.encode(keys).decode())})"
        numbered = f"{items} WITH ORDINALITY AS listed (item, reindex_number)"
        return f"(SELECT reindex_number, {parts} FROM {numbered}) AS reindex_wanted"

    def text_operand(self, key: str) -> str:
        return f'({key})::text COLLATE "C"'

    def joined_text(self, parts: Sequence[str]) -> str:
        return f"({' || '.join(parts)})"

    def read(self, reading: Reading, column: Column, stored: str) -> str:
        if column.element:
            # The engines take an array of any depth for a flat list, and so does this.
            each = self.read(reading, column.element, "reindex_item")
            items = f"ARRAY(SELECT {each} FROM unnest({stored}) AS reindex_item)"
            return f"(CASE WHEN {stored} IS NOT NULL THEN to_json({items})::text END)"
        if reading is Reading.TRUTH:
            return f"({stored})::int" if column.kind is Kind.BOOLEAN else f"({stored} <> 0)::int"
        if reading is Reading.HEX:
            return f"encode({stored}, 'hex')"
        if reading is Reading.POINT:
            return f"('000000000000000001' || encode(float8send(({stored})[0]) || float8send(({stored})[1]), 'hex'))"
        if reading is Reading.AS_IS and column.kind in (Kind.INTEGER, Kind.BINARY):
            return stored
        if column.kind in _INEXACT_NUMBERS:
            # JSON has no NaN and no infinity.
            exact = f"({stored})::float8" if reading is Reading.EXACT_FLOAT else stored
            return f"(CASE WHEN {stored} NOT IN ('NaN', 'Infinity', '-Infinity') THEN ({exact})::text END)"
        return _time_text(column, stored) if column.kind in _TIMES else f"({stored})::text"

    def truth(self, condition: str) -> str:
        return f"({condition} IS TRUE)::int"

    def packed_part(self, selected: str, *, is_number: bool) -> str:
        return f"({selected})::text" if is_number else f'{selected} COLLATE "C"'

    def packed(self, parts: Sequence[str], separator: str, ordering: str) -> str:
        """It goes through an array, because a function takes at most 100 arguments."""
        whole = (
            f"string_agg(array_to_string(ARRAY[{', '.join(parts)}], '{separator}'), '{separator}'{ordering})"
        )
        return f"CASE WHEN octet_length({whole}) <= {MOST_PACKED_BYTES} THEN {whole} END"

    def as_bytes(self, stored: str) -> str:
        return f'({stored})::text COLLATE "C"'

    def shifted(self, moment: str, count: int, unit: str) -> str:
        length = f"{count * 3} MONTH" if unit == "QUARTER" else f"{count} {unit}"
        return f"({moment} + INTERVAL '{length}')"

    def moment(self, utc: str) -> str:
        return f"{self.literal(utc)}::timestamp"

    def locking_read(
        self,
        connection: Queryable,
        table: Table,
        by: Sequence[Column],
        select: str,
        where: str,
        *,
        is_exclusive: bool,
    ) -> str:
        return f"SELECT {select} FROM {table.sql} WHERE {where} FOR {'UPDATE' if is_exclusive else 'SHARE'}"

    def type_queries(self, read: Mapping[Table, Collection[Column]]) -> list[str]:
        """The lock, and then the columns' types and whether the snapshot can see the tables' rows.

        A table that was rewritten, truncated or replaced after a snapshot opened looks empty to it. Its row in
        pg_class, as the snapshot sees it, then names another file than the server's cache does.
        """
        tables = f"ARRAY[{', '.join(self.literal(table.sql) for table in read)}]::regclass[]::oid[]"
        types = (
            "SELECT string_agg(concat_ws(' ', attrelid, attname, atttypid, atttypmod, attcollation, attnotnull), ',') "
            f"FROM pg_attribute WHERE attrelid = ANY ({tables}) AND attnum > 0"
        )
        parts = (
            f"({PARTS.format(f'unnest({tables})')})" if any(each.has_other_doors for each in read) else None
        )
        ids = f"{parts} AS held" if parts else f"unnest({tables}) AS held (id)"
        file = "(SELECT relfilenode FROM pg_class WHERE oid = id)"
        is_visible = (
            f"SELECT bool_and({file} IS NOT DISTINCT FROM coalesce(pg_relation_filenode(id), 0)) FROM {ids}"
        )
        return [
            f"LOCK TABLE {', '.join(table.sql for table in read)} IN ACCESS SHARE MODE",
            f"SELECT ({types}), ({is_visible})",
        ]

    def add_index_sql(self, table: Table, columns: Sequence[Column]) -> str:
        way = "" if table.has_other_doors else " CONCURRENTLY"
        return f"CREATE INDEX{way} ON {table.sql} {row_of(each.sql for each in columns)};"

    def script(self, statements: Sequence[str]) -> str:
        return "\n\n".join(f"{each};" for each in ["SET client_encoding = 'UTF8'", *statements])


def _time_text(column: Column, stored: str) -> str:
    """Infinity becomes the calendar's end, so that a search by range still finds it. The session is in UTC."""
    first, last, text = "0001-01-01", "9999-12-31", f"({stored})::text"
    if column.kind is not Kind.DATE:
        first, last, text = f"{first} 00:00:00", f"{last} 23:59:59", f"({stored})::timestamp::text"
    return f"(CASE {stored} WHEN 'infinity' THEN '{last}' WHEN '-infinity' THEN '{first}' ELSE {text} END)"
