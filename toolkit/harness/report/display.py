"""A scenario's progress on stderr: a live view in a terminal, and a line for each event anywhere else."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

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


@contextmanager
def watched(scenario: Scenario, place: str) -> Iterator[History]:
    """A new history that shows as it grows."""
    if not sys.stderr.isatty():
        yield History(lambda event: print(one_line(f"{scenario.name} {event}"), file=sys.stderr, flush=True))
        return
    history, console = History(), Console(stderr=True)
    title = Text.assemble(
        (one_line(scenario.name), "bold"), f" ({place})  ", (one_line(scenario.summary), "dim")
    )
    spinner = Spinner("dots", title)
    with Live(console=console, transient=True, get_renderable=lambda: _view(spinner, history)):
        yield history


def print_result(result: Result) -> None:
    checks = counted(len(result.history.checks), "check")
    line = Text.assemble(
        (f"{result.verdict:<12}", f"bold {_COLOURS[result.verdict]}"),
        f" {one_line(result.scenario.name):<22}",
        (f"{result.seconds:6.1f} s  {checks:>10}  seed {result.seed}", "dim"),
        *(f"\n  {reason}" for reason in plain(result.reason).splitlines()),
    )
    Console(soft_wrap=True).print(line)


def _view(title: Spinner, history: History) -> RenderableType:
    samples = history.samples[-_SAMPLES_SHOWN:]
    lines: list[RenderableType] = [title]
    if samples:
        backlog, lag = [sample.backlog for sample in samples], [sample.lag for sample in samples]
        lines += [
            Text.assemble(f"  backlog {backlog[-1]:>6,}   ", (_sparkline(backlog), "blue")),
            Text.assemble(f"  lag     {lag[-1]:>6.1f} s ", (_sparkline(lag), "magenta")),
        ]
    return Group(*lines, *map(_event_line, history.events[-_EVENTS_SHOWN:]))


def _event_line(event: Event) -> Text:
    line = Text(f"  {one_line(event)}", no_wrap=True, overflow="ellipsis")
    line.highlight_regex(rf"(?<=\ds ){event.kind}", _COLOURS.get(event.kind, "dim"))
    return line


def _sparkline(values: Sequence[float]) -> str:
    highest = max(*values, 1)
    return "".join(_BARS[max(round(value / highest * (len(_BARS) - 1)), value > 0)] for value in values)
