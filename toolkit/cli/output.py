"""Results go to stdout and progress to stderr. Stored text is never markup or a terminal escape."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from toolkit.terminal import one_line, plain

_FAILURES_SHOWN = 20


def say(text: object) -> None:
    print(plain(text), flush=True)


def note(text: object) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    from toolkit.documents.model.values import encode_json

    # What the encoder leaves raw and a terminal would act on is escaped the JSON way.
    say(plain(encode_json(value).decode(), escape=lambda character: f"\\u{ord(character):04x}"))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    # Lines are not wrapped for a pipe, so that grep finds them.
    width = None if sys.stdout.isatty() else 10_000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().rstrip("\n").split("\n")))


def print_failures(failures: Mapping[Any, str], total: int) -> None:
    for document_id, reason in islice(failures.items(), _FAILURES_SHOWN):
        say(f"  id {one_line(document_id)}: {one_line(reason)[:500]}")
    if total > _FAILURES_SHOWN:
        say(f"  and {total - _FAILURES_SHOWN:,} more")


@contextmanager
def progress_bar(label: str, count_total: Callable[[], int]) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar. Outside a terminal there is no bar, and nothing is counted."""
    if not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
    ) as bar:
        task = bar.add_task(label, total=count_total())
        yield lambda steps: bar.advance(task, steps)
