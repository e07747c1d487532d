import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from toolkit.cli.options import ConfigOption, JsonOption
from toolkit.cli.output import print_json, print_table, say
from toolkit.errors import Outage
from toolkit.terminal import counted, one_line

if TYPE_CHECKING:
    from toolkit.operations.status.pollers import PollerStatus
    from toolkit.operations.status.report import EntityStatus, Status

_WATCH_SECONDS = 2
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def command(
    max_lag: Annotated[
        str, typer.Option(metavar="TIME", help="Fail if a change has waited longer than this.")
    ] = "60s",
    watch: Annotated[
        bool, typer.Option("--watch", help="Report every two seconds until interrupted.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show whether changes are arriving and every index is known to be right. Exits 1 if not."""
    from toolkit.config import load_config, parse_duration
    from toolkit.operations.status.report import read_status
    from toolkit.operations.status.timeouts import deployment_with_short_timeouts

    limit = parse_duration(max_lag)
    deployment = deployment_with_short_timeouts(load_config(config))
    clears = watch and sys.stdout.isatty() and not as_json

    def report() -> bool:
        with deployment.connect() as session:
            status = read_status(deployment, session, limit)
        print(_CLEAR_SCREEN * clears, end="")
        print_json(status) if as_json else _render(status)
        return status.healthy

    if not watch:
        raise typer.Exit(0 if report() else 1)
    with suppress(KeyboardInterrupt):
        while True:
            try:
                report()
            except Outage as outage:
                print(_CLEAR_SCREEN * clears, end="")
                problem = {"kind": "outage", "entity": None, "reason": str(outage)}
                print_json({"healthy": False, "problems": [problem]}) if as_json else say(outage)
            time.sleep(_WATCH_SECONDS)


def _render(status: Status) -> None:
    print_table(
        ["entity", "pending", "processing", "retrying", "lag", "dead letters", "documents", "alias", "index"],
        (_row(name, entity) for name, entity in status.entities.items()),
    )
    say("")
    for poller in status.pollers or [status.poller]:
        say(one_line(_poller_line(poller)))
        if len(status.pollers) > 1:
            for name, reason in poller.troubles.items():
                say(one_line(f"  It cannot work on {name}: {reason}"))
    for name, entity in status.entities.items():
        rebuild = entity.rebuild
        for fill in entity.fills:
            if fill.job != "rebuild" or not rebuild:
                state = (
                    "is running" if fill.is_running else f"was interrupted. Run `toolkit {fill.job} --resume`"
                )
                say(f"{name}: a {fill.job} ({fill.documents:,} of {fill.total:,} documents so far) {state}.")
        if rebuild:
            so_far = (
                "" if rebuild.documents is None else f" ({counted(rebuild.documents, 'document')} so far)"
            )
            state = "is running" if rebuild.is_running else "was interrupted. Run `toolkit rebuild --resume`"
            say(f"{name}: a rebuild into {rebuild.index}{so_far} {state}.")
        if entity.repaired:
            examples = one_line(", ".join(map(str, entity.repaired_ids)))
            repaired = counted(entity.repaired, "document")
            say(
                f"{name}: the audit has repaired {repaired} that no signal covered, most recently {examples}."
            )
    if any(entity.dead_letters for entity in status.entities.values()):
        say("Some changes are parked. See `toolkit deadletters`.")
    say("Healthy." if status.healthy else "Not healthy:")
    for problem in status.problems:
        say(one_line(f"  {problem.entity}: {problem.reason}" if problem.entity else f"  {problem.reason}"))


def _row(name: str, entity: EntityStatus) -> list[str]:
    from toolkit.config.durations import format_duration
    from toolkit.outbox.reports.backlog import COUNT_LIMIT

    def rows(count: int) -> str:
        return f"{count:,}{'+' if count == COUNT_LIMIT else ''}"

    return [
        one_line(name),
        *map(rows, (entity.pending, entity.processing, entity.retrying)),
        f"{'~' if entity.lag_is_estimate else ''}{format_duration(entity.lag_seconds)}",
        rows(entity.dead_letters),
        "-" if entity.documents is None else f"{entity.documents:,}",
        entity.alias or "(not in the config)",
        entity.index or "-",
    ]


def _poller_line(poller: PollerStatus) -> str:
    from toolkit.config.durations import format_duration

    state = "running" if poller.is_running else "not running"
    if poller.heartbeat_age_seconds is None:
        return f"Poller: {state}; no heartbeat yet."
    age = format_duration(poller.heartbeat_age_seconds)
    role = ", and the leader" if poller.is_shared and poller.is_leader else ""
    differs = f" Its config differs in {', '.join(poller.differs_in)}." if poller.differs_in else ""
    return f"Poller: {state}{role}; last heartbeat {age} ago, from process {poller.pid} on {poller.host}.{differs}"
