"""SQLAlchemy Core for statements that run on every kind of server. Each dialect's own `core` has its half."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    DateTime,
    Enum,
    FunctionElement,
    Integer,
    SmallInteger,
    String,
)
from sqlalchemy.dialects import mysql
from sqlalchemy.ext.compiler import compiles

BIG_COUNT = BigInteger().with_variant(mysql.BIGINT(unsigned=True), "mysql")
COUNT = Integer().with_variant(mysql.INTEGER(unsigned=True), "mysql")
SMALL_COUNT = SmallInteger().with_variant(mysql.TINYINT(unsigned=True), "mysql")
MOMENT = DateTime(timezone=True)
EXACT_MOMENT = MOMENT.with_variant(mysql.DATETIME(fsp=6), "mysql")


def one_of(*words: str) -> String:
    return String(max(map(len, words))).with_variant(Enum(*words), "mysql")


class _Phrase(FunctionElement[Any]):
    inherit_cache = False

    def __init__(self, wording: str, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.wording = wording
        self.name = wording


@compiles(_Phrase)
def _spell(element: _Phrase, compiler: Any, **options: Any) -> str:
    arguments = [compiler.process(each, **options) for each in element.clauses]
    return str(compiler.dialect.phrases[element.wording].format(*arguments))


def phrase(wording: str, *arguments: Any) -> FunctionElement[Any]:
    """One of a dialect's PHRASES."""
    return _Phrase(wording, *arguments)


def exact_now() -> ColumnElement[Any]:
    """Every session of the toolkit's is in UTC."""
    return phrase("exact_now")


def seconds_after(moment: ColumnElement[Any], seconds: ColumnElement[Any] | int) -> ColumnElement[Any]:
    return phrase("seconds_after", moment, seconds)


def seconds_between(earlier: ColumnElement[Any], later: ColumnElement[Any]) -> ColumnElement[Any]:
    return phrase("seconds_between", earlier, later)


def microseconds_since(moment: ColumnElement[Any] | str) -> ColumnElement[Any]:
    return phrase("microseconds_since", moment)
