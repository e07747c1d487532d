"""Find when a condition on NOW() changes its result, so that the rows concerned can be queued then."""

from sqlglot import exp

from toolkit.database.tables import Kind, Table
from toolkit.documents.model.expression import Interval, Moment
from toolkit.errors import BrokenEntity

_UNITS = ("SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR")
_SHIFTS = (exp.Add, exp.Sub, exp.DateAdd, exp.DateSub)
_FORM = (
    "NOW() must be compared with a DATE, DATETIME or TIMESTAMP column by <, <=, >, >= or BETWEEN, "
    "plus or minus a constant interval, as in `publish_at <= NOW() - {}`."
)


def moments_at(clock: exp.Column, table: Table) -> list[Moment]:
    side: exp.Expr = clock
    while isinstance(side.parent, (exp.Paren, *_SHIFTS)):
        side = side.parent
    comparison = side.parent
    if isinstance(comparison, exp.LT | exp.LTE | exp.GT | exp.GTE):
        others = [comparison.expression if side is comparison.this else comparison.this]
    elif isinstance(comparison, exp.Between):
        others = (
            [comparison.args["low"], comparison.args["high"]]
            if side is comparison.this
            else [comparison.this]
        )
    else:
        raise _wrong_form(table)
    _, clock_shift = _shifted(side, table)
    moments = []
    for other in others:
        mention, column_shift = _shifted(other, table)
        column = table.find_column(mention.name)
        if column is None or column.kind not in (Kind.DATE, Kind.DATETIME, Kind.TIMESTAMP):
            raise _wrong_form(table)
        moments.append(Moment(column, column_shift, clock_shift))
    return moments


def _shifted(side: exp.Expr, table: Table) -> tuple[exp.Column, Interval]:
    side = side.unnest()
    if isinstance(side, exp.Column):
        return side, Interval()
    if not isinstance(side, _SHIFTS) or not isinstance(side.this.unnest(), exp.Column):
        raise _wrong_form(table)
    if isinstance(side.expression, exp.Interval):
        count, unit = side.expression.this, side.expression.text("unit")
    else:
        count, unit = side.expression, side.text("unit")
    written = count.sql("mysql").strip("'")
    unit = unit.upper().removesuffix("S")
    if unit not in _UNITS or not written.removeprefix("-").isdecimal():
        raise _wrong_form(table)
    sign = -1 if isinstance(side, exp.Sub | exp.DateSub) else 1
    return side.this.unnest(), Interval(sign * int(written), unit)


def _wrong_form(table: Table) -> BrokenEntity:
    return BrokenEntity(_FORM.format(table.dialect.grammar.interval_example))
