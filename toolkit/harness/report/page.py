"""One self-contained page, and beside it a directory of evidence for each scenario."""

from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from toolkit.harness.checker import exact_json
from toolkit.harness.checker.differences import Difference
from toolkit.harness.report.run import Run
from toolkit.harness.report.timeline import timeline
from toolkit.harness.running.runner import Result
from toolkit.terminal import plain


def write_report(run: Run, directory: Path) -> None:
    sections = {
        f"{number:02}-{result.scenario.name}": result for number, result in enumerate(run.results, start=1)
    }
    for name, result in sections.items():
        _write_evidence(result, directory / name)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        run=run, sections=sections, timeline=timeline, changed_lines=_changed_lines, cell_class=_cell_class
    )
    (directory / "index.html").write_text(page, encoding="utf-8")


def _write_evidence(result: Result, directory: Path) -> None:
    history = result.history
    directory.mkdir(exist_ok=True)
    lists = {name: getattr(history, name) for name in ("events", "statements", "samples", "differences")}
    (directory / "history.json").write_text(_pretty(result.as_json() | lists), encoding="utf-8")
    for name, log in history.logs.items():
        (directory / f"{name}.log").write_text(plain(log), encoding="utf-8")


def _cell_class(cell: str) -> str:
    colours = {
        "yes": "passed",
        "signalled": "passed",
        "no": "inconclusive",
        "not tested": "inconclusive",
        "not signalled": "failed",
    }
    return colours.get(cell.partition(":")[0], "")


def _changed_lines(difference: Difference) -> Iterator[str]:
    indexed, expected = (
        [] if document is None else _pretty(document).split("\n")
        for document in (difference.indexed, difference.expected)
    )
    return unified_diff(indexed, expected, "in the index", "from the database", lineterm="")


def _pretty(value: Any) -> str:
    return msgspec.json.format(exact_json.encode(value)).decode()
