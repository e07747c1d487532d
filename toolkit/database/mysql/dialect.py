"""The SQL of MariaDB and MySQL. A trigger's name is a hash of its text, so what triggers use must stay as it is."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

import msgspec

from toolkit.database.dialect import Dialect, Grammar, Reading
from toolkit.database.mysql import sql
from toolkit.database.sql import Queryable, Row, row_of
from toolkit.database.tables import Column, KeyValue, Kind, Table, leading_index

_GRAMMAR = Grammar(
    "mysql",
    before_a_bracket=re.compile(
        r"and|or|xor|not|in|between|like|regexp|rlike|case|when|then|else|div|mod|binary|char|decimal|is"
        r"|if|ifnull|isnull|nullif|coalesce|greatest|least|cast|convert|abs|ceil|ceiling|floor|round|sign|truncate"
        r"|length|char_length|character_length|octet_length|lower|upper|lcase|ucase|trim|ltrim|rtrim|left|right"
        r"|substr|substring|substring_index|concat|concat_ws|replace|locate|instr|find_in_set|field|strcmp|hex"
        r"|ascii|bit_count|regexp_(like|instr|substr|replace)|date|time|year|month|day|quarter|weekday|dayofweek"
        r"|hour|minute|second|extract|datediff|timestampdiff|date_add|date_sub|date_format"
        r"|json_(array|array_append|array_insert|contains|contains_path|depth|extract|insert|keys|length|merge_patch"
        r"|merge_preserve|object|overlaps|quote|remove|replace|search|set|type|unquote|valid|value"
        r"|compact|equals|exists|normalize|query|schema_valid|storage_size)"
        r"|point|st_x|st_y|unhex|lpad|rpad|reverse|repeat|elt|pow|power|sqrt|exp|ln|log|log2|log10|datetime|distinct"
        r"|from_unixtime|str_to_date|dayofmonth|dayofyear|last_day|time_to_sec|to_days|interval|inet6?_ntoa"
    ),
    aggregates=("count", "sum", "avg", "min", "max", "bit_or", "bit_and"),
    outside_the_row=re.compile(
        r"select|table|over|(current|utc)_(date|time|timestamp|user|role)|localtime(stamp)?|sysdate|@+|\?|;"
    ),
    strings_outside_the_row=(),
    interval_example="INTERVAL 1 HOUR",
)
_READINGS = {
    Reading.AS_IS: "{}",
    Reading.TEXT: "CAST({} AS CHAR)",
    Reading.EXACT_FLOAT: "CAST({} + 0e0 AS CHAR)",
    Reading.HEX: "HEX({})",
    Reading.BITS: "CAST({} AS UNSIGNED)",
    Reading.BITS_AS_TEXT: "CAST({} + 0 AS CHAR)",
    Reading.TRUTH: "({} <> 0)",
    # ST_X is the latitude on MySQL under some SRIDs. The stored bytes begin with the longitude on both servers.
    Reading.POINT: "HEX({})",
}
_SORTED_ALIKE = (Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.DATETIME)
_SHORT_TEXT = 64
# The servers join at most 61 tables.
_TABLES_PER_QUERY = 60


@dataclass(frozen=True)
class MySQL(Dialect):
    name = "mysql"
    grammar = _GRAMMAR
    unjoinable_kinds = (Kind.FLOAT, Kind.DOUBLE, Kind.TIMESTAMP, Kind.JSON, Kind.SET, Kind.VECTOR)
    ignores_case = True
    knows_writers_zone = False
    now = "NOW(6)"
    set_instant = "SET @reindex_now = NOW(6)"
    instant = "CAST(@reindex_now AS DATETIME(6))"
    random = "RAND()"
    activity_view = "SHOW PROCESSLIST"

    def quote(self, name: str) -> str:
        return sql.quote(name)

    def literal(self, value: int | str | None) -> str:
        return sql.literal(value)

    def own_table(self, name: str) -> str:
        return name

    def as_key(self, column: Column, stored: str) -> str:
        if column.kind is Kind.BINARY:
            return f"HEX({stored})"
        if column.kind is Kind.BIT or "zerofill" in column.declared_type:
            return f"CAST({stored} AS UNSIGNED)"
        return stored if column.kind is Kind.INTEGER else f"CONVERT({stored} USING utf8mb4)"

    def from_key(self, column: Column, key: str) -> str:
        if column.kind is Kind.BINARY:
            return f"UNHEX({key})"
        if column.collation:
            return f"CONVERT({key} USING {column.collation.partition('_')[0]}) COLLATE {column.collation}"
        return key

    def from_any_text(self, column: Column, text: str) -> str:
        return (
            f"CAST({text} AS {column.declared_type})"
            if column.kind is Kind.OTHER
            else self.from_key(column, text)
        )

    def comparable(self, column: Column, other: Column, stored: str) -> str:
        if column.collation and column.collation != other.collation:
            return column.from_key(other.as_key(stored))
        return stored

    def parent_side(self, parent: Column, child: Column) -> str:
        return child.from_key(parent.sql) if parent.collation not in (None, child.collation) else parent.sql

    def listed_keys(self, columns: Sequence[Column], keys: Sequence[Row]) -> str:
        parts = ", ".join(
            f"reindex_key{part} {_carrier_type(column, keys[0][part])} PATH '$[{part}]'"
            for part, column in enumerate(columns)
        )
        listed = sql.literal(msgspec.json.encode(keys).decode())
        return (
            f"JSON_TABLE({listed}, '$[*]' COLUMNS (reindex_number FOR ORDINALITY, {parts})) AS reindex_wanted"
        )

    def joined_text(self, parts: Sequence[str]) -> str:
        return f"CONVERT(CONCAT{row_of(parts)} USING utf8mb4)"

    def read(self, reading: Reading, column: Column, stored: str) -> str:
        return _READINGS[reading].format(stored)

    def packed_part(self, selected: str, *, is_number: bool) -> str:
        return selected if is_number else f"CONVERT({selected} USING utf8mb4)"

    def packed(self, parts: Sequence[str], separator: str, ordering: str) -> str:
        """The session's group_concat_max_len cuts it."""
        return f"GROUP_CONCAT(CONCAT_WS('{separator}', {', '.join(parts)}){ordering} SEPARATOR '{separator}')"

    def sorts_alike(self, column: Column) -> bool:
        """ORDER BY sees only the start of long text."""
        length = re.fullmatch(r"(?:var)?char\((\d+)\)", column.declared_type)
        return column.kind in _SORTED_ALIKE or (length is not None and int(length[1]) <= _SHORT_TEXT)

    def sort_term(self, column: Column) -> str:
        """ORDER BY takes an ENUM by its number, and a comparison by its text."""
        return f"CONCAT({column.sql})" if column.kind is Kind.ENUM else column.sql

    def as_bytes(self, stored: str) -> str:
        return f"CAST({stored} AS BINARY)"

    def shifted(self, moment: str, count: int, unit: str) -> str:
        return f"({moment} + INTERVAL {count} {unit})"

    def moment(self, utc: str) -> str:
        return f"CAST({sql.literal(utc)} AS DATETIME(6))"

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
        """Left to itself, the server may scan the table, and lock other parents' rows."""
        index: str | None = "PRIMARY"
        if set(by) != set(table.primary_key):
            # A plan lives as long as the process, and a foreign key's index goes silently when a wider one is
            # added. So read the indexes again, after a SELECT that keeps them as they are until the commit.
            connection.rows(f"SELECT 1 FROM {table.sql} LIMIT 0")
            index = leading_index(
                self.module("catalog").read_indexes(connection, table.name, table.columns), by
            )
        hint = f" FORCE INDEX ({sql.quote(index)})" if index else ""
        lock = "FOR UPDATE" if is_exclusive else "LOCK IN SHARE MODE"
        return f"SELECT {select} FROM {table.sql}{hint} WHERE {where} {sql.EVERY_ROW} {lock}"

    def type_queries(self, read: Mapping[Table, Collection[Column]]) -> list[str]:
        return [
            _type_query(dict(tables)) for tables in batched(read.items(), _TABLES_PER_QUERY, strict=False)
        ]

    def add_index_sql(self, table: Table, columns: Sequence[Column]) -> str:
        # A TEXT or BLOB column can only be indexed by a prefix.
        parts = (each.sql + "(191)" * each.declared_type.endswith(("text", "blob")) for each in columns)
        return f"ALTER TABLE {table.sql} ADD INDEX {row_of(parts)};"

    def script(self, statements: Sequence[str]) -> str:
        return "\n\n".join(
            f"DELIMITER ;;\n{each};;\nDELIMITER ;" if each.startswith("CREATE TRIGGER") else f"{each};"
            for each in ["SET NAMES utf8mb4", *statements]
        )


def _carrier_type(column: Column, example: KeyValue) -> str:
    """Numbers travel as numbers, since the server would compare their text as floating point."""
    if column.kind is Kind.DECIMAL:
        return column.declared_type.partition(" ")[0]
    return (
        "DECIMAL(20)" if column.is_whole_number and isinstance(example, int) else "TEXT CHARACTER SET utf8mb4"
    )


def _type_query(read: Mapping[Table, Collection[Column]]) -> str:
    """It reads no row, and its result describes every column."""
    columns = [(f"{table.sql}.{column.sql}", column) for table, some in read.items() for column in some]
    # A result describes a column's type but not its collation.
    collations = ", ".join(f"COLLATION({named})" for named, column in columns if column.collation) or "''"
    select = ", ".join([*(named for named, _ in columns), f"CONCAT_WS(' ', {collations})"])
    # With an aggregate, the result has one row even though none is read.
    return f"SELECT {select}, COUNT(*) FROM {', '.join(table.sql for table in read)} WHERE FALSE"
