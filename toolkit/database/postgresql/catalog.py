"""Read table definitions from pg_catalog, which every role may do."""

from dataclasses import replace
from typing import cast

from toolkit.database.catalog import PARTITION
from toolkit.database.postgresql.dialect import PARTS, PostgreSQL
from toolkit.database.sql import Queryable, Row
from toolkit.database.tables import Column, ForeignKey, Index, Kind, Table
from toolkit.errors import BrokenEntity

_KINDS = {
    **dict.fromkeys(("int2", "int4", "int8"), Kind.INTEGER),
    **dict.fromkeys(("text", "varchar", "bpchar", "citext", "name"), Kind.TEXT),
    # pgvector's text is a JSON list.
    **dict.fromkeys(("json", "jsonb", "vector"), Kind.JSON),
    "numeric": Kind.DECIMAL,
    "float4": Kind.FLOAT,
    "float8": Kind.DOUBLE,
    "bool": Kind.BOOLEAN,
    "date": Kind.DATE,
    "timestamp": Kind.DATETIME,
    "timestamptz": Kind.TIMESTAMP,
    "time": Kind.TIME,
    "bytea": Kind.BINARY,
}
_DAY = r"\d{4,6}-\d\d-\d\d"
_MOMENT = rf"{_DAY} \d\d:\d\d:\d\d(\.\d{{1,6}})?( BC)?|-?infinity"
# Python and the server both read these.
_KEY_FORMS = {
    **dict.fromkeys(
        ("int2", "int4", "int8"), r"-?\d{1,18}|-?[1-8]\d{18}|-?9[01]\d{17}|-?92[01]\d{16}|-?922[0-3]\d{15}"
    ),
    "uuid": r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}",
    "numeric": r"-?\d+(\.\d+)?|NaN|-?Infinity",
    "bool": "true|false",
    "date": f"{_DAY}( BC)?|-?infinity",
    "timestamp": _MOMENT,
    "timestamptz": _MOMENT,
}
_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET NULL"}
_ODDITIES = {"v": "a view", "m": "a materialized view", "f": "a foreign table"}

_TABLES = r"""
    SELECT nspname, relname, relkind::text, relispartition
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
"""
# It goes down through domains and arrays, to the type whose values are stored.
_BASE_TYPE = """
    WITH RECURSIVE chain (depth, id, modifier, is_array) AS (
        SELECT 0, {type}, {modifier}, false
        UNION ALL
        SELECT depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod),
            is_array OR typtype <> 'd'
        FROM chain JOIN pg_type t ON t.oid = id WHERE typtype = 'd' OR (typcategory = 'A' AND typlen = -1))
    SELECT typname::text, typtype = 'e', format_type(id, modifier), format('%I.%I', nspname, typname), is_array
    FROM chain JOIN pg_type t ON t.oid = id JOIN pg_namespace n ON n.oid = typnamespace ORDER BY depth DESC LIMIT 1
"""
_COLUMNS = f"""
    SELECT attname::text, NOT attnotnull, attgenerated <> '',
        (SELECT format('%I.%I', nspname, collname) FROM pg_collation c JOIN pg_namespace n ON n.oid = collnamespace
            WHERE c.oid = attcollation), base.*
    FROM pg_attribute, LATERAL ({_BASE_TYPE.format(type="atttypid", modifier="atttypmod")}) AS base
    WHERE attrelid = {{table}} AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_NAMES = """ARRAY(SELECT coalesce(attname::text, '') FROM unnest({numbers}) WITH ORDINALITY AS listed (number, place)
    LEFT JOIN pg_attribute ON attrelid = {owner} AND attnum = number ORDER BY place)"""
_INDEXES = f"""
    SELECT CASE WHEN indisprimary THEN 'PRIMARY' ELSE indexrelid::regclass::text END, indisunique,
        {_NAMES.format(numbers="(indkey::int2[])[0:indnkeyatts - 1]", owner="indrelid")}
    FROM pg_index WHERE indrelid = {{table}} AND indisvalid AND indpred IS NULL ORDER BY 1
