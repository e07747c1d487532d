"""The rows whose documents change with no write, because a moment that a condition names has passed."""

import hashlib
from collections.abc import Iterator
from datetime import datetime

from toolkit.database.session import Session
from toolkit.database.tables import KeyValue, leading_index
from toolkit.documents.model.expression import Interval, Moment
from toolkit.documents.read.resolver import Resolver

# Adding a month and taking one away can differ by three days.
_SLACK_FOR_MONTHS = 4


class Schedule:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        by_table = {
            table: list(dict.fromkeys(moment for route in routes for moment in route[-1].moments))
            for table, routes in self._resolver.routes.items()
        }
        self.moments = {table: moments for table, moments in by_table.items() if moments}
        dialect = resolver.key.columns[0].dialect
        named = sorted(
            f"{table} {each.column_shift.added_to(each.column.sql, dialect)} "
            f"{each.clock_shift.added_to('now', dialect)}"
            for table, moments in self.moments.items()
            for each in moments
        )
        self.hash = hashlib.sha256("\n".join(named).encode()).hexdigest()[:16]
        """Two definitions that share it change at the same moments."""

    @property
    def is_indexed(self) -> bool:
        return all(
            leading_index(self._resolver.table(table).indexes, [moment.column])
            for table, moments in self.moments.items()
            for moment in moments
        )

    def passed(
        self, session: Session, since: datetime, until: datetime
    ) -> Iterator[tuple[str, dict[str, KeyValue | None]]]:
        """Each such row's table and identifying values. The session is busy until the last is read."""
        for table_name, moments in self.moments.items():
            table, columns = self._resolver.table(table_name), self._resolver.identifying_columns(table_name)
            select = ", ".join(column.as_key(column.sql) for column in columns)
            # One query a column, so that each can use its own index.
            for moment in moments:
                for values in session.stream(
                    f"SELECT DISTINCT {select} FROM {table.sql} WHERE {_between(moment, since, until)}"
                ):
                    yield (
                        table_name,
                        {column.name: value for column, value in zip(columns, values, strict=True)},
                    )


def _between(moment: Moment, since: datetime, until: datetime) -> str:
    dialect = moment.column.dialect
    ends = [moment.clock_shift.added_to(dialect.moment(str(end)), dialect) for end in (since, until)]
    # A month ago can be earlier today than it was yesterday, and a failover can set the clock back.
    low, high = f"LEAST({', '.join(ends)})", f"GREATEST({', '.join(ends)})"
    shift = moment.column_shift
    exact = f"{shift.added_to(moment.column.sql, dialect)} BETWEEN {low} AND {high}"
    if not shift.count:
        return exact
    back, slack = Interval(-shift.count, shift.unit), 0 if shift.has_fixed_length else _SLACK_FOR_MONTHS
    lowest = Interval(-slack, "DAY").added_to(back.added_to(low, dialect), dialect)
    highest = Interval(slack, "DAY").added_to(back.added_to(high, dialect), dialect)
    return f"{moment.column.sql} BETWEEN {lowest} AND {highest} AND {exact}"
