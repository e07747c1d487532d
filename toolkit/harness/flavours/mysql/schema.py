"""The checker's own reading of the tables, from information_schema."""

import re

from toolkit.harness.checker.schema import Column, ForeignKey, Table
from toolkit.harness.flavours import flavour_of
from toolkit.harness.sql import Connection, query, quoted


def reflect(connection: Connection) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    json_columns = _mariadb_json_columns(connection)
    for table, name, kind, declaration, charset, collation, length, nullable, extra in query(
        connection,
        "SELECT table_name, column_name, data_type, column_type, character_set_name, collation_name, "
        "character_maximum_length, is_nullable, extra FROM information_schema.columns "
        "WHERE table_schema = DATABASE() ORDER BY table_name, ordinal_position",
    ):
        tables.setdefault(table, Table(table, flavour_of(connection))).columns[name] = Column(
            name=name,
            type="json" if (table, name) in json_columns and collation else kind,
            declaration=declaration,
            charset=charset,
            collation=collation,
            length=length,
            nullable=nullable == "YES",
            generated=" GENERATED" in extra,
        )
    for table, constraint, column, referenced_table, referenced_column in query(
        connection,
        "SELECT table_name, constraint_name, column_name, referenced_table_name, referenced_column_name "
        "FROM information_schema.key_column_usage WHERE table_schema = DATABASE() "
        "AND COALESCE(referenced_table_schema, DATABASE()) = DATABASE() "
        "ORDER BY table_name, constraint_name, ordinal_position",
    ):
        if referenced_table:
            key = tables[table].foreign_keys.setdefault(constraint, ForeignKey(referenced_table))
            key.pairs[column] = referenced_column
        elif column in tables[table].columns:
            tables[table].unique_keys.setdefault(constraint, []).append(column)
    return tables


def _mariadb_json_columns(connection: Connection) -> set[tuple[str, str]]:
    """MariaDB declares them as text with a check."""
    if "MariaDB" not in query(connection, "SELECT VERSION()")[0][0]:
        return set()
    checks = query(
        connection,
        "SELECT table_name, check_clause FROM information_schema.check_constraints "
        "WHERE constraint_schema = DATABASE()",
    )
    return {
        (table, match[1].replace("``", "`"))
        for table, clause in checks
        if (match := re.fullmatch(r"json_valid\(`((?:[^`]|``)+)`\)", clause))
    }


def column_for(connection: Connection, table: Table, expression: str) -> Column:
    query(
        connection,
        f"CREATE TEMPORARY TABLE checker_expression AS SELECT {expression} AS result FROM {quoted(table.name)} LIMIT 0",
    )
    ((_, declaration, collation, *_),) = query(connection, "SHOW FULL COLUMNS FROM checker_expression")
    query(connection, "DROP TEMPORARY TABLE checker_expression")
    kind = re.split(r"\W", declaration)[0]
    if (
        re.match(
            r"(?i)json_(array|object|extract|keys|query|merge|set|insert|replace|remove)\w*\s*\(", expression
        )
        and collation
    ):
        kind = "json"
    # No padding is added to what an expression gives.
    return Column(
        "result", "varbinary" if kind == "binary" else kind, declaration, None, collation, None, True, True
    )
