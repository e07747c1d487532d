"""A report counts every failure, and keeps the reasons for the first few."""

from collections.abc import Mapping
from itertools import islice

from toolkit.documents.model.ids import Id

FAILURES_KEPT = 1000


def keep_first(kept: dict[Id, str], reasons: Mapping[Id, str]) -> None:
    kept.update(islice(reasons.items(), FAILURES_KEPT - len(kept)))
