"""Plain SQL on a plain connection. The harness does not judge the product with the product's own code."""

from collections.abc import Sequence
from typing import Any

import pymysql
from pymysql.cursors import Cursor

type Connection = "pymysql.Connection[Any]"


def query(connection: Connection, sql: str, parameters: Any = None) -> Sequence[Any]:
    with Cursor(connection) as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"
