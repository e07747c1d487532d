import shlex
import signal
import sys
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from toolkit.cli.extras import DatabaseOption, StackOption, needs_harness
from toolkit.cli.options import JsonOption
from toolkit.cli.output import note, print_json
from toolkit.terminal import counted, fitted

if TYPE_CHECKING:
    from toolkit.harness.sample.demo import Outcome


def command(
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay up until Ctrl-C, so that you can try the other commands.")
    ] = False,
    stack: StackOption = "auto",
    database: DatabaseOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Watch changes reach search, on throwaway servers."""
    screen = _Screen(is_quiet=as_json)
    with needs_harness("demo"):
        from toolkit.harness.sample import bundled_sample
        from toolkit.harness.sample.demo import Demo
        from toolkit.harness.stack import start_stack

        starting = start_stack(stack, database)
        note("Starting throwaway servers...")
        with starting as servers:
            screen.step("servers", f"{servers.database.description} and {servers.search.description}")
            demo = Demo(servers, bundled_sample())
            demo.load()
            screen.step("sample", f"{demo.story.size:,} synthetic records and their related rows")
            demo.run("init", "--triggers")
            screen.step("toolkit init --triggers", "created the outbox, the indexes and the triggers")
            filled = demo.run("backfill")["entities"]
            indexed = sum(report["indexed"] for report in filled.values())
            screen.step(
                "toolkit backfill", f"indexed {indexed:,} documents of {counted(len(filled), 'type')}"
            )
            with demo.polling() as poller:
                screen.step("toolkit poll", f"running as process {poller.process.pid}")
                outcomes = []
                for outcome in demo.play(poller):
                    outcomes.append(outcome)
                    screen.outcome(len(outcomes), outcome, demo.story.show)
                arrived = all(outcome.arrived for outcome in outcomes)
                screen.verdict(arrived)
                # From here on Ctrl-C is the normal way out.
                with suppress(KeyboardInterrupt), demo.status_page() if keep else nullcontext("") as page:
                    if as_json:
                        kept = {"settings": demo.settings, "status_page": page} if keep else {}
                        print_json({"parts": servers.parts, "changes": outcomes, "arrived": arrived, **kept})
                    if keep:
                        screen.invitation(
                            demo.settings, max(outcomes, key=lambda each: each.found).search, page
                        )
                        while True:
                            signal.pause()
    note("The servers are gone." + ("" if keep else " `toolkit demo --keep` leaves them up for you to try."))
    if not arrived:
        raise typer.Exit(1)


class _Screen:
    def __init__(self, is_quiet: bool) -> None:
        self._is_quiet = is_quiet

    def step(self, name: str, result: str) -> None:
        self._line(typer.style(f"  {name:25}", bold=True) + result)

    def outcome(self, number: int, outcome: Outcome, fields: list[str]) -> None:
        self._line(typer.style(f"\n{number}. {outcome.title}", bold=True))
        self._labelled("SQL", typer.style(outcome.sql, fg="cyan"))
        self._labelled("search", outcome.search)
        if outcome.arrived:
            timing = typer.style(f"{outcome.seconds * 1000:,.0f} ms after the commit", fg="green")
        else:
            timing = typer.style(
                f"NOT the expected {outcome.expected:,} after {outcome.seconds:.0f}s", fg="red"
            )
        self._labelled("found", f"{counted(outcome.found, 'document')} (was {outcome.before:,}), {timing}")
        for hit in outcome.hits:
            values = [hit[field] for field in fields if field in hit]
            self._labelled(
                "", " | ".join(str(each[0] if isinstance(each, list) else each) for each in values)
            )

    def verdict(self, arrived: bool) -> None:
        if arrived:
            self._line("\nPlain SQL went in, and search followed. The times include an index refresh.")
        else:
            self._line(typer.style("\nA change did not reach search.", fg="red"))

    def invitation(self, settings: dict[str, str], query: str, page: str) -> None:
        self._line(f"\nThe status page is at {page}")
        self._line("\nThe servers and the poller stay up until Ctrl-C. In another terminal:\n")
        for name, value in settings.items():
            self._line(f"  export {name}={shlex.quote(value)}", is_code=True)
        self._line(
            f"  toolkit search {shlex.quote(query)}\n  toolkit status\n  toolkit reconcile\n", is_code=True
        )

    def _labelled(self, label: str, text: str) -> None:
        self._line(typer.style(f"   {label:8}", dim=True) + text)

    def _line(self, text: str, *, is_code: bool = False) -> None:
        if not self._is_quiet:
            typer.echo(text if is_code else fitted(text, sys.stdout))
