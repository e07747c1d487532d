"""Draw row ids as unevenly as a real catalogue uses them."""

from array import array
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate
from random import Random


def skewed(random: Random, count: int, exponent: float, repeat: float = 0) -> Callable[[], int]:
    """Ids from 1 to `count` by Zipf's law, the lowest being the commonest.

    `repeat` is the chance of the last id again: neighbouring artifacts were mostly catalogued together.
    """
    bounds = array("d", accumulate(rank**-exponent for rank in range(1, count + 1)))
    total, draw, last = bounds[-1], random.random, 0

    def next_id() -> int:
        nonlocal last
        if not last or draw() >= repeat:
            last = bisect(bounds, draw() * total, hi=count - 1) + 1
        return last

    return next_id
