"""From an entry of `fields` to what is read for it, and how it is shown."""

import re
from collections.abc import Mapping

from toolkit.database.catalog import Catalog, text_column
from toolkit.database.failures import QueryError
from toolkit.database.tables import Column, Table
from toolkit.documents.model.joins import readable_column
from toolkit.documents.model.tree import Field
from toolkit.documents.model.types import typed_rule
from toolkit.errors import BrokenEntity

_NAMED = re.compile(r"(?is)\s*(?P<sql>.+)\s+AS\s+(?:[`\"](?P<quoted>[^`\"]+)[`\"]|(?P<bare>[\w$]+))\s*")
_LOOKS_LIKE_SQL = re.compile(r"[(+*/<>=]")
_GIVES_A_POINT = re.compile(r"(?i)\bpoint\s*\(")


def plan_field(written: str, table: Table, types: Mapping[str, str], catalog: Catalog) -> Field:
    """A string that is exactly a column's name is that column. Any other is `EXPRESSION AS name`."""
    named = None if written in table.columns else _NAMED.fullmatch(written)
    if named is None:
        if written not in table.columns and _LOOKS_LIKE_SQL.search(written):
            raise BrokenEntity(f'{written!r} needs a name. Write it as "{written} AS name".')
        return _of_column(written, readable_column(table, written), types)
    name, sql = named["quoted"] or named["bare"], named["sql"].strip()
    renamed = table.find_column(sql.strip(table.alias[0]))
    if renamed:
        return _of_column(name, readable_column(table, renamed.name), types)
    return _of_expression(name, sql, table, types.get(name), catalog)


def _of_column(name: str, column: Column, types: Mapping[str, str]) -> Field:
    rule = typed_rule(column, types.get(name))
    return Field(name, rule.selecting(column, column.sql), (column,), rule, column.nullable)


def _of_expression(name: str, text: str, table: Table, type_name: str | None, catalog: Catalog) -> Field:
    # sqlglot is slow to import, and many configs have no SQL of their own.
    from toolkit.documents.model.parsing import parse_field

    expression = parse_field(text, table)
    sql = expression.of()
    try:
        is_point = bool(_GIVES_A_POINT.search(text)) or type_name == "geo_point"
        result = catalog.result_of(table, sql, name, is_point=is_point)
    except QueryError as error:
        raise BrokenEntity(f"the database refuses {text!r}: {error.server_message}.") from None
    if result is None:
        result, type_name = text_column(table, name), None
    elif result.declared_type == "point":
        type_name = type_name or "geo_point"
    rule = typed_rule(result, type_name)
    return Field(
        name, rule.selecting(result, sql), expression.columns, rule, is_aggregate=expression.is_aggregate
    )
