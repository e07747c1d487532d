"""Every failure that the toolkit reports on purpose. A message names the cause and the next step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class ToolkitError(Exception):
    """The job could not be done."""

    exit_code = 3


class ConfigError(ToolkitError):
    """The config, an argument or a call is wrong."""

    exit_code = 2


class BrokenEntity(ConfigError):
    """No document of an entity type can be built until its config or its tables are mended."""


class Outage(ToolkitError):
    """A server cannot take the work now. Nothing is wrong with the work itself."""


class LockHeld(ToolkitError):
    """Another process is doing this job."""


class Unverified(ToolkitError):
    """The job ran, and stopped because its result would not be right."""

    exit_code = 1


class TimedOut(ToolkitError):
    """What was waited for has not happened yet."""


class Parked(ToolkitError):
    """A change cannot reach the index until its dead letter is retried."""

    exit_code = 1


class BadRow(ToolkitError):
    """An outbox row that no retry could make sense of."""


class UnreadTable(BadRow):
    """A cascade from a table that the entity, as defined here, does not read."""

    def __init__(self, table: str, message: str) -> None:
        super().__init__(message)
        self.table = table


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from: {', '.join(list(by_folded.values())[:20])}." if by_folded else "There are none."


def describe(error: BaseException) -> str:
    """An exception as one reason; a foreign one needs its type to make sense."""
    return str(error) if isinstance(error, ToolkitError) else f"{type(error).__name__}: {error}"


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Around the imports of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ToolkitError(
            f"{what} needs the {extra} extra ({error.name} is missing). "
            f"Install the toolkit as you did before, with [{extra}] added, as in: pip install '.[{extra}]'"
        ) from None