"""
# A key to a partitioned table is repeated for each of its partitions.
_FOREIGN_KEYS = f"""
    SELECT {_NAMES.format(numbers="conkey", owner="conrelid")}, nspname::text, relname::text,
        {_NAMES.format(numbers="confkey", owner="confrelid")}, confdeltype::text, confupdtype::text
    FROM pg_constraint JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE conrelid = {{table}} AND contype = 'f' AND NOT (conparentid <> 0 AND relispartition) ORDER BY conname
"""
_TRAITS = f"""
    SELECT row_security_active(c.oid), relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid),
        relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
        EXISTS (SELECT FROM pg_class WHERE oid IN ({PARTS.format("c.oid")}) AND relkind = 'f'), relpersistence = 'u'
    FROM pg_class c WHERE c.oid = {{table}}
"""


def list_tables(connection: Queryable) -> dict[str, str | None]:
    dialect = cast(PostgreSQL, connection.dialect)
    return {
        dialect.named(schema, name): _ODDITIES.get(kind, PARTITION if is_partition else None)
        for schema, name, kind, is_partition in connection.rows(_TABLES)
    }


def read_table(connection: Queryable, name: str) -> Table:
    dialect = cast(PostgreSQL, connection.dialect)

    def about_it(query: str) -> list[Row]:
        return list(connection.rows(query.format(table=f"{dialect.literal(dialect.table(name))}::regclass")))

    ((hides_rows, has_other_doors, has_heirs, has_foreign_part, is_unlogged),) = about_it(_TRAITS)
    if hides_rows:
        raise BrokenEntity(
            f"row-level security could hide rows of {name} from this role, and they would be taken for deleted. "
            "Connect as the table's owner, or as a role with BYPASSRLS."
        )
    if has_heirs or has_foreign_part:
        raise BrokenEntity(
            f"{name} shows the rows of {'tables that inherit from it' if has_heirs else 'a foreign partition'}, "
            "whose changes cannot be tracked through it. Name the tables that hold them."
        )
    columns = {
        column: _column(dialect, column, nullable, generated, collation, *base)
        for column, nullable, generated, collation, *base in about_it(_COLUMNS)
    }
    indexes = tuple(Index(index, tuple(names), is_unique) for index, is_unique, names in about_it(_INDEXES))
    foreign_keys = tuple(
        ForeignKey(
            name,
            tuple(own),
            dialect.named(schema, table),
            tuple(theirs),
            _ACTIONS[deleting],
            _ACTIONS[updating],
        )
        for own, schema, table, theirs, deleting, updating in about_it(_FOREIGN_KEYS)
    )
    flaw = ("unlogged", f"ALTER TABLE {dialect.table(name)} SET LOGGED;") if is_unlogged else None
    return Table(dialect, name, columns, indexes, foreign_keys, flaw, has_other_doors)


def column_of_type(connection: Queryable, name: str, type_id: int) -> Column:
    (base,) = connection.rows(_BASE_TYPE.format(type=f"{type_id}::oid", modifier="-1"))
    return _column(cast(PostgreSQL, connection.dialect), name, True, True, None, *base)


def _column(
    dialect: PostgreSQL,
    name: str,
    nullable: bool,
    generated: bool,
    collation: str | None,
    type_name: str,
    is_enum: bool,
    declared: str,
    cast_type: str,
    is_array: bool,
) -> Column:
    kind = Kind.ENUM if is_enum else _KINDS.get(type_name, Kind.OTHER)
    key_form = _KEY_FORMS.get(type_name)
    column = Column(dialect, name, kind, declared, collation, nullable, generated, False, cast_type, key_form)
    if is_array:
        return replace(column, kind=Kind.ARRAY, declared_type=f"{declared}[]", collation=None, element=column)
    return column
