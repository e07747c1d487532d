"""A scenario's progress on stderr: a live view in a terminal, and a line for each event anywhere else."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from toolkit.harness.checker.history import Event, History
from toolkit.harness.running.catalogue import Scenario
from toolkit.harness.running.runner import Result
from toolkit.terminal import counted, one_line, plain

_COLOURS = {
    **dict.fromkeys(("passed", "check", "repair"), "green"),
    **dict.fromkeys(("failed", "failure", "fault"), "red"),
    **dict.fromkeys(("inconclusive", "bite"), "yellow"),
}
_BARS = " ▁▂▃▄▅▆▇█"
_SAMPLES_SHOWN = 50
_EVENTS_SHOWN = 12


class Progress:
    """It shows the scenarios that are running, for as long as its block lasts."""

    def __init__(self) -> None:
        self._running: dict[Spinner, History] = {}
        self._is_live = sys.stderr.isatty()
        self._live = Live(
            console=Console(stderr=True), transient=True, redirect_stdout=False, get_renderable=self._render
        )

    @contextmanager
    def watching(self, scenario: Scenario, place: str) -> Iterator[History]:
        """A new history that shows as it grows."""
        if not self._is_live:
            yield History(lambda event: sys.stderr.write(one_line(f"{scenario.name} {event}") + "\n"))
            return
        title = Text.assemble(
            (one_line(scenario.name), "bold"), f" ({place})  ", (one_line(scenario.summary), "dim")
        )
        spinner = Spinner("dots", title)
        self._running[spinner] = History()
        try:
            yield self._running[spinner]
        finally:
            del self._running[spinner]

    def print_above(self, result: Result) -> None:
        self.__exit__()
        print_result(result)
        self.__enter__()

    def _render(self) -> RenderableType:
        running = self._running.copy()
        return Group(
            *(_view(title, history, _EVENTS_SHOWN // len(running)) for title, history in running.items())
        )

    def __enter__(self) -> Self:
        if self._is_live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()


def print_result(result: Result) -> None:
    checks = counted(len(result.history.checks), "check")
    line = Text.assemble(
        (f"{result.verdict:<12}", f"bold {_COLOURS[result.verdict]}"),
        f" {one_line(result.scenario.name):<22}",
        (f"{result.seconds:6.1f} s  {checks:>10}  seed {result.seed}", "dim"),
        *(f"\n  {reason}" for reason in plain(result.reason).splitlines()),
        *(
            (f"\n  Not reached: {one_line(gap)}", "dim")
            for table in result.history.coverage
            for gap in table.gaps
        ),
    )
    Console(soft_wrap=not sys.stdout.isatty()).print(line)


def _view(title: Spinner, history: History, events_shown: int) -> RenderableType:
    samples = history.samples[-_SAMPLES_SHOWN:]
    lines: list[RenderableType] = [title]
    if samples:
        backlog, lag = [sample.backlog for sample in samples], [sample.lag for sample in samples]
        lines += [
            Text.assemble(f"  backlog {backlog[-1]:>6,}   ", (_sparkline(backlog), "blue")),
            Text.assemble(f"  lag     {lag[-1]:>6.1f} s ", (_sparkline(lag), "magenta")),
        ]
    return Group(*lines, *map(_event_line, history.events[-max(events_shown, 1) :]))


def _event_line(event: Event) -> Text:
    line = Text(f"  {one_line(event)}", no_wrap=True, overflow="ellipsis")
    line.highlight_regex(rf"(?<=\ds ){event.kind}", _COLOURS.get(event.kind, "dim"))
    return line


def _sparkline(values: Sequence[float]) -> str:
    highest = max(*values, 1)
    return "".join(_BARS[max(round(value / highest * (len(_BARS) - 1)), value > 0)] for value in values)
