"""An application that keeps searching an alias while a scenario changes what is behind it."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolkit.errors import ToolkitError
from toolkit.harness.world.background import Repeating
from toolkit.harness.world.world import World

_INTERVAL = 0.02
# The index trails the database, and may show a delete before an insert that came first.
_WRITES_IN_FLIGHT = 10
_QUERY = {"size": 0, "track_total_hits": True, "aggs": {"indexes": {"terms": {"field": "_index"}}}}


@contextmanager
def watching_the_alias(world: World, entity: str) -> Iterator[None]:
    count = world.workload.count_rows_sql(entity)
    rows: list[int] = []
    totals: list[int] = []
    errors: list[str] = []

    def count_rows() -> None:
        rows.append(world.sql(count)[0][0])

    def read() -> None:
        try:
            reply = world.engine.request("POST", f"/{world.engine.alias(entity)}/_search", _QUERY)
        except ToolkitError as error:
            errors.append(str(error))
            return
        totals.append(reply["hits"]["total"]["value"])
        if reply["_shards"]["failed"] or len(reply["aggregations"]["indexes"]["buckets"]) > 1:
            errors.append(f"a reply came from failed shards or from two indexes: {reply}")

    world.engine.request("POST", f"/{world.engine.alias(entity)}/_refresh")
    count_rows()
    read()
    with Repeating(read, _INTERVAL), world.during_waits(count_rows):
        yield
    count_rows()
    world.expect_none("a reader never sees an error", errors)
    # A transform may leave some rows with no document.
    left_out = max(rows[0] - totals[0], 0) if totals else 0
    fewest = max(min(rows) - left_out - _WRITES_IN_FLIGHT, min(*rows, 1))
    partial = [f"{total} documents, of at least {min(rows)}" for total in totals if total < fewest]
    world.expect_none("a reader never sees a partial index", partial)
