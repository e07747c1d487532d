"""Results go to stdout and progress to stderr. Stored text is never markup or a terminal escape."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from toolkit.terminal import fitted, one_line, plain, terminal_width

_FAILURES_SHOWN = 20
_COLUMN_GAP = 2
_NARROWEST_PROSE = 24


def say(text: object) -> None:
    print(fitted(plain(text), sys.stdout), flush=True)


def note(text: object) -> None:
    print(fitted(plain(text), sys.stderr), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    from toolkit.documents.model.values import encode_json

    # What the encoder leaves raw and a terminal would act on is escaped the JSON way.
    print(plain(encode_json(value).decode(), escape=lambda character: f"\\u{ord(character):04x}"), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells wrap between words. Where even that would not fit, each row becomes a list."""
    from rich.console import Console
    from rich.table import Column, Table

    cells = [list(map(plain, row)) for row in rows]
    # Lines are not wrapped for a pipe, so that grep finds them.
    room = terminal_width(sys.stdout) if sys.stdout.isatty() else 10_000
    widths = _column_widths(headings, cells, room - _COLUMN_GAP * (len(headings) - 1))
    if widths is None:
        _print_as_lists(headings, cells)
        return
    columns = (Column(heading, width=width) for heading, width in zip(headings, widths, strict=True))
    table = Table(*columns, box=None, padding=(0, _COLUMN_GAP, 0, 0), pad_edge=False)
    for row in cells:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False, width=room + _COLUMN_GAP)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().rstrip("\n").split("\n")))


def _column_widths(headings: Sequence[str], rows: list[list[str]], room: int) -> list[int] | None:
    """The column with most to spare gives way first, and none gets narrower than its longest word."""
    from rich.cells import cell_len

    widths, narrowest = [], []
    for heading, *texts in zip(headings, *rows, strict=True):
        texts = [text.expandtabs() for text in texts]
        longest = max((cell_len(line) for text in texts for line in text.split("\n")), default=0)
        words = (cell_len(word) for text in (heading, *texts) for word in text.split())
        widths.append(min(max(longest, len(heading)), room))
        narrowest.append(max(*words, min(longest, _NARROWEST_PROSE)))
    if sum(narrowest) > room:
        return None
    for _ in range(sum(widths) - room):
        widths[max(range(len(widths)), key=lambda place: widths[place] - narrowest[place])] -= 1
    return widths


def _print_as_lists(headings: Sequence[str], rows: list[list[str]]) -> None:
    for first, *rest in rows:
        say(f"{headings[0]} {first}")
        for heading, text in zip(headings[1:], rest, strict=True):
            say(f"  {heading}: {text}")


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
