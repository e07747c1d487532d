"""The checker's own reading of the tables, from pg_catalog."""

from typing import Any

from toolkit.harness.checker.schema import Column, ForeignKey, Table
from toolkit.harness.flavours import flavour_of
from toolkit.harness.sql import Connection, query

NAME = "CASE WHEN nspname = current_schema() THEN relname::text ELSE nspname || '.' || relname END"
IS_THE_USERS = "nspname !~ '^pg_' AND nspname <> 'information_schema'"

_NAMED = f"""WITH named AS (SELECT c.oid, {NAME} AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND {IS_THE_USERS})"""
_TYPES = {
    "int2": "smallint",
    "int4": "int",
    "int8": "bigint",
    "numeric": "decimal",
    "float4": "float",
    "float8": "double",
    "bpchar": "char",
    "citext": "text",
    "bytea": "varbinary",
    "timestamp": "datetime",
    "timestamptz": "timestamp",
    "jsonb": "json",
}
_ANY_LENGTH = 2**30


def reflect(connection: Connection) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    names, types = {}, _types(connection)
    for table, number, name, *facts in query(
        connection,
        f"{_NAMED} SELECT name, attnum, attname, atttypid, atttypmod, nullif(attcollation, 0)::regcollation::text, "
        "NOT attnotnull, attgenerated <> '' FROM named JOIN pg_attribute ON attrelid = named.oid "
        "WHERE attnum > 0 AND NOT attisdropped ORDER BY 1, 2",
    ):
        tables.setdefault(table, Table(table, flavour_of(connection))).columns[name] = _column(
            types, name, *facts
        )
        names[table, number] = name
    for table, index, numbers in query(
        connection,
        f"{_NAMED} SELECT name, CASE WHEN indisprimary THEN 'PRIMARY' ELSE indexrelid::text END, "
        "(indkey::int2[])[0:indnkeyatts - 1] FROM named JOIN pg_index ON indrelid = named.oid WHERE indisunique",
    ):
        tables[table].unique_keys[index] = [names[table, number] for number in numbers if number]
    for table, constraint, own, referenced, theirs in query(
        connection,
        f"{_NAMED} SELECT own.name, conname, conkey, other.name, confkey FROM pg_constraint "
        "JOIN named own ON own.oid = conrelid JOIN named other ON other.oid = confrelid "
        "WHERE contype = 'f' AND conparentid = 0 ORDER BY 1, 2",
    ):
        pairs = {names[table, near]: names[referenced, far] for near, far in zip(own, theirs, strict=True)}
        tables[table].foreign_keys[constraint] = ForeignKey(referenced, pairs)
    return tables


def column_for(connection: Connection, table: Table, expression: str) -> Column:
    ((type_id,),) = query(
        connection, f"SELECT pg_typeof((SELECT {expression} FROM {table.sql} LIMIT 0))::oid"
    )
    return _column(_types(connection), "result", type_id, -1, None, True, True)


def _types(connection: Connection) -> dict[int, Any]:
    rows = query(
        connection,
        "SELECT oid, typname, typcategory = 'S', typbasetype, CASE typcategory WHEN 'A' THEN typelem ELSE 0 END, "
        "typtypmod FROM pg_type WHERE typrelid = 0 OR oid > 16383",
    )
    return {row[0]: row[1:] for row in rows}


def _column(
    types: dict[int, Any],
    name: str,
    type_id: int,
    modifier: int,
    collation: str | None,
    nullable: bool,
    generated: bool,
) -> Column:
    is_array = False
    while True:
        own_name, is_text, base, element, own_modifier = types[type_id]
        if not (base or element):
            break
        type_id, modifier, is_array = base or element, max(modifier, own_modifier), is_array or not base
    kind = declaration = _TYPES.get(own_name, own_name)
    # A modifier counts four bytes of header, and holds a number's precision above its scale.
    size = modifier - 4
    if kind == "decimal":
        declaration = "decimal({},{})".format(*divmod(size, 2**16) if size > 0 else (100, 0))
    length = size if size > 0 else _ANY_LENGTH
    collation = (collation or '"default"') if is_text else None
    return Column(name, kind, declaration, own_name, collation, length, nullable, generated, is_array)
