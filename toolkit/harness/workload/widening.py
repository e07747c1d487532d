"""Grow the data until one related row shows in very many documents."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from toolkit.harness.checker.history import Inconclusive
from toolkit.harness.workload.routes import Grower, Route
from toolkit.harness.workload.stamps import numbers_in
from toolkit.harness.workload.survey import SharedRow, Survey
from toolkit.harness.workload.writer import Refused, Writer


def widen(
    survey: Survey, writer: Writer, size: int, documents_of: Callable[[str], dict[str, Any]]
) -> SharedRow | None:
    """None if no route allows it. A row that can also be deleted is preferred, and then a short route."""
    routes = [route for route in survey.routes if _can_be_shared(route, survey)]
    grower = Grower(survey.tables, routes)
    routes.sort(key=lambda route: (not _can_be_deleted(route, grower, writer), len(route.parts)))
    for route in routes:
        with suppress(Refused, Inconclusive), writer.transaction():
            trial = _grow(route, grower, 1)
            if trial.rows.stamp(trial.key) not in numbers_in(
                repr(documents_of(route.entity).get(trial.ids[0]))
            ):
                raise Refused("no document shows the row's stamp")
            return _grow(route, grower, size)
    return None


def _can_be_shared(route: Route, survey: Survey) -> bool:
    *above, part = route.parts
    if not above or route.is_ancestry or route.entity not in survey.editable:
        return False
    unique_keys: Sequence[list[str]] = list(above[-1].table.unique_keys.values())
    has_one_holder = any(part.on.keys() >= set(names) for names in unique_keys)
    return not has_one_holder and survey.tables[part.table.name].stamp_column in part.field_columns


def _can_be_deleted(route: Route, grower: Grower, writer: Writer) -> bool:
    with suppress(Refused), writer.transaction(commit=False):
        shared = _grow(route, grower, 1)
        shared.rows.delete(shared.key)
        return True
    return False


def _grow(route: Route, grower: Grower, size: int) -> SharedRow:
    *above, part = route.parts
    row = grower.chain(route.parts)[-1]
    link = row.values_for_above(part)
    ids = [grower.chain(above, link)[0].document_id for _ in range(size)]
    return SharedRow(row.rows, row.key, route.entity, ids)
