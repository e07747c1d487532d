"""From an entry of `fields` to what is read for it, and how it is shown."""

import re
from collections.abc import Mapping

from toolkit.database.catalog import Catalog
from toolkit.database.failures import QueryError
from toolkit.database.tables import Column, Kind, Table
from toolkit.documents.model.joins import readable_column
from toolkit.documents.model.tree import Field
from toolkit.documents.model.types import typed_rule
from toolkit.documents.model.values import rule_for
from toolkit.errors import BrokenEntity

_NAMED = re.compile(r"(?is)\s*(?P<sql>.+)\s+AS\s+(?:`(?P<quoted>[^`]+)`|(?P<bare>[\w$]+))\s*")
_LOOKS_LIKE_SQL = re.compile(r"[(+*/<>=]")
# MariaDB describes what these give as text, and MySQL as JSON.
_GIVES_JSON = re.compile(
    r"(?is)json_(array|object|extract|keys|query|merge\w*|set|insert|replace|remove)\s*\(.*\)"
)
_GIVES_A_POINT = re.compile(r"(?i)\bpoint\s*\(")


def plan_field(written: str, table: Table, types: Mapping[str, str], catalog: Catalog) -> Field:
    """A string that is exactly a column's name is that column. Any other is `EXPRESSION AS name`."""
    named = None if written in table.columns else _NAMED.fullmatch(written)
    if named is None:
        if written not in table.columns and _LOOKS_LIKE_SQL.search(written):
            raise BrokenEntity(f'{written!r} needs a name. Write it as "{written} AS name".')
        return _of_column(written, readable_column(table, written), types)
    name, sql = named["quoted"] or named["bare"], named["sql"].strip()
    renamed = table.find_column(sql.strip("`"))
    if renamed:
        return _of_column(name, readable_column(table, renamed.name), types)
    return _of_expression(name, sql, table, types.get(name), catalog)


def _of_column(name: str, column: Column, types: Mapping[str, str]) -> Field:
    return Field(name, column.sql, (column,), typed_rule(column, types.get(name)), column.nullable)


def _of_expression(name: str, text: str, table: Table, type_name: str | None, catalog: Catalog) -> Field:
    # sqlglot is slow to import, and many configs have no SQL of their own.
    from toolkit.documents.model.parsing import parse_field

    expression = parse_field(text, table)
    sql = expression.of()
    try:
        kind = catalog.kind_of(table, sql)
    except QueryError as error:
        raise BrokenEntity(f"the database refuses {text!r}: {error.server_message}.") from None
    if kind is Kind.TEXT and _GIVES_JSON.fullmatch(text):
        kind = Kind.JSON
    declared_type = (kind or Kind.TEXT).name.lower()
    if kind is Kind.BINARY:
        declared_type = "point" if _GIVES_A_POINT.search(text) or type_name == "geo_point" else "varbinary"
    result = Column(name, kind or Kind.TEXT, declared_type, None, nullable=True, generated=True)
    if declared_type == "point":
        type_name = type_name or "geo_point"
    rule = typed_rule(result, type_name) if kind else rule_for(result)
    return Field(name, sql, expression.columns, rule, is_aggregate=expression.is_aggregate)
