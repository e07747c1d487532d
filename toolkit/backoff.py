"""How long to wait before trying again."""

import random

_FIRST_WAIT = 0.05


def backoff_seconds(failures: int, longest: float) -> float:
    """Doubles with each failure in a row. The jitter keeps writers from returning all at once."""
    return min(longest, _FIRST_WAIT * 2.0 ** min(failures - 1, 30)) * random.uniform(0.5, 1)
