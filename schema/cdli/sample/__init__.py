"""Synthetic data in the shape of CDLI's catalogue. The same size and seed give the same rows."""

from collections.abc import Iterator
from random import Random

from .artifacts import Artifacts
from .lookups import Rows, lookup_rows, table_sizes

_ARTIFACTS_A_BATCH = 2000


def generate(size: int, seed: int) -> Iterator[Rows]:
    """Batches of rows by table. The rows that a row refers to come before it, in its batch or an earlier one."""
    random, sizes = Random(seed), table_sizes(size)
    yield from lookup_rows(random, sizes)
    artifacts = Artifacts(random, sizes)
    for first in range(1, size + 1, _ARTIFACTS_A_BATCH):
        yield artifacts.rows(range(first, min(first + _ARTIFACTS_A_BATCH, size + 1)))
