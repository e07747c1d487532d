"""The geometry of a scenario's chart: backlog above lag, on one time axis, under the labels of its events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from toolkit.harness.checker.history import History
from toolkit.harness.report.labels import Label, is_labelled, place_labels

WIDTH = 960

_LEFT, _RIGHT = 56, 948
_PANEL_HEIGHT = 70
_ROW_HEIGHT = 17
_MOST_TICKS = 10


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    top: int
    bottom: int
    highest: str
    outline: str


@dataclass(frozen=True)
class Timeline:
    panels: list[Panel]
    ticks: list[tuple[float, str]]
    labels: list[tuple[int, Label]]
    """Each with the height of its baseline."""
    height: int
    left: int = _LEFT
    right: int = _RIGHT
    width: int = WIDTH


def timeline(history: History) -> Timeline | None:
    samples = history.samples
    if not samples:
        return None
    end = max(samples[-1].at, *(event.at for event in history.events), 0.1)

    def x(seconds: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * seconds / end, 1)

    xs = [x(sample.at) for sample in samples]
    step = _round_up(end / _MOST_TICKS)
    labels = place_labels([(x(event.at), event) for event in history.events if is_labelled(event)], WIDTH)
    rows = max((label.row + 1 for label in labels), default=0)
    top = rows * _ROW_HEIGHT
    return Timeline(
        panels=[
            _panel("backlog", "Backlog, rows", top + 28, xs, [sample.backlog for sample in samples]),
            _panel("lag", "Lag, seconds", top + 128, xs, [sample.lag for sample in samples]),
        ],
        ticks=[(x(step * number), f"{step * number:g} s") for number in range(int(end / step) + 1)],
        labels=[(top - label.row * _ROW_HEIGHT - 4, label) for label in labels],
        height=top + 222,
    )


def _panel(name: str, title: str, top: int, xs: Sequence[float], values: Sequence[float]) -> Panel:
    highest, bottom = _round_up(max(*values, 1)), top + _PANEL_HEIGHT
    points = (
        f"{x},{bottom - _PANEL_HEIGHT * value / highest:.1f}" for x, value in zip(xs, values, strict=True)
    )
    return Panel(
        name, title, top, bottom, f"{highest:,g}", f"{xs[0]},{bottom} {' '.join(points)} {xs[-1]},{bottom}"
    )


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= value)
