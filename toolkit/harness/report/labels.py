"""Place the chart's labels in rows, so that none overlaps another or is crossed by another's line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from textwrap import shorten

from toolkit.harness.checker.history import Event
from toolkit.terminal import one_line

CHARACTER_WIDTH = 6.7
"""The page sets each label to this width, whatever font the browser has."""

_MOST_CHARACTERS = 62
_GAP = 14
_MOST_TIDY_ROWS = 14
_SYMBOLS = {"fault": "▼", "repair": "▲", "failure": "✕", "figure": "◆"}


@dataclass(frozen=True)
class Label:
    event: Event
    x: float
    """Where its line stands."""
    text: str
    row: int
    """Counted from the one nearest to the chart."""
    is_leftward: bool

    @property
    def width(self) -> float:
        return round(len(self.text) * CHARACTER_WIDTH, 1)

    @property
    def span(self) -> tuple[float, float]:
        return (
            (self.x - self.width - _GAP, self.x) if self.is_leftward else (self.x, self.x + self.width + _GAP)
        )


def is_labelled(event: Event) -> bool:
    return event.kind in _SYMBOLS


def place_labels(marks: Sequence[tuple[float, Event]], width: float) -> list[Label]:
    """A label stands above every other whose line it would cross, where the two directions allow that."""
    labels = []
    for x, event in marks:
        prefix = "failed: " if event.kind == "failure" else ""
        text = f"{_SYMBOLS[event.kind]} {shorten(prefix + one_line(event.text), _MOST_CHARACTERS, placeholder='…')}"
        labels.append(Label(event, x, text, 0, x + len(text) * CHARACTER_WIDTH + _GAP > width))
    leftward = [label for label in labels if label.is_leftward]
    rightward = [label for label in reversed(labels) if not label.is_leftward]
    placed: list[Label] = []
    for label in [*rightward, *leftward]:
        placed.append(replace(label, row=_row_for(label, placed)))
    return placed


def _row_for(label: Label, placed: Sequence[Label]) -> int:
    """In a long chain of them, going round again keeps the chart from growing without end."""
    left, right = label.span
    taken = {other.row for other in placed if other.span[0] <= right and left <= other.span[1]}
    above_all = max(taken, default=-1) + 1
    if above_all < _MOST_TIDY_ROWS:
        return above_all
    return next(row for row in count() if row not in taken)
