"""Lengths of time as people write them: 250ms, 30s, 2m, 1h, 7d."""

import re

from toolkit.errors import ConfigError

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST = 3650 * _UNIT_SECONDS["d"]


class Duration(float):
    """Seconds."""


def parse_duration(written: object) -> Duration:
    """A bare number is seconds."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?", str(written).strip())
    if not match:
        raise ConfigError(f'{written!r} is not a length of time. Write it like "250ms", "30s", "2m" or "7d".')
    seconds = float(match[1]) * _UNIT_SECONDS[match[2] or "s"]
    if seconds > _LONGEST:
        raise ConfigError(f"{written!r} is longer than the limit of ten years.")
    return Duration(seconds)


def format_duration(seconds: float) -> str:
    """Rounded down to the largest unit that fits."""
    for unit, size in reversed(_UNIT_SECONDS.items()):
        if seconds >= size:
            return f"{int(seconds / size)}{unit}"
    return "0s"
